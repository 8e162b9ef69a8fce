// Runs written as a list of prompts and calls, imported from a pi session file.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { answer, call, result, sessionText, user } from "./pi-sessions.mjs";
import { openManager, scratchProject } from "./scratch.mjs";

let calls = 0;

/** A call and its result, which are two steps. */
export function tool(name, args, output = "", isError = false) {
  const id = `call${calls++}`;
  return [call(id, name, args), result(id, name, output, isError)];
}
export const bash = (command, output, isError) => tool("bash", { command }, output, isError);
export const edit = (path, oldText = `old${calls}`, newText = `new${calls}`) =>
  tool("edit", { path, edits: [{ oldText, newText }] });

/** A text is a prompt. The first entry is at position 1. */
export async function importRun(t, entries, { project = scratchProject(), id = "run", ...options } = {}) {
  const manager = openManager(t, project);
  const messages = entries.flat().map((entry) => (typeof entry === "string" ? user(entry) : entry));
  const path = join(project, `${id}.jsonl`);
  writeFileSync(path, sessionText(messages, { id, ...options }));
  await manager.importSession(path);
  return { project, manager };
}

/** The signals of those kinds, for a run of one prompt at position 1. */
export async function signalsOf(t, kinds, ...entries) {
  const { manager } = await importRun(t, ["work", ...entries, answer("Done.")]);
  const { signals } = await manager.summary("run");
  return signals.filter(({ kind }) => kinds.split(" ").includes(kind));
}
