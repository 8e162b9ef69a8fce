import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as crew from "retread";
import { ask, bodies, note, scratchMailbox } from "./support/mailboxes.mjs";
import { preparePi } from "./support/pi.mjs";
import { bin, finished, retread, retreadJson, runScript, startRetread } from "./support/processes.mjs";
import { writeFiles } from "./support/scratch.mjs";

const toWorker = { direction: "inbox", from: "leader", to: "02_plan" };

/** A PATH on which `retread` is the command under test. */
function pathWithRetread(project, path = process.env.PATH) {
  mkdirSync(join(project, "bin"));
  symlinkSync(bin, join(project, "bin", "retread"));
  return join(project, "bin") + delimiter + path;
}

const commandIn = (prompt, answer) => prompt.match(/^retread reply .*$/m)[0].replace("<your answer>", answer);

test("a reply goes to the asker's inbox and marks the question", () => {
  const { manifest } = scratchMailbox();
  const question = ask(manifest, { questionId: "q1" });
  const reply = crew.replyToMessage(manifest, question.id, { from: "user", body: "SQLite" });
  assert.deepEqual(crew.readMailbox(manifest, "inbox", "02_plan"), [reply]);
  assert.deepEqual([reply.from, reply.to, reply.kind], ["user", "02_plan", "response"]);
  assert.deepEqual([reply.replyTo, reply.replyFrom, reply.questionId], [question.id, "user", "q1"]);
  const marked = { ...question, repliedAt: reply.createdAt, replyContent: "SQLite" };
  assert.deepEqual(crew.readMailboxMessage(manifest, question.id), marked);
  assert.throws(() => crew.replyToMessage(manifest, "unknown", { body: "a" }), { code: "NOT_FOUND" });
  assert.throws(() => crew.replyToMessage(manifest, question.id, { text: "a" }), /no key "text"/);
});

test("the asker's inbox is its task's, or the run's own if it is no task", () => {
  const { manifest } = scratchMailbox();
  writeFiles(manifest.stateRoot, { "tasks.json": JSON.stringify([{ id: "01_explore" }, { id: "02_plan" }]) });
  const inboxFor = (asking) => crew.replyToMessage(manifest, ask(manifest, asking).id, { body: "Yes" }).taskId;
  assert.equal(inboxFor(toWorker), undefined);
  assert.equal(inboxFor({ ...toWorker, from: "01_explore" }), "01_explore");
  assert.equal(inboxFor({ ...toWorker, from: "dashboard" }), undefined);
  assert.equal(inboxFor({ ...toWorker, from: "../outside" }), undefined);
  assert.equal(inboxFor({ from: "planner" }), "02_plan");
  assert.equal(inboxFor({ taskId: undefined }), "02_plan");
});

test("a waiter gets its own reply from another process, and finds its question closed", async () => {
  const { project, manifest } = scratchMailbox();
  const askers = ["01_explore", "03_execute", "leader"];
  const questions = askers.map((from) => ask(manifest, { ...toWorker, from }));
  const waits = questions.map(async ({ id }) => {
    const { body } = await crew.waitForReply(manifest, id);
    return [body, crew.readMailboxMessage(manifest, id).replyContent];
  });
  const answer = ({ id, from }) => finished(startRetread(project, ["reply", manifest.stateRoot, id, from]));
  const [replies, commands] = await Promise.all([Promise.all(waits), Promise.all(questions.map(answer))]);
  assert.deepEqual(
    replies,
    askers.map((asker) => [asker, asker]),
  );
  assert.deepEqual(
    commands.map(({ status }) => status),
    [0, 0, 0],
  );
});

test("many waiters, two to a question, each get its first reply", async () => {
  const { manifest } = scratchMailbox();
  const ids = Array.from({ length: 20 }, () => ask(manifest).id);
  const waits = [...ids, ...ids].map((id) => crew.waitForReply(manifest, id));
  for (const id of ids.toReversed()) for (const body of [id, "Again"]) crew.replyToMessage(manifest, id, { body });
  assert.deepEqual(bodies(await Promise.all(waits)), [...ids, ...ids]);
});

test("a wait rejects at the deadline, and a late reply is kept", async () => {
  const { manifest } = scratchMailbox();
  const { id, replyDeadline } = ask(manifest, { replyDeadline: Date.now() + 80 });
  await assert.rejects(crew.waitForReply(manifest, id), { code: "DEADLINE", message: /deadline/ });
  assert.ok(Date.now() >= replyDeadline);
  const late = crew.replyToMessage(manifest, id, { body: "Sorry" });
  assert.deepEqual(crew.readMailbox(manifest, "inbox", "02_plan"), [late]);
  assert.deepEqual(await crew.waitForReply(manifest, id), late);
  await assert.rejects(crew.waitForReply(manifest, "unknown"), { code: "NOT_FOUND" });
});

