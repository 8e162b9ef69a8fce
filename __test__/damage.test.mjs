import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CheckpointManager, RetreadError } from "retread";
import { retread, retreadJson } from "./support/processes.mjs";
import { openManager, scratchProject, storeOf } from "./support/scratch.mjs";

const fileOf = (project) => join(storeOf(project), "retread.db");
const stateAt = (step) => ({ step, log: Array.from({ length: step }, (_, line) => `line ${line} of the log`) });

/** A closed store, the bytes of its file, and what it holds. */
async function sampleStore(t, content = "a file") {
  const project = scratchProject({ "kept.bin": content });
  const manager = openManager(t, project);
  for (let step = 0; step < 30; step++) {
    await manager.saveCheckpoint("s", {
      event: `STEP_${step}`,
      state: stateAt(step),
      workspace: step === 25 ? project : undefined,
    });
  }
  const listed = await manager.listCheckpoints("s");
  await manager.close();
  return { project, listed, bytes: readFileSync(fileOf(project)) };
}

function flipped(bytes, at, mask = 0x10) {
  const copy = Buffer.from(bytes);
  copy[at] ^= mask;
  return copy;
}

test("a flipped byte anywhere gives the right answer or a named error", async (t) => {
  const { project, listed, bytes } = await sampleStore(t);
  const codes = new Set();
  const refused = (error) => {
    assert.ok(error instanceof RetreadError && error.code !== "INTERNAL", error);
    codes.add(error.code);
  };
  const used = [...bytes.keys()].filter((at) => bytes[at] !== 0);
  for (const at of used.filter((_, place) => place % Number(process.env.STRIDE ?? 11) === 0)) {
    writeFileSync(fileOf(project), flipped(bytes, at, 1 << (at % 8)));
    const manager = new CheckpointManager({ dir: storeOf(project) });
    for (const checkpoint of [listed[3], listed[17], listed[29]]) {
      const expected = { ...checkpoint, state: stateAt(checkpoint.index) };
      await manager
        .loadCheckpoint(checkpoint.checkpointId)
        .then((loaded) => assert.deepEqual(loaded, expected), refused);
    }
    await manager.listCheckpoints("s").then((list) => assert.deepEqual(list, listed.slice(0, list.length)), refused);
    await manager
      .readFileAt(listed[29].checkpointId, "kept.bin")
      .then((file) => assert.equal(String(file), "a file"), refused);
    await manager.close();
  }
  assert.ok(codes.has("STORE_CORRUPT"));
});

test("verify says which checkpoints are hurt, and saving goes on", async (t) => {
  const { project, listed, bytes } = await sampleStore(t);
  assert.deepEqual(retreadJson(project, ["verify"]), {
    ok: true,
    checkpoints: 30,
    fileContents: 1,
    hurt: [],
    problems: [],
  });
  writeFileSync(fileOf(project), flipped(bytes, bytes.indexOf("line 19 of")));
  const { status, stdout } = retread(project, ["verify"]);
  assert.equal(status, 1);
  assert.match(
    stdout,
    new RegExp(
      `10 checkpoints hurt.*\n.*session s, main:21 to main:30: checkpoint ${listed[20].checkpointId} fails its checksum`,
    ),
  );

  const manager = openManager(t, project);
  await assert.rejects(manager.getStateAt(listed[22].checkpointId), {
    code: "STORE_CORRUPT",
    message: /retread\.db is damaged/,
  });
  const saved = await manager.saveCheckpoint("s", { event: "STEP", state: stateAt(30) });
  assert.deepEqual(
    [await manager.getStateAt(listed[19].checkpointId), await manager.getStateAt(saved.checkpointId)],
    [stateAt(19), stateAt(30)],
  );
});

test("damaged file content is named, and stops a restore before its first change", async (t) => {
  const content = randomBytes(600);
  const { project, listed, bytes } = await sampleStore(t, content);
  writeFileSync(fileOf(project), flipped(bytes, bytes.indexOf(content.subarray(0, 16))));
  const { hurt } = JSON.parse(retread(project, ["verify", "--json"]).stdout);
  assert.deepEqual(
    hurt.map(({ index, reason }) => [index, reason]),
    [25, 26, 27, 28, 29].map((index) => [index, "its file kept.bin is damaged"]),
  );
  rmSync(join(project, "kept.bin"));
  writeFileSync(join(project, "new.txt"), "");
  await assert.rejects(openManager(t, project).restore(listed[29].checkpointId), { code: "STORE_CORRUPT" });
  assert.deepEqual(readdirSync(project), [".planning", "new.txt"]);
});

test("a cut file, another program's database and a newer format are refused untouched", async (t) => {
  const { project, bytes } = await sampleStore(t);
  const withHeader = (offset, value) => Object.assign(Buffer.from(bytes), { [offset]: value });
  const [USER_VERSION, APPLICATION_ID] = [63, 68];
  const files = [
    [bytes.subarray(0, bytes.length >> 1), "STORE_CORRUPT"],
    [Buffer.alloc(0), "STORE_CORRUPT"],
    [withHeader(USER_VERSION, 99), "STORE_TOO_NEW"],
    [withHeader(APPLICATION_ID, 0), "STORE_FOREIGN"],
    [Buffer.from("Shopping list\n".repeat(100)), "STORE_FOREIGN"],
  ];
  for (const [content, code] of files) {
    writeFileSync(fileOf(project), content);
    const manager = openManager(t, project);
    await assert.rejects(manager.listCheckpoints("s"), { code, message: /retread\.db/ });
    await assert.rejects(manager.saveCheckpoint("s", { event: "STEP", state: 0 }), { code });
    await manager.close();
    assert.deepEqual(
      [readFileSync(fileOf(project)), readdirSync(storeOf(project)), retread(project, ["verify"]).status],
      [content, [".gitignore", "retread.db"], 1],
    );
  }
});

test("saves after the store's folder is deleted go to a new store, not into the void", async (t) => {
  const project = scratchProject({ a: "1" });
  const manager = openManager(t, project);
  const save = (state, workspace) => manager.saveCheckpoint("s", { event: "STEP", state, workspace });
  await save({ log: [1] }, project).then(() => manager.listSessions());
  rmSync(storeOf(project), { recursive: true });
  await save({ log: [1, 2] });
  const { checkpointId } = await save({ log: [1, 2, 3] }, project);
  assert.deepEqual(
    [retreadJson(project, ["state", "1"]), String(await manager.readFileAt(checkpointId, "a"))],
    [{ log: [1, 2] }, "1"],
  );
});
