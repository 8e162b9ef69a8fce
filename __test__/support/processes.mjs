import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { database, onServer, storeEnv } from "./scratch.mjs";

export const packageRoot = fileURLToPath(new URL("../..", import.meta.url));
export const bin = join(packageRoot, "bin", "retread.js");

/** Nothing of the developer's own settings reaches a child. */
export const cleanEnv = (cwd, more = {}) => ({
  PATH: process.env.PATH,
  HOME: join(cwd, "..", "retread-no-home"),
  ...storeEnv,
  ...(onServer(cwd) && { RETREAD_URL: onServer(cwd).url, RETREAD_DIR: onServer(cwd).dir }),
  COLUMNS: "80",
  ...more,
});

/** Whether a test can have a small file system of its own to fill. */
export const canMount = () => spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "small", "/mnt"]).status === 0;

/** Runs the real command. */
export function retread(cwd, args, { env, input } = {}) {
  const options = { cwd, env: cleanEnv(cwd, env), input, encoding: "utf8", maxBuffer: 2 ** 28 };
  const { status, stdout, stderr } = spawnSync(process.execPath, [bin, ...args], options);
  // The commands that it prints name the server.
  return { status, stdout: database ? stdout.replace(/ --url '[^']*' --dir \S+/g, "") : stdout, stderr };
}

export function retreadJson(cwd, args, options) {
  const { status, stdout, stderr } = retread(cwd, ["--json", ...args], options);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

/** Starts Node on the body of an async function, in which `retread` is the package. */
export function startScript(cwd, body, { env, flags = [] } = {}) {
  const code = `const retread = require(${JSON.stringify(packageRoot)}); (async () => { ${body} })();`;
  return spawn(process.execPath, [...flags, "-e", code], { cwd, env: cleanEnv(cwd, env) });
}

export async function finished(child) {
  const [stdout, stderr, [status, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { status, signal, stdout, stderr };
}

/** The script's output. It must succeed, and say nothing on stderr. */
export async function runScript(cwd, body, options) {
  const { status, stdout, stderr } = await finished(startScript(cwd, body, options));
  assert.deepEqual({ status, stderr }, { status: 0, stderr: "" });
  return stdout;
}

/** Like `retread`, but leaves this process free to serve the scripted model. */
export function startRetread(cwd, args, { env, input = "" } = {}) {
  const child = spawn(process.execPath, [bin, ...args], { cwd, env: cleanEnv(cwd, env) });
  child.stdin.on("error", () => {}).end(input);
  return child;
}
