import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import type { JsonSchema, Table } from "../types";
import { keysAt, valuesAt, type Word } from "./schema";
import { finder } from "./tableRules";

const TABLE_LISTS = ["whole", "empty", "drop"];

/** A name as YAML takes it, inside brackets too. */
function quoted(name: string): string {
  return /^[A-Za-z_][\w.]*$/.test(name) ? name : JSON.stringify(name);
}

/** Goes by the lines around the cursor, as text that is being typed seldom parses. */
export function complete(context: CompletionContext, schema: JsonSchema, tables: Table[]): CompletionResult | null {
  const { doc } = context.state;
  const from = context.matchBefore(/[\w.]*/)?.from ?? context.pos;
  const line = doc.sliceString(doc.lineAt(from).from, from);
  if (/(^|\s)#/.test(line) || (from === context.pos && !context.explicit && !/\w: $/.test(line))) return null;

  const above = doc.sliceString(0, from);
  const section = line === "" ? undefined : [...above.matchAll(/^(\w+):/gm)].at(-1)?.[1];
  const key = /(\w+):\s+(\[[^\]{]*)?$/.exec(line)?.[1];
  const isKeyPlace = /^\s*(- )?$|[{,]\s*$/.test(line);
  const words = (list: Word[], suffix = ""): Completion[] =>
    list.map(({ text, help }) => ({ label: text, apply: text + suffix, info: help }));

  const wantsTable = key
    ? ["table", "child", "parent", ...TABLE_LISTS].includes(key)
    : TABLE_LISTS.includes(section ?? "") && /- $/.test(line);
  if (wantsTable)
    return { from, options: tables.map(({ name, spelling }) => ({ label: name, apply: quoted(spelling) })) };
  if (key && ["column", "columns", "references", "where", "order_by", "when", "unless"].includes(key)) {
    const entry = above.slice(Math.max(above.lastIndexOf("- "), 0));
    const owner = finder(tables)(
      (key === "references" ? /parent: *([^,}\n]+)/ : /(?:table|child): *([^,}\n]+)/).exec(entry)?.[1]?.trim(),
    );
    const columns = new Map(
      (owner ? [owner] : tables).flatMap((table) => table.columns.map(({ name, type }) => [name, type])),
    );
    return { from, options: [...columns].map(([label, detail]) => ({ label, detail, apply: quoted(label) })) };
  }
  const path = section ? [section] : [];
  if (key) return { from, options: words(valuesAt(schema, key === section ? path : [...path, key])) };
  return isKeyPlace ? { from, options: words(keysAt(schema, path), ": ") } : null;
}
