// Runs of the real agents that nobody records, and the calls that they are scripted with.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { answer, call, result, sessionText, user } from "./pi-sessions.mjs";
import { retread, retreadJson } from "./processes.mjs";
import { scratchProject } from "./scratch.mjs";

export const read = (path, range) => ({ name: "read", args: { path, ...range } });
export const write = (path, content) => ({ name: "write", args: { path, content } });
export const edit = (path, oldText, newText) => ({ name: "edit", args: { path, edits: [{ oldText, newText }] } });
export const bash = (command) => ({ name: "bash", args: { command } });

/** A rule for the scripted model: a reply for each call, and then an answer. */
export const turn = (match, ...calls) => ({
  match,
  steps: [...calls.map((call) => ({ tools: [call] })), { text: "Done." }],
});

/** The one transcript that an agent has left in that home. */
export function transcriptIn(home) {
  const isTranscript = (path) => /^(\.pi\/agent\/sessions|\.claude\/projects)\/[^/]+\/[^/]+\.jsonl$/.test(path);
  return join(home, readdirSync(home, { recursive: true }).find(isTranscript));
}

/** A made-up run of pi in `cwd`: each item is a call, its output and its details. */
export function importMade(root, cwd, ...calls) {
  const messages = calls.flatMap(([{ name, args }, output, details], index) => [
    call(`c${index}`, name, args),
    { ...result(`c${index}`, name, output), details },
  ]);
  const file = join(
    scratchProject({ "run.jsonl": sessionText([user("go"), ...messages, answer("ok")], { cwd }) }),
    "run.jsonl",
  );
  retreadJson(root, ["import", file]);
  return (...words) => retread(root, words.map(String));
}

/** The agent has run "tidy" unrecorded, and that is imported. */
export async function importedRun(t, prepare, project, script) {
  const agent = await prepare(t, script);
  const json = (...words) => retreadJson(project.root, words.map(String), { env: agent.env });
  const work = async (prompt, args) => {
    await agent.run(project.root, prompt, args);
    json("import", transcriptIn(agent.home));
  };
  await work("tidy");
  /** The number of the nth step that is the result of such a call. */
  const step = (pattern, nth = 0) =>
    json("log")
      .filter(({ summary }) => summary.endsWith("✓") && pattern.test(summary))
      .at(nth).index + 1;
  const run = (...words) => retread(project.root, words.map(String), { env: agent.env });
  return { ...project, agent, json, run, work, step };
}

export const described = (changes) => changes.map(({ change, path, grade }) => `${change} ${path} ${grade}`);
