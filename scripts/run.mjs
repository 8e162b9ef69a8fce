import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));

/** Runs a program, and exits if it fails. Its output goes to stderr, since `npm pack` prints its result on stdout. */
export function run(program, args, { cwd = root, capture = false, missing } = {}) {
  const stdio = ["ignore", capture ? "pipe" : process.stderr, "inherit"];
  const shell = program === "npm" && process.platform === "win32";
  const { status, error, stdout } = spawnSync(program, args, {
    cwd,
    stdio,
    shell,
    encoding: "utf8",
    maxBuffer: 2 ** 28,
  });
  if (error) console.error(error.code === "ENOENT" && missing ? missing : error.message);
  if (status !== 0) process.exit(status ?? 1);
  return stdout;
}
