// Runs __test__/*.test.mjs, or the files named. Node 20's runner takes no patterns. Options go to the runner.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ensureBrowser } from "../__test__/support/browser.mjs";
import { ensurePostgres } from "../__test__/support/postgres.mjs";
import { runIsolated } from "./isolate.mjs";
import { root } from "./run.mjs";

const options = process.argv.slice(2).filter((word) => word.startsWith("--"));
const named = process.argv.slice(2).filter((word) => !word.startsWith("--"));
const all = () => readdirSync(join(root, "__test__")).map((name) => join("__test__", name));
const files = named.length > 0 ? named : all().filter((path) => path.endsWith(".test.mjs"));
// Once, here: test files that run side by side would each start an installer.
const browser = files.some((path) => path.includes("viewer-")) ? { RETREAD_TEST_BROWSER: ensureBrowser() } : {};
if (files.some((path) => /postgres|langgraph/.test(path))) ensurePostgres();

const flags = ["--test", "--test-reporter=spec", "--test-concurrency=2", "--test-timeout=600000", ...options];
// Installing needs the registry and the Rust toolchain, and starts no agent.
const installing = files.filter((path) => path.endsWith("install.test.mjs"));
const isolated = files.filter((path) => !installing.includes(path));
if (isolated.length > 0) process.exitCode = runIsolated([...flags, ...isolated], browser);
if (installing.length > 0) {
  const { status } = spawnSync(process.execPath, [...flags, ...installing], { cwd: root, stdio: "inherit" });
  process.exitCode ||= status ?? 1;
}
