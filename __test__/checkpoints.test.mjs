import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CheckpointManager, RetreadError, TimelineManager } from "retread";
import { finished, runScript, startScript } from "./support/processes.mjs";
import { onFileOnly, folderBytes, openManager, scratchProject, storeOf } from "./support/scratch.mjs";

const save = (manager, state, more) => manager.saveCheckpoint("s", { event: "STEP", state, ...more });
const noise = (bytes) => randomBytes(bytes * 0.75).toString("base64");
const statesOf = async (manager, options) =>
  Promise.all(
    (await manager.listCheckpoints("s", options)).map(({ checkpointId }) => manager.getStateAt(checkpointId)),
  );

test("a checkpoint carries its place and its metadata", async (t) => {
  const manager = openManager(t);
  const first = await save(manager, { a: [1, { b: 2 }] }, { createdAt: new Date(0) });
  const second = await save(manager, 2, {
    event: "DECISION",
    decision: { use: 5n },
    createdAt: "2025-01-20T16:00:00+01:00",
  });
  assert.deepEqual(second, {
    checkpointId: second.checkpointId,
    sessionId: "s",
    parentId: first.checkpointId,
    branch: "main",
    index: 1,
    createdAt: "2025-01-20T15:00:00.000Z",
    event: "DECISION",
    decision: { use: 5n },
  });
  assert.deepEqual(await manager.listCheckpoints("s", { offset: 1, limit: 5 }), [second]);
  assert.deepEqual(await manager.loadCheckpoint(second.checkpointId), { ...second, state: 2 });
  assert.equal(await manager.getStateAt(first.checkpointId, { path: "/a/1/b" }), 2);
  assert.deepEqual(await manager.listSessions(), [
    { sessionId: "s", checkpoints: 2, createdAt: first.createdAt, updatedAt: second.createdAt },
  ]);
});

test("wrong calls are named errors", async (t) => {
  const manager = openManager(t);
  assert.throws(() => new CheckpointManager({ durabilty: "full" }), /unknown field `durabilty`/);
  assert.throws(() => new CheckpointManager({ durability: "fast" }), RetreadError);
  const calls = [
    [() => manager.saveCheckpoint(5, { event: "A" }), "INVALID_ARGUMENT", /sessionId must be a string/],
    [() => save(manager, 1, { event: undefined }), "INVALID_ARGUMENT", /event must be/],
    [() => save(manager, 1, { phse: "x" }), "INVALID_ARGUMENT", /no key "phse"/],
    [() => save(manager, 1, { createdAt: "yesterday" }), "INVALID_ARGUMENT", /createdAt/],
    [() => save(manager, 1, { branch: "nope" }), "NOT_FOUND", /Branch nope not found/],
    [() => manager.listCheckpoints("s", { limit: -1 }), "INVALID_ARGUMENT", /limit/],
    [() => manager.getStateAt("cp_100000000"), "NOT_FOUND", /cp_100000000/],
    [() => manager.close().then(() => save(manager, 1)), "STORE_CLOSED", /closed/],
  ];
  for (const [call, code, message] of calls) await assert.rejects(call, { name: "RetreadError", code, message });
});

const SHAPES = {
  "a growing list beside a constant": (state) => state.list.push(noise(1000)),
  "a sliding window": (state) => state.list.push(noise(1000)) && state.list.shift(),
  "an insert at the front": (state) => state.list.unshift({ text: noise(1000) }),
  "a growing string": (state) => (state.constant += noise(1000)),
  "a log that drops its oldest lines": (state) => (state.constant = state.constant.slice(1000) + noise(1000)),
  "a map that moves a key to its end": (state, step) =>
    delete state.map[`key${step % 200}`] && (state.map[`key${step % 200}`] = noise(1000)),
};

for (const [name, change] of Object.entries(SHAPES)) {
  test(`disk grows with what changed: ${name}`, async (t) => {
    const list = Array.from({ length: 200 }, () => noise(1000));
    const state = {
      constant: noise(200_000),
      list,
      map: Object.fromEntries(list.map((text, index) => [`key${index}`, text])),
    };
    const manager = openManager(t);
    let last;
    for (let step = 0; step < 1000; step++) last = (change(state, step), await save(manager, state));
    assert.deepEqual(await manager.getStateAt(last.checkpointId), state);
    await manager.close();
    assert.ok(folderBytes(manager.dir) < 2.6e6, `${folderBytes(manager.dir)} bytes`);
  });
}

test("deleting a session shrinks the file and never reuses its ids", async (t) => {
  const manager = openManager(t);
  const old = await save(manager, noise(2_000_000));
  assert.equal(await manager.deleteSession("s"), true);
  assert.ok(folderBytes(manager.dir) < 150_000);
  assert.notEqual((await save(manager, 1)).checkpointId, old.checkpointId);
  await assert.rejects(manager.getStateAt(old.checkpointId), { code: "NOT_FOUND" });
});

