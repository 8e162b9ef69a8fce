// A real Chromium, and the viewer's real server.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { chromium } from "playwright-core";
import { installDebianPackages } from "./debian.mjs";
import { packageRoot, startRetread } from "./processes.mjs";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

function findBrowser() {
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  return process.env.RETREAD_TEST_BROWSER || [...onPath, chromium.executablePath()].find(existsSync);
}

function installBrowser() {
  if (installDebianPackages(["chromium", "fonts-liberation"])) return;
  const playwright = join(packageRoot, "node_modules/playwright-core/cli.js");
  spawnSync(process.execPath, [playwright, "install", "--no-shell", "chromium"], { stdio: ["ignore", 2, 2] });
}

/** Installs one if there is none, and fails if that does not work. */
export function ensureBrowser() {
  if (!findBrowser()) installBrowser();
  const executablePath = findBrowser();
  assert.ok(executablePath, "Chromium could not be installed. Put it on PATH, or name it in RETREAD_TEST_BROWSER");
  return executablePath;
}

export function launchBrowser() {
  return chromium.launch({ executablePath: ensureBrowser(), args: ["--disable-gpu", "--disable-quic"] });
}

/** Runs `retread ui` in the project. `stop` presses Ctrl-C and gives the exit status. */
export async function startViewer(project, { args = ["--no-open"], env } = {}) {
  const child = startRetread(project, ["ui", ...args], { env });
  const [closed, errors] = [once(child, "close"), text(child.stderr)];
  const { value: address } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  if (!address) assert.fail(await errors);
  return { address, stop: async () => (child.kill("SIGINT"), (await closed)[0]) };
}
