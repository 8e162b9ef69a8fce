import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { TimelineManager } from "retread";
import { CART_RUN, sessionText, user } from "./support/pi-sessions.mjs";
import { retreadJson } from "./support/processes.mjs";
import { openManager, scratchProject, writeFiles } from "./support/scratch.mjs";
import { matchCommands } from "./support/snapshot.mjs";

async function recorded(t, states) {
  const manager = openManager(t);
  await Promise.all(states.map((state) => manager.saveCheckpoint("s", { event: "STEP", state })));
  return manager;
}

const places = async (manager, text) => (await manager.search(text)).map(({ index, path }) => `${index} ${path}`);

test("history agrees with reading every state", async (t) => {
  const item = fc.constantFrom(
    1,
    2,
    "long ".repeat(8000),
    { a: 1, pad: "x".repeat(40) },
    { a: 2, pad: "x".repeat(40) },
  );
  const part = fc.oneof(
    item,
    fc.array(item, { maxLength: 4 }),
    fc.dictionary(fc.constantFrom("a", "b", "1"), item, { noNullPrototype: true }),
  );
  const states = fc.array(fc.record({ z: item, a: part }, { requiredKeys: [], noNullPrototype: true }), {
    minLength: 10,
    maxLength: 30,
  });
  await fc.assert(
    fc.asyncProperty(states, async (saved) => {
      const manager = await recorded(t, saved);
      for (const pointer of ["/a", "/a/1", "/a/a", "/a/1/a", "/z", "/never"]) {
        const values = saved.map((state) =>
          pointer
            .split("/")
            .slice(1)
            .reduce((node, key) => (typeof node === "object" ? node[key] : undefined), state),
        );
        const expected = values.flatMap((value, index) =>
          isDeepStrictEqual(value, values[index - 1]) ? [] : [[index, value]],
        );
        assert.deepEqual(
          (await manager.history("s", pointer)).map(({ index, value }) => [index, value]),
          expected,
        );
      }
      await manager.close();
    }),
    { seed: 2, numRuns: 40, endOnFailure: true },
  );
});

test("the history of a growing list has every value, however large their sum", async (t) => {
  const list = Array.from({ length: 200 }, (_, index) => `${index}`.repeat(400));
  const changes = await (
    await recorded(
      t,
      list.map((_, length) => ({ list: list.slice(0, length) })),
    )
  ).history("s", "/list");
  assert.deepEqual(
    changes.map(({ value }) => value),
    list.map((_, length) => list.slice(0, length)),
  );
});

test("search finds each entry once, through moves and full copies", async (t) => {
  const noise = (step) => `${step}`.padStart(4000, step % 10);
  const states = Array.from({ length: 60 }, (_, step) => ({
    noise: noise(step),
    list: [
      ...Array.from({ length: Math.max(0, step - 20) }, () => "pushed in front of it, again"),
      ...(step >= 5 && step < 50 ? ["a needle\nin a list, for a while"] : []),
    ],
    note: step >= 55 ? `needle ${step}` : "",
  }));
  const manager = await recorded(t, states);
  assert.deepEqual(await places(manager, "needle"), ["5 /list/0", "55 /note"]);
  assert.deepEqual(await places(manager, "needle\nin"), ["5 /list/0"]);
  assert.deepEqual(
    [
      (await manager.search("needle", { limit: 1 })).map(({ excerpt }) => excerpt),
      await manager.search("needle", { sessionId: "other" }),
    ],
    [["a needle in a list, for a while"], []],
  );
});

test("search sees across a splice, into a Map, in keys, and on other branches", async (t) => {
  const log = "x".repeat(500);
  const manager = await recorded(t, [
    { log },
    { log: `${log}nee` },
    { log: `${log}needle` },
    { log: `${log}needle!` },
    { map: new Map([[1, "needle"]]) },
    { needles: 1 },
  ]);
  const timeline = new TimelineManager(manager);
  await Promise.all([timeline.buildTimeline("s"), timeline.jumpTo(0), timeline.createBranch("side")]);
  await manager.saveCheckpoint("s", { event: "STEP", state: { log, found: "needle" }, branch: "side" });
  assert.deepEqual(await places(manager, "needle"), ["2 /log", "4 /map", "5 /needles", "1 /found"]);
});

test("search reads the escapes of other programs", async (t) => {
  const project = scratchProject({
    "run.jsonl": sessionText([user("el año a/b")])
      .replace("ñ", "\\u00f1")
      .replace("a/b", "a\\/b"),
  });
  const manager = openManager(t, project);
  await manager.importSession(join(project, "run.jsonl"));
  assert.deepEqual(
    [await places(manager, "año"), await places(manager, "a/b")],
    [["1 /messages/0/content/0/text"], ["1 /messages/0/content/0/text"]],
  );
});

test("blame follows each line through later edits", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  let last;
  for (const text of ["start\nold", "start\nold\nsecond\n", "start\nold\nsecond\n", "top\nstart\nnew\nsecond\n"]) {
    writeFiles(project, { "src/a.txt": text });
    last = await manager.saveCheckpoint("s", { event: "STEP", state: 0, workspace: project });
  }
  const blamed = await manager.blameFile(last.checkpointId, "src/a.txt");
  assert.deepEqual(
    blamed.map(({ text, index, isFromStart }) => [text, index, isFromStart]),
    [
      ["top", 3, false],
      ["start", 0, true],
      ["new", 3, false],
      ["second", 1, false],
    ],
  );
  assert.deepEqual(retreadJson(join(project, "src"), ["blame", "a.txt:4"]), blamed[3]);
});

test("the commands that ask questions", async (t) => {
  const project = scratchProject({ "run.jsonl": sessionText(CART_RUN) });
  retreadJson(project, ["import", "run.jsonl"]);
  matchCommands("questions", project, [
    "blame /usage/cost",
    "blame /filesModified",
    "blame /nope",
    "blame src/cart.ts:1",
    ["search", "a - b"],
    "search absent",
  ]);
  const manager = openManager(t, project);
  assert.deepEqual(
    [retreadJson(project, ["blame", "/model"]), retreadJson(project, ["search", "cart"])],
    [await manager.history("pi-run", "/model"), await manager.search("cart", { newestFirst: true })],
  );
});
