import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { sentence, withKeysForFlags } from "../format";
import { type Loaded, useTitle, useWindowEvent } from "../hooks";
import type { Problem, Status } from "../types";
import { Button } from "./controls";
import { Icon, type IconName } from "./Icon";

/** A server's message, with what stands in backticks as code. */
export function Prose({ text }: { text: string }): JSX.Element {
  const parts = sentence(text).split(/`([^`]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

interface NoticeProps {
  tone?: "info" | "good" | "bad" | "warn";
  action?: ComponentChildren;
  children: ComponentChildren;
}

export function Notice({ tone = "info", action, children }: NoticeProps): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={tone === "good" ? "check" : tone === "info" ? "info" : "alert"} />
      <div>{children}</div>
      {action}
    </div>
  );
}

export function Notes({ notes, action }: { notes: string[]; action?: ComponentChildren }): JSX.Element | null {
  if (notes.length === 0) return null;
  return (
    <Notice action={action}>
      {notes.map((note) => (
        <p key={note}>
          <Prose text={note} />
        </p>
      ))}
    </Notice>
  );
}

export function Failure({
  problem,
  action,
}: {
  problem?: Problem | null;
  action?: ComponentChildren;
}): JSX.Element | null {
  if (!problem) return null;
  return (
    <Notice tone="bad" action={action}>
      <p>
        {problem.location && <strong>Line {problem.location.line}: </strong>}
        <Prose text={problem.message} />
      </p>
      {problem.hint && (
        <p class="muted">
          <Prose text={withKeysForFlags(problem.hint)} />
        </p>
      )}
    </Notice>
  );
}

interface PendingProps {
  of: Omit<Loaded<unknown>, "set">[];
  text?: string;
  /** A way out of a failure, besides trying again. */
  action?: ComponentChildren;
}

/** Stands in for what has not loaded. */
export function Pending({ of, text = "Loading", action }: PendingProps): JSX.Element {
  const failed = of.find((loaded) => loaded.problem && !loaded.busy);
  const retry = <Button onClick={() => of.forEach((loaded) => loaded.reload())}>Try again</Button>;
  return (
    <div class="pending">
      {failed ? (
        <Failure
          problem={failed.problem}
          action={
            <>
              {action}
              {retry}
            </>
          }
        />
      ) : (
        <p class="waiting" role="status">
          <span class="spinner" /> {text}
        </p>
      )}
    </div>
  );
}

interface EmptyProps {
  icon: IconName;
  title: string;
  text?: string;
  children?: ComponentChildren;
}

export function Empty({ icon, title, text, children }: EmptyProps): JSX.Element {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {text && <p>{text}</p>}
      {children && <div class="row">{children}</div>}
    </div>
  );
}

export function Heading({
  title,
  text,
  children,
}: {
  title: string;
  text?: ComponentChildren;
  children?: ComponentChildren;
}): JSX.Element {
  useTitle(title);
  return (
    <header class="heading">
      <div>
        <h1>{title}</h1>
        {text && <p class="muted">{text}</p>}
      </div>
      <div class="row">{children}</div>
    </header>
  );
}

export function StatusBadge({ status }: { status: Status }): JSX.Element {
  const names = { running: "Running", succeeded: "Succeeded", failed: "Failed", cancelled: "Cancelled" };
  return <span class={`badge dotted ${status}`}>{names[status]}</span>;
}

const TOAST = "offcut-toast";

export function toast(text: string): void {
  dispatchEvent(new CustomEvent(TOAST, { detail: text }));
}

export function Toasts(): JSX.Element {
  const [shown, setShown] = useState<{ text: string }>();
  useWindowEvent(TOAST, (event) => setShown({ text: (event as CustomEvent<string>).detail }));
  useEffect(() => {
    const timer = setTimeout(() => setShown(undefined), 3000);
    return () => clearTimeout(timer);
  }, [shown]);
  return <div aria-live="polite">{shown && <p class="toast">{shown.text}</p>}</div>;
}
