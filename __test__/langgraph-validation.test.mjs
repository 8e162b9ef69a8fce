import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { langGraphProject, suiteFolder } from "./support/langgraph.mjs";
import { startPostgres } from "./support/postgres.mjs";
import { cleanEnv, finished } from "./support/processes.mjs";

async function validate(env) {
  const cwd = langGraphProject();
  copyFileSync(join(suiteFolder, "validation.spec.mjs"), join(cwd, "validation.spec.mjs"));
  const args = ["node_modules/vitest/vitest.mjs", "run", "--globals", "--reporter=json", "--outputFile=report.json"];
  const patience = ["--testTimeout=60000", "--hookTimeout=60000"];
  const { stderr } = await finished(spawn(process.execPath, [...args, ...patience], { cwd, env: cleanEnv(cwd, env) }));
  const [{ assertionResults, message }] = JSON.parse(readFileSync(join(cwd, "report.json"))).testResults;
  const others = assertionResults.filter(({ status }) => status !== "passed");
  assert.deepEqual(others.map(({ fullName, failureMessages }) => `${fullName}: ${failureMessages[0]}`).slice(0, 3), []);
  assert.equal(assertionResults.length, 718 + 8, message + stderr);
}

test("LangGraph's validation suite passes on SQLite", () => validate());

test("LangGraph's validation suite passes on PostgreSQL", async (t) => {
  const server = await startPostgres();
  t.after(() => server.stop());
  await validate({ DATABASE: server.url });
});
