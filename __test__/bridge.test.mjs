import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import fc from "fast-check";
import { bridgeEventFromJsonEvent, EventStreamBridge, runEventBus, TimelineManager, WhatIfAnalyzer } from "retread";
import { answer, CART_RUN, sessionText, user } from "./support/pi-sessions.mjs";
import { preparePi } from "./support/pi.mjs";
import { runScript } from "./support/processes.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager, scratchProject, storeOf } from "./support/scratch.mjs";
import { claude, jsonLines, piecesOf, piEvents, piStream } from "./support/streams.mjs";

const IDS = { runId: "run", taskId: "task" };
const DATED_RUN = CART_RUN.map((message, index) => ({ ...message, timestamp: 1748779200000 + index }));

const withoutTime = (event) => Object.fromEntries(Object.entries(event).filter(([key]) => key !== "timestamp"));

async function read(chunks, record) {
  const events = [];
  const stop = runEventBus.on(IDS.runId, ({ data }) => events.push(withoutTime(data)));
  const summary = await new EventStreamBridge({ ...IDS, record }).attach(Readable.from(chunks)).finally(stop);
  return { events, summary };
}

/** What JavaScript alone makes of a text. */
function expectedEvents(text) {
  return text.split("\n").flatMap((line) => {
    const raw = parseOrNull(line);
    if (raw?.constructor !== Object) return [];
    const extras = [
      ["delta", raw.assistantMessageEvent?.delta, "string"],
      ["toolCallId", raw.toolCallId, "string"],
      ["isError", raw.isError, "boolean"],
    ];
    const present = extras.filter(([, value, kind]) => typeof value === kind);
    return [{ ...withoutTime(bridgeEventFromJsonEvent(IDS.runId, IDS.taskId, raw)), ...Object.fromEntries(present) }];
  });
}

function parseOrNull(line) {
  try {
    return JSON.parse(line);
  } catch {
    return null;
  }
}

async function lastState(manager, sessionId, branch) {
  return manager.getStateAt((await manager.listCheckpoints(sessionId, { branch })).at(-1).checkpointId);
}

async function assertSameAsImport(t, manager, { sessionId, usage }, sessionFile) {
  const other = openManager(t);
  await other.importSession(sessionFile);
  const imported = await lastState(other, sessionId);
  assert.deepEqual(await lastState(manager, sessionId), imported);
  assert.deepEqual(usage, imported.usage);
  assert.equal((await manager.importSession(sessionFile)).added, 0);
}

for (const version of ["0.73", "1.x"]) {
  test(`a pi ${version} stream gives an event for each line, and counts each reply once`, async () => {
    const text = piStream(CART_RUN, { version });
    const { events, summary } = await read(piecesOf(Buffer.from(text), 1000));
    assert.deepEqual(events, expectedEvents(text));
    const usage = { input: 40, output: 20, cacheRead: 8, cacheWrite: 4, cost: 1 };
    assert.deepEqual(summary, {
      finalText: "The cart adds up.",
      usage,
      toolCalls: 3,
      events: events.length,
      badLines: 0,
    });
  });
}

test("a line is the same event wherever it is cut and however it ends", async () => {
  const delta = "ñ\u2028🎉";
  const expected = [{ ...IDS, eventType: "new_kind", delta }];
  for (const ending of ["\n", "\r\n", ""]) {
    const text = `\ufeff${JSON.stringify({ type: "new_kind", assistantMessageEvent: { delta } })}${ending}`;
    for (const whole of [text, Buffer.from(text)]) {
      for (let cut = 0; cut <= whole.length; cut++) {
        assert.deepEqual((await read([whole.slice(0, cut), whole.slice(cut)])).events, expected);
      }
    }
  }
});

test("bad lines are counted, and later ones still arrive", async () => {
  const deep = `{"type":"deep","a":${"[".repeat(200_000)}${"]".repeat(200_000)}}\n`;
  const chunks = ['warning: hi\n{"type":\n[1]\n\n  \n', Buffer.from([0x7b, 0xff, 0x7d, 10]), deep, '{"type":"last"}'];
  const { events, summary } = await read(chunks);
  assert.deepEqual(
    events.map((event) => event.eventType),
    ["deep", "last"],
  );
  assert.deepEqual([summary.events, summary.badLines], [2, 4]);
});

