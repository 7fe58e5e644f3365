// One team's first day, on PostgreSQL. Each step builds on the one before.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import type { Locator } from "playwright-core";
import { launchBrowser, setting, Site } from "./site";

const TAG = "public.<img src=x onerror=alert(1)>";

const browser = await launchBrowser();
const site = await Site.open(browser);
const { page } = site;

async function downloaded(link: Locator): Promise<Buffer> {
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  return readFileSync(await download.path());
}

function table(name: string): Promise<void> {
  return page.getByRole("list", { name: "Tables" }).getByRole("button", { name }).click();
}

async function startSlowRun(): Promise<void> {
  await site.follow("Runs");
  await site.follow("New run");
  await site.field("Ruleset").selectOption({ label: "Slow" });
  await page.getByLabel("A dump to download").check();
  await site.button("Start…").click();
  await site.submit("Start run");
  await page.getByRole("progressbar", { name: "Choose rows" }).waitFor();
}

const steps: Record<string, () => Promise<void>> = {
  async "connections are tested and added"() {
    await site.button("Add source").click();
    await site.field("Name").fill("Production");
    await site.field("URL").fill(`${setting("OFFCUT_SOURCE")}_missing`);
    await site.button("Test").click();
    await site.sees("does not exist");
    await site.field("URL").fill(setting("OFFCUT_SOURCE").replace("@", ":hunter2@"));
    await site.button("Test").click();
    await site.sees("Connected to PostgreSQL: 5 tables.");
    await site.submit("Save");

    await site.button("Add destination").click();
    await site.field("Name").fill("Dev");
    await site.field("URL").fill(setting("OFFCUT_SOURCE"));
    await site.button("Save").click();
    await site.sees("a source is never a destination");
    await site.field("URL").fill(setting("OFFCUT_DESTINATION"));
    await site.submit("Save");
    await site.button("Test Dev").click();
    await site.sees("A run will create the database.");
    assert(!(await page.content()).includes("hunter2"));
  },

  async "the YAML editor completes, and marks mistakes"() {
    await site.follow("Rulesets");
    await site.button("New ruleset").click();
    await site.field("Name").fill("Ten customers");
    await site.submit("Create");
    await site.follow("YAML");
    await site.paste("# Kept through every edit\nwhole: [contry]\n");
    await site.sees("Line 2:");
    assert.equal(await page.locator(".cm-lintRange-error").innerText(), "contry");
    await site.paste("# Kept through every edit\n");
    await page.keyboard.type("who");
    await page.getByRole("option", { name: "whole" }).click();
    await page.keyboard.type("[coun");
    await page.getByRole("option", { name: "public.country" }).click();
    await page.keyboard.type("]");
  },

  async "the table view sets targets, masks and links"() {
    await site.follow("Tables");
    await table("public.customer");
    await page.getByRole("radio", { name: "Target" }).check();
    await site.field("Percent").fill("");
    await site.field("Where").fill("id <= 10");
    await site.field("Mask for email").selectOption({ label: "email" });
    await table(TAG);
    await site.button("Add link").click();
    await site.field("Parent").selectOption({ label: "public.customer" });
    await site.field("Column that refers to id").selectOption({ label: "<b>owner</b>" });
    await site.submit("Add");
    await site.sees("<b>owner</b> → public.customer(id)");
  },

  async "a swelling link is cut in two clicks"() {
    await site.follow("Preview");
    await site.sees("553 rows");
    await site.button("public.visit(customer_id) → public.customer").click();
    await page.getByRole("radio", { name: "Never" }).check();
    await site.sees(/^53 rows/);
    await site.field("Find a table").fill("img");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: TAG }).waitFor();
    for (const view of ["Steps", "Counts"]) {
      await page.getByRole("radio", { name: view }).check();
      await page.getByRole("cell", { name: TAG }).first().waitFor();
    }
    assert.equal(await page.locator("main img, main b").count(), 0);
    const text = (await downloaded(site.button("Download"))).toString();
    assert.match(text, /^# Kept through every edit\nwhole: \[public.country\]\n/);
    assert.match(text, /\{child: public.visit, columns: \[customer_id\], parent: public.customer, gather: never\}/);
  },

  async "a run is confirmed, verified and downloaded"() {
    await site.button("Save and run…").click();
    await site.sees(/^53 rows/);
    await page.getByRole("checkbox", { name: /^Dev/ }).check();
    await page.getByLabel("A dump to download").check();
    await site.button("Start…").click();
    await site.sees("53 rows in 4 tables");
    await site.submit("Start run");
    await site.sees("Succeeded");
    await site.button("Verify links").click();
    await site.sees("Every link holds in Dev.");
    const dump = gunzipSync(await downloaded(page.getByRole("link", { name: "run-1.sql.gz" }))).toString();
    assert(dump.includes("Nepal") && !dump.includes("@real.test"));
    await page.getByRole("radio", { name: "Log" }).check();
    await site.sees(`${TAG}: 10 rows`);
    await page.getByRole("radio", { name: "Config" }).check();
    await site.sees("# Kept through every edit");
  },

  async "a run is cancelled"() {
    await site.post("/rulesets", {
      name: "Slow",
      config: "targets: [{table: customer, where: pg_sleep(1) is not null}]",
    });
    await startSlowRun();
    await site.button("Cancel run").click();
    await page.locator(".badge", { hasText: "Cancelled" }).waitFor();
  },

  async "a schedule runs on time, and is paused"() {
    await site.follow("Schedules");
    await site.button("New schedule").click();
    await site.field("Name").fill("Refresh");
    await site.field("Cron expression").fill("15 4 * * MON");
    await site.field("Time zone").fill("Asia/Tokyo");
    await page
      .getByRole("list", { name: "Next times" })
      .getByText(/^Mon.*04:15$/)
      .nth(4)
      .waitFor();
    await site.field("Cron expression").fill("*/3 * * * * *");
    await page.getByRole("checkbox", { name: /^Dev/ }).check();
    await site.field("If a destination has these tables").selectOption({ label: "Replace" });
    await site.submit("Save");
    await site.sees("Succeeded");
    await site.button("Pause Refresh").click();
    await site.sees("Not while paused");
  },

  async "after a restart, the run that was cut off has failed and the schedule goes on"() {
    await startSlowRun();
    await site.kill();
    await site.sees("The server does not answer");
    await site.start();
    await site.field("Token").fill("wrong");
    await site.button("Sign in").click();
    await site.sees("The token is missing or wrong");
    await site.field("Token").fill(site.link.split("=")[1] ?? "");
    await site.button("Sign in").click();
    await site.sees("The server stopped during this run");
    const cutOff = Number(page.url().split("/").at(-1));

    await site.follow("Schedules");
    await site.button("Resume Refresh").click();
    await page.waitForFunction((id) => Number(document.querySelector("dd a")?.textContent.slice(4)) > id, cutOff);
    await site.button("Pause Refresh").click();
    await site.sees("Not while paused");
    await site.sees("Succeeded");
    await site.follow("Runs");
    await Promise.all(["Succeeded", "Cancelled", "Failed", "scheduled"].map((text) => site.sees(text)));
  },
};

await test("from a new data folder to a restart", async (context) => {
  context.after(() => site.close().finally(() => browser.close()));
  let isSound = true;
  for (const [name, step] of Object.entries(steps)) {
    await context.test(name, { skip: !isSound }, async () => {
      isSound = false;
      await step();
      isSound = true;
    });
  }
});