test("forks do not leak into each other", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  await save(manager, ["a"]);
  const timeline = new TimelineManager(manager);
  await timeline.buildTimeline("s");
  await timeline.createBranch("other");
  await Promise.all([save(manager, ["a", "x"]), save(manager, ["a", "y"], { branch: "other" }), manager.close()]);
  const reader = openManager(t, project);
  assert.deepEqual(
    [await statesOf(reader), await statesOf(reader, { branch: "other" })],
    [
      [["a"], ["a", "x"]],
      [["a"], ["a", "y"]],
    ],
  );
});

test("a state is captured at the call, and a loaded one is the caller's own", async (t) => {
  const [manager, state] = [openManager(t), { log: [1] }];
  const first = save(manager, state);
  state.log.push(2);
  void save(manager, state);
  (await manager.getStateAt((await first).checkpointId)).log.push("changed");
  assert.deepEqual(await statesOf(manager), [{ log: [1] }, { log: [1, 2] }]);
});

test("order comes from the calls, not from the clock", async (t) => {
  const manager = openManager(t);
  const numbers = Array.from({ length: 55 }, (_, number) => number);
  for (const number of numbers) void save(manager, number, { createdAt: number < 50 ? 3_600_000 : 0 });
  assert.deepEqual(await statesOf(manager), numbers);
});

test("two managers take turns on one branch", async (t) => {
  const project = scratchProject();
  const [managers, expected] = [[openManager(t, project), openManager(t, project)], []];
  for (let step = 0; step < 12; step++) {
    expected.push({
      constant: "x".repeat(300),
      [`writer${step % 2}`]: Array.from({ length: step }, (_, index) => index),
    });
    await save(managers[step % 2], expected.at(-1));
  }
  assert.deepEqual(await statesOf(managers[0]), expected);
});

test("the store is private, lies at the project root, and is not made by reading", onFileOnly, async () => {
  const project = scratchProject();
  mkdirSync(join(project, "src"));
  const read = `const manager = new retread.CheckpointManager(); await manager.listSessions(); await manager.deleteSession("s");`;
  await runScript(join(project, "src"), read);
  assert.equal(existsSync(storeOf(project)), false);
  await runScript(join(project, "src"), `${read} await manager.saveCheckpoint("s", { event: "A", state: 1 });`);
  assert.deepEqual(
    [".", "retread.db"].map((name) => statSync(join(storeOf(project), name)).mode & 0o777),
    [0o700, 0o600],
  );
  assert.equal(readFileSync(join(storeOf(project), ".gitignore"), "utf8"), "*\n");
});

test("the environment sends one session's saves to a branch", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  await save(manager, 0);
  const timeline = new TimelineManager(manager);
  await timeline.buildTimeline("s").then(() => timeline.createBranch("side"));
  const env = { RETREAD_DIR: manager.dir, RETREAD_SESSION: "s", RETREAD_BRANCH: "side" };
  const body = `for (const id of ["s", "t"]) console.log((await new retread.CheckpointManager().saveCheckpoint(id, { event: "A" })).branch);`;
  assert.equal(await runScript(project, body, { env }), "side\nmain\n");
});

test("8 processes create one store at once and lose nothing", async (t) => {
  const project = scratchProject();
  const writer = (number) =>
    runScript(
      project,
      `
    const manager = new retread.CheckpointManager(), state = { writer: ${number}, log: [] };
    while (state.log.push(state.log.length) <= 100) await manager.saveCheckpoint("s", { event: "STEP", state });`,
    );
  await Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map(writer));
  const seen = Array.from({ length: 8 }, () => []);
  for (const { writer: number, log } of await statesOf(openManager(t, project))) {
    seen[number].push(seen[number].length);
    assert.deepEqual(log, seen[number]);
  }
  assert.deepEqual(
    seen.map((log) => log.length),
    Array(8).fill(100),
  );
});

test("SIGKILL loses no resolved save", async (t) => {
  const project = scratchProject();
  const child = startScript(
    project,
    `
    const manager = new retread.CheckpointManager();
    for (let step = 0; ; step++) { await manager.saveCheckpoint("s", { event: "STEP", state: { step } }); require("fs").writeSync(1, "."); }`,
  );
  const outcome = finished(child);
  await once(child.stdout, "readable");
  setTimeout(() => child.kill("SIGKILL"), 100);
  const [resolved, states] = [(await outcome).stdout.length, await statesOf(openManager(t, project))];
  assert.ok(resolved > 0 && states.length >= resolved);
  assert.deepEqual(
    states,
    states.map((_, step) => ({ step })),
  );
});

for (const ending of ["", "process.exit();"]) {
  test(`unawaited saves reach the disk when the process ends ${ending ? "by exit()" : "by itself"}`, async (t) => {
    const project = scratchProject();
    await runScript(
      project,
      `const manager = new retread.CheckpointManager();
      for (let step = 0; step < 50; step++) manager.saveCheckpoint("s", { event: "STEP", state: step }); ${ending}`,
    );
    assert.equal((await openManager(t, project).listCheckpoints("s")).length, 50);
  });
}
