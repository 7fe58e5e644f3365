// Times a preview of 5% of a table: from the click in the list of rulesets until the graph is painted.

import { launchBrowser, Site } from "./site";

const [url, table] = process.argv.slice(2);
const browser = await launchBrowser();
const site = await Site.open(browser);
try {
  const source = await site.post("/connections", { name: "Source", role: "source", url });
  const config = JSON.stringify({ targets: [{ table, percent: 5 }] });
  await site.post("/rulesets", { name: "Sample", source: source.id, config });
  const times: number[] = [];
  while (times.length < 5) {
    await site.page.goto(new URL("/rulesets", site.link).href);
    const time = site.page.getByRole("link", { name: "Preview" }).evaluate(async (link: HTMLElement) => {
      const start = performance.now();
      link.click();
      while (!document.querySelector(".box, .notice.bad")) await new Promise(requestAnimationFrame);
      await new Promise(requestAnimationFrame);
      return document.querySelector(".box") ? Math.round(performance.now() - start) : NaN;
    });
    times.push(await time);
  }
  console.log(`${times.join(", ")} ms; median ${times.toSorted((a, b) => a - b)[2] ?? NaN} ms`);
} finally {
  await site.close().finally(() => browser.close());
}
