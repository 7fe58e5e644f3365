import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { count, counted, matches } from "../format";
import type { LinkReport, Report, Role, TableReport } from "../types";
import { classes, Radios } from "../ui/controls";
import { Canvas } from "./Canvas";
import { added, busiestFirst, type ChangeLink, isInSubset, keyOf, labelOf, ROLES, shortener, touches } from "./facts";
import { Inspector, type Selection } from "./Inspector";
import { layOut, MOST_ROUTED, type Size } from "./layout";

type Scope = "all" | "subset" | "near";

const MOST_NEIGHBOURS = 12;
const LONGEST_NAME = 24;

function abridged(text: string): string {
  const letters = Array.from(text);
  return letters.length > LONGEST_NAME ? `${letters.slice(0, 11).join("")}…${letters.slice(-11).join("")}` : text;
}

/** In pixels, in the page's typeface, which differs from one system to the next. */
function widest(texts: string[], weightAndSize: string): number {
  const ruler = document.createElement("canvas").getContext("2d");
  if (!ruler) return 0;
  ruler.font = `${weightAndSize} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(Math.max(0, ...texts.map((text) => ruler.measureText(text).width)));
}

function firstScope({ tables }: Report): Scope {
  if (tables.length <= MOST_ROUTED.tables) return "all";
  return tables.filter(isInSubset).length <= MOST_ROUTED.tables ? "subset" : "near";
}

/** A table's neighbours: that of the chosen link, then those whose links add the most rows. */
function neighbours(report: Report, hub: string, chosen?: LinkReport): string[] {
  const links = busiestFirst(report.links.filter((link) => touches(link, hub)));
  const ordered = chosen && touches(chosen, hub) ? [chosen, ...links] : links;
  return [...new Set(ordered.flatMap(({ child, parent }) => [child, parent]))].filter((name) => name !== hub);
}

export function Graph({ report, changeLink }: { report: Report; changeLink?: ChangeLink }): JSX.Element {
  const [scope, setScope] = useState(() => firstScope(report));
  const [query, setQuery] = useState("");
  const [hub, setHub] = useState(
    () => (report.tables.find(({ role }) => role === "target") ?? report.tables[0])?.name ?? "",
  );
  const [selection, setSelection] = useState<Selection>(scope === "near" ? { table: hub } : {});
  const short = useMemo(() => shortener(report.tables), [report]);
  const link = report.links.find((it) => keyOf(it) === selection.link);

  const around = scope === "near" ? neighbours(report, hub, link) : [];
  const near = new Set([hub, ...around.slice(0, MOST_NEIGHBOURS)]);
  const isChosen = ({ name }: TableReport): boolean =>
    name === selection.table || (link !== undefined && touches(link, name));
  const tables = report.tables.filter((table) =>
    scope === "near" ? near.has(table.name) : scope === "all" || isInSubset(table) || isChosen(table),
  );
  const names = new Set(tables.map(({ name }) => name));
  const links = report.links.filter(
    (it) => names.has(it.child) && names.has(it.parent) && (scope !== "near" || touches(it, hub)),
  );
  const edges = links.map((it) => ({ key: keyOf(it), child: it.child, parent: it.parent }));
  const titles = tables.map(({ name }) => abridged(short(name)));
  const counts = tables.map(({ source_rows }) => `${count(source_rows)} of ${count(source_rows)}`);
  const box = { width: 22 + Math.max(80, widest(titles, "600 13px"), widest(counts, "11.5px")), height: 44 };
  // A new preview of the same tables and links moves nothing.
  const layout = useMemo(() => layOut([...names], edges, box), [JSON.stringify([[...names], edges, box])]);

  function select(next: Selection): void {
    const chosen = report.links.find((it) => keyOf(it) === next.link);
    if (next.table !== undefined) setHub(next.table);
    else if (chosen && !touches(chosen, hub)) setHub(chosen.parent);
    setSelection(next);
    setQuery("");
  }
  const isLit = (it: LinkReport): boolean => it === link || touches(it, selection.table);
  const lit = new Set(links.filter(isLit).flatMap(({ child, parent }) => [child, parent]));
  const hasChoice = link !== undefined || selection.table !== undefined;
  const isDim = (table: TableReport): boolean =>
    query.trim()
      ? !matches(table.name, query)
      : (layout.isRouted ? !link && hasChoice : hasChoice) && !lit.has(table.name) && !isChosen(table);
  const most = Math.max(1, ...links.map(added));
  const roles = (Object.keys(ROLES) as Role[]).filter((role) => tables.some((table) => table.role === role));
  const labelled = links.filter((it) => layout.isRouted || isLit(it));
  const stateOf = (it: LinkReport): string =>
    classes(
      it.gathered > 0 ? "role-gathered" : it.needed > 0 ? "role-needed" : "idle",
      it.gather === "never" && "never",
      it === link && "chosen",
      hasChoice && (isLit(it) ? "lit" : (!link || !layout.isRouted) && "dim"),
    );

  return (
    <div class="graph" onKeyDown={({ key }) => (key === "Escape" ? select({}) : undefined)}>
      <div class={classes("stage", !layout.isRouted && "packed")}>
        <div class="scopes">
          <Radios<Scope>
            label="Tables to draw"
            value={scope}
            onChange={setScope}
            choices={[
              ["all", "All tables"],
              ["subset", "In the subset"],
              ["near", "Neighbours"],
            ]}
          />
          {scope === "near" && (
            <span class="muted">
              {around.length > MOST_NEIGHBOURS
                ? `The ${MOST_NEIGHBOURS} busiest of ${counted(around.length, "neighbour")}`
                : counted(around.length, "neighbour")}{" "}
              of {short(hub)}
            </span>
          )}
        </div>
        <Canvas
          size={layout}
          focus={link ? layout.routes.get(keyOf(link))?.label : layout.boxes.get(selection.table ?? "")}
          closeUp={!layout.isRouted}
          onBackground={() => select({})}
        >
          <marker
            id="head"
            viewBox="0 0 8 8"
            refX="7.5"
            refY="4"
            markerWidth="8"
            markerHeight="8"
            markerUnits="userSpaceOnUse"
            orient="auto"
          >
            <path d="M0 .5 8 4 0 7.5z" />
          </marker>
          {links.map((it) => (
            <g key={keyOf(it)} class={`link ${stateOf(it)}`} onClick={() => select({ link: keyOf(it) })}>
              <title>{labelOf(it)}</title>
              <path class="reach" d={layout.routes.get(keyOf(it))?.path} />
              <path
                class="line"
                d={layout.routes.get(keyOf(it))?.path}
                stroke-width={1.1 + 2.6 * Math.sqrt(added(it) / most)}
                marker-end="url(#head)"
              />
            </g>
          ))}
          {tables.map((table) => (
            <Box
              key={table.name}
              table={table}
              text={short(table.name)}
              size={box}
              at={layout.boxes.get(table.name)}
              state={classes(table.name === selection.table && "chosen", isDim(table) && "dim")}
              onClick={() => select({ table: table.name })}
            />
          ))}
          {labelled.map((it) => {
            const text = added(it) > 0 ? `+${count(added(it))}` : it.gather === "never" ? "cut" : "0";
            const width = 14 + 6.6 * text.length;
            const { x = 0, y = 0 } = layout.routes.get(keyOf(it))?.label ?? {};
            return (
              <g
                key={`label ${keyOf(it)}`}
                class={`tag ${stateOf(it)}`}
                transform={`translate(${x} ${y})`}
                role="button"
                aria-label={labelOf(it)}
                onClick={() => select({ link: keyOf(it) })}
              >
                <title>{labelOf(it)}</title>
                <rect x={-width / 2} y="-9" width={width} height="18" rx="9" />
                <text y="4">{text}</text>
              </g>
            );
          })}
        </Canvas>
        <ul class="legend" aria-label="Colours">
          {roles.map((role) => (
            <li key={role} class={`role-${role}`}>
              <span class="dot" /> {ROLES[role]}
            </li>
          ))}
        </ul>
      </div>
      <Inspector
        report={report}
        link={link}
        table={report.tables.find(({ name }) => name === selection.table)}
        query={query}
        onQuery={setQuery}
        short={short}
        onSelect={select}
        changeLink={changeLink}
      />
    </div>
  );
}

interface BoxProps {
  table: TableReport;
  text: string;
  size: Size;
  at: { x: number; y: number } | undefined;
  state: string;
  onClick: () => void;
}

function Box({ table, text, size, at = { x: 0, y: 0 }, state, onClick }: BoxProps): JSX.Element {
  const { name, role, rows, source_rows, why } = table;
  return (
    <g
      class={`box role-${role} ${state}`}
      transform={`translate(${at.x - size.width / 2} ${at.y - size.height / 2})`}
      role="button"
      aria-label={name}
      onClick={onClick}
    >
      <title>{`${name}: ${why}`}</title>
      <rect {...size} rx="7" />
      <text x="11" y="18">
        {abridged(text)}
      </text>
      <text class="rows" x="11" y="34">
        {count(rows)} <tspan>of {count(source_rows)}</tspan>
      </text>
    </g>
  );
}
