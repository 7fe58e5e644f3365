import type { Ruleset } from "../types";

export type Draft = Pick<Ruleset, "config" | "source" | "revision">;

/** Unsaved changes by ruleset. They outlast a visit to another page, and signing in again. */
export const drafts = new Map<number, Draft>();

addEventListener("beforeunload", (event) => {
  if (drafts.size > 0) event.preventDefault();
});
