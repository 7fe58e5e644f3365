import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { counted } from "../format";
import type { Column, JsonSchema, Table } from "../types";
import { Button, type Choices, Radios, Select, SelectField, TextField } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { type Changes, type Entry, listOf, textOf } from "./Rules";
import { valuesAt } from "./schema";
import type { Mode, TableRules } from "./tableRules";

const MODES: Choices<Mode> = [
  ["follow", "Follow links", "Keeps the rows that belong to a target's rows, and those that other kept rows need."],
  ["targets", "Target", "The subset grows from the rows that are picked here."],
  ["whole", "Whole", "Keeps every row."],
  ["empty", "Empty", "The table is created, with no rows."],
  ["drop", "Drop", "The table is left out."],
];

type Edit = (work: (rules: TableRules) => void) => void;

interface Props {
  table: Table;
  tables: Table[];
  schema: JsonSchema;
  rules: TableRules;
  edit: Edit;
}

/** What is typed for a number is stored as one where it is one. The server names any other mistake. */
function numeric(text: string): number | string | undefined {
  const bare = text.replace("%", "").trim();
  return bare === "" ? undefined : Number.isFinite(Number(bare)) ? Number(bare) : text;
}

export function TablePanel({ table, tables, schema, rules, edit }: Props): JSX.Element {
  const [linking, setLinking] = useState(false);
  const { mode } = rules;
  const [target, filter] = [rules.own("targets")[0], rules.own("filters")[0]];
  const setTarget = (changes: Changes): void => edit((rules) => rules.setRule("targets", changes));
  const masks: Choices<string> = valuesAt(schema, ["masks", "with"]).map(({ text, help }) => [text, text, help]);
  const more = ["targets", "filters"].filter((key) => rules.own(key).length > 1);
  return (
    <>
      <header>
        <h2 class="title">{table.name}</h2>
        <p class="muted">
          About {counted(table.rows, "row")} · {counted(table.columns.length, "column")}
        </p>
      </header>
      <div class="field">
        <Radios
          label="Rows to keep"
          value={mode}
          choices={MODES}
          onChange={(mode) => edit((rules) => rules.setMode(mode))}
        />
        <small>{MODES.find(([choice]) => choice === mode)?.[2]}</small>
      </div>
      {mode === "targets" && (
        <div class="target">
          <TextField
            label="Percent"
            value={textOf(target?.percent)}
            onInput={(text) => setTarget({ percent: numeric(text) })}
          />
          <TextField
            label="or rows"
            value={textOf(target?.rows)}
            onInput={(text) => setTarget({ rows: numeric(text) })}
          />
          <TextField
            label="Where"
            code
            placeholder="SQL that a picked row must pass"
            value={textOf(target?.where)}
            onInput={(text) => setTarget({ where: text.trim() || undefined })}
          />
        </div>
      )}
      {mode !== "empty" && mode !== "drop" && (
        <TextField
          label="Filter"
          code
          placeholder="SQL that every kept row must pass"
          help="A row that fails it never leaves the source, nor does any row that needs it."
          value={textOf(filter?.where)}
          onInput={(text) => edit((rules) => rules.setRule("filters", { where: text.trim() || undefined }))}
        />
      )}
      {more.length > 0 && <small>The YAML has further {more.join(" and ")} for this table.</small>}

      <div class="card">
        <table class="compact">
          <thead>
            <tr>
              <th>Column</th>
              <th>Type</th>
              <th class="masks">Mask</th>
            </tr>
          </thead>
          <tbody>
            {table.columns.map((column) => (
              <ColumnRow key={column.name} column={column} masks={masks} rules={rules} edit={edit} />
            ))}
          </tbody>
        </table>
      </div>

      <section class="card" aria-label="Links">
        <header>
          <div class="grow">
            <h3>Links</h3>
            <p class="muted">Keys that the database does not declare, and changes to how declared ones are followed.</p>
          </div>
          <Button icon="plus" onClick={() => setLinking(true)}>
            Add link
          </Button>
        </header>
        <ul class="items">
          {rules.own("links").map((link, index) => (
            <li key={index} class="row">
              <code class="grow">{describe(link)}</code>
              <Button
                kind="quiet"
                icon="trash"
                label={`Remove the link ${describe(link)}`}
                onClick={() => edit((rules) => rules.removeLink(index))}
              />
            </li>
          ))}
        </ul>
      </section>
      {linking && (
        <LinkDialog
          child={table}
          tables={tables}
          onAdd={(link) => edit((rules) => rules.addLink(link))}
          onClose={() => setLinking(false)}
        />
      )}
    </>
  );
}

