import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { api, problemOf } from "../api";
import { useAction, useLoad, useTitle, useWindowEvent } from "../hooks";
import { choicesOf, inRole, useConnections } from "../lists";
import { navigate } from "../router";
import type { Check, Connection, JsonSchema, Problem, Ruleset, Table } from "../types";
import { Button, Select } from "../ui/controls";
import { Empty, Failure, Notes, Pending, toast } from "../ui/feedback";
import { SettingsDialog, SuggestDialog } from "./dialogs";
import { type Draft, drafts } from "./drafts";
import { Preview } from "./Preview";
import { Rules } from "./Rules";
import { TableView } from "./TableView";
import { YamlEditor } from "./YamlEditor";

const TABS = { tables: "Tables", yaml: "YAML", preview: "Preview" };

export function Workspace({ id, tab }: { id: number; tab: string }): JSX.Element {
  const ruleset = useLoad([id], (signal) => api.get<Ruleset>(`/rulesets/${id}`, signal));
  const schema = useLoad([], (signal) => api.get<JsonSchema>("/rulesets/schema", signal));
  const connections = useConnections();
  if (!ruleset.value || !schema.value || !connections.value) return <Pending of={[ruleset, schema, connections]} />;
  const sources = inRole(connections.value, "source");
  return (
    <Editor
      saved={ruleset.value}
      onSaved={ruleset.set}
      schema={schema.value}
      sources={sources}
      tab={tab in TABS ? tab : "tables"}
    />
  );
}

/** The text as the command line takes it. */
function download({ has_secret }: Ruleset, text: string): void {
  const secret = has_secret && !/^secret:/m.test(text) ? "\nsecret: ${OFFCUT_SECRET}\n" : "";
  const href = URL.createObjectURL(new Blob([text.trimEnd(), "\n", secret], { type: "application/yaml" }));
  Object.assign(document.createElement("a"), { href, download: "offcut.yaml" }).click();
  URL.revokeObjectURL(href);
}

interface Props {
  saved: Ruleset;
  onSaved: (ruleset: Ruleset) => void;
  schema: JsonSchema;
  sources: Connection[];
  tab: string;
}

