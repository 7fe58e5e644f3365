import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api, plainProblem } from "../api";
import { useAction, useTitle } from "../hooks";
import { Button, TextField } from "../ui/controls";
import { Failure, Prose } from "../ui/feedback";

export function SignIn({ onDone }: { onDone: () => void }): JSX.Element {
  const [token, setToken] = useState("");
  const action = useAction();
  useTitle("Sign in");
  return (
    <main class="gate">
      <form
        class="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          action.run(() => api.signIn(token).then(onDone));
        }}
      >
        <img src="/icon.svg" alt="" width="32" height="32" />
        <h1>Sign in to Offcut</h1>
        <TextField
          label="Token"
          secret
          required
          autofocus
          value={token}
          onInput={setToken}
          help={<Prose text="The value of `OFFCUT_TOKEN`, or the end of the link that `offcut serve` printed." />}
        />
        <Failure problem={action.problem && plainProblem(action.problem.message)} />
        <Button submit kind="primary" busy={action.busy}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
