import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../hooks";
import { Button, classes } from "./controls";
import { Failure } from "./feedback";

interface Props {
  title: string;
  /** The text of the button that submits. */
  verb: string;
  danger?: boolean;
  wide?: boolean;
  disabled?: boolean;
  /** The dialog closes if this succeeds, and shows the error if not. */
  onSubmit: () => Promise<unknown>;
  onClose: () => void;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Dialog({
  title,
  verb,
  danger,
  wide,
  disabled,
  onSubmit,
  onClose,
  aside,
  children,
}: Props): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const action = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  // Closing through the element gives the focus back to whatever opened it.
  const close = (): void => dialog.current?.close();
  return (
    <dialog ref={dialog} class={classes(wide && "wide")} aria-labelledby={id} onClose={onClose}>
      <form
        onInput={action.clear}
        onSubmit={(event) => {
          event.preventDefault();
          action.run(() => onSubmit().then(close));
        }}
      >
        <h2 id={id}>{title}</h2>
        <div class="stack">{children}</div>
        <Failure problem={action.problem} />
        <footer>
          <div class="grow">{aside}</div>
          <Button onClick={close}>Cancel</Button>
          <Button submit kind={danger ? "danger" : "primary"} busy={action.busy} disabled={disabled}>
            {verb}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}