test("any line, whole or damaged, is read as JSON.parse reads it", async () => {
  const text = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.constantFrom("\ud83c", "submit_result", "message_update", 'a"\\\n'),
  );
  const any = fc.oneof(text, fc.jsonValue({ maxDepth: 3 }));
  const some = (fields) =>
    fc.oneof({ weight: 5, arbitrary: fc.record(fields, { requiredKeys: [] }) }, { weight: 1, arbitrary: any });
  const usage = some({ input: fc.oneof(fc.nat(), any), output: fc.oneof(fc.double(), any) });
  const message = some({ usage, content: any });
  const fields = {
    type: any,
    toolName: any,
    toolCallId: any,
    intent: any,
    isError: any,
    args: some({ summary: any, 1: any }),
    usage,
  };
  const raw = some({ ...fields, assistantMessageEvent: some({ delta: any, partial: message }), message });
  const damage = fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom(...'{}[]",:\\ \t\r\u0001-+.eE01u', "", "null"));
  const line = fc.tuple(raw, fc.boolean(), fc.option(damage, { freq: 2 })).map(([value, isRespelt, edit]) => {
    const compact = JSON.stringify(value);
    const json = isRespelt
      ? JSON.stringify(value, null, 1).replaceAll("\n", "\t").replace('"usage"', '"us\\u0061ge"')
      : compact;
    return edit ? [...json].toSpliced(edit[0] % json.length, edit[1], edit[2]).join("") : json;
  });
  const property = fc.asyncProperty(fc.array(line), fc.integer({ min: 1, max: 300 }), async (lines, size) => {
    const whole = lines.join("\n");
    assert.deepEqual((await read(piecesOf(Buffer.from(whole), size))).events, expectedEvents(whole));
  });
  await fc.assert(property, { seed: 7, numRuns: 400 });
});

test("events come before write returns, and stay in order when a listener writes", async (t) => {
  const bridge = new EventStreamBridge(IDS);
  const types = [];
  t.after(runEventBus.on(IDS.runId, ({ data }) => types.push(data.eventType) === 1 && bridge.write('{"type":"c"}\n')));
  bridge.write('{"type":"a"}\n{"type":"b"}\n');
  assert.deepEqual(types, ["a", "b", "c"]);
  assert.deepEqual(await bridge.end(), await bridge.end());
  assert.throws(() => bridge.write("\n"), /has ended/);
});

test("wrong arguments are named", async () => {
  assert.throws(() => new EventStreamBridge({ runId: "run" }), /taskId must be a string/);
  assert.throws(() => new EventStreamBridge({ ...IDS, record: { manager: {} } }), /record.manager must be/);
  assert.throws(() => new EventStreamBridge(IDS).write({ type: "parsed" }), /a Buffer or a string/);
  await assert.rejects(new EventStreamBridge(IDS).attach(null), /a Readable/);
});

test("a model's error or a cut is a failure, unless a retry succeeds", async () => {
  const failed = answer("", { stopReason: "error", errorMessage: "529 overloaded" });
  const errorOf = async (text) => (await read([text])).summary.error;
  assert.equal(await errorOf(piStream([user("go"), failed])), "529 overloaded");
  assert.equal(await errorOf(piStream([user("go"), failed, answer("Done")])), undefined);
  assert.match(await errorOf(piStream([user("go"), answer("So", { stopReason: "aborted" })])), /aborted/);
  assert.match(await errorOf(jsonLines([...piEvents(CART_RUN)].slice(0, 20))), /ended before the agent had finished/);
});

test("the real pi is recorded as its session file imports, and its provider's error is reported", async (t) => {
  const [pi, project, manager] = [await preparePi(t), scratchProject(), openManager(t)];
  const sessions = join(pi.home, "sessions");
  const { summary } = await read(pi.start(project, "add a cart", ["--session-dir", sessions]).stdout, { manager });
  assert.match(summary.finalText, /^The cart now adds up/);
  assert.deepEqual([summary.toolCalls, summary.error], [5, undefined]);
  await assertSameAsImport(t, manager, summary, join(sessions, readdirSync(sessions)[0]));
  assert.match((await read(pi.start(project, "model error").stdout)).summary.error, /400/);
});

for (const [stream, session] of [
  ["pi-stream.jsonl", "pi-session-small.jsonl"],
  ["pi-1.11-stream.jsonl", "pi-1.11-session.jsonl"],
]) {
  const { path, skip } = realData(stream);
  test(`${stream} is recorded as its session file imports`, { skip }, async (t) => {
    const manager = openManager(t);
    const { events, summary } = await read(piecesOf(readFileSync(path), 4096), { manager });
    assert.deepEqual(events, expectedEvents(readFileSync(path, "utf8")));
    await assertSameAsImport(t, manager, summary, realData(session).path);
  });
}

test("a compaction is recorded as it imports", async (t) => {
  const compaction = { summary: "So far", firstKeptEntryId: "e8", tokensBefore: 9000 };
  const project = scratchProject({ "run.jsonl": sessionText([...DATED_RUN, { type: "compaction", ...compaction }]) });
  const manager = openManager(t);
  const ends = [
    { type: "compaction_end", aborted: true },
    { type: "compaction_end", result: compaction },
  ];
  const { summary } = await read([piStream(DATED_RUN), jsonLines(ends)], { manager });
  await assertSameAsImport(t, manager, summary, join(project, "run.jsonl"));
});

test("two recorders of one run store each message once, around another writer's checkpoints", async (t) => {
  const manager = openManager(t);
  const bridges = [0, 1].map(() => new EventStreamBridge({ ...IDS, record: { manager, sessionId: "s" } }));
  for (const [index, piece] of [...piecesOf(piStream(DATED_RUN, { version: "1.x" }), 900)].entries()) {
    for (const bridge of index % 2 ? bridges : bridges.toReversed()) bridge.write(piece);
    if (index === 3) await manager.saveCheckpoint("s", { event: "ROLLBACK", state: await lastState(manager, "s") });
  }
  await Promise.all(bridges.map((bridge) => bridge.end()));
  assert.deepEqual((await lastState(manager, "s")).messages, DATED_RUN);
  assert.equal((await manager.listCheckpoints("s")).length, DATED_RUN.length + 2);
});

