// What a year of history takes on disk, and what removing some of it costs those who go on writing.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { realData } from "../../__test__/support/real-data.mjs";
import { madeUpMessages, textMaker } from "../runs.mjs";
import { sessionText } from "../../__test__/support/pi-sessions.mjs";
import { finished, startRetread, startScript } from "../../__test__/support/processes.mjs";
import { folderBytes, scratchProject, storeOf } from "../../__test__/support/scratch.mjs";
import retread from "../../index.js";
import { bytes, median, ms, seededRandom, table, time, times } from "../measure.mjs";
import { realTree } from "../tree.mjs";

const text = textMaker(5);
const random = seededRandom(5);
const row = table("A store over time", ["", "retread", "Goal"]);

/** A store outside any workspace. Its size is taken while it is closed. */
function newStore() {
  const dir = storeOf(scratchProject());
  const open = () => new retread.CheckpointManager({ dir, durability: "normal" });
  const store = {
    dir,
    manager: open(),
    snapshot: (session, workspace, createdAt) =>
      store.manager.saveCheckpoint(session, { event: "STEP", state: {}, workspace, createdAt }),
    async size() {
      await store.manager.close();
      const size = folderBytes(dir);
      store.manager = open();
      return size;
    },
  };
  return store;
}

async function oneLineEdits() {
  const [store, root, gitDir] = [newStore(), scratchProject(), scratchProject()];
  const git = (...words) =>
    execFileSync(
      "git",
      ["--git-dir", gitDir, "-c", "user.name=b", "-c", "user.email=b@b", "-c", "gc.auto=0", ...words],
      { cwd: root },
    );
  git("--work-tree=.", "init", "-q");
  const [lines, versions] = [Array.from({ length: 16_000 }, () => text(60)), []];
  for (let edit = 0; edit <= 500; edit++) {
    lines[Math.floor(random() * lines.length)] = text(60);
    const content = Buffer.from(lines.join("\n"));
    writeFileSync(join(root, "file.txt"), content);
    versions.push({ content: edit % 10 === 0 && content, id: (await store.snapshot("run", root)).checkpointId });
    git("add", "file.txt");
    git("commit", "-qm", "edit");
  }
  git("gc", "-q");
  const pack = join(gitDir, "objects/pack");
  const packed = readdirSync(pack).reduce((sum, name) => sum + statSync(join(pack, name)).size, 0);
  row("500 one-line edits of a 1 MB file", bytes(await store.size()), `under git's ${bytes(packed)} after its \`gc\``);
  const reads = [];
  for (const { content, id } of versions.filter(({ content }) => content)) {
    const tries = [];
    for (let round = 0; round < 3; round++) tries.push(await time(() => store.manager.readFileAt(id, "file.txt")));
    assert.ok(content.equals(await store.manager.readFileAt(id, "file.txt")));
    reads.push(median(tries));
  }
  row("Reading the slowest of every tenth version", ms(Math.max(...reads)), "10 ms");
}

async function growingLog() {
  const store = newStore();
  const root = scratchProject({ "run.log": "" });
  for (let megabyte = 0; megabyte < 99; megabyte++) appendFileSync(join(root, "run.log"), text(1e6));
  await store.snapshot("run", root);
  const oneCopy = await store.size();
  for (let append = 0; append < 50; append++) {
    appendFileSync(join(root, "run.log"), text(10_000));
    await store.snapshot("run", root);
  }
  row("50 appends of 10 KB to a 99 MB log", bytes(await store.size()), `one copy, ${bytes(oneCopy)}, and the appends`);
}

