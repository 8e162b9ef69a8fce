import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { packageRoot, runScript } from "./support/processes.mjs";
import { scratchProject } from "./support/scratch.mjs";

test("the examples of docs/results.md run", async () => {
  const examples = [...readFileSync(join(packageRoot, "docs/results.md"), "utf8").matchAll(/^(`+)js\n(.*?)^\1$/gms)];
  const entry = JSON.stringify(pathToFileURL(join(packageRoot, "index.js")));
  assert.equal(examples.length, 2);
  for (const [, , code] of examples) {
    const project = scratchProject({ "example.mjs": code.replace('"retread"', entry) });
    await runScript(project, 'await import("./example.mjs");');
  }
});
