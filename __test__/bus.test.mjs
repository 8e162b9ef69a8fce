import assert from "node:assert/strict";
import { join } from "node:path";
import { afterEach, test } from "node:test";
import {
  bridgeEventFromJsonEvent,
  classifyEventChannel,
  emitFromTeamEvent,
  registerStreamBridge,
  RenderCoalescer,
  runEventBus,
  runEventBusAsRenderScheduler,
  unregisterStreamBridge,
} from "retread";
import { runScript } from "./support/processes.mjs";
import { scratchProject } from "./support/scratch.mjs";
import { jsonLines } from "./support/streams.mjs";

afterEach(() => runEventBus.dispose());

function heard(subscribe = (listener) => runEventBus.onAny(listener)) {
  const events = [];
  subscribe((event) => events.push(event));
  return events;
}

test("an event reaches each kind of listener at once, in a fixed order, as the same object", () => {
  const event = { type: "task_started", runId: "r" };
  const calls = [];
  const note = (name) => (given) => calls.push(given === event ? name : "a copy");
  runEventBus.onChannelForRun("worker:lifecycle", "r", note("both"));
  runEventBus.onChannel("worker:lifecycle", note("channel"));
  runEventBus.onAny(note("any"));
  runEventBus.on("r", note("run"));
  runEventBus.on("other", note("other run"));
  runEventBus.onChannel("run:state", note("other channel"));
  runEventBus.onChannelForRun("worker:lifecycle", "other", note("channel of another run"));
  runEventBus.emit(event);
  assert.deepEqual(calls, ["run", "any", "channel", "both"]);
  assert.equal(event.channel, "worker:lifecycle");
  assert.deepEqual([runEventBus.listenerCount(), runEventBus.listenerCount("r")], [7, 1]);
  runEventBus.dispose();
  assert.equal(runEventBus.listenerCount(), 0);
});

test("types are sorted into channels, and a given channel is kept", () => {
  const types = [
    "run.failed",
    "task.needs_attention",
    "stderr_chunk",
    "task.claimed",
    "run.cache_invalidated",
    "constructor",
  ];
  const channels = [
    "worker:lifecycle",
    "worker:lifecycle",
    "worker:stream",
    "run:state",
    "ui:invalidate",
    "worker:progress",
  ];
  assert.deepEqual(
    types.map((type) => classifyEventChannel(type)),
    channels,
  );
  const events = heard((listener) => runEventBusAsRenderScheduler(["run:state"]).on("run:state", listener));
  runEventBus.emit({ type: "task_started", runId: "r", channel: "run:state" });
  assert.equal(events.length, 1);
  assert.equal(
    runEventBusAsRenderScheduler(["run:state"]).on("worker:stream", () => {}),
    undefined,
  );
});

test("listeners may repeat, throw, come and go without disturbing the others", () => {
  const calls = [];
  const twice = () => calls.push("twice");
  const leaving = () => calls.push("leaving");
  runEventBus.on("r", twice);
  runEventBus.on("r", twice);
  runEventBus.on("r", () => assert.fail("thrown"));
  runEventBus.on("r", async () => assert.fail("rejected"));
  const stop = runEventBus.on("r", () => {
    stop();
    runEventBus.off("r", leaving);
    runEventBus.on("r", () => calls.push("late"));
  });
  runEventBus.on("r", leaving);
  runEventBus.emit({ type: "stream", runId: "r" });
  runEventBus.emit({ type: "stream", runId: "r" });
  assert.deepEqual(calls, ["twice", "twice", "late"]);
  assert.throws(() => runEventBus.on("r"), { code: "INVALID_ARGUMENT" });
});

test("a log's lines are emitted, failures, cancellations and mail included", () => {
  const events = heard();
  for (const type of [
    "run.running",
    "run.failed",
    "task.cancelled",
    "mailbox.message",
    "task.attention",
    "run.created",
  ]) {
    emitFromTeamEvent({ type, runId: "r", taskId: "t", time: "noon", data: { a: 1 }, metadata: { seq: 4 } });
  }
  const types = ["run_started", "run_failed", "task_cancelled", "mailbox_updated", "effectiveness_changed"];
  assert.deepEqual(
    events.map(({ type }) => type),
    types,
  );
  const carried = { runId: "r", taskId: "t", timestamp: "noon", data: { a: 1 }, seq: 4 };
  assert.deepEqual(events[1], { type: "run_failed", channel: "worker:lifecycle", ...carried });
});

