// Writes pi-crew run folders, a step at a time, as pi-crew 0.10 or 0.1 would on another machine.
import { join, posix, win32 } from "node:path";
import { writeFiles } from "./scratch.mjs";

const jsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
const ended = (message) => ({ type: "message_end", message });
const reply = (content, more) =>
  ended({ role: "assistant", content, usage: { input: 100, output: 10 }, model: "m1", ...more });

export const answer = (text) => [reply([{ type: "text", text }], { stopReason: "stop" })];
export const modelError = (errorMessage) => [reply([], { stopReason: "error", errorMessage })];

/** Parallel calls, each `[tool, args, output]`, shortened as pi-crew stores them. */
export const calls = (...all) => [
  reply(
    all.map(([name]) => ({ type: "toolCall", name })),
    { stopReason: "toolUse" },
  ),
  ...all.map(([toolName, args]) => ({ type: "tool_execution_start", toolName, args })),
  ...all.map(([toolName]) => ({ type: "tool_execution_end", toolName })),
  ...all.map(([, , text]) => ended({ role: "toolResult", content: [{ type: "text", text }] })),
];

export class CrewRun {
  #clock = Date.parse("2025-03-01T10:00:00.000Z");
  #streams = new Map();
  #artifacts = {};
  events = [];
  mail = [];
  delivery = {};

  /** `steps` maps each step's name to its role. */
  constructor(steps, { runId = "team_1", isOld = false, cwd = "/elsewhere/shop" } = {}) {
    Object.assign(this, { runId, isOld, paths: cwd.startsWith("/") ? posix : win32 });
    const [stateRoot, artifactsRoot] = ["state/runs", "artifacts"].map((part) =>
      this.paths.join(cwd, ".crew", part, runId),
    );
    const goal = "Fix the cart";
    this.manifest = {
      runId,
      sessionId: "other",
      team: "default",
      goal,
      status: "queued",
      cwd,
      stateRoot,
      artifactsRoot,
    };
    this.manifest.createdAt = this.now();
    this.tasks = Object.entries(steps).map(([stepId, role], index) => {
      return { id: `0${index + 1}_${stepId}`, stepId, role, agent: role, status: "queued", dependsOn: [], cwd };
    });
    this.log("run.created").setStatus("running");
  }

  now = () => new Date((this.#clock += 1000)).toISOString();
  task = (id) => this.tasks.find((task) => task.id === id);

  log(type, more) {
    this.events.push({ time: this.now(), type, runId: this.runId, ...more });
    return this;
  }

  setStatus(status, message) {
    Object.assign(this.manifest, { status, updatedAt: this.now() });
    return this.log(`run.${status}`, { message });
  }

  start(...taskIds) {
    this.log("task.progress", { data: { taskIds } });
    for (const taskId of taskIds) {
      Object.assign(this.task(taskId), {
        status: "running",
        startedAt: this.now(),
        finishedAt: undefined,
        error: undefined,
      });
      this.log("task.started", { taskId }).log("hook.executed");
      if (!this.isOld) this.log("worker.spawned", { taskId });
      this.#artifacts[`prompts/${taskId}.md`] = `Do ${taskId}`;
      this.#streams.set(taskId, [...(this.#streams.get(taskId) ?? []), []]);
      this.work(taskId, [{ type: "agent_start" }]);
    }
    return this;
  }

  work(taskId, ...turns) {
    this.#streams
      .get(taskId)
      .at(-1)
      .push(...turns.flat().map((event) => ({ time: this.now(), event })));
    return this.log("task.progress", { taskId });
  }

  finish(taskId, status, { result, error } = {}) {
    this.work(taskId, result ? answer(result) : [], [{ type: "agent_end" }]);
    if (!this.isOld) this.log("worker.exit", { taskId, data: { exitCode: error ? 1 : 0 } });
    const task = Object.assign(this.task(taskId), { status, error, finishedAt: this.now(), usage: { input: 100 } });
    if (result) {
      task.resultArtifact = { path: this.paths.join(this.manifest.artifactsRoot, "results", `${taskId}.md`) };
      this.#artifacts[`results/${taskId}.md`] = result;
    }
    return this.log(`task.${status}`, { taskId, message: error });
  }

  /** pi-crew logs nothing for this. */
  skip(taskId) {
    Object.assign(this.task(taskId), { status: "skipped", finishedAt: this.now(), error: "A dependency failed" });
    return this;
  }

  send(id, from, to, body, more) {
    const createdAt = this.now();
    const question = this.mail.find((message) => message.id === more?.replyTo);
    if (question) Object.assign(question, { repliedAt: createdAt, replyContent: body });
    this.mail.push({ id, runId: this.runId, direction: "inbox", from, to, body, createdAt, status: "queued", ...more });
    this.delivery[id] = "queued";
    return this;
  }

  acknowledge(messageId) {
    this.delivery[messageId] = "acknowledged";
    return this.log("mailbox.acknowledged", { data: { messageId } });
  }

  /** Writes the run as it is now, and returns its state folder. */
  writeTo(project) {
    const indent = this.isOld ? 2 : 0;
    const artifacts = { ...this.#artifacts };
    const state = {
      "manifest.json": JSON.stringify(this.manifest, null, 2),
      "tasks.json": JSON.stringify(this.tasks, null, indent),
      "events.jsonl": jsonLines(this.events),
      "mailbox/inbox.jsonl": jsonLines(this.mail),
      "mailbox/delivery.json": JSON.stringify({ messages: this.delivery }),
    };
    for (const [taskId, attempts] of this.#streams) {
      state[`agents/${taskId}/events.jsonl`] = jsonLines(attempts.flat());
      for (const [number, attempt] of (this.isOld ? [attempts.flat()] : attempts).entries()) {
        const name = `transcripts/${taskId}${this.isOld ? "" : `.attempt-${number}`}.jsonl`;
        artifacts[name] = jsonLines(attempt.map(({ event }) => event));
      }
    }
    const folder = join(project, ".crew", "state", "runs", this.runId);
    writeFiles(folder, state);
    writeFiles(join(project, ".crew", "artifacts", this.runId), artifacts);
    return folder;
  }
}
