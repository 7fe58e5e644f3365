// What a ruleset says of one table or link by name, and how to change it. The server decides what it all means.

import type { LinkReport, Table } from "../types";
import { type Changes, type Entry, listOf, type Rules, textOf } from "./Rules";

export type Find = (name: unknown) => Table | undefined;

/** Finds the table that a name in a ruleset stands for. A pattern, or an ambiguous name, finds none. */
export function finder(tables: Table[]): Find {
  const loose = new Map<string, Table | undefined>();
  for (const table of tables) {
    for (const name of new Set([table.name, table.bare_name].map((name) => name.toLowerCase()))) {
      loose.set(name, loose.has(name) ? undefined : table);
    }
  }
  const exact = new Map(tables.flatMap((table) => [table.name, table.spelling].map((name) => [name, table] as const)));
  return (name) => {
    const bare = textOf(name).replace(/["`]/g, "");
    // Reports leave out the URL's own MySQL or SQLite database, which a ruleset may write in front.
    const own = loose.get(bare.toLowerCase().replace(/^[^.*?[]+\./, ""));
    const isOwn = own?.name === own?.bare_name;
    return exact.get(textOf(name)) ?? exact.get(bare) ?? loose.get(bare.toLowerCase()) ?? (isOwn ? own : undefined);
  };
}

export type Mode = "follow" | "targets" | "whole" | "empty" | "drop";
const LISTS = ["drop", "empty", "targets", "whole"] as const;

function sameName(a: unknown, b: string): boolean {
  return (
    textOf(a)
      .replace(/^"(.*)"$/, "$1")
      .toLowerCase() === b.toLowerCase()
  );
}

export class TableRules {
  constructor(
    private readonly rules: Rules,
    private readonly find: Find,
    private readonly table: Table,
  ) {}

  private readonly isOwn = (entry: Entry): boolean => this.find(entry.table ?? entry.child) === this.table;

  own(key: string): Entry[] {
    return this.rules.entries(key).filter(this.isOwn);
  }

  get mode(): Mode {
    return LISTS.find((key) => this.own(key).length > 0) ?? "follow";
  }

  setMode(mode: Mode): void {
    for (const key of LISTS) this.rules.remove(key, this.isOwn);
    const table = this.table.spelling;
    if (mode !== "follow") this.rules.add(mode, mode === "targets" ? { table, percent: 5 } : table);
  }

  /** Changes the table's first entry of `targets` or `filters`. A filter that says nothing is removed. */
  setRule(key: "targets" | "filters", changes: Changes): void {
    if (this.own(key).length === 0) this.rules.add(key, { table: this.table.spelling });
    this.rules.change(key, this.rules.entries(key).findIndex(this.isOwn), changes);
    if (key === "filters") this.rules.remove(key, (entry) => this.isOwn(entry) && Object.keys(entry).length === 1);
  }

  private names(entry: Entry, column: string): boolean {
    return listOf(entry.column).some((name) => sameName(name, column));
  }

  mask(column: string): Entry | undefined {
    return this.own("masks").find((entry) => this.names(entry, column));
  }

  /** A mask on this column of every table that has it. */
  sharedMask(column: string): Entry | undefined {
    return this.rules
      .entries("masks")
      .find((entry) => !(entry.table ?? entry.glob ?? entry.regex) && this.names(entry, column));
  }

  setMask(column: string, changes: Changes | undefined): void {
    const entry = this.mask(column);
    const index = this.rules.entries("masks").findIndex((other) => other === entry);
    const others = listOf(entry?.column).filter((name) => !sameName(name, column));
    if (others.length > 0) this.rules.change("masks", index, { column: others.map(textOf) });
    else if (entry && changes) this.rules.change("masks", index, changes);
    else if (entry) this.rules.remove("masks", (_, at) => at === index);
    if (changes && (!entry || others.length > 0)) {
      const kept = { with: textOf(entry?.with), unless: textOf(entry?.unless) || undefined };
      this.rules.add("masks", { table: this.table.spelling, column, ...kept, ...changes });
    }
  }

  addLink(link: Changes): void {
    this.rules.add("links", { child: this.table.spelling, ...link });
  }

  removeLink(nth: number): void {
    const entry = this.own("links")[nth];
    this.rules.remove("links", (other) => other === entry);
  }
}

/** Changes how a link of a preview is followed, in the entry that is there for it or in a new one. */
export function setLink(rules: Rules, find: Find, link: LinkReport, all: LinkReport[], changes: Changes): void {
  const [child, parent] = [find(link.child), find(link.parent)];
  const isOnly = all.filter((other) => other.child === link.child && other.parent === link.parent).length === 1;
  const isMeant = (entry: Entry): boolean => {
    const columns = listOf(entry.columns);
    const isKnown = (name: unknown): boolean =>
      typeof name === "string" ? link.columns.some((own) => sameName(name, own)) : !link.declared;
    return (
      find(entry.child) === child &&
      (!entry.parent || find(entry.parent) === parent) &&
      (entry.when
        ? !link.declared && (link.when ?? "").includes(textOf(entry.when).trim())
        : link.declared || !link.when) &&
      (columns.length ? columns.length === link.columns.length && columns.every(isKnown) : isOnly)
    );
  };
  const index = rules.entries("links").findLastIndex(isMeant);
  if (index < 0) {
    const names = {
      child: child?.spelling ?? link.child,
      columns: link.columns,
      parent: parent?.spelling ?? link.parent,
    };
    rules.add("links", { ...names, when: link.declared ? undefined : (link.when ?? undefined), ...changes });
    return;
  }
  rules.change("links", index, changes);
  const saysNothing = (entry: Entry): boolean =>
    Object.keys(entry).every((key) => ["child", "columns", "parent"].includes(key));
  if (link.declared) rules.remove("links", (entry, at) => at === index && saysNothing(entry));
}
