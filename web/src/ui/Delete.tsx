import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api } from "../api";
import { Button } from "./controls";
import { Dialog } from "./Dialog";
import { toast } from "./feedback";

interface Props {
  name: string;
  path: string;
  /** What is lost, and what is not. */
  text: string;
  onDone: () => void;
}

/** A button that deletes a record, after asking. */
export function Delete({ name, path, text, onDone }: Props): JSX.Element {
  const [asking, setAsking] = useState(false);
  async function remove(): Promise<void> {
    await api.delete(path);
    toast(`Deleted ${name}`);
    onDone();
  }
  return (
    <>
      <Button kind="quiet" icon="trash" label={`Delete ${name}`} onClick={() => setAsking(true)} />
      {asking && (
        <Dialog title={`Delete ${name}?`} verb="Delete" danger onSubmit={remove} onClose={() => setAsking(false)}>
          <p>{text}</p>
        </Dialog>
      )}
    </>
  );
}
