// A worker's stream, in 64 KB chunks, to a listener: the bridge beside the same job in plain JavaScript.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { EventStreamBridge, runEventBus } from "../../index.js";
import { realData } from "../../__test__/support/real-data.mjs";
import { piStream } from "../../__test__/support/streams.mjs";
import { bytes, contest, table, time, versus } from "../measure.mjs";
import { longSession } from "../runs.mjs";

const ROUNDS = 9;
const CHUNK_BYTES = 64 << 10;
const STREAM_BYTES = 24e6;
const [runId, taskId] = ["run", "task"];

function* chunksOf(stream) {
  for (let at = 0; at < stream.length; at += CHUNK_BYTES) yield stream.subarray(at, at + CHUNK_BYTES);
}

async function withBridge(chunks, listener) {
  const stop = runEventBus.on(runId, listener);
  const bridge = new EventStreamBridge({ runId, taskId });
  for (const chunk of chunks) bridge.write(chunk);
  await bridge.end();
  stop();
}

function plainEvent(raw, timestamp) {
  const event = { runId, taskId, eventType: raw.type, timestamp };
  if (raw.toolName) event.toolName = raw.toolName;
  if (raw.args) event.toolArgs = JSON.stringify(raw.args).slice(0, 200);
  const usage = raw.usage ?? raw.message?.usage;
  if (usage?.input || usage?.output) event.tokens = usage.input + usage.output;
  if (raw.assistantMessageEvent?.delta !== undefined) event.delta = raw.assistantMessageEvent.delta;
  if (raw.toolCallId) event.toolCallId = raw.toolCallId;
  if (raw.isError !== undefined) event.isError = raw.isError;
  return event;
}

/** It has no bus and keeps no summary, so it does a little less. */
function withPlainJavaScript(chunks, listener) {
  const decoder = new StringDecoder();
  let rest = "";
  for (const chunk of chunks) {
    const lines = decoder.write(chunk).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    const timestamp = Date.now();
    for (const line of lines)
      listener({ type: "worker_status", runId, taskId, data: plainEvent(JSON.parse(line), timestamp) });
  }
}

const row = versus(`A stream of ${bytes(STREAM_BYTES)} or more to a listener`, "split and JSON.parse");

const totals = { events: 0, tokens: 0, text: 0 };

/** One for all rounds, as a dashboard has. With a new one in each, both sides would be timed while recompiling. */
function addUp({ data }) {
  totals.events++;
  totals.tokens += data.tokens ?? 0;
  totals.text += data.delta?.length ?? 0;
}

async function compare(name, run, goal) {
  const chunks = [...chunksOf(Buffer.concat(Array(Math.ceil(STREAM_BYTES / run.length)).fill(run)))];
  const seen = [];
  const timed = (read) => async () => {
    Object.assign(totals, { events: 0, tokens: 0, text: 0 });
    const millis = await time(() => read(chunks, addUp));
    seen.push({ ...totals });
    return millis;
  };
  row(name, await contest(ROUNDS, timed(withBridge), timed(withPlainJavaScript)), goal);
  assert.deepEqual(seen[0], seen[1]);
}

const session = longSession();
const retold = (version, count) => Buffer.from(piStream(session.messages.slice(0, count), { version }));

const VERSIONS = [
  { version: "0.73", file: "pi-stream.jsonl", count: 120, goal: 3 },
  { version: "1.x", file: "pi-1.11-stream.jsonl", count: Infinity, goal: 2.5 },
];

for (const { version, file, count, goal } of VERSIONS) {
  const { path, skip } = realData(file);
  if (skip) console.error(skip);
  else await compare(`pi ${version}, as the real pi printed it`, readFileSync(path), goal);
  await compare(`pi ${version}, retelling ${session.name}`, retold(version, count), goal);
}

const memoryRow = table("Memory while one bridge reads 1 GB", ["Stream", "After 100 MB", "Peak after that"]);
for (const { version } of VERSIONS) {
  const run = [...chunksOf(retold(version, 120))];
  const samples = [];
  function* gigabyte() {
    for (let read = 0; read < 1e9;) {
      for (const chunk of run) {
        yield chunk;
        read += chunk.length;
      }
      if (read >= 1e8) samples.push(process.memoryUsage.rss());
    }
  }
  globalThis.gc();
  await withBridge(gigabyte(), addUp);
  memoryRow(`pi ${version}`, bytes(samples[0]), bytes(Math.max(...samples)));
}
