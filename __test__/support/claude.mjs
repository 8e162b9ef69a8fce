// The real Claude Code, talking to the scripted model on loopback, with a home of its own.
import { spawn } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { startMock } from "./mock-anthropic.mjs";
import { finished } from "./processes.mjs";
import { pathWithAgents } from "./real-agents.mjs";
import { scratchProject, writeFiles, storeEnv } from "./scratch.mjs";

const KEY = "scripted-model-needs-no-real-key";
export const CLAUDE_ARGS = ["-p", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"];
export const STREAM_ARGS = ["--output-format", "stream-json", "--verbose"];

/** `env` finds `claude` on its PATH and points it at the model. The folders in `trusted` need no question. */
export async function prepareClaude(t, script, trusted = []) {
  const { baseUrl, requests, close } = await startMock(script);
  t.after(close);
  const home = scratchProject();
  // What a person answers at the first start.
  const answers = {
    hasCompletedOnboarding: true,
    theme: "dark",
    customApiKeyResponses: { approved: [KEY.slice(-20)], rejected: [] },
    projects: Object.fromEntries(trusted.map((folder) => [folder, { hasTrustDialogAccepted: true }])),
  };
  writeFiles(home, { ".claude/.claude.json": JSON.stringify(answers) });
  mkdirSync(join(home, "tmp"));
  const env = {
    PATH: pathWithAgents(home),
    HOME: home,
    ...storeEnv,
    TMPDIR: join(home, "tmp"),
    CLAUDE_CONFIG_DIR: join(home, ".claude"),
    SHELL: "/bin/bash",
    TERM: "xterm-256color",
    LANG: "C.UTF-8",
    ANTHROPIC_API_KEY: KEY,
    ANTHROPIC_BASE_URL: baseUrl,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
  };

  const start = (cwd, prompt, args = []) => {
    const child = spawn("claude", [...CLAUDE_ARGS, ...args], { cwd, env });
    child.stdin.end(prompt);
    return child;
  };
  return { env, home, requests, start, run: (...args) => finished(start(...args)) };
}
