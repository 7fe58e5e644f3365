// Builds dist/, which the binary embeds. With --check it writes nothing, and fails if dist/ is out of date.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const { outputFiles, metafile } = await build({
  entryPoints: ["src/main.tsx", "src/styles/index.css"].map((path) => ({ in: path, out: "app" })),
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox121", "safari17.5"],
  legalComments: "none",
  banner: { js: "/* Third-party notices: /licenses.txt */" },
  metafile: true,
  write: false,
});

/** @param {string} name */
function notice(name) {
  const folder = `node_modules/${name}`;
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} has no licence file`);
  const texts = files.sort().map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
  return `${name}\n${"=".repeat(name.length)}\n\n${texts.join("\n\n")}\n`;
}

const packages = Object.keys(metafile.inputs).flatMap(
  (path) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
);
// dagre ships with graphlib built in.
const notices = [...new Set([...packages, "@dagrejs/graphlib"])].sort().map(notice);
const files = new Map(outputFiles.map((file) => [basename(file.path), file.text]));
files.set("licenses.txt", `Offcut's web page includes these libraries.\n\n${notices.join("\n")}`);
for (const name of ["index.html", "icon.svg"]) files.set(name, readFileSync(`src/${name}`, "utf8"));

for (const [name, text] of files) {
  if (!process.argv.includes("--check")) {
    writeFileSync(`dist/${name}`, text);
  } else if (readFileSync(`dist/${name}`, "utf8") !== text) {
    console.error(`web/dist/${name} is out of date: run \`npm run build\` in web/, and commit the result`);
    process.exitCode = 1;
  }
}
