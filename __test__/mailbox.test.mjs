import assert from "node:assert/strict";
import { appendFileSync, existsSync, mkdirSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import * as crew from "retread";
import { ask, bodies, line, note, scratchMailbox } from "./support/mailboxes.mjs";
import { realData } from "./support/real-data.mjs";
import { scratchProject, writeFiles } from "./support/scratch.mjs";

test("an append fills in the defaults and makes pi-crew's files, private", () => {
  const { manifest, file, text } = scratchMailbox();
  const message = crew.appendMailboxMessage(manifest, note("Hello", { taskId: "01_explore", priority: undefined }));
  const { id, createdAt, ...rest } = message;
  assert.match(id, /^msg_[0-9a-z]+_[0-9a-z]{6}$/);
  assert.equal(parseInt(id.split("_")[1], 36), Date.parse(createdAt));
  assert.deepEqual(rest, { runId: "run_1", ...note("Hello"), status: "queued", taskId: "01_explore" });
  assert.equal(text("tasks/01_explore/inbox.jsonl"), `${JSON.stringify(message)}\n`);
  assert.equal(text("delivery.json"), `${JSON.stringify(crew.readDeliveryState(manifest), null, 2)}\n`);
  assert.deepEqual(crew.readDeliveryState(manifest).messages, { [id]: "queued" });

  const files = readdirSync(file(), { recursive: true }).filter((name) => statSync(file(name)).isFile());
  const boxes = ["inbox.jsonl", "outbox.jsonl", "tasks/01_explore/inbox.jsonl", "tasks/01_explore/outbox.jsonl"];
  assert.deepEqual(files.toSorted(), ["delivery.json", ...boxes]);
  for (const name of files) assert.equal(statSync(file(name)).mode & 0o777, 0o600, name);
});

test("steering and follow-ups go to the task's inbox, and reads filter by box and kind", () => {
  const { manifest } = scratchMailbox();
  const steer = crew.appendSteeringMessage(manifest, {
    taskId: "a",
    body: "Stop",
    data: { requestId: "r1", kind: "x" },
  });
  const later = crew.appendFollowUpMessage(manifest, { taskId: "a", body: "Then test", from: "user", priority: "low" });
  crew.appendMailboxMessage(manifest, note("Joined", { direction: "outbox", data: { kind: "group_join" } }));
  const facts = ({ from, to, kind, priority, deliveryMode, data }) => [from, to, kind, priority, deliveryMode, data];
  assert.deepEqual(facts(steer), ["leader", "a", "steer", "urgent", "interrupt", { requestId: "r1", kind: "steer" }]);
  assert.deepEqual(facts(later), ["user", "a", "follow-up", "low", "next_turn", { kind: "follow-up" }]);

  assert.deepEqual(bodies(crew.readMailbox(manifest)), ["Joined"]);
  assert.deepEqual(crew.readMailbox(manifest, "inbox", "a"), [steer, later]);
  assert.deepEqual(crew.readMailbox(manifest, undefined, "a", "follow-up"), [later]);
  assert.deepEqual(bodies(crew.readAllMailboxMessages(manifest)), ["Stop", "Then test", "Joined"]);
  assert.deepEqual(bodies(crew.readAllMailboxMessages(manifest, "outbox")), ["Joined"]);
  assert.deepEqual(bodies(crew.listMailboxByKind(manifest, "group_join")), ["Joined"]);
  assert.deepEqual(crew.listMailboxByKind(manifest, "steer", "outbox"), []);
  assert.deepEqual(crew.readMailboxMessage(manifest, later.id), later);
  assert.deepEqual(crew.findMailboxMessageByRequestId(manifest, "r1"), steer);
  assert.equal(crew.findMailboxMessageByRequestId(manifest, "r"), undefined);
  assert.equal(crew.readMailboxMessage(manifest, later.id.slice(0, -1)), undefined);
});

test("reading creates nothing", () => {
  const { manifest } = scratchMailbox();
  assert.deepEqual(crew.readMailbox(manifest, "inbox", "a"), []);
  assert.deepEqual(crew.readAllMailboxMessages(manifest), []);
  assert.deepEqual(crew.readDeliveryState(manifest).messages, {});
  assert.deepEqual(crew.replayPendingMailboxMessages(manifest).messages, []);
  assert.deepEqual(crew.validateMailbox(manifest, { repair: true }), { issues: [], repaired: [] });
  assert.equal(crew.renderPendingReplies(manifest, "a"), "");
  crew.updateMailboxMessageReply(manifest, "unknown", "Yes");
  assert.throws(() => crew.acknowledgeMailboxMessage(manifest, "unknown"), { message: /'unknown' not found\.$/ });
  assert.deepEqual(readdirSync(manifest.stateRoot), []);
});

test("a replay delivers all inbox mail until it is acknowledged", () => {
  const { manifest, file, text } = scratchMailbox();
  const [first, second] = [note("First"), note("Second", { taskId: "a" })].map((m) =>
    crew.appendMailboxMessage(manifest, m),
  );
  const question = ask(manifest);
  const box = text("inbox.jsonl");
  assert.equal(crew.acknowledgeMailboxMessage(manifest, first.id).messages[first.id], "acknowledged");
  assert.equal(text("inbox.jsonl"), box);
  assert.deepEqual(crew.replayPendingMailboxMessages(manifest).messages, [second]);
  assert.deepEqual(crew.replayPendingMailboxMessages(manifest).messages, [second]);
  const statuses = { [first.id]: "acknowledged", [second.id]: "delivered", [question.id]: "queued" };
  assert.deepEqual(crew.readDeliveryState(manifest).messages, statuses);

  appendFileSync(file("inbox.jsonl"), `${line("no_entry")}\n`);
  assert.equal(crew.acknowledgeMailboxMessage(manifest, "no_entry").messages.no_entry, "acknowledged");
  assert.throws(() => crew.acknowledgeMailboxMessage(manifest, "constructor"), { code: "NOT_FOUND" });
});

test("old, foreign and hand-saved lines read in order of time, and a rewrite keeps every other byte", () => {
  const { manifest, file, text } = scratchMailbox();
  const newer = line("newer", { createdAt: "2025-01-20T16:00:00.000Z", priority: "whenever", data: { kind: "steer" } });
  const older = `${line("older").slice(0, -1)},"trace":{"big":12345678901234567890,"half":"\\ud83d"}}`;
  const rest = `\r\n\r\nnot json\r\n${line("lost", { direction: "outbox" })}\r\n${newer}`;
  writeFiles(file(), { "inbox.jsonl": `\uFEFF${older}${rest}`, "delivery.json": '\uFEFF{"messages":{},"owner":"x"}' });
  const read = crew.readMailbox(manifest);
  assert.deepEqual(
    read.map(({ id, kind, priority }) => [id, kind, priority]),
    [
      ["older", undefined, undefined],
      ["newer", "steer", undefined],
    ],
  );

  crew.updateMailboxMessageReply(manifest, "older", "Yes");
  const { repliedAt } = crew.readMailboxMessage(manifest, "older");
  assert.equal(
    text("inbox.jsonl"),
    `\uFEFF${older.slice(0, -1)},"repliedAt":"${repliedAt}","replyContent":"Yes"}${rest}`,
  );
  crew.acknowledgeMailboxMessage(manifest, "older");
  assert.equal(JSON.parse(text("delivery.json")).owner, "x");
});

test("a torn line swallows no message, whoever writes next", () => {
  const { manifest, file } = scratchMailbox();
  const whole = Buffer.from(line("torn", { body: "año 🎉" }));
  for (let cut = 1; cut < whole.length; cut += 3) {
    writeFiles(file(), { "inbox.jsonl": whole.subarray(0, cut) });
    crew.appendMailboxMessage(manifest, note("Ours"));
    appendFileSync(file("inbox.jsonl"), Buffer.concat([whole.subarray(0, cut), Buffer.from(`${line("Theirs")}\n`)]));
    assert.deepEqual(bodies(crew.readMailbox(manifest)), ["Theirs", "Ours"], `cut at ${cut}`);
  }
});

test("validation covers the tasks' boxes, and a repair keeps what it takes out", () => {
  const { manifest, file, text } = scratchMailbox();
  const box = "tasks/a/inbox.jsonl";
  writeFiles(file(), { [box]: `${line("good", { extra: 1 })}\n\n{"id":"to${line("glued")}\n{"id":"bare"}\n` });
  const { issues } = crew.validateMailbox(manifest);
  assert.deepEqual(
    issues.map((issue) => [issue.level, issue.path, issue.line]),
    [
      ["error", file(box), 3],
      ["error", file(box), 4],
      ["warning", file("delivery.json"), undefined],
      ["warning", file("delivery.json"), undefined],
    ],
  );
  assert.match(issues[1].message, /"runId" must be a string/);

  assert.deepEqual(crew.validateMailbox(manifest, { repair: true }), {
    issues,
    repaired: [file(box), file("delivery.json")],
  });
  assert.equal(text(box), `${line("good", { extra: 1 })}\n${line("glued")}\n`);
  const kept = readdirSync(file("tasks/a")).find((name) => name.startsWith("inbox.jsonl.corrupt-"));
  assert.equal(text("tasks/a", kept), '{"id":"to\n{"id":"bare"}\n');
  assert.deepEqual(crew.validateMailbox(manifest), { issues: [], repaired: [] });
});

test("a corrupt delivery file is set aside", () => {
  const { manifest, file, text } = scratchMailbox();
  writeFiles(file(), { "delivery.json": "{cut" });
  assert.deepEqual(crew.readDeliveryState(manifest).messages, {});
  const [only, ...others] = readdirSync(file());
  assert.match(only, /^delivery\.json\.corrupt-\d+$/);
  assert.deepEqual([text(only), others], ["{cut", []]);
});

test("a full box is archived, ten archives are kept, and their messages can still be read and answered", () => {
  const { manifest, file, text } = scratchMailbox();
  const old = Array.from({ length: 10 }, (_, day) => [`inbox.jsonl.2020-01-1${day}.archive.jsonl`, line(`old_${day}`)]);
  writeFiles(file(), Object.fromEntries(old));
  const question = crew.appendMailboxMessage(manifest, note("Still there?"));
  crew.appendMailboxMessage(manifest, note("x".repeat(10 * 2 ** 20)));
  assert.equal(text("inbox.jsonl"), "");
  const archives = readdirSync(file()).filter((name) => name.endsWith(".archive.jsonl"));
  assert.deepEqual(
    archives.slice(0, -1),
    old.slice(1).map(([name]) => name),
  );
  assert.match(archives.at(-1), /^inbox\.jsonl\.\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z\.archive\.jsonl$/);
  crew.replyToMessage(manifest, question.id, { body: "Yes" });
  assert.equal(crew.readMailboxMessage(manifest, question.id).replyContent, "Yes");
  assert.equal(crew.readMailbox(manifest).length, 12);
});

test("secrets are masked on disk, and ordinary words are not", () => {
  const { manifest, text } = scratchMailbox();
  const marker = (side) => `-----${side} RSA PRIVATE KEY-----`;
  const masked = [
    ["use token=hunter2, then go", "use token=***, then go"],
    ["DB_PASSWORD: hunter2", "DB_PASSWORD: ***"],
    ['{"apiKey": "hunter2 too", "n": 1}', '{"apiKey": "***", "n": 1}'],
    ["api key = 'hunter2 ñ'", "api key = '***'"],
    ["Authorization: Bearer hunter2\nHost: a", "Authorization: Bearer ***\nHost: a"],
    ["send Bearer hunter2hunter2 along", "send Bearer *** along"],
    [`a\n${marker("BEGIN")}\n${"hunter2A9".repeat(7)}\n${marker("END")}\nb`, "a\n***\nb"],
    ["postgres://app:hunter2@host", "postgres://app:***@host"],
    [`key sk-${"hunter2".repeat(4)}.`, "key ***."],
  ];
  const plain = [
    "Used 500 tokens: fine",
    "The tokenizer: done",
    "if (token == null)",
    "lex(token: Token, apiKey: string)",
    `Look for ${marker("BEGIN")} in the file, then report`,
    "task-runner-with-a-very-long-name",
  ];
  for (const [body, stored] of [...masked, ...plain.map((same) => [same, same])]) {
    const sent = crew.appendMailboxMessage(manifest, note(body));
    assert.deepEqual([sent.body, crew.readMailboxMessage(manifest, sent.id).body], [body, stored]);
  }
  const data = { accessToken: "hunter2", list: [{ password: { old: "hunter2" } }], tokens: 12 };
  const { id } = crew.appendMailboxMessage(manifest, note("Data", { id: "token:1", data }));
  crew.replyToMessage(manifest, id, { body: "secret=hunter2" });
  assert.deepEqual(crew.readMailboxMessage(manifest, id).data, {
    accessToken: "***",
    list: [{ password: { old: "***" } }],
    tokens: 12,
  });
  assert.doesNotMatch(text("inbox.jsonl"), /hunter2/);
});

test("any text comes back as it was sent", () => {
  const { manifest } = scratchMailbox();
  const anyUnit = fc.oneof(fc.constantFrom(0, 10, 13, 34, 92, 0x2028, 0xd83d, 0xfeff), fc.nat(0xffff));
  const anyText = fc.array(anyUnit, { maxLength: 12 }).map((units) => String.fromCharCode(...units));
  const property = fc.property(anyText, anyText, anyText, (body, key, answer) => {
    const sent = crew.appendMailboxMessage(manifest, note(body, { data: { [key]: [body] } }));
    assert.equal(crew.replyToMessage(manifest, sent.id, { body: answer }).body, answer);
    const read = crew.readMailboxMessage(manifest, sent.id);
    assert.deepEqual([read.body, read.data, read.replyContent], [body, { [key]: [body] }, answer]);
  });
  fc.assert(property, { seed: 4, numRuns: 60 });
});

test("a message that a reader would skip is refused by name, and nothing is written", () => {
  const { manifest } = scratchMailbox();
  const cycle = {};
  cycle.self = cycle;
  const refused = [
    [note(undefined), /"body" must be a string/],
    [note("a", { direction: "up" }), /"direction" must be one of inbox, outbox/],
    [note("a", { replyDeadline: new Date() }), /"replyDeadline" must be a number/],
    [note("a", { data: cycle }), /not JSON/],
    [note("a", { data: { deep: JSON.parse("[".repeat(600) + "]".repeat(600)) } }), /deeper than the limit of 500/],
    [null, /message must be an object/],
  ];
  for (const [message, reason] of refused) {
    assert.throws(() => crew.appendMailboxMessage(manifest, message), { name: "RetreadError", message: reason });
  }
  assert.throws(() => crew.readMailbox({}), /manifest\.stateRoot must be a string/);
  assert.deepEqual(readdirSync(manifest.stateRoot), []);
});

test("a task id or a link cannot lead outside the run", () => {
  for (const taskId of ["../escape", "a/b", "a\\b", "..", ".", "/absolute", "a\0", "a\n"]) {
    const { manifest, file } = scratchMailbox();
    const refusal = { code: "UNSAFE_PATH", message: /^Invalid mailbox task id/ };
    assert.throws(() => crew.appendMailboxMessage(manifest, note("a", { taskId })), refusal);
    assert.throws(() => crew.readMailbox(manifest, "inbox", taskId), refusal);
    assert.equal(existsSync(file()), false);
  }
  for (const linked of ["", "tasks", "tasks/a", "tasks/a/inbox.jsonl", "tasks/a/inbox.jsonl.flock", "delivery.json"]) {
    const { manifest, file } = scratchMailbox();
    const outside = join(scratchProject(), ".planning");
    mkdirSync(dirname(file(linked)), { recursive: true });
    symlinkSync(linked.includes(".") ? join(outside, "file") : outside, file(linked));
    assert.throws(() => crew.appendMailboxMessage(manifest, note("a", { taskId: "a" })), /: Invalid mailbox /, linked);
    assert.deepEqual(readdirSync(outside), []);
  }
});

test("async appends let the loop turn, keep their order and outlive a failure", async () => {
  const { manifest, text } = scratchMailbox();
  let hasTurned = false;
  setImmediate(() => (hasTurned = true));
  const draft = note("First", { taskId: "a" });
  const first = crew.appendMailboxMessageAsync(manifest, draft).then(() => assert.ok(hasTurned));
  draft.body = "Changed after the call";
  await Promise.all([
    first,
    assert.rejects(crew.appendSteeringMessageAsync(manifest, { taskId: "..", body: "Lost" }), { code: "UNSAFE_PATH" }),
    crew.appendSteeringMessageAsync(manifest, { taskId: "a", body: "Second" }),
    crew.appendFollowUpMessageAsync(manifest, { taskId: "a", body: "Third" }),
  ]);
  assert.deepEqual(text("tasks/a/inbox.jsonl").match(/(?<="body":")[^"]+/g), ["First", "Second", "Third"]);
});

test("an observer hears each append in a microtask, until it unsubscribes", async () => {
  const { manifest } = scratchMailbox();
  const heard = [];
  const unsubscribe = crew.registerMailboxAppendObserver((message) => heard.push(message));
  const question = ask(manifest);
  question.body = "Changed after the call";
  crew.replyToMessage(manifest, question.id, { body: "SQLite" });
  assert.deepEqual(heard, []);
  await crew.appendMailboxMessageAsync(manifest, note("Async"));
  unsubscribe();
  await crew.appendMailboxMessageAsync(manifest, note("Unheard"));
  assert.deepEqual(bodies(heard), ["Which database?", "SQLite", "Async"]);
});

const real = realData("pi-crew-run");
test("a mailbox that pi-crew wrote reads whole and is valid", { skip: real.skip }, () => {
  const runs = join(real.path, ".crew", "state", "runs");
  const [runId] = readdirSync(runs);
  const manifest = { runId, stateRoot: join(runs, runId) };
  const [question, reply, last] = crew.readAllMailboxMessages(manifest);
  assert.deepEqual([reply.replyTo, question.replyContent, last.from], [question.id, reply.body, "api"]);
  assert.deepEqual(crew.validateMailbox(manifest).issues, []);
});
