import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api } from "../api";
import { useAction } from "../hooks";
import { inRole, useConnections } from "../lists";
import { navigate } from "../router";
import type { Connection } from "../types";
import { Button } from "../ui/controls";
import { Delete } from "../ui/Delete";
import { Failure, Heading, Notice, Pending } from "../ui/feedback";
import { Icon } from "../ui/Icon";
import { ConnectionDialog, type Subject } from "./ConnectionDialog";

const GROUPS = [
  ["source", "Sources", "Databases to cut subsets from. They are only read, unless marked as shrinkable."],
  ["destination", "Destinations", "Databases, dumps and folders that runs write to."],
] as const;

export function Connections(): JSX.Element {
  const connections = useConnections();
  const [subject, setSubject] = useState<Subject>();
  const all = connections.value;
  if (!all) return <Pending of={[connections]} />;
  return (
    <div class="page">
      {all.length === 0 ? (
        <Welcome onAdd={() => setSubject({ role: "source" })} />
      ) : (
        <>
          <Heading title="Connections" />
          {GROUPS.map(([role, title, text]) => (
            <section key={role} class="card" aria-label={title}>
              <header>
                <div class="grow">
                  <h2>{title}</h2>
                  <p class="muted">{text}</p>
                </div>
                <Button icon="plus" onClick={() => setSubject({ role })}>
                  Add {role}
                </Button>
              </header>
              <ul class="items">
                {inRole(all, role).map((connection) => (
                  <Item
                    key={`${connection.id} ${connection.url}`}
                    connection={connection}
                    onEdit={() => setSubject(connection)}
                    onDeleted={connections.reload}
                  />
                ))}
                {inRole(all, role).length === 0 && <li class="muted">None yet.</li>}
              </ul>
            </section>
          ))}
        </>
      )}
      {subject && (
        <ConnectionDialog subject={subject} onSaved={connections.reload} onClose={() => setSubject(undefined)} />
      )}
    </div>
  );
}

function Item({
  connection,
  onEdit,
  onDeleted,
}: {
  connection: Connection;
  onEdit: () => void;
  onDeleted: () => void;
}): JSX.Element {
  const { id, name, kind, url, shrinkable } = connection;
  const testing = useAction();
  const [message, setMessage] = useState<string>();
  async function test(): Promise<void> {
    setMessage(undefined);
    setMessage((await api.post<{ message: string }>(`/connections/${id}/test`)).message);
  }
  return (
    <li>
      <div class="row">
        <Icon name={kind === kind.toLowerCase() ? "file" : "database"} />
        <div class="grow">
          <div class="row">
            <strong>{name}</strong>
            <span class="badge">{kind}</span>
            {shrinkable && <span class="badge warn">shrinkable</span>}
          </div>
          <p class="code muted clip" title={url}>
            {url}
          </p>
        </div>
        <Button label={`Test ${name}`} busy={testing.busy} onClick={() => testing.run(test)}>
          Test
        </Button>
        <Button kind="quiet" icon="edit" label={`Edit ${name}`} onClick={onEdit} />
        <Delete
          name={name}
          path={`/connections/${id}`}
          text="Offcut forgets this connection. Its data is not touched."
          onDone={onDeleted}
        />
      </div>
      {message && <Notice tone="good">{message}</Notice>}
      <Failure problem={testing.problem} />
    </li>
  );
}

function Welcome({ onAdd }: { onAdd: () => void }): JSX.Element {
  const demo = useAction();
  async function start(): Promise<void> {
    const made = await api.post<{ ruleset: number; destination: number }>("/demo");
    navigate(`/runs/new?ruleset=${made.ruleset}&destination=${made.destination}`);
  }
  return (
    <div class="welcome">
      <img src="/icon.svg" alt="" width="44" height="44" />
      <Heading
        title="Welcome to Offcut"
        text="Cut a small, working copy out of a large database: keys intact, personal data masked."
      />
      <div class="pair">
        <section class="card stack">
          <h2>See it work</h2>
          <p class="muted grow">
            A sample shop in SQLite, with a ruleset that keeps a few customers and all that belongs to them.
          </p>
          <Button kind="primary" icon="play" busy={demo.busy} onClick={() => demo.run(start)}>
            Try the demo
          </Button>
        </section>
        <section class="card stack">
          <h2>Use your own database</h2>
          <p class="muted grow">PostgreSQL, MySQL, MariaDB or SQLite. A login that can only read is enough.</p>
          <Button icon="plus" onClick={onAdd}>
            Add source
          </Button>
        </section>
      </div>
      <Failure problem={demo.problem} />
    </div>
  );
}