async function forks() {
  const { path, skip } = realData("pi-large-session.jsonl");
  const [header, ...entries] = (skip ? sessionText(madeUpMessages(914)) : readFileSync(path, "utf8"))
    .trim()
    .split("\n");
  const [store, folder] = [newStore(), scratchProject()];
  const importAs = (id, more) => {
    const file = join(folder, `${id}.jsonl`);
    writeFileSync(file, `${[JSON.stringify({ ...JSON.parse(header), id, ...more }), ...entries].join("\n")}\n`);
    return store.manager.importSession(file);
  };
  const { checkpoints } = await importAs("original");
  const one = await store.size();
  for (let fork = 0; fork < 20; fork++) {
    const imported = await importAs(`fork-${fork}`, { parentSession: join(folder, "original.jsonl") });
    assert.equal(imported.checkpoints, checkpoints);
  }
  row("20 forks of one transcript, against one", times((await store.size()) / one), "1.2x");
}

/** The longest that another process's save takes while `work` runs. */
async function longestWait(store, work) {
  const writer = startScript(
    store.dir,
    `const manager = new retread.CheckpointManager({ dir: ".", durability: "normal" });
    const save = () => manager.saveCheckpoint("writer", { event: "STEP", state: Date.now() });
    let [longest, isOver] = [0, false];
    process.stdin.on("end", () => (isOver = true)).resume();
    await save();
    console.error();
    while (!isOver) {
      const start = performance.now();
      await save();
      longest = Math.max(longest, performance.now() - start);
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
    console.log(longest);`,
  );
  await once(writer.stderr, "data");
  const took = await time(work);
  writer.stdin.end();
  return `${ms(took)}; a writer waited ${ms(Number((await finished(writer)).stdout))}`;
}

async function manySessions() {
  const [store, { root, files }] = [newStore(), realTree(5000)];
  await store.snapshot("first", root, 1);
  const before = await store.size();
  for (let session = 0; session < 400; session++) await store.snapshot(`same-${session}`, root, 1);
  row(
    "One more session on an unchanged tree of 5,000 files, mean of 400",
    bytes(((await store.size()) - before) / 400),
    "5 KB",
  );

  for (let session = 0; session < 4600; session++) {
    appendFileSync(files[Math.floor(random() * files.length)], `// ${text(60)}\n`);
    await store.snapshot(`s-${session}`, root, 2 + session);
  }
  const removals = [];
  for (let session = 100; session < 4600; session += 200) {
    await store.size();
    removals.push(await time(() => store.manager.deleteSession(`s-${session}`)));
  }
  row(
    "Removing one of 5,000 such sessions: median, slowest of 23",
    `${ms(median(removals))}, ${ms(Math.max(...removals))}`,
    "50 ms",
  );
  const { manager } = store;
  const waits = "a writer waits 100 ms";
  row(
    "Removing the first, whose files the next takes over",
    await longestWait(store, () => manager.deleteSession("first")),
    waits,
  );
  row("`gc` of these sessions", await longestWait(store, () => collect(store)), waits);
  row("Pruning all the rest", await longestWait(store, () => manager.prune({ olderThan: "1d" })), waits);
}

const collect = ({ dir }) => finished(startRetread(scratchProject(), ["--dir", dir, "gc"]));

/** A snapshot that is killed leaves contents that nothing names. */
async function killedSnapshot() {
  const [store, root] = [newStore(), scratchProject()];
  for (let file = 0; file < 60; file++) writeFileSync(join(root, `${file}`), randomBytes(file === 0 ? 99e6 : 10e6));
  const child = startRetread(root, ["--dir", store.dir, "--session", "killed", "snapshot"]);
  const size = () => statSync(join(store.dir, "retread.db"), { throwIfNoEntry: false })?.size ?? 0;
  while (size() < 300e6) await setTimeout(5);
  child.kill("SIGKILL");
  await finished(child);
  const waited = await longestWait(store, () => collect(store));
  // Not the folder: the writer leaves its log behind, which `gc` cannot empty while that is in use.
  assert.ok(size() < 1e6);
  row("`gc` of a killed snapshot's 300 MB, with one file of 99 MB", waited, "a writer waits 100 ms");
}

for (const measure of [oneLineEdits, growingLog, forks, manySessions, killedSnapshot]) await measure();
