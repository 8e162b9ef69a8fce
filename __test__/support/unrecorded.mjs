// Runs of the real agents that nobody records, and the calls that they are scripted with.
import { readdirSync } from "node:fs";
import { join } from "node:path";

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
