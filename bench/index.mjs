// `npm run bench` runs every suite, and `npm run bench -- NAME…` some. Each gets a process of its own.
import { readdirSync } from "node:fs";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";
import { runIsolated } from "../scripts/isolate.mjs";

const folder = new URL("suites/", import.meta.url);
const all = readdirSync(folder).map((name) => name.replace(".mjs", ""));
const named = process.argv.slice(2);

console.log(
  `Node ${process.versions.node}, ${process.platform}-${process.arch}, ${cpus().length} × ${cpus()[0].model}`,
);
for (const name of named.length > 0 ? named : all) {
  if (!all.includes(name)) throw new Error(`There is no suite ${name}. There are: ${all.join(", ")}`);
  const status = runIsolated(["--expose-gc", fileURLToPath(new URL(`${name}.mjs`, folder))]);
  if (status !== 0) process.exitCode = 1;
}
