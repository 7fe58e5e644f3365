// On SQLite, each test with a server of its own.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import type { Locator } from "playwright-core";
import { launchBrowser, Site } from "./site";

const browser = await launchBrowser();
after(() => browser.close());

function onNewSite(name: string, walk: (site: Site) => Promise<void>): void {
  void test(name, async () => {
    const site = await Site.open(browser);
    await walk(site).finally(() => site.close());
  });
}

onNewSite("a newcomer finishes a run, and cuts a link, by keyboard alone", async (site) => {
  const { page } = site;
  async function press(target: Locator, key = "Enter"): Promise<void> {
    await target.waitFor();
    for (let tabs = 0; !(await target.evaluate((element) => element === document.activeElement)); tabs++) {
      assert(tabs < 40, "Tab does not reach it");
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press(key);
  }
  await press(site.button("Try the demo"));
  assert(!page.url().includes("token"));
  await press(site.button("Start…"));
  await press(site.button("Start run"));
  await press(site.button("Verify links"));
  await site.sees("Every link holds in Demo subset.");
  await press(page.getByRole("link", { name: "Rulesets" }));
  await press(page.getByRole("link", { name: "Preview" }));
  await press(page.getByRole("list", { name: "Links" }).getByRole("button").first());
  await press(page.getByRole("radio", { name: /^As usual/ }), "ArrowDown");
  await site.sees("unsaved changes");
  await page.keyboard.press("ControlOrMeta+s");
  await site.sees("Saved Demo");
});

onNewSite("each table's name fits its box", async (site) => {
  await site.post("/demo", {});
  await site.page.goto(new URL("/rulesets/1/preview", site.link).href);
  await site.sees("schema_migrations");
  const margins = await site.page.locator(".box").evaluateAll((boxes) =>
    boxes.map((box) => {
      const [frame, title] = [box.querySelector("rect")?.getBBox(), box.querySelector("text")?.getBBox()];
      return frame && title ? frame.width - title.x - title.width : 0;
    }),
  );
  assert(margins.length > 5 && Math.min(...margins) >= 8, String(margins));
});

onNewSite("a ruleset is suggested, or translated from another tool's", async (site) => {
  await site.post("/demo", {});
  await site.page.goto(new URL("/rulesets/1/yaml", site.link).href);
  await site.paste("");
  await site.button("Suggest…").click();
  await site.submit("Suggest");
  await site.sees("targets");
  await site.paste(JSON.stringify({ db_type: "postgres", initial_targets: [{ table: "main.orders", percent: 7 }] }));
  await site.button("Translate and save").click();
  await site.sees("Translated from Condenser's format.");
  await site.follow("Tables");
  await site.sees("target 7%");
});

onNewSite("a source is shrunk only once it is marked, and its name is typed", async (site) => {
  const { page } = site;
  await site.post("/demo", {});
  await page.reload();
  await site.button("Edit Demo shop").click();
  await page.getByLabel("Shrinkable").check();
  await site.submit("Save");
  await site.button("Delete Demo subset").click();
  await site.submit("Delete");
  await site.follow("Runs");
  await site.follow("New run");
  await page.getByRole("radio", { name: "In place" }).check();
  await site.button("Start…").click();
  assert(await site.button("Delete rows").isDisabled());
  await page.getByLabel("to confirm").fill("Demo shop");
  await site.submit("Delete rows");
  await site.button("Verify links").click();
  await site.sees("Every link holds in Demo shop.");
});

onNewSite("a schema of 600 tables can be searched and zoomed", async (site) => {
  const { page } = site;
  const table = (n: number): string =>
    `CREATE TABLE t${n} (id int PRIMARY KEY, a int REFERENCES t${n % 7}, b int REFERENCES t${n >> 1}); INSERT INTO t${n} VALUES (1, 1, 1);`;
  const input = `BEGIN; ${Array.from({ length: 600 }, (_, n) => table(n)).join("\n")} INSERT INTO t0 VALUES (2, 2, 2); COMMIT;`;
  execFileSync("sqlite3", [join(site.data, "files/wide.db")], { input });
  const source = await site.post("/connections", { name: "Wide", role: "source", url: "wide.db" });
  await site.post("/rulesets", { name: "Wide", source: source.id, config: "targets: [{table: t0, where: id = 1}]" });
  await page.goto(new URL("/rulesets/1/preview", site.link).href);
  await site.sees(/The 12 busiest of \d+ neighbours of t0/);
  await page.getByRole("radio", { name: "All tables" }).check();
  assert.equal(await page.locator(".box").count(), 600);
  await site.field("Find a table").fill("t432");
  await page.keyboard.press("Enter");
  const height = async (): Promise<number> => (await page.locator(".box.chosen").boundingBox())?.height ?? 0;
  const found = await height();
  assert(found > 32, "the table that was found can be read");
  await site.button("Zoom in").click();
  assert((await height()) > found);
});
