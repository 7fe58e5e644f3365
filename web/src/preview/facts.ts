import type { Gather, LinkReport, Report, Role, TableReport } from "../types";

export const ROLES: Record<Role, string> = {
  target: "Target",
  gathered: "Gathered",
  needed: "Needed",
  whole: "Whole",
  related: "Related",
  empty: "Empty",
  out: "Out",
};

/** `undefined` takes a setting out of the ruleset. */
export type LinkChanges = { gather: Gather | undefined } | { optional: true | undefined };
export type ChangeLink = (link: LinkReport, changes: LinkChanges) => void;

export function isInSubset({ role }: TableReport): boolean {
  return role !== "out" && role !== "empty" && role !== "related";
}

export function totals({ tables }: Report): { rows: number; sourceRows: number; tables: number } {
  const sum = (value: (table: TableReport) => number): number =>
    tables.reduce((total, table) => total + value(table), 0);
  return {
    rows: sum((it) => it.rows),
    sourceRows: sum((it) => it.source_rows),
    tables: sum((it) => Math.sign(it.rows)),
  };
}

/** Tells a link from all others, from one preview to the next. */
export function keyOf({ child, columns, parent, references, when }: LinkReport): string {
  return JSON.stringify([child, columns, parent, references, when]);
}

export function labelOf({ child, columns, parent }: LinkReport): string {
  return `${child}(${columns.join(", ")}) → ${parent}`;
}

export function added(link: LinkReport): number {
  return link.gathered + link.needed;
}

export function busiestFirst(links: LinkReport[]): LinkReport[] {
  return links.toSorted((a, b) => added(b) - added(a));
}

export function touches(link: LinkReport, table: string | undefined): boolean {
  return link.child === table || link.parent === table;
}

/** Drops the schema from names, if it is the one that most tables are in. */
export function shortener(tables: TableReport[]): (name: string) => string {
  const counts = new Map<string, number>();
  for (const { name } of tables) {
    const prefix = name.slice(0, name.indexOf(".") + 1);
    counts.set(prefix, (counts.get(prefix) ?? 0) + 1);
  }
  const common = [...counts].find(([, count]) => count > tables.length / 2)?.[0] ?? "";
  return (name) => (name.startsWith(common) ? name.slice(common.length) : name);
}
