// Reads keys and choices out of the config's JSON Schema, so that the page keeps no list of its own.

import type { JsonSchema } from "../types";

export interface Word {
  text: string;
  help?: string;
}

/** A schema together with all that it refers to, offers or lists. */
function forms(root: JsonSchema, schema: JsonSchema | undefined): JsonSchema[] {
  if (!schema) return [];
  const referred = root.definitions?.[schema.$ref?.split("/").at(-1) ?? ""];
  const inner = [referred, schema.items, ...(schema.anyOf ?? []), ...(schema.oneOf ?? []), ...(schema.allOf ?? [])];
  return [schema, ...inner.flatMap((form) => forms(root, form))];
}

function at(root: JsonSchema, path: string[]): JsonSchema[] {
  return path.reduce((found, key) => found.flatMap((form) => forms(root, form.properties?.[key])), [root]);
}

function distinct(words: Word[]): Word[] {
  return [...new Map(words.map((word) => [word.text, word])).values()];
}

export function keysAt(root: JsonSchema, path: string[]): Word[] {
  const properties = at(root, path).flatMap((form) => Object.entries(form.properties ?? {}));
  return distinct(properties.map(([text, { description }]) => ({ text, help: description })));
}

export function valuesAt(root: JsonSchema, path: string[]): Word[] {
  const words = at(root, path).flatMap((form) => {
    const values = form.type === "boolean" ? ["true", "false"] : (form.enum ?? [form.const]);
    return values.filter((value) => typeof value === "string").map((text) => ({ text, help: form.description }));
  });
  return distinct(words);
}