test("a wait with a far deadline or none lasts until its signal aborts, and leaves the others alone", async () => {
  const { manifest } = scratchMailbox();
  const [endless, far] = [undefined, Date.now() + 2 ** 40].map((replyDeadline) => ask(manifest, { replyDeadline }));
  const controller = new AbortController();
  const aborted = crew.waitForReply(manifest, endless.id, { signal: controller.signal });
  const other = crew.waitForReply(manifest, far.id);
  assert.equal(await Promise.race([aborted, other, sleep(50, "waiting")]), "waiting");
  controller.abort();
  await assert.rejects(aborted, { name: "AbortError" });
  await assert.rejects(crew.waitForReply(manifest, far.id, { signal: controller.signal }), { name: "AbortError" });
  crew.replyToMessage(manifest, far.id, { body: "Here" });
  assert.equal((await other).body, "Here");
});

test("either of pi-crew's two steps is enough for a waiter", async () => {
  const { manifest } = scratchMailbox();
  const [onlySent, onlyMarked] = [ask(manifest), ask(manifest)];
  const waits = [onlySent, onlyMarked].map(({ id }) => crew.waitForReply(manifest, id));
  crew.appendMailboxMessage(manifest, note("Sent", { replyTo: onlySent.id }));
  crew.updateMailboxMessageReply(manifest, onlyMarked.id, "Marked");
  assert.deepEqual(bodies(await Promise.all(waits)), ["Sent", "Marked"]);
  assert.equal(crew.readMailboxMessage(manifest, onlySent.id).replyContent, "Sent");
});

test("a wait keeps its process alive, and no longer than it lasts", async () => {
  const { project, manifest } = scratchMailbox();
  const output = await runScript(
    project,
    `
    const manifest = ${JSON.stringify(manifest)};
    const { id } = retread.appendMailboxMessage(manifest, ${JSON.stringify(note("Anyone?"))});
    setTimeout(() => retread.replyToMessage(manifest, id, { body: "Yes" }), 30).unref();
    console.log((await retread.waitForReply(manifest, id)).body);`,
  );
  assert.equal(output, "Yes\n");
});

test("the prompt lists a task's open questions, with a command that works as it stands", () => {
  const { project, manifest } = scratchMailbox("it's a $run");
  const body = "Line one\n```\n## Not a heading\n```";
  const open = ask(manifest, { ...toWorker, body });
  ask(manifest, { ...toWorker, body: "Expired", replyDeadline: Date.now() - 1 });
  ask(manifest, { ...toWorker, body: "No deadline", replyDeadline: undefined });
  ask(manifest, { ...toWorker, body: "For another", to: "03_execute", taskId: "03_execute" });
  ask(manifest, { body: "Its own" });
  crew.replyToMessage(manifest, ask(manifest, { ...toWorker, body: "Answered" }).id, { body: "Done" });
  const prompt = crew.renderPendingReplies(manifest, "02_plan");
  assert.deepEqual(prompt.match(/(?<=^## )msg_\w+/gm), [open.id]);
  assert.ok(prompt.includes(`\n\`\`\`\`\n${body}\n\`\`\`\`\n`));

  execSync(commandIn(prompt, "- yes"), { cwd: project, env: { PATH: pathWithRetread(project) } });
  assert.equal(crew.readMailboxMessage(manifest, open.id).replyContent, "- yes");
  assert.equal(crew.renderPendingReplies(manifest, "02_plan"), "");
});

test("a real pi worker answers with the command in its prompt", async (t) => {
  const { project, manifest } = scratchMailbox();
  const question = ask(manifest, { ...toWorker, body: "How many steps will the plan have?" });
  const prompt = crew.renderPendingReplies(manifest, "02_plan");
  const steps = [
    { tools: [{ name: "bash", args: { command: commandIn(prompt, "Three steps") } }] },
    { text: "Answered." },
  ];
  const pi = await preparePi(t, [{ match: question.body, steps }]);
  pi.env.PATH = pathWithRetread(project, pi.env.PATH);
  const controller = new AbortController();
  t.after(() => controller.abort());
  const waiting = crew.waitForReply(manifest, question.id, { signal: controller.signal });
  const { status, stdout } = await pi.run(project, `Plan the work.\n\n${prompt}`);
  assert.equal(status, 0);
  assert.match(stdout, /Replied to leader/);
  const { from, to, body } = await waiting;
  assert.deepEqual([from, to, body], ["02_plan", "leader", "Three steps"]);
});

test("retread reply takes a project for its run, and says what is wrong", () => {
  const { project, manifest } = scratchMailbox();
  writeFiles(manifest.stateRoot, { "manifest.json": JSON.stringify({ ...manifest, stateRoot: "/another/machine" }) });
  const { id } = ask(manifest);
  const reply = retreadJson(project, ["reply", ".", id, "SQLite", "--from", "user"]);
  assert.deepEqual([reply.from, crew.readMailbox(manifest, "inbox", "02_plan")], ["user", [reply]]);
  const failures = [
    [[".", "msg_x", "a"], 1, /Mailbox message 'msg_x' not found/],
    [["nowhere", id, "a"], 1, /Cannot read .*nowhere/],
    [[".", id], 2, /<TEXT>/],
  ];
  for (const [args, status, reason] of failures) {
    const outcome = retread(project, ["reply", ...args]);
    assert.equal(outcome.status, status);
    assert.match(outcome.stderr, reason);
  }
});
