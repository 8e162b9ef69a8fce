import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import * as library from "retread";
import { answer, sessionText, user } from "./support/pi-sessions.mjs";
import {
  canMount,
  finished,
  packageRoot,
  retreadJson,
  runScript,
  startRetread,
  startScript,
} from "./support/processes.mjs";
import { openManager, scratchProject, storeOf, writeFiles } from "./support/scratch.mjs";
import { readTree } from "./support/trees.mjs";

const KILLS_EACH = 50;
const delays = Array.from({ length: KILLS_EACH }, (_, kill) => (kill * 619) % 1000);
const assertWhole = (project) => assert.equal(retreadJson(project, ["verify"]).ok, true);

/** Kills the script at that many thousandths of `spanMs` after it has loaded, and gives the lines that it said. */
async function killed(project, body, thousandths, spanMs) {
  const child = startScript(
    project,
    `const fs = require("fs"), say = (text) => fs.writeSync(1, text + "\\n");
    const manager = new retread.CheckpointManager(); say("ready"); ${body}`,
  );
  const outcome = finished(child);
  await once(child.stdout, "readable");
  await sleep((thousandths / 1000) * spanMs);
  child.kill("SIGKILL");
  const { stdout, stderr } = await outcome;
  assert.equal(stderr, "");
  return stdout.split("\n").slice(1, -1);
}

test("kills while saving lose no resolved save and leave no half one", async (t) => {
  const [project, resolved] = [scratchProject(), []];
  const body = `for (const log = []; ; ) {
    log.push("x".repeat(log.length * 37 % 9000));
    say((await manager.saveCheckpoint("s", { event: "STEP", summary: String(log.length), state: { log } })).checkpointId);
  }`;
  for (const delay of delays) resolved.push(...(await killed(project, body, delay, 40)));
  const manager = openManager(t, project);
  const listed = await manager.listCheckpoints("s");
  const ids = new Set(listed.map(({ checkpointId }) => checkpointId));
  assert.ok(resolved.length > 0 && resolved.every((id) => ids.has(id)));
  for (const { checkpointId, summary } of listed)
    assert.equal((await manager.getStateAt(checkpointId)).log.length, Number(summary));
  assertWhole(project);
});

test("kills while importing leave a session whole or absent", async (t) => {
  const messages = Array.from({ length: 600 }, (_, index) =>
    (index % 2 ? answer : user)(`message ${index} `.repeat(40)),
  );
  const project = scratchProject(
    Object.fromEntries(delays.map((_, run) => [`${run}.jsonl`, sessionText(messages, { id: `run-${run}` })])),
  );
  const manager = openManager(t, project);
  for (const [run, delay] of delays.entries()) {
    const said = await killed(
      project,
      `await manager.importSession("${run}.jsonl"); say("done"); setInterval(() => {}, 1000);`,
      delay,
      40,
    );
    assert.ok([601, ...(said.length ? [] : [0])].includes((await manager.listCheckpoints(`run-${run}`)).length));
  }
  assert.equal((await manager.importSession(join(project, "0.jsonl"))).checkpoints, 601);
  assertWhole(project);
});

const version = (name) =>
  Object.fromEntries(
    Array.from({ length: 120 }, (_, index) => [`d${index % 6}/${index % 3 ? "" : name}${index}`, `${name} ${index}`]),
  );

test("kills while snapshotting leave every listed checkpoint with its files", async (t) => {
  const project = scratchProject(version("a"));
  const body = `for (;;) {
    const state = String(Math.random());
    fs.writeFileSync("d1/1", state);
    await manager.saveCheckpoint("s", { event: "STEP", state, workspace: "." });
  }`;
  for (const delay of delays) await killed(project, body, delay, 60);
  const manager = openManager(t, project);
  await manager.saveCheckpoint("other", { event: "STEP", state: 0, workspace: project });
  retreadJson(project, ["gc"]);
  for (const { checkpointId } of await manager.listCheckpoints("s")) {
    assert.equal(String(await manager.readFileAt(checkpointId, "d1/1")), await manager.getStateAt(checkpointId));
  }
  assertWhole(project);
});

test("a killed restore can be finished or undone", async (t) => {
  const project = scratchProject(version("a"));
  const manager = openManager(t, project);
  const snap = async () => [
    (await manager.saveCheckpoint("s", { event: "STEP", state: 0, workspace: project })).checkpointId,
    readTree(project),
  ];
  const [oldId, oldTree] = await snap();
  execFileSync("sh", ["-c", "rm -r d*"], { cwd: project });
  writeFiles(project, version("b"));
  const [newId, newTree] = await snap();
  for (const [run, delay] of delays.entries()) {
    await killed(project, `await manager.restore("${oldId}"); setInterval(() => {}, 1000);`, delay, 50);
    const isUntouched = JSON.stringify(readTree(project)) === JSON.stringify(newTree);
    if (run % 2 === 0 || isUntouched) {
      await manager.restore(oldId);
      assert.deepEqual(readTree(project), oldTree);
      await manager.restore(newId);
    } else {
      retreadJson(project, ["restore", "--undo"]);
    }
    assert.deepEqual(readTree(project), newTree);
  }
  assertWhole(project);
});

