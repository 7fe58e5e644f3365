import { type Document, isMap, isNode, isScalar, isSeq, parseDocument, Scalar, YAMLMap, YAMLSeq } from "yaml";

export type Entry = Record<string, unknown>;
type Input = string | number | true | string[];
/** Keys to set in an entry. `undefined` deletes one. */
export type Changes = Record<string, Input | undefined>;

/** A list's item that is just a name reads as `{table: name}`. */
function entryOf(item: unknown): Entry {
  return typeof item === "object" && item !== null ? (item as Entry) : { table: item };
}

/** Like the server, takes one value for a list of it. */
export function listOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return value === undefined || value === null || (typeof value === "string" && /^(|~|null)$/.test(value))
    ? []
    : [value];
}

export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

function nodeOf(value: Input): Scalar | YAMLSeq {
  if (Array.isArray(value)) return Object.assign(new YAMLSeq(), { flow: true, items: value.map(nodeOf) });
  const node = new Scalar(String(value));
  if (typeof value === "string" && /^(|~|null|true|false|[-+.\d].*)$/i.test(value)) node.type = "QUOTE_DOUBLE";
  return node;
}

/**
 * A ruleset's text, open for changes that leave its comments in place.
 *
 * Every scalar is read as text, so that one such as `seed: 007` is written back as it was typed.
 */
export class Rules {
  private readonly document: Document;
  private values: Entry;

  /** Throws if the text is not a YAML map. */
  constructor(text: string) {
    this.document = parseDocument(text, { schema: "failsafe", merge: true, logLevel: "error" });
    const { contents, errors } = this.document;
    if (errors[0]) throw errors[0];
    if (contents === null || (isScalar(contents) && !contents.value)) this.document.contents = new YAMLMap();
    if (!isMap(this.document.contents)) throw new Error("the text is not a map of keys");
    this.values = this.read();
  }

  private read(): Entry {
    return this.document.toJS({ maxAliasCount: 10_000 }) as Entry;
  }

  get isBlank(): boolean {
    return Object.keys(this.values).length === 0;
  }

  value(key: string): unknown {
    return this.values[key];
  }

  entries(key: string): Entry[] {
    return listOf(this.values[key]).map(entryOf);
  }

  /** The key's own list, made out of whatever stands there. */
  private list(key: string): YAMLSeq {
    const node = this.document.get(key, true);
    if (isSeq(node)) return node;
    const items = listOf(this.values[key]);
    const list = this.document.createNode(items) as YAMLSeq;
    if (isMap(node) || (isScalar(node) && items.length > 0)) list.items = [node];
    else if (isNode(node)) list.commentBefore = [node.commentBefore, node.comment].filter(Boolean).join("\n") || null;
    this.document.set(key, list);
    return list;
  }

  add(key: string, item: string | Changes): void {
    const list = this.list(key);
    if (list.items.length === 0) list.flow = typeof item === "string";
    list.add(typeof item === "string" ? nodeOf(item) : Object.assign(new YAMLMap(), { flow: true }));
    this.values = this.read();
    if (typeof item !== "string") this.change(key, list.items.length - 1, item);
  }

  change(key: string, index: number, changes: Changes): void {
    const list = this.list(key);
    const node = list.items[index];
    // An alias, or an entry with merged keys, becomes a copy of its own.
    const isOwn = isMap(node) && !node.items.some((pair) => isScalar(pair.key) && pair.key.source === "<<");
    const map = isOwn ? node : (this.document.createNode(this.entries(key)[index]) as YAMLMap);
    list.items[index] = map;
    for (const [name, value] of Object.entries(changes)) {
      const old: unknown = map.get(name, true);
      if (value === undefined) map.delete(name);
      else map.set(name, Object.assign(nodeOf(value), { comment: isNode(old) ? old.comment : null }));
    }
    this.values = this.read();
  }

  remove(key: string, isMeant: (entry: Entry, index: number) => boolean): void {
    const doomed = this.entries(key).map(isMeant);
    if (!doomed.includes(true)) return;
    const list = this.list(key);
    // A comment above an entry may well be about those after it too.
    let above: string[] = [];
    list.items = list.items.filter((item, index) => {
      if (isNode(item) && item.commentBefore) above.push(item.commentBefore);
      if (doomed[index]) return false;
      if (isNode(item) && above.length) item.commentBefore = above.join("\n");
      above = [];
      return true;
    });
    if (above.length) list.comment = [...above, list.comment].filter(Boolean).join("\n");
    const name = (this.document.contents as YAMLMap).items.find((pair) => pair.value === list)?.key;
    const hasComment = [list, name].some((node) => isNode(node) && (node.comment ?? node.commentBefore));
    if (list.items.length === 0 && !hasComment) this.document.delete(key);
    this.values = this.read();
  }

  toString(): string {
    const text = this.document.toString({ lineWidth: 0, flowCollectionPadding: false });
    return this.isBlank ? text.replace(/^\{\}\n/m, "") : text;
  }
}
