// Changes made in the table view, as they show in the text.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Rules } from "../src/ruleset/Rules";
import { finder, TableRules } from "../src/ruleset/tableRules";

const tables = ["users", "orders", "null"].map((name) => ({
  name,
  bare_name: name,
  spelling: name,
  rows: 0,
  columns: [],
}));

function edited(text: string, name: string, change: (rules: TableRules) => void): string {
  const [rules, find] = [new Rules(text), finder(tables)];
  change(new TableRules(rules, find, find(name) ?? assert.fail()));
  return rules.toString();
}

await test("comments and values stay as they were typed", () => {
  const text =
    "# Top\nseed: 007\nmax_rows: 5_000\nempty:\n\n# Few\ntargets:\n  - table: USERS # who\n    percent: 5 # enough\n";
  assert.equal(
    edited(text, "users", (rules) => rules.setRule("targets", { percent: 7.5 })),
    text.replace("5 #", "7.5 #"),
  );
});

await test("comments outlive the entries beneath them", () => {
  const text = "# Start here\ntargets:\n  # People\n  - table: users\n  # Sales\n  - table: orders\n";
  const emptied = edited(
    edited(text, "orders", (rules) => rules.setMode("follow")),
    "users",
    (rules) => rules.setMode("whole"),
  );
  assert.deepEqual(emptied.match(/#.*/g), ["# Start here", "# People", "# Sales"]);
  assert.deepEqual(
    [new Rules(emptied).entries("targets"), new Rules(emptied).entries("whole")],
    [[], [{ table: "users" }]],
  );
});

await test("a text of nothing, or of comments alone, can be added to", () => {
  assert.equal(
    edited("", "null", (rules) => rules.setMode("empty")),
    'empty: ["null"]\n',
  );
  assert.match(
    edited("# Mine\n", "users", (rules) => rules.setMode("whole")),
    /^# Mine\n+whole: \[users\]\n$/,
  );
  assert.equal(
    edited("whole: users\n", "users", (rules) => rules.setMode("follow")),
    "",
  );
});

await test("one value stands for a list, and a shared entry is not changed for others", () => {
  assert.equal(
    edited("whole: users\n", "orders", (rules) => rules.setMode("whole")),
    "whole:\n  - users\n  - orders\n",
  );
  const shared = "x-few: &few {percent: 5}\ntargets:\n  - {<<: *few, table: users}\n  - {<<: *few, table: orders}\n";
  const changed = new Rules(edited(shared, "users", (rules) => rules.setRule("targets", { percent: undefined })));
  assert.deepEqual(changed.entries("targets"), [{ table: "users" }, { percent: "5", table: "orders" }]);
});

await test("a column leaves a mask that it shared, and the others keep theirs", () => {
  const text = edited("masks: [{table: users, column: [a, b], with: hash}]", "users", (rules) =>
    rules.setMask("a", { with: "null" }),
  );
  assert.equal(text, 'masks: [{table: users, column: [b], with: hash}, {table: users, column: a, with: "null"}]\n');
});

await test("a filter that is cleared is taken out", () => {
  const text = edited("seed: 1\n", "users", (rules) => rules.setRule("filters", { where: "tags @> '{a, b}' # x" }));
  assert.equal(new Rules(text).entries("filters")[0]?.where, "tags @> '{a, b}' # x");
  assert.equal(
    edited(text, "users", (rules) => rules.setRule("filters", { where: undefined })),
    "seed: 1\n",
  );
});