test("8 writers with files, a reader and gc work together", async (t) => {
  const project = scratchProject();
  const writer = (number) =>
    runScript(
      project,
      `
    const manager = new retread.CheckpointManager(), fs = require("fs");
    fs.mkdirSync("w${number}");
    for (let step = 0; step < 25; step++) {
      fs.writeFileSync("w${number}/file", "${number} " + step);
      await manager.saveCheckpoint("scrap${number}", { event: "STEP", state: 0, workspace: "w${number}" });
      if (step % 5 === 0) await manager.deleteSession("scrap${number}");
      await manager.saveCheckpoint("s", { event: "STEP", state: "${number} " + step, workspace: "w${number}" });
    }`,
    );
  const manager = openManager(t, project);
  const read = async () => {
    const listed = await manager.listCheckpoints("s");
    for (const { checkpointId } of listed)
      assert.equal(String(await manager.readFileAt(checkpointId, "file")), await manager.getStateAt(checkpointId));
    return listed.length;
  };
  let isWriting = true;
  const writing = Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map(writer)).finally(() => (isWriting = false));
  while (isWriting) assert.equal((await read().then(() => finished(startRetread(project, ["gc"])))).status, 0);
  await writing;
  assert.equal(await read(), 200);
  assertWhole(project);
});

test("two installed copies in one process lose nothing, nor does reading the file", async (t) => {
  const [project, copy] = [scratchProject(), scratchProject()];
  for (const name of readdirSync(packageRoot).filter((name) => /^(index\.js|dist|.*\.node)$/.test(name)))
    cpSync(join(packageRoot, name), join(copy, name), { recursive: true });
  await runScript(
    project,
    `
    const copies = [retread, require(${JSON.stringify(copy)})];
    if (copies[0].CheckpointManager === copies[1].CheckpointManager) throw new Error("one copy");
    await Promise.all(copies.map(async ({ CheckpointManager }, own) => {
      for (let round = 0; round < 10; round++) {
        const manager = new CheckpointManager();
        for (let step = 0; step < 30; step++) await manager.saveCheckpoint("s", { event: "STEP", state: [own, round, step] });
        require("fs").readFileSync(manager.dir + "/retread.db");
        require("child_process").execFileSync(process.execPath, [${JSON.stringify(join(packageRoot, "bin/retread.js"))}, "goto", "1"]);
        await manager.saveCheckpoint("s", { event: "STEP", state: "after the read" });
        if (round % 2) await manager.close();
      }
    }));`,
  );
  assert.equal((await openManager(t, project).listCheckpoints("s")).length, 620);
  assertWhole(project);
});

const FAILING_THEN_WORKING = (breakIt, mendIt) => `
  const fs = require("fs"), manager = new retread.CheckpointManager({ dir: "store" });
  const save = (state) => manager.saveCheckpoint("s", { event: "STEP", state });
  await save(1);
  await manager.close();
  const again = new retread.CheckpointManager({ dir: "store" }), noise = require("crypto").randomBytes(300_000).toString("hex");
  ${breakIt};
  await again.saveCheckpoint("s", { event: "STEP", state: noise }).catch((error) => console.log(error.code));
  console.log((await again.listCheckpoints("s")).length);
  ${mendIt};
  console.log(await again.getStateAt((await again.saveCheckpoint("s", { event: "STEP", state: noise })).checkpointId) === noise);`;

test("a read-only store gives a named error, can be read, and saves again once it is writable", async () => {
  const project = scratchProject();
  chmodSync(project, 0o777);
  // Root may write anywhere.
  const asUser = `new retread.CheckpointManager(); if (process.getuid() === 0) process.setuid(65534);`;
  const chmod = (folder, file) => `fs.chmodSync("store/retread.db", ${file}); fs.chmodSync("store", ${folder})`;
  assert.equal(
    await runScript(project, asUser + FAILING_THEN_WORKING(chmod(0o500, 0o400), chmod(0o700, 0o600))),
    "READ_ONLY\n1\ntrue\n",
  );
});

test(
  "a full disk gives a named error, and saving works again afterwards",
  { skip: !canMount() && "no small file system can be mounted here" },
  () => {
    const body = FAILING_THEN_WORKING(`fs.writeFileSync("filler", Buffer.alloc(1_800_000))`, `fs.rmSync("filler")`);
    const script = `const retread = require(${JSON.stringify(packageRoot)}); (async () => { ${body} })()`;
    const shell = `mount -t tmpfs -o size=2m small "$PWD" && cd "$PWD" && exec "$0" -e "$1"`;
    assert.equal(
      execFileSync("unshare", ["-rm", "sh", "-c", shell, process.execPath, script], {
        cwd: scratchProject(),
        encoding: "utf8",
      }),
      "DISK_FULL\n1\ntrue\n",
    );
  },
);

