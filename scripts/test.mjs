// Runs __test__/**/*.test.mjs, or the files named. Node 20's runner takes no patterns.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ensureBrowser } from "../__test__/support/browser.mjs";
import { root } from "./run.mjs";

const all = () => readdirSync(join(root, "__test__"), { recursive: true }).map((name) => join("__test__", name));
const files = process.argv.length > 2 ? process.argv.slice(2) : all().filter((path) => path.endsWith(".test.mjs"));
// Once, here: test files that run side by side would each start an installer.
if (files.some((path) => path.includes("viewer-"))) ensureBrowser();

const flags = ["--test", "--test-reporter=spec", "--test-concurrency=2", "--test-timeout=600000"];
process.exitCode = spawnSync(process.execPath, [...flags, ...files], { cwd: root, stdio: "inherit" }).status ?? 1;