function Editor({ saved, onSaved, schema, sources, tab }: Props): JSX.Element {
  const { id } = saved;
  useTitle(saved.name);
  const [draft, setDraft] = useState<Draft>(drafts.get(id) ?? saved);
  const [dialog, setDialog] = useState<"settings" | "suggest">();
  const [refusal, setRefusal] = useState<Problem>();
  const saving = useAction();
  const { config, source } = draft;
  const isDirty = drafts.has(id);
  const tables = useLoad([source], async (signal) =>
    source === null ? [] : api.get<Table[]>(`/connections/${source}/tables`, signal),
  );
  // A preview finds the same mistakes, so the source is not asked twice.
  const question = { config, source: tab === "preview" ? null : source };
  const check = useLoad([question], (signal) => api.post<Check>("/rulesets/check", question, signal), { delay: 400 });

  function change(changes: Partial<Draft>): void {
    const next = { ...draft, ...changes };
    if (next.config === saved.config && next.source === saved.source) drafts.delete(id);
    else drafts.set(id, next);
    setDraft(next);
    setRefusal(undefined);
    saving.clear();
  }
  function edit(work: (rules: Rules) => void): void {
    try {
      const rules = new Rules(config);
      work(rules);
      change({ config: rules.toString() });
    } catch (error) {
      setRefusal({ ...problemOf(error), hint: "make this change in the YAML" });
    }
  }
  async function save(settings: { name?: string; secret?: string } = {}): Promise<void> {
    const sent = drafts.get(id);
    const ruleset = await api.put<Ruleset>(`/rulesets/${id}`, {
      name: saved.name,
      config,
      source,
      revision: draft.revision,
      ...settings,
    });
    // What was typed meanwhile stays.
    const later = drafts.get(id);
    if (later && later !== sent) drafts.set(id, { ...later, revision: ruleset.revision });
    else drafts.delete(id);
    setDraft(drafts.get(id) ?? ruleset);
    onSaved(ruleset);
    toast(`Saved ${ruleset.name}`);
  }
  async function run(): Promise<void> {
    if (isDirty) await save();
    navigate(`/runs/new?ruleset=${id}`);
  }
  useWindowEvent("keydown", (event) => {
    const { key, ctrlKey, metaKey } = event as KeyboardEvent;
    if (key !== "s" || !(ctrlKey || metaKey)) return;
    event.preventDefault();
    saving.run(save);
  });

  const problem = check.problem ?? check.value?.problem ?? undefined;
  const checked = check.problem ? undefined : check.value;
  const isForeign = checked !== undefined && checked.format !== "Offcut";
  const saveButton = (
    <Button busy={saving.busy} onClick={() => saving.run(save)}>
      {isForeign ? "Translate and save" : "Save"}
    </Button>
  );
  const toYaml = (
    <a class="button" href={`/rulesets/${id}/yaml`}>
      Open the YAML
    </a>
  );
  return (
    <div class="page full">
      <header class="heading">
        <div class="row">
          <h1 class="clip">{saved.name}</h1>
          <Button kind="quiet" icon="edit" label="Name and secret" onClick={() => setDialog("settings")} />
          {isDirty && <span class="badge warn">unsaved changes</span>}
        </div>
        <div class="row wrap">
          <Button icon="spark" disabled={source === null} onClick={() => setDialog("suggest")}>
            Suggest…
          </Button>
          <Button icon="download" onClick={() => download(saved, config)}>
            Download
          </Button>
          {!isForeign && saveButton}
          <Button kind="primary" icon="play" onClick={() => saving.run(run)}>
            {isDirty ? "Save and run…" : "Run…"}
          </Button>
        </div>
      </header>
      <div class="tabs">
        <nav aria-label="Views">
          {Object.entries(TABS).map(([name, text]) => (
            <a key={name} href={`/rulesets/${id}/${name}`} aria-current={name === tab && "page"}>
              {text}
            </a>
          ))}
        </nav>
        <div class="row">
          <span class="muted">Source</span>
          <Select
            label="Source"
            value={source}
            choices={choicesOf(sources)}
            onChange={(source) => change({ source })}
          />
        </div>
      </div>
      <Failure problem={saving.problem?.location ? undefined : (saving.problem ?? refusal)} />
      {checked?.notes.length ? (
        <Notes
          notes={[
            isForeign ? `This is a ${checked.format} config. Once it is saved:` : "Once it is saved:",
            ...checked.notes,
          ]}
          action={isForeign && saveButton}
        />
      ) : (
        !isDirty && (
          <Notes
            notes={saved.notes ?? []}
            action={
              <Button kind="quiet" icon="close" label="Dismiss" onClick={() => onSaved({ ...saved, notes: [] })} />
            }
          />
        )
      )}
      <section class="card fill">
        {tab === "yaml" ? (
          <YamlEditor
            text={config}
            onChange={(config) => change({ config })}
            problem={problem}
            schema={schema}
            tables={tables.value ?? []}
          />
        ) : source === null ? (
          <Empty
            icon="database"
            title="Choose a source"
            text="This view shows the tables of a source. The YAML can be edited without one."
          />
        ) : tab === "preview" ? (
          <Preview
            key={source}
            id={id}
            source={source}
            config={config}
            tables={tables.value}
            edit={checked && !isForeign ? edit : undefined}
            onRestore={(config) => change({ config })}
            toYaml={toYaml}
          />
        ) : isForeign ? (
          <Empty icon="file" title="Translate it first" text="The table view works on Offcut's own format." />
        ) : tables.value && !tables.busy && !tables.problem ? (
          <TableView
            config={config}
            tables={tables.value}
            schema={schema}
            edit={edit}
            onSuggest={() => setDialog("suggest")}
            toYaml={toYaml}
          />
        ) : (
          <Pending of={[tables]} text="Reading the schema" />
        )}
      </section>
      {tab !== "preview" && <Failure problem={problem} action={tab === "tables" && toYaml} />}
      {dialog === "settings" && <SettingsDialog ruleset={saved} onSubmit={save} onClose={() => setDialog(undefined)} />}
      {dialog === "suggest" && source !== null && (
        <SuggestDialog
          source={source}
          replaces={config.trim() !== ""}
          onSuggested={(config) => change({ config })}
          onClose={() => setDialog(undefined)}
        />
      )}
    </div>
  );
}
