import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { agentsProject, crewProject, said, screenAfter } from "./support/crew-views.mjs";
import { packageRoot, runScript } from "./support/processes.mjs";
import { writeFiles } from "./support/scratch.mjs";

const page = readFileSync(join(packageRoot, "docs/crew-views.md"), "utf8");
const entry = JSON.stringify(pathToFileURL(join(packageRoot, "index.js")));
const [overrides, extension] = [...page.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code.replace('"retread"', entry));

test("the example of overrides runs", async () => {
  const { cwd, env } = agentsProject();
  writeFiles(cwd, { "example.mjs": overrides });
  const printed = await runScript(cwd, 'await import("./example.mjs");', { env });
  assert.equal(printed, "scout openai/gpt-5 override\nwriter undefined session\n");
});

test("the example of an extension runs", async () => {
  const { cwd } = crewProject({ "01_plan": [said("The plan")] });
  writeFiles(cwd, { "example.mjs": extension });
  const commands = {};
  const { default: install } = await import(pathToFileURL(join(cwd, "example.mjs")));
  install({ registerCommand: (name, { handler }) => (commands[name] = handler) });
  const viewer = commands.task("01_plan", {
    cwd,
    ui: { custom: (make) => make({ requestRender() {} }, {}, {}, () => {}) },
  });
  assert.match(screenAfter(viewer), /The plan/);
  viewer.dispose();
});
