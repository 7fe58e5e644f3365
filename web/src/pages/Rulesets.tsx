import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api } from "../api";
import { moment } from "../format";
import { choicesOf, inRole, nameOf, useConnections, useRulesets } from "../lists";
import { navigate } from "../router";
import { drafts } from "../ruleset/drafts";
import type { Connection, Ruleset } from "../types";
import { Button, SelectField, TextField } from "../ui/controls";
import { Delete } from "../ui/Delete";
import { Dialog } from "../ui/Dialog";
import { Empty, Heading, Pending } from "../ui/feedback";

export function Rulesets(): JSX.Element {
  const [rulesets, connections] = [useRulesets(), useConnections()];
  const [adding, setAdding] = useState(false);
  if (!rulesets.value || !connections.value) return <Pending of={[rulesets, connections]} />;
  const sources = inRole(connections.value, "source");
  const add = (
    <Button kind="primary" icon="plus" onClick={() => setAdding(true)}>
      New ruleset
    </Button>
  );
  return (
    <div class="page">
      <Heading title="Rulesets">{rulesets.value.length > 0 && add}</Heading>
      <div class="card">
        {rulesets.value.length === 0 ? (
          <Empty
            icon="sliders"
            title="No rulesets yet"
            text="A ruleset says which rows to keep and which columns to mask. Offcut can suggest one, or translate another tool's config."
          >
            {add}
          </Empty>
        ) : (
          <table>
            <thead>
              <tr>
                <th>Name</th>
                <th>Source</th>
                <th>Changed</th>
                <th aria-label="Actions" />
              </tr>
            </thead>
            <tbody>
              {rulesets.value.map(({ id, name, source, updated_at }) => (
                <tr key={id}>
                  <td>
                    <a class="name" href={`/rulesets/${id}`}>
                      {name}
                    </a>{" "}
                    {drafts.has(id) && <span class="badge warn">unsaved changes</span>}
                  </td>
                  <td>{nameOf(sources, source)}</td>
                  <td class="muted">{moment(updated_at)}</td>
                  <td class="actions">
                    <a class="button" href={`/rulesets/${id}/preview`}>
                      Preview
                    </a>
                    <a class="button" href={`/runs/new?ruleset=${id}`}>
                      Run…
                    </a>
                    <Delete
                      name={name}
                      path={`/rulesets/${id}`}
                      text="Past runs keep their own copy of its text. Its secret is lost."
                      onDone={() => {
                        drafts.delete(id);
                        rulesets.reload();
                      }}
                    />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </div>
      {adding && <NewRuleset sources={sources} onClose={() => setAdding(false)} />}
    </div>
  );
}

function NewRuleset({ sources, onClose }: { sources: Connection[]; onClose: () => void }): JSX.Element {
  const [name, setName] = useState("");
  const [source, setSource] = useState(sources[0]?.id);
  async function create(): Promise<void> {
    const { id } = await api.post<Ruleset>("/rulesets", { name, source, config: "" });
    navigate(`/rulesets/${id}/${source ? "tables" : "yaml"}`);
  }
  return (
    <Dialog title="New ruleset" verb="Create" onSubmit={create} onClose={onClose}>
      <TextField label="Name" required value={name} onInput={setName} />
      {sources.length > 0 && (
        <SelectField label="Source" value={source} choices={choicesOf(sources)} onChange={setSource} />
      )}
    </Dialog>
  );
}
