// The agents that __test__/real-agents installs from their makers' packages. No other agent is ever run.
import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { packageRoot } from "./processes.mjs";

const installed = (path) => join(packageRoot, "__test__/real-agents/node_modules", path);
const platform = `${process.platform}-${process.arch}`;

const PI = {
  0.73: [process.execPath, installed("@mariozechner/pi-coding-agent/dist/cli.js")],
  "1.x": [installed(`node-${platform}/bin/node`), installed("@earendil-works/pi-coding-agent/dist/bundle/cli.js")],
};
export const PI_VERSIONS = Object.keys(PI);
export const OPENCODE = {
  1: installed(`opencode-${platform}/bin/opencode`),
  2: installed(`@opencode/cli-${platform}/bin/opencode`),
};

/** A PATH on which `pi`, `claude`, `codex` and `node` are ours, from a folder in the scratch home. */
export function pathWithAgents(home, piVersion = "0.73") {
  const addresses = Object.values(networkInterfaces()).flat();
  assert.ok(
    addresses.every(({ internal }) => internal),
    "Real agents run only where there is no network but loopback. Use `node scripts/test.mjs FILE`",
  );
  const bin = join(home, "bin");
  mkdirSync(bin);
  const pi = PI[piVersion].map((word) => `'${word}'`).join(" ");
  writeFileSync(join(bin, "pi"), `#!/bin/sh\nexec ${pi} "$@"\n`, { mode: 0o755 });
  symlinkSync(installed(`@anthropic-ai/claude-code-${platform}/claude`), join(bin, "claude"));
  symlinkSync(installed("@openai/codex/bin/codex.js"), join(bin, "codex"));
  symlinkSync(process.execPath, join(bin, "node"));
  return `${bin}:/usr/bin:/bin`;
}
