// What a stored run adds up to, in the terms of the real runs' `expected.json`.
import { retreadJson } from "./processes.mjs";

export const textOf = ({ content }) => content.map(({ text = "" }) => text).join("");

export function countsOf(messages) {
  const own = messages.filter(({ isInner }) => !isInner);
  const having = (isIt) => own.filter(isIt);
  return {
    prompts: having(({ role }) => role === "user").map(textOf),
    toolCalls: having(({ role }) => role === "assistant")
      .flatMap(({ content }) => content.filter(({ type }) => type === "toolCall"))
      .map(({ name }) => name),
    failedCalls: having(({ isError }) => isError).map(({ toolCallId }) => toolCallId),
    interrupts: having(({ stopReason }) => stopReason === "aborted").length,
    modelErrors: having(({ stopReason }) => stopReason === "error").length,
    compactions: having(({ role }) => role === "compactionSummary").length,
    userShellCommands: having(({ role }) => role === "bashExecution").length,
  };
}

export const expectedCounts = (expected) =>
  Object.fromEntries(Object.keys(countsOf([])).map((name) => [name, expected[name] ?? 0]));

/** The state at the end of a branch. */
export async function lastState(manager, session, branch) {
  const steps = await manager.listCheckpoints(session, { branch });
  return (await manager.loadCheckpoint(steps.at(-1).checkpointId)).state;
}

/** Input, the cached part included, and output, over every session of the project. */
export function totalTokens(project, options) {
  const rows = retreadJson(project, ["stats", "--by", "day"], options).map(({ usage }) => usage);
  const sum = (name) => rows.reduce((total, usage) => total + usage[name], 0);
  return { input: sum("input") + sum("cacheRead"), cachedInput: sum("cacheRead"), output: sum("output") };
}
