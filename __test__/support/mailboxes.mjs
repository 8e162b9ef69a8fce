import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { appendMailboxMessage } from "retread";
import { scratchProject } from "./scratch.mjs";

/** An empty run. `file(...)` is a path in its mailbox folder. */
export function scratchMailbox(folderName = "run_1") {
  const project = scratchProject();
  const manifest = { runId: "run_1", stateRoot: join(project, ".crew", "state", "runs", folderName) };
  mkdirSync(manifest.stateRoot, { recursive: true });
  const file = (...parts) => join(manifest.stateRoot, "mailbox", ...parts);
  return { project, manifest, file, text: (...parts) => readFileSync(file(...parts), "utf8") };
}

export const note = (body, more) => ({ direction: "inbox", from: "api", to: "leader", body, ...more });

/** A line as pi-crew writes it. */
export const line = (id, more) =>
  JSON.stringify({ id, runId: "run_1", ...note(id), createdAt: "2025-01-20T15:00:00.000Z", status: "queued", ...more });

/** The task `02_plan` asks the leader. */
export function ask(manifest, more) {
  const question = { direction: "outbox", from: "02_plan", to: "leader", taskId: "02_plan", body: "Which database?" };
  return appendMailboxMessage(manifest, { ...question, replyDeadline: Date.now() + 600_000, ...more });
}

export const bodies = (messages) => messages.map(({ body }) => body);