test("a second run continues its session, even in the same words", async (t) => {
  const manager = openManager(t);
  const run = [user("again"), answer("Done")];
  for (const _ of [1, 2]) await read([piStream(run)], { manager, sessionId: "s" });
  assert.deepEqual((await lastState(manager, "s")).messages, [...run, ...run]);
});

test("inside a scenario a run is recorded on the scenario's branch", async (t) => {
  const manager = openManager(t);
  await read([piStream([user("first")])], { manager, sessionId: "s" });
  const timeline = new TimelineManager(manager);
  await timeline.buildTimeline("s");
  const executeFromState = async () => (await read([piStream([answer("Else")])], { manager, sessionId: "s" })).summary;
  const analyzer = new WhatIfAnalyzer(timeline, { executeFromState });
  const scenario = await analyzer.createScenario("else", {});
  await analyzer.runScenario(scenario.id);
  assert.deepEqual((await lastState(manager, "s")).messages, [user("first")]);
  assert.deepEqual((await lastState(manager, "s", "whatif_else")).messages, [user("first"), answer("Else")]);
});

test("a recording that fails rejects, leaves the session alone, and costs neither events nor the summary", async (t) => {
  const manager = openManager(t);
  await manager.saveCheckpoint("flow", { event: "FLOW_START", state: { step: 1 } });
  const bridge = new EventStreamBridge({ ...IDS, record: { manager, sessionId: "flow" } });
  bridge.write(piStream(CART_RUN));
  await assert.rejects(bridge.end(), { code: "CONFLICT", message: /does not hold an agent's conversation/ });
  assert.equal(bridge.summary.finalText, "The cart adds up.");
  assert.equal((await manager.listCheckpoints("flow")).length, 1);
});

test("what was read is kept when the stream breaks or the process exits", async (t) => {
  const project = scratchProject({ "stream.jsonl": piStream(CART_RUN) });
  const manager = openManager(t, project);
  async function* breaking() {
    yield piStream(CART_RUN);
    throw new Error("pipe broke");
  }
  await assert.rejects(read(breaking(), { manager, sessionId: "broken" }), /pipe broke/);
  await runScript(
    project,
    `
    const record = { manager: new retread.CheckpointManager(), sessionId: "exited" };
    new retread.EventStreamBridge({ runId: "r", taskId: "t", record }).write(require("fs").readFileSync("stream.jsonl"));
    process.exit();`,
  );
  for (const session of ["broken", "exited"]) assert.deepEqual((await lastState(manager, session)).messages, CART_RUN);
});

test("with recording disabled, the stream is read and nothing is written", async (t) => {
  const project = scratchProject({ ".planning/timetravel-config.json": '{"timeTravel":{"enabled":false}}' });
  const { summary } = await read([piStream(CART_RUN)], { manager: openManager(t, project), sessionId: "s" });
  assert.deepEqual([summary.toolCalls, summary.sessionId, existsSync(storeOf(project))], [3, undefined, false]);
});

test("Claude Code's stream gives one message for each reply, without its subagents' lines", async (t) => {
  const manager = openManager(t);
  const lines = [
    claude.init,
    claude.reply("m1", { type: "text", text: "Looking." }, 2),
    { type: "stream_event", event: { type: "content_block_start" } },
    claude.reply("m1", { type: "tool_use", id: "c1", name: "Task", input: { description: "Explore" } }, 9),
    claude.reply("sub", { type: "tool_use", id: "c2", name: "Read", input: {} }, 50, "c1"),
    claude.toolResult("c2", "inner", "c1"),
    claude.toolResult("c1", "Found it"),
    claude.reply("m2", { type: "text", text: "All done." }, 4),
    claude.result({ result: "All done." }),
  ];
  const { summary } = await read([jsonLines(lines)], { manager });
  const usage = { input: 200, output: 13, cacheRead: 14, cacheWrite: 6, cost: 0.5 };
  assert.deepEqual(summary, {
    finalText: "All done.",
    usage,
    toolCalls: 1,
    events: 9,
    badLines: 0,
    sessionId: "claude-run",
  });
  const state = await lastState(manager, "claude-run");
  assert.deepEqual(
    state.messages.map(({ role }) => role),
    ["assistant", "toolResult", "assistant"],
  );
  assert.deepEqual([state.cwd, state.model, state.usage], ["/shop", "claude-x", usage]);

  const failing = [...lines.slice(0, -2), claude.result({ subtype: "error_max_turns", is_error: true })];
  assert.equal((await read([jsonLines(failing)], { manager, sessionId: "failed" })).summary.error, "error_max_turns");
  assert.equal((await manager.listCheckpoints("failed")).at(-1).event, "ERROR");
});
