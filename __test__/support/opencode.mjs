// The real opencode, talking to the scripted model on loopback, with a home of its own.
import { spawn } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { startMock } from "./mock-model.mjs";
import { finished } from "./processes.mjs";
import { OPENCODE, pathWithAgents } from "./real-agents.mjs";
import { scratchFolder, writeFiles } from "./scratch.mjs";

export async function prepareOpencode(t, script, generation) {
  const { baseUrl, close } = await startMock(script);
  t.after(close);
  const home = scratchFolder();
  const options = { baseURL: baseUrl, apiKey: "unused" };
  const mock = { npm: "@ai-sdk/openai-compatible", options, models: { scripted: { cost: { input: 3, output: 15 } } } };
  const config = {
    model: "mock/scripted",
    provider: { mock },
    permission: { external_directory: "allow" },
    autoupdate: false,
    share: "disabled",
  };
  writeFiles(home, { ".config/opencode/opencode.json": JSON.stringify(config) });
  mkdirSync(join(home, "tmp"));
  const env = {
    PATH: pathWithAgents(home),
    HOME: home,
    XDG_DATA_HOME: join(home, "data"),
    TMPDIR: join(home, "tmp"),
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    npm_config_offline: "true",
  };
  function run(cwd, prompt, args = []) {
    const alone = generation === 2 ? ["--standalone"] : [];
    const words = ["run", ...alone, "--title", "Shop", ...args];
    const child = spawn(OPENCODE[generation], words, { cwd, env: { ...env, PWD: cwd } });
    t.after(() => child.kill());
    child.stdin.end(prompt);
    return finished(child);
  }
  return { env, data: join(home, "data/opencode"), run };
}
