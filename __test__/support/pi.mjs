// The real pi, talking to the scripted model on loopback, with a home of its own.
import { spawn } from "node:child_process";
import { startMock } from "./mock-model.mjs";
import { finished } from "./processes.mjs";
import { pathWithAgents } from "./real-agents.mjs";
import { scratchProject, storeEnv } from "./scratch.mjs";

export const PI_ARGS = ["--model", "mock/scripted", "--mode", "json", "-p"];

/** `env` finds `pi` on its PATH and points it at the model. `requests` is all that the model was sent. */
export async function preparePi(t, script, version = "0.73") {
  const { modelsJson, requests, close } = await startMock(script);
  t.after(close);
  const settings = {
    defaultProvider: "mock",
    defaultModel: "scripted",
    retry: { enabled: false, provider: { maxRetries: 0 } },
  };
  const home = scratchProject({
    ".pi/agent/models.json": modelsJson,
    ".pi/agent/settings.json": JSON.stringify(settings),
  });
  const env = { PATH: pathWithAgents(home, version), HOME: home, ...storeEnv, PI_OFFLINE: "1", PI_TELEMETRY: "0" };

  /** pi waits for the end of its input, so the prompt goes there. */
  const start = (cwd, prompt, args = []) => {
    const child = spawn("pi", [...PI_ARGS, ...args], { cwd, env });
    child.stdin.end(prompt);
    return child;
  };
  return { env, home, requests, start, run: (...args) => finished(start(...args)) };
}
