// The API's values, as docs/openapi.yaml describes them.

export interface Problem {
  message: string;
  hint: string | null;
  place: string | null;
  location: { line: number; column: number; end_column: number } | null;
}

export interface Named {
  id: number;
  name: string;
}

export interface Connection extends Named {
  role: "source" | "destination";
  url: string;
  kind: string;
  has_password: boolean;
  shrinkable: boolean;
}

export interface Ruleset extends Named {
  config: string;
  has_secret: boolean;
  source: number | null;
  revision: number;
  updated_at: string;
  notes?: string[];
}

export interface Check {
  format: string;
  notes: string[];
  problem: Problem | null;
}

export interface Column {
  name: string;
  type: string;
  key: boolean;
  parent: string | null;
}

export interface Table {
  name: string;
  bare_name: string;
  spelling: string;
  rows: number;
  columns: Column[];
}

export type Role = "target" | "gathered" | "needed" | "whole" | "related" | "empty" | "out";
export type Gather = "never" | "targets" | "always";

export interface TableReport {
  name: string;
  rows: number;
  source_rows: number;
  source_rows_exact: boolean;
  role: Role;
  why: string;
}

export interface LinkReport {
  child: string;
  columns: string[];
  parent: string;
  references: string[];
  when: string | null;
  declared: boolean;
  /** Why the link was inferred. Null for a declared or configured link. */
  evidence?: string | null;
  optional: boolean;
  gather: Gather | null;
  gathered: number;
  needed: number;
  cut: number;
  orphans: number;
}

export interface Step {
  action: "filter" | "pick" | "gather" | "whole" | "need" | "relate";
  table: string;
  link: string | null;
  rule: string | null;
  rows: number;
}

export interface MaskReport {
  table: string;
  column: string;
  with: string;
  path?: string | null;
  follows?: string | null;
  changed?: number | null;
}

export interface TableMergeReport {
  name: string;
  inserted: number;
  skipped: number;
  updated: number;
  /** The inserted rows that got a new id. */
  renumbered: number;
}

export interface MergeReport {
  destination: string;
  tables: TableMergeReport[];
}

export interface Report {
  /** The rules that were chosen for a `size`. */
  config?: string | null;
  masks: MaskReport[];
  /** Columns that look personal, each with a mask that would suit it. */
  unmasked: MaskReport[];
  tables: TableReport[];
  dropped: string[];
  links: LinkReport[];
  steps: Step[];
  /** Only for a merge: one for each destination database. */
  merges?: MergeReport[];
  notes: string[];
  seconds: number;
}

export type IfExists = "fail" | "replace" | "truncate" | "merge";

export interface Order {
  ruleset: number;
  source: number;
  destinations: number[];
  download: boolean;
  in_place: boolean;
  confirm: string | null;
  if_exists: IfExists | null;
}

export type Status = "running" | "succeeded" | "failed" | "cancelled";

export interface RunSummary {
  id: number;
  status: Status;
  ruleset: Named;
  source: Named;
  destinations: Named[];
  download: boolean;
  in_place: boolean;
  if_exists: IfExists;
  schedule: number | null;
  started_at: string;
  finished_at: string | null;
  rows: number | null;
  error: Problem | null;
}

export interface Progress {
  stage: string;
  done: number;
  total: number | null;
  finished: boolean;
}

export interface Verification {
  at: string;
  databases: {
    name: string;
    links: number;
    broken: { child: string; columns: string[]; parent: string; orphans: number }[];
  }[];
}

export interface Run extends RunSummary {
  stages: Progress[];
  log: { seconds: number; text: string }[];
  dumps: { name: string; bytes: number; available: boolean }[];
  config: string;
  report: Report | null;
  verification: Verification | null;
}

export interface Times {
  description: string;
  next: string[];
}

export interface Schedule extends Named, Times {
  cron: string;
  time_zone: string;
  paused: boolean;
  run: Order;
  skipped: { at: string; reason: string } | null;
  last_run: RunSummary | null;
}

export interface JsonSchema {
  $ref?: string;
  description?: string;
  const?: unknown;
  enum?: unknown[];
  type?: string | string[];
  items?: JsonSchema;
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  allOf?: JsonSchema[];
  properties?: Record<string, JsonSchema>;
  definitions?: Record<string, JsonSchema>;
}
