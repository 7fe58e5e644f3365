import type { JSX } from "preact";
import { count, counted, matches, share } from "../format";
import type { MaskReport, Report, Step, TableReport } from "../types";
import { Button } from "../ui/controls";
import { Empty } from "../ui/feedback";
import { isInSubset, ROLES } from "./facts";

const NO_MATCH = <Empty icon="search" title="No table matches" />;

export function Tables({ report, query }: { report: Report; query: string }): JSX.Element {
  const rank = (table: TableReport): number => Object.keys(ROLES).indexOf(table.role);
  const shown = report.tables
    .filter(({ name }) => matches(name, query))
    .toSorted((a, b) => rank(a) - rank(b) || b.rows - a.rows);
  const dropped = report.dropped.filter((name) => matches(name, query));
  if (shown.length + dropped.length === 0) return NO_MATCH;
  const groups = [
    ["In the subset", shown.filter(isInSubset)],
    ["Out of the subset", shown.filter((table) => !isInSubset(table))],
  ] as const;
  const title = (text: string, size: number): JSX.Element | false =>
    size > 0 && (
      <tr class="group">
        <th colSpan={5} scope="rowgroup">
          {text} <span class="muted">{count(size)}</span>
        </th>
      </tr>
    );
  return (
    <table class="compact">
      <thead>
        <tr>
          <th>Table</th>
          <th>Why</th>
          <th class="number">Kept</th>
          <th class="number">Of</th>
          <th class="number">Share</th>
        </tr>
      </thead>
      {groups.map(([text, tables]) => (
        <tbody key={text}>
          {title(text, tables.length)}
          {tables.map(({ name, role, why, rows, source_rows, source_rows_exact }) => (
            <tr key={name} class={`role-${role}`}>
              <td>
                <span class="dot" title={ROLES[role]} /> {name}
              </td>
              <td class="muted">{why}</td>
              <td class="number">{count(rows)}</td>
              <td class="number muted">{(source_rows_exact ? "" : "≈ ") + count(source_rows)}</td>
              <td class="number tight">
                {share(rows, source_rows)} <Bar part={rows / (source_rows || 1)} />
              </td>
            </tr>
          ))}
        </tbody>
      ))}
      <tbody>
        {title("Dropped", dropped.length)}
        {dropped.map((name) => (
          <tr key={name}>
            <td colSpan={5}>{name}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Bar({ part }: { part: number }): JSX.Element {
  return (
    <span class="bar" aria-hidden="true">
      <span style={{ width: part > 0 ? `max(2px, ${part * 100}%)` : "0" }} />
    </span>
  );
}

const ACTIONS: Record<Step["action"], [text: string, role: string]> = {
  filter: ["Filter", "out"],
  pick: ["Pick", "target"],
  gather: ["Gather", "gathered"],
  whole: ["Whole", "whole"],
  need: ["Need", "needed"],
  relate: ["Relate", "related"],
};

export function Steps({ steps, query }: { steps: Step[]; query: string }): JSX.Element {
  const most = Math.max(1, ...steps.map(({ rows }) => rows));
  const shown = [...steps.entries()].filter(([, { table, link }]) => matches(`${table} ${link ?? ""}`, query));
  if (shown.length === 0) return NO_MATCH;
  return (
    <table class="compact">
      <thead>
        <tr>
          <th class="number tight">Step</th>
          <th>Action</th>
          <th>Table</th>
          <th>By</th>
          <th class="number">Rows</th>
        </tr>
      </thead>
      <tbody>
        {shown.map(([index, { action, table, link, rule, rows }]) => (
          <tr key={index} class={`role-${ACTIONS[action][1]}`}>
            <td class="number muted">{index + 1}</td>
            <td>
              <span class="dot" /> {ACTIONS[action][0]}
            </td>
            <td>{table}</td>
            <td class="muted">{[rule, link?.replaceAll(" -> ", " → ")].filter(Boolean).join("; ")}</td>
            <td class="number tight">
              {(action === "filter" ? "−" : "+") + count(rows)} <Bar part={rows / most} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface MasksProps {
  report: Report;
  query: string;
  addMask: ((mask: MaskReport) => void) | undefined;
}

export function Masks({ report, query, addMask }: MasksProps): JSX.Element {
  const shown = [...report.unmasked, ...report.masks].filter(({ table }) => matches(table, query));
  if (shown.length === 0) return NO_MATCH;
  return (
    <table class="compact">
      <thead>
        <tr>
          <th>Table</th>
          <th>Column</th>
          <th>Mask</th>
          <th aria-label="Outcome" />
        </tr>
      </thead>
      <tbody>
        {shown.map((mask) => {
          const { table, column, path, follows, changed } = mask;
          const isMissing = report.unmasked.includes(mask);
          return (
            <tr key={JSON.stringify([table, column, path])}>
              <td>{table}</td>
              <td>
                {column} <span class="muted">{path}</span>
              </td>
              <td>
                {isMissing ? <span class="badge warn">none, and it looks personal</span> : mask.with}{" "}
                {follows && <span class="muted">follows {follows}</span>}
              </td>
              <td class="number muted">
                {typeof changed === "number" && `${counted(changed, "value")} changed`}
                {isMissing && addMask && (
                  <Button label={`Mask with ${mask.with}: ${table}.${column}`} onClick={() => addMask(mask)}>
                    Mask with {mask.with}
                  </Button>
                )}
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
