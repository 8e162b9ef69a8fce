// The real Codex, talking to the scripted model on loopback, with a home of its own.
import { spawn } from "node:child_process";
import { appendFileSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { startMock } from "./mock-responses.mjs";
import { finished } from "./processes.mjs";
import { pathWithAgents } from "./real-agents.mjs";
import { scratchFolder, storeEnv, writeFiles } from "./scratch.mjs";

export const EXEC = ["exec", "--skip-git-repo-check", "-s", "workspace-write"];
/** A model that calls its tools from scripts. */
export const CODE_MODE = ["-m", "gpt-6.3-astra"];

export async function prepareCodex(t, script) {
  const { configToml, requests, close } = await startMock(script);
  t.after(close);
  const home = scratchFolder();
  const PATH = pathWithAgents(home);
  // Hooks run in a login shell.
  writeFiles(home, { ".codex/config.toml": configToml, ".profile": `PATH='${PATH}'\n` });
  mkdirSync(join(home, "tmp"));
  const env = { PATH, HOME: home, ...storeEnv, TMPDIR: join(home, "tmp"), SHELL: "/bin/bash", MOCK_KEY: "unused" };
  const config = join(home, ".codex/config.toml");

  function start(cwd, prompt, args = []) {
    const child = spawn("codex", [...EXEC, ...args, "-"], { cwd, env });
    child.stdin.end(prompt);
    return child;
  }

  /** Runs `work` with Codex's app server, which is what its terminal UI talks to. */
  async function serve(cwd, work) {
    const child = spawn("codex", ["app-server"], { cwd, env, stdio: ["pipe", "pipe", "ignore"] });
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    async function until(isIt) {
      for (;;) {
        const message = JSON.parse((await lines.next()).value);
        if (isIt(message)) return message;
      }
    }
    let id = 0;
    async function ask(method, params) {
      child.stdin.write(`${JSON.stringify({ id: ++id, method, params })}\n`);
      const { result, error } = await until((message) => message.id === id);
      if (error) throw new Error(error.message);
      return result;
    }
    try {
      await ask("initialize", { clientInfo: { name: "test", version: "1" }, capabilities: { experimentalApi: true } });
      return await work(ask, (method) => until((message) => message.method === method));
    } finally {
      child.stdin.end();
      await new Promise((done) => child.once("exit", done));
    }
  }

  // The person's answers to Codex's two questions.
  const trustFolder = (cwd) => appendFileSync(config, `\n[projects."${cwd}"]\ntrust_level = "trusted"\n`);
  async function trustHooks(cwd) {
    const { data } = await serve(cwd, (ask) => ask("hooks/list", { cwds: [cwd] }));
    for (const { key, currentHash } of data[0].hooks)
      appendFileSync(config, `\n[hooks.state."${key}"]\ntrusted_hash = "${currentHash}"\n`);
  }

  const rollouts = () =>
    readdirSync(join(home, ".codex/sessions"), { recursive: true })
      .filter((name) => name.endsWith(".jsonl"))
      .map((name) => join(home, ".codex/sessions", name))
      .toSorted();
  const run = (...args) => finished(start(...args));
  return { env, home, config, requests, start, run, serve, trustFolder, trustHooks, rollouts };
}
