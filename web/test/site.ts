import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

export function setting(name: string): string {
  const value = process.env[name];
  assert(value, `${name} is not set: run these tests with \`scripts/test chromium\``);
  return value;
}

export function launchBrowser(): Promise<Browser> {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const executablePath = process.env.OFFCUT_CHROMIUM ?? paths.find((path) => existsSync(path));
  assert(executablePath, "Chromium was not found: install it, or set OFFCUT_CHROMIUM");
  return chromium.launch({ executablePath });
}

/** `offcut serve` on a new data folder, and a page that fails its test on a script error or a policy violation. */
export class Site {
  readonly data = mkdtempSync(join(tmpdir(), "offcut-web-"));
  link = "";
  private server: ChildProcess | undefined;
  private readonly faults: string[] = [];

  private constructor(readonly page: Page) {
    page.setDefaultTimeout(30_000);
    page.on("pageerror", (error) => this.faults.push(error.stack ?? error.message));
    page.on("dialog", (dialog) => {
      if (dialog.type() !== "beforeunload") this.faults.push(`a script showed ${dialog.message()}`);
      void dialog.accept();
    });
    page.on("console", (message) => {
      if (message.type() === "error" && !message.text().startsWith("Failed to load")) this.faults.push(message.text());
    });
  }

  static async open(browser: Browser, deviceScaleFactor = 1): Promise<Site> {
    const site = new Site(
      await browser.newPage({
        viewport: { width: 1360, height: 860 },
        deviceScaleFactor,
        locale: "en-GB",
        timezoneId: "UTC",
      }),
    );
    await site.start();
    await site.page.goto(site.link);
    return site;
  }

  /** After a first start, on the same port. */
  async start(): Promise<void> {
    const address = this.link ? new URL(this.link).host : "127.0.0.1:0";
    const server = spawn(setting("OFFCUT_BINARY"), ["serve", "--quiet", "--listen", address, "--data", this.data], {
      env: { ...process.env, OFFCUT_TOKEN: "" },
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.server = server;
    [this.link] = (await once(createInterface(server.stdout), "line")) as [string];
  }

  async kill(): Promise<void> {
    if (this.server?.kill("SIGKILL")) await once(this.server, "exit");
  }

  async close(): Promise<void> {
    await this.page.close();
    await this.kill();
    rmSync(this.data, { recursive: true });
    assert.deepEqual(this.faults, []);
  }

  button(name: string): Locator {
    return this.page.getByRole("button", { name, exact: true });
  }

  field(label: string): Locator {
    return this.page.getByLabel(label, { exact: true });
  }

  follow(name: string): Promise<void> {
    return this.page.getByRole("link", { name, exact: true }).first().click();
  }

  sees(text: string | RegExp): Promise<void> {
    return this.page.getByText(text).filter({ visible: true }).first().waitFor();
  }

  /** Presses a dialog's button, and waits for the dialog to go. */
  async submit(verb: string): Promise<void> {
    const dialog = this.page.getByRole("dialog");
    await dialog.getByRole("button", { name: verb, exact: true }).click();
    await dialog.waitFor({ state: "detached" });
  }

  /** Replaces the editor's text, as a paste does. */
  async paste(text: string): Promise<void> {
    await this.field("Ruleset as YAML").click();
    await this.page.keyboard.press("ControlOrMeta+a");
    await this.page.keyboard.insertText(text);
  }

  /** Calls the API, for what a test sets up and does not test. */
  async post<T = { id: number }>(path: string, body: object): Promise<T> {
    const headers = { authorization: `Bearer ${this.link.split("=")[1] ?? ""}`, "content-type": "application/json" };
    const response = await fetch(new URL(`/api${path}`, this.link), {
      method: "POST",
      headers,
      body: JSON.stringify(body),
    });
    assert(response.ok, await response.clone().text());
    return (await response.json()) as T;
  }
}
