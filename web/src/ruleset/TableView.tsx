import type { ComponentChildren, JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { count, counted, matches } from "../format";
import type { JsonSchema, Table } from "../types";
import { Button, moveFocus, Search } from "../ui/controls";
import { Empty, Notice, Prose } from "../ui/feedback";
import { Rules, textOf } from "./Rules";
import { TablePanel } from "./TablePanel";
import { type Find, finder, TableRules } from "./tableRules";

interface Props {
  config: string;
  tables: Table[];
  schema: JsonSchema;
  edit: (work: (rules: Rules) => void) => void;
  onSuggest: () => void;
  toYaml: ComponentChildren;
}

function parse(config: string): Rules | undefined {
  try {
    return new Rules(config);
  } catch {
    return undefined;
  }
}

/** The keys that hold rules which this view cannot pin on one table. */
function otherRules(rules: Rules, find: Find): string[] {
  const byPattern = ["targets", "filters", "whole", "empty", "drop", "masks"].filter((key) =>
    rules.entries(key).some((entry) => !find(entry.table)),
  );
  return [...byPattern, ...["gather_filters", "size"].filter((key) => rules.entries(key).length > 0)];
}

export function TableView({ config, tables, schema, edit, onSuggest, toYaml }: Props): JSX.Element {
  const find = useMemo(() => finder(tables), [tables]);
  const rules = useMemo(() => parse(config), [config]);
  const [query, setQuery] = useState("");
  const [name, setName] = useState(() => find(rules?.entries("targets")[0]?.table)?.name);
  const chosen = find(name) ?? tables[0];
  if (!rules) {
    return (
      <Empty icon="alert" title="The YAML cannot be read" text="This view is back once the text is mended.">
        {toYaml}
      </Empty>
    );
  }
  if (!chosen)
    return <Empty icon="database" title="This source has no tables" text="Check the database's name in its URL." />;

  const shown = tables.filter((table) => matches(table.name, query));
  const stop = shown.includes(chosen) ? chosen : shown[0];
  const others = otherRules(rules, find);
  return (
    <div class="master">
      <div class="index">
        <Search value={query} onInput={setQuery} onEnter={() => setName(shown[0]?.name ?? name)} />
        <ul class="picks" aria-label="Tables" onKeyDown={moveFocus}>
          {shown.map((table) => (
            <li key={table.name}>
              <button
                aria-current={table === chosen}
                tabIndex={table === stop ? 0 : -1}
                onClick={() => setName(table.name)}
              >
                <span class="clip" title={table.name}>
                  {table.name}
                </span>
                <Marks rules={new TableRules(rules, find, table)} />
                <span class="number muted grow" title="Estimated rows">
                  ≈ {count(table.rows)}
                </span>
              </button>
            </li>
          ))}
          {shown.length === 0 && <li class="none">No table matches.</li>}
        </ul>
      </div>
      <div class="detail stack">
        {rules.isBlank && (
          <Notice action={<Button onClick={onSuggest}>Suggest one</Button>}>
            This ruleset is empty. Make a table a target, and the rows that belong to its rows come along.
          </Notice>
        )}
        <TablePanel
          key={chosen.name}
          table={chosen}
          tables={tables}
          schema={schema}
          rules={new TableRules(rules, find, chosen)}
          edit={(work) => edit((rules) => work(new TableRules(rules, find, chosen)))}
        />
        {others.length > 0 && (
          <Notice action={toYaml}>
            <Prose
              text={`Rules under ${others.map((key) => `\`${key}\``).join(", ")} are not tied to one table, and may apply here too.`}
            />
          </Notice>
        )}
      </div>
    </div>
  );
}

function Marks({ rules }: { rules: TableRules }): JSX.Element {
  const { mode } = rules;
  const percent = textOf(rules.own("targets")[0]?.percent).replace("%", "");
  const [masks, links] = [rules.own("masks").length, rules.own("links").length];
  return (
    <>
      {mode === "targets" && <span class="badge role-target">{percent ? `target ${percent}%` : "target"}</span>}
      {mode === "whole" && <span class="badge role-whole">whole</span>}
      {(mode === "empty" || mode === "drop") && <span class="badge">{mode}</span>}
      {rules.own("filters").length > 0 && <span class="badge">filter</span>}
      {masks > 0 && <span class="badge">{counted(masks, "mask")}</span>}
      {links > 0 && <span class="badge">{counted(links, "link")}</span>}
    </>
  );
}