test("a worker thread that is terminated mid-save harms nothing", async (t) => {
  const project = scratchProject();
  const code = `const manager = new (require(${JSON.stringify(packageRoot)}).CheckpointManager)({ dir: ${JSON.stringify(storeOf(project))} });
    (async () => { for (;;) {
      await Promise.all([1, 2, 3].map((state) => manager.saveCheckpoint("s", { event: "STEP", state })));
      require("worker_threads").parentPort.postMessage("saved");
    } })();`;
  for (let round = 0; round < 10; round++) {
    const worker = new Worker(code, { eval: true });
    await once(worker, "message").then(() => worker.terminate());
  }
  assert.ok((await openManager(t, project).saveCheckpoint("s", { event: "STEP", state: 0 })).index >= 30);
  assertWhole(project);
});

test("input past a limit is refused under a cap on memory", async () => {
  const body = `const manager = new retread.CheckpointManager(), text = "x".repeat(2 ** 20);
    for (const state of [Array(300).fill(text), Array.from({ length: 60 }).reduce((inner) => ({ a: inner, b: inner }), text), Array.from({ length: 1e5 }).reduce((inner) => [inner], [])]) {
      await manager.saveCheckpoint("s", { event: "STEP", state }).catch((error) => console.log(error.code));
    }`;
  assert.equal(
    await runScript(scratchProject(), body, { flags: ["--max-old-space-size=64"] }),
    "LIMIT_EXCEEDED\n".repeat(3),
  );
});

test("no method of the four classes meets a wrong argument with anything but a RetreadError", async (t) => {
  const manager = openManager(t);
  await manager.saveCheckpoint("s", { event: "STEP", state: {} });
  const timeline = new library.TimelineManager(manager);
  const subjects = [
    manager,
    timeline,
    new library.ReplayEngine(timeline),
    new library.WhatIfAnalyzer(timeline, { executeFromState() {} }),
  ];
  const odd = [
    undefined,
    null,
    -1,
    1.5,
    NaN,
    5n,
    "",
    "s",
    "\ud83d",
    Symbol("odd"),
    () => {},
    [],
    [null],
    {},
    { path: 1, from: {}, branch: [] },
    new Date(NaN),
  ];
  for (const subject of subjects) {
    const methods = Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(subject))).filter(
      ([name, { value }]) => value && !["constructor", "close"].includes(name),
    );
    for (const [name] of methods) {
      await timeline.buildTimeline("s");
      for (const args of odd.flatMap((first) => odd.map((second) => [first, second]))) {
        await (async () => subject[name](...args))().catch((error) =>
          assert.ok(error instanceof library.RetreadError && error.code !== "INTERNAL", `${name}: ${error.stack}`),
        );
      }
    }
  }
});

test("the addon leaves a capped host its memory", () => {
  const script = `new (require(${JSON.stringify(packageRoot)}).CheckpointManager)()
    .saveCheckpoint("s", { event: "STEP", state: 1 }).then(() => console.log(Buffer.alloc(5e8).length))`;
  const shell = 'ulimit -d 1400000 && exec "$0" -e "$1"';
  const options = { cwd: scratchProject(), encoding: "utf8" };
  assert.equal(execFileSync("sh", ["-c", shell, process.execPath, script], options), "500000000\n");
});

test("a store that cannot be opened says why: too many open files, or too long a path", async () => {
  const project = scratchProject();
  const script = `const fs = require("fs"), held = [];
    const first = new retread.CheckpointManager({ dir: "store" });
    await first.saveCheckpoint("s", { event: "STEP", state: 1 }).then(() => first.close());
    const manager = new retread.CheckpointManager({ dir: "store" }), print = console.log.bind(console);
    print();
    try { for (;;) held.push(fs.openSync(process.execPath)); } catch {}
    for (let free = 0; free < 3; free++, fs.closeSync(held.pop()))
      await manager.listSessions().catch((error) => print(error.code, /Too many open files/.test(error.message)));
    print((await manager.listSessions()).length);`;
  const code = `const retread = require(${JSON.stringify(packageRoot)}); (async () => { ${script} })()`;
  assert.equal(
    execFileSync("sh", ["-c", 'ulimit -n 100 && exec "$0" -e "$1"', process.execPath, code], {
      cwd: project,
      encoding: "utf8",
    }),
    `\n${"IO true\n".repeat(3)}1\n`,
  );
  const deep = new library.CheckpointManager({ dir: join(project, ...Array(3).fill("x".repeat(200))) });
  await assert.rejects(deep.saveCheckpoint("s", { event: "STEP", state: 1 }), {
    code: "LIMIT_EXCEEDED",
    message: /path/,
  });
});