function describe(link: Entry): string {
  const names = (list: unknown): string =>
    listOf(list)
      .map((item) => textOf(item) || textOf((item as Entry).sql))
      .join(", ");
  const parent = link.parent ? ` → ${textOf(link.parent)}${link.references ? `(${names(link.references)})` : ""}` : "";
  const settings = ["when", "gather", "optional", "limit"]
    .filter((key) => link[key])
    .map((key) => `, ${key}: ${textOf(link[key])}`);
  return `${names(link.columns) || "every key"}${parent}${settings.join("")}`;
}

function ColumnRow({
  column,
  masks,
  rules,
  edit,
}: {
  column: Column;
  masks: Choices<string>;
  rules: TableRules;
  edit: Edit;
}): JSX.Element {
  const { name } = column;
  const [mask, shared] = [rules.mask(name), rules.sharedMask(name)];
  const kindOf = (entry: Entry): string => textOf(entry.with).replace(/^~?$/, "null");
  const kind = mask ? kindOf(mask) : "";
  const setting = { constant: "value", sql: "sql" }[kind];
  function choose(next: string): void {
    const cleared = { value: undefined, sql: undefined, days: undefined, keep_order: undefined, percent: undefined };
    edit((rules) =>
      rules.setMask(name, next ? { with: next, ...cleared, ...(next === "constant" && { value: "" }) } : undefined),
    );
  }
  return (
    <tr>
      <td>
        {name} {column.key && <span class="badge">key</span>}{" "}
        {column.parent && <span class="muted">→ {column.parent}</span>}
      </td>
      <td class="code muted">{column.type}</td>
      <td>
        <div class="row">
          <Select
            label={`Mask for ${name}`}
            value={kind}
            choices={[["", shared ? `${kindOf(shared)}, by name` : "None"], ...masks]}
            onChange={choose}
          />
          {setting && (
            <input
              class="code grow"
              aria-label={`The ${setting} for ${name}`}
              placeholder={setting}
              value={textOf(mask?.[setting])}
              onInput={({ currentTarget: { value } }) => edit((rules) => rules.setMask(name, { [setting]: value }))}
            />
          )}
        </div>
      </td>
    </tr>
  );
}

function LinkDialog({
  child,
  tables,
  onAdd,
  onClose,
}: {
  child: Table;
  tables: Table[];
  onAdd: (link: Changes) => void;
  onClose: () => void;
}): JSX.Element {
  const [parent, setParent] = useState<Table>();
  const [columns, setColumns] = useState<(string | undefined)[]>([]);
  const [reference, setReference] = useState("");
  const [when, setWhen] = useState("");
  const namesOf = (list: Column[]): Choices<string> => list.map(({ name }) => [name, name]);
  const key = parent?.columns.filter((column) => column.key) ?? [];
  const references = reference ? [reference] : key.map(({ name }) => name);
  const chosen = references.flatMap((_, index) => columns[index] ?? []);
  function add(): Promise<void> {
    onAdd({ columns: chosen, parent: parent?.spelling, references, when: when.trim() || undefined });
    return Promise.resolve();
  }
  return (
    <Dialog
      title={`Add a link from ${child.name}`}
      verb="Add"
      disabled={chosen.length === 0 || chosen.length < references.length}
      onSubmit={add}
      onClose={onClose}
    >
      <SelectField<Table | undefined>
        label="Parent"
        value={parent}
        choices={tables.map((table) => [table, table.name])}
        onChange={(table) => {
          setParent(table);
          setReference("");
        }}
      />
      {parent && (
        <SelectField
          label="Its key"
          value={reference}
          choices={[...(key.length ? [["", "The primary key"] as const] : []), ...namesOf(parent.columns)]}
          onChange={setReference}
        />
      )}
      {references.map((name, index) => (
        <SelectField
          key={name}
          label={`Column that refers to ${name}`}
          value={columns[index]}
          choices={namesOf(child.columns)}
          onChange={(column) => setColumns(references.map((_, at) => (at === index ? column : columns[at])))}
        />
      ))}
      <TextField
        label="Only when"
        code
        placeholder="subject_type = 'Product'"
        help="Optional: for a column that refers to several tables."
        value={when}
        onInput={setWhen}
      />
    </Dialog>
  );
}