test("a late listener gets the log's later lines once, and then live events", () => {
  const logged = (seq) => ({ type: seq === 4 ? "run.created" : "task.started", runId: "r", metadata: { seq } });
  const upTo = (count) => jsonLines(Array.from({ length: count }, (_, index) => logged(index + 1)));
  const folder = scratchProject({ "short.jsonl": `\ufeff{"torn\r\n\n${upTo(5)}{"type":`, "long.jsonl": upTo(1200) });
  const follow = (file, seq) => heard((listener) => runEventBus.onWithReplay("r", join(folder, file), seq, listener));
  const [short, long, missing] = [follow("short.jsonl", 2), follow("long.jsonl", 10), follow("none.jsonl", 0)];
  assert.deepEqual([long.length, long.at(-1).seq], [1000, 1010]);
  emitFromTeamEvent(logged(5));
  emitFromTeamEvent(logged(6));
  runEventBus.emit({ type: "worker_status", runId: "r" });
  assert.deepEqual(
    short.map(({ seq }) => seq),
    [3, 5, 6, undefined],
  );
  assert.deepEqual(
    missing.map(({ seq }) => seq),
    [5, 6, undefined],
  );
});

test("a run's handler speaks until the last of its tasks has disposed", () => {
  const events = heard();
  const event = { runId: "r", taskId: "t", eventType: "x", timestamp: 1 };
  const [first, second] = [registerStreamBridge("r"), registerStreamBridge("r")];
  assert.equal(first.handler, second.handler);
  first.dispose();
  first.dispose();
  second(event);
  assert.deepEqual(events, [
    { type: "worker_status", runId: "r", taskId: "t", data: event, channel: "worker:progress" },
  ]);
  second.dispose();
  second.handler(event);
  assert.equal(events.length, 1);

  const unregistered = registerStreamBridge("r");
  unregisterStreamBridge("r");
  const fresh = registerStreamBridge("r");
  unregistered.dispose();
  for (const registration of [second, unregistered, fresh]) registration(event);
  assert.equal(events.length, 2);
  fresh.dispose();
});

test("a parsed line becomes an event with only the fields that it has", () => {
  const eventOf = (raw) => {
    const { runId, taskId, timestamp, ...rest } = bridgeEventFromJsonEvent("r", "t", raw);
    assert.deepEqual([runId, taskId, typeof timestamp], ["r", "t", "number"]);
    return rest;
  };
  for (const raw of [null, undefined, "text", 4, true]) assert.equal(bridgeEventFromJsonEvent("r", "t", raw), null);
  assert.deepEqual(eventOf({ type: 5, message: "text", args: "text", usage: { input: 0 } }), { eventType: "" });
  const message = { toolName: "not at the top", usage: { input: 2, output: 3 } };
  assert.deepEqual(eventOf({ type: "a", intent: "why", message }), { eventType: "a", intent: "why", tokens: 5 });
  const cycle = {};
  cycle.self = cycle;
  assert.deepEqual(eventOf({ toolName: "read", args: cycle }), { eventType: "", toolName: "read" });
  for (const start of ["", "x"]) {
    const { toolArgs } = eventOf({ args: { a: start + "🎉".repeat(200) } });
    assert.ok(toolArgs.isWellFormed() && toolArgs.endsWith("🎉...") && [199, 200].includes(toolArgs.length));
  }
  const args = { summary: "Done", artifacts: { plan: "plan.md" }, structuredData: { ok: true } };
  const submitted = (given) => eventOf({ toolName: "submit_result", toolCallId: "c1", args: given }).extractedToolData;
  assert.deepEqual(submitted(args), { submit_result: { ...args, toolCallId: "c1" } });
  assert.equal(submitted({ artifacts: {} }), undefined);
});

test("requests within the interval give one render, which later ones do not delay", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const calls = [];
  const coalescer = new RenderCoalescer(() => calls.push("render"), undefined, {
    onDrop: (count) => calls.push(count),
  });
  coalescer.request();
  t.mock.timers.tick(31);
  coalescer.request();
  coalescer.request();
  assert.deepEqual([calls, coalescer.pending], [[], true]);
  t.mock.timers.tick(1);
  assert.deepEqual([calls.splice(0), coalescer.pending], [[2, "render"], false]);

  for (const method of ["flush", "dispose"]) {
    coalescer.request();
    coalescer.request();
    coalescer[method]();
    t.mock.timers.tick(100);
  }
  coalescer.flush();
  coalescer.request();
  t.mock.timers.tick(32);
  assert.deepEqual(calls, ["render", "render", "render"]);
});

test("a request made by a render, even one that throws, gets a render too", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const warnings = t.mock.method(process, "emitWarning", () => {});
  let renders = 0;
  const coalescer = new RenderCoalescer(() => {
    if (++renders > 1) return;
    coalescer.request();
    throw new Error("boom");
  }, 10);
  coalescer.request();
  t.mock.timers.tick(10);
  t.mock.timers.tick(10);
  assert.equal(renders, 2);
  assert.equal(warnings.mock.calls.at(-1).arguments[0].message, "boom");
});

test("a pending render does not keep the process alive", async () => {
  assert.equal(
    await runScript(scratchProject(), `new retread.RenderCoalescer(() => console.log("late"), 600000).request()`),
    "",
  );
});
