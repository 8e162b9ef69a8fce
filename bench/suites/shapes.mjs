// States of other shapes than a conversation, at their usual size and at ten times that.
import assert from "node:assert/strict";
import { bytes, contest, mean, ms, table, time, times, versus } from "../measure.mjs";
import { textMaker } from "../runs.mjs";
import { LangGraph, Retread } from "../savers.mjs";

const text = textMaker(3);
const list = (length, make) => Array.from({ length }, (_, index) => make(index));
const record = (id) => ({ id, status: "pending", score: id % 1000, done: false });
const message = (index) => ({ role: index % 2 ? "assistant" : "user", content: text(1000), timestamp: 1.7e12 + index });
const PRIME = 7919;

/** `scale` is the state's size in megabytes, roughly. `change` returns the state to save, and is not timed. */
const SHAPES = [
  {
    name: "20,000 small objects in an array, one changed",
    goal: 7,
    make: (scale) => ({ items: list(20_000 * scale, record) }),
    change: (state, step) => void state.items[(step * PRIME) % state.items.length].score++,
  },
  {
    name: "The same in a keyed map",
    goal: 3,
    make: (scale) => ({ items: Object.fromEntries(list(20_000 * scale, (id) => [`task-${id}`, record(id)])) }),
    change: (state, step) => void state.items[`task-${(step * PRIME) % 20_000}`].score++,
  },
  {
    name: "A sliding window of messages",
    goal: 8,
    make: (scale) => ({ messages: list(1000 * scale, message) }),
    change: ({ messages }, step) => void (messages.push(message(step)), messages.shift()),
  },
  {
    name: "An insert at the front",
    goal: 10,
    make: (scale) => ({ messages: list(1000 * scale, message) }),
    change: ({ messages }, step) => void messages.unshift(message(step)),
  },
  {
    name: "One growing string",
    goal: 5,
    make: (scale) => ({ log: text(1e6 * scale) }),
    change: (state) => void (state.log += `${text(200)}\n`),
  },
  {
    name: "Wholly new every time: messages",
    goal: 1.5,
    saves: 30,
    make: (scale) => ({ messages: list(1000 * scale, message) }),
    change: ({ messages }, step) => ({ messages: list(messages.length, (index) => message(step + index)) }),
  },
  {
    name: "Wholly new every time: small objects",
    goal: 1.5,
    saves: 30,
    make: (scale) => ({ items: list(20_000 * scale, record) }),
    change: ({ items }, step) => ({
      items: items.map((_, id) => ({
        id: id + 1e6 * (step + 1),
        status: text(8),
        score: step * id,
        done: step % 2 > 0,
      })),
    }),
  },
  {
    name: "One field changed in every small object",
    saves: 30,
    make: (scale) => ({ items: list(20_000 * scale, record) }),
    change: ({ items }) => items.forEach((item) => item.score++),
  },
  {
    name: "An equal copy every time, as `JSON.parse` makes",
    saves: 60,
    make: (scale) => ({ messages: list(1000 * scale, message) }),
    change: (state) => JSON.parse(JSON.stringify(state)),
  },
];

async function run(Saver, { make, change, saves = 200 }, scale) {
  const [saver, count] = [new Saver("normal"), Math.max(6, Math.round(saves / scale))];
  let [state, spent] = [make(scale), 0];
  await saver.save(state);
  for (let step = 0; step < count; step++) {
    state = change(state, step) ?? state;
    spent += await time(() => saver.save(state));
  }
  assert.deepEqual(await saver.load(count), state);
  const disk = await saver.bytesOnDisk();
  await saver.discard();
  return { save: spent / count, disk };
}

const row = table("A save of other states, at NORMAL", [
  "About 1 MB of",
  "retread",
  "LangGraph",
  "Gain",
  "Goal",
  "On disk, all saves",
  "Gain at 10 MB",
]);
for (const shape of SHAPES) {
  const disk = new Map();
  const contenders = (scale) =>
    [Retread, LangGraph].map((Saver) => async () => {
      const result = await run(Saver, shape, scale);
      if (scale === 1) disk.set(Saver, bytes(result.disk));
      return result.save;
    });
  const [[ours, theirs], [oursLarge, theirsLarge]] = [
    await contest(3, ...contenders(1)),
    await contest(1, ...contenders(10)),
  ];
  const goal = shape.goal === undefined ? "" : `${times(shape.goal)}${theirs / ours < shape.goal ? " (missed)" : ""}`;
  row(
    shape.name,
    ms(ours),
    ms(theirs),
    times(theirs / ours),
    goal,
    [...disk.values()].join(" against "),
    times(theirsLarge / oursLarge),
  );
}

async function smallStates(Saver, durability, sessions) {
  const [saver, saves] = [new Saver(durability), Math.ceil(2560 / sessions)];
  const states = list(sessions, () => list(saves, (step) => ({ step, note: text(1000) })));
  // The peer makes its tables when it is opened, and ours at the first save.
  await saver.save({}, "opening");
  const total = await time(() =>
    Promise.all(states.map((own, session) => mean(saves, (step) => saver.save(own[step], `run-${session}`)))),
  );
  await saver.discard();
  return total / (saves * sessions);
}

const small = versus("A save of a new 1 KB state", "LangGraph");
for (const [durability, sessions, goal] of [
  ["full", 64, 4],
  ["full", 640],
  ["full", 1, 1],
  ["normal", 1],
]) {
  const name = `${sessions === 1 ? "One session" : `${sessions} concurrent sessions`}, ${durability.toUpperCase()}`;
  small(
    name,
    await contest(3, ...[Retread, LangGraph].map((Saver) => () => smallStates(Saver, durability, sessions))),
    goal,
  );
}
