// Recording an agent's session one awaited save at a time, then travelling through it.
import assert from "node:assert/strict";
import { Annotation, DeltaChannel, END, START, StateGraph } from "@langchain/langgraph";
import { bytes, contest, mean, seededRandom, table, time, versus } from "../measure.mjs";
import { longSession } from "../runs.mjs";
import { LangGraph, Retread } from "../savers.mjs";

const ROUNDS = 3;
const { name, messages } = longSession();
const count = messages.length;

function record(saver) {
  const state = { messages: [] };
  return mean(count, (index) => saver.save((state.messages.push(messages[index]), state)));
}

async function saving(Saver, durability) {
  const saver = new Saver(durability);
  return record(saver).finally(() => saver.discard());
}

/** Nothing is cached from before. */
async function reopened(saver, work) {
  await saver.close();
  saver.open();
  return work(saver);
}

// First, before the peer has grown the process.
const before = process.memoryUsage.rss();
const ours = new Retread("normal");
await record(ours);
for (let index = 0; index < count; index++) await ours.load(index);
const growth = process.resourceUsage().maxRSS * 1024 - before;

const row = versus(`One save a message of ${name}`, "LangGraph");
for (const [durability, goal] of [
  ["normal", 25],
  ["full", 10],
]) {
  row(
    `Save, ${durability.toUpperCase()}`,
    await contest(
      ROUNDS,
      () => saving(Retread, durability),
      () => saving(LangGraph, durability),
    ),
    goal,
  );
}

const theirs = new LangGraph("normal");
await record(theirs);
for (const saver of [ours, theirs]) assert.deepEqual(await saver.load(600), { messages: messages.slice(0, 601) });

const random = seededRandom(7);
const places = Array.from({ length: 500 }, () => Math.floor(random() * count));
const travel = (move) => () => reopened(ours, async () => move(await ours.list()));
row(
  "Jump to a random checkpoint",
  await contest(
    ROUNDS,
    travel(({ jump }) => mean(places.length, (index) => jump(places[index]))),
    () => mean(places.length, (index) => theirs.load(places[index])),
  ),
  6,
);
row(
  "Step to the next",
  await contest(
    ROUNDS,
    travel(({ jump, step }) => mean(count, (index) => (index === 0 ? jump(0) : step()))),
    () => mean(count, (index) => theirs.load(index)),
  ),
  24,
);

const onBoth = (work) => [ours, theirs].map((saver) => () => work(saver));
const afterOpening = async (saver, work) => (await saver.close(), time(() => (saver.open(), work(saver))));
row(
  "Open, and read the last state",
  await contest(9, ...onBoth((saver) => afterOpening(saver, () => saver.load(count - 1)))),
  2,
);
row(
  "List the timeline",
  await contest(ROUNDS, ...onBoth((saver) => time(async () => assert.equal((await saver.list()).length, count)))),
  2000,
);
row("On disk", [await ours.bytesOnDisk(), await theirs.bytesOnDisk()], undefined, bytes);

/** LangGraph's opt-in way to store only what a step added. It works through a graph, whose own work is in its times. */
async function withDeltaChannel() {
  const store = new LangGraph("normal");
  const channels = { messages: new DeltaChannel((list, added) => list.concat(...added)) };
  const graph = new StateGraph(Annotation.Root(channels))
    .addNode("add", ({ messages: { length } }) => ({ messages: [messages[length]] }))
    .addEdge(START, "add")
    .addConditionalEdges("add", (state) => (state.messages.length < count ? "add" : END))
    .compile({ checkpointer: store.saver });
  const config = { configurable: { thread_id: "run" }, recursionLimit: 2 * count, durability: "sync" };
  const step = (await time(() => graph.invoke({ messages: [] }, config))) / count;
  assert.deepEqual((await graph.getState(config)).values, { messages });
  return { step, disk: await store.bytesOnDisk() };
}

const delta = await withDeltaChannel();
const fairer = versus("The same beside LangGraph's `DeltaChannel`", "DeltaChannel");
fairer("On disk", [await ours.bytesOnDisk(), delta.disk], undefined, bytes);
fairer("A save, against a whole step of the graph", [await saving(Retread, "normal"), delta.step]);

table("Memory", ["", "retread", "Goal"])(
  "Peak growth over recording, then visiting every checkpoint",
  bytes(growth),
  "under 150 MB",
);
