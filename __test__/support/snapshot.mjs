import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { packageRoot, retread } from "./processes.mjs";

/** Compares with a committed file. UPDATE_SNAPSHOTS=1 rewrites the file instead. */
export function matchFile(relativePath, actual) {
  const path = join(packageRoot, relativePath);
  if (process.env.UPDATE_SNAPSHOTS) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, actual);
  }
  assert.equal(actual, readFileSync(path, "utf8"));
}

/** Runs each command in the project, and compares all their output and statuses with a snapshot. */
export function matchCommands(name, project, commands, options) {
  const transcript = commands.map((command) => {
    const args = Array.isArray(command) ? command : command.split(" ");
    const { status, stdout, stderr } = retread(project, args, options);
    return `$ retread ${args.join(" ")}\n${stdout}${stderr.replace(/^(?=.)/gm, "[stderr] ")}${status ? `[exit ${status}]\n` : ""}`;
  });
  const masked = transcript.join("\n").replaceAll(project, "<project>");
  // A branch's part of an id is random.
  matchFile(`__test__/snapshots/${name}.txt`, masked.replace(/cp_[0-9a-f]{16}/g, `cp_${"x".repeat(16)}`));
}
