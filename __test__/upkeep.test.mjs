// rm, prune and retention.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TimelineManager, WhatIfAnalyzer } from "retread";
import {
  reply,
  result,
  said,
  SESSION,
  subagentText,
  text,
  transcriptText,
  use,
} from "./support/claude-transcripts.mjs";
import { retread, retreadJson, runScript } from "./support/processes.mjs";
import { folderBytes, openManager, scratchFolder, scratchProject, writeFiles } from "./support/scratch.mjs";

const DAY = 24 * 3600 * 1000;
const ids = (project) =>
  retreadJson(project, ["sessions"])
    .map((session) => session.sessionId)
    .sort();
const idsIn = (list) => list.map((session) => session.sessionId);

/** A session of 200 KB for each age, named after it. The last is the one in use. */
async function aged(t, days) {
  const project = scratchProject();
  const manager = openManager(t, project);
  for (const age of days) {
    const state = randomBytes(200_000).toString("base64");
    await manager.saveCheckpoint(`d${age}`, { event: "STEP", state, createdAt: Date.now() - age * DAY });
  }
  return { project, manager };
}

test("rm takes several sessions, or none if one is unknown", async (t) => {
  const { project } = await aged(t, [1, 2, 3]);
  assert.match(retread(project, ["rm", "d1", "d9"]).stderr, /Session d9 not found/);
  assert.equal(retread(project, ["rm", "d1", "d3", "d1"]).stdout, "Deleted session d1\nDeleted session d3\n");
  assert.deepEqual(ids(project), ["d2"]);
});

test("rm says when the last undo goes with a session, and so does the undo", () => {
  const project = scratchProject({ a: "saved" });
  for (const session of ["other", "held"]) retreadJson(project, ["snapshot", "--session", session]);
  writeFiles(project, { a: "unsaved" });
  retreadJson(project, ["restore", "1"]);
  assert.equal(
    retread(project, ["rm", "other", "held"]).stdout,
    "Deleted session other\nDeleted session held\nThe undo of the last restore or revert goes with session held\n",
  );
  assert.match(retread(project, ["restore", "--undo"]).stderr, /the session that held its undo was deleted/);
});

test("a session goes with its subagents", async (t) => {
  const { project } = await aged(t, [1]);
  const call = reply("m1", use("t1", "Task", { prompt: "count" }));
  writeFiles(project, {
    "run.jsonl": transcriptText([said("go"), call, result("t1", "Three.", { toolUseResult: { agentId: "a1" } })]),
    "agent-a1.jsonl": subagentText("a1", [said("count"), reply("m2", text("Three."))]),
  });
  retreadJson(project, ["import", "run.jsonl"]);
  assert.equal(ids(project).length, 3);
  assert.equal(retread(project, ["rm", SESSION]).stdout, `Deleted session ${SESSION} and its 1 subagent\n`);
  assert.deepEqual(ids(project), ["d1"]);
});

test("rm --scenario frees its name and leaves the session", async (t) => {
  const { project, manager } = await aged(t, [1]);
  const timeline = new TimelineManager(manager);
  await timeline.buildTimeline("d1");
  await new WhatIfAnalyzer(timeline).createScenario("idea", { alternativeDecision: "b" });
  retreadJson(project, ["switch", "whatif_idea"]);
  assert.equal(retread(project, ["rm", "--scenario", "idea"]).stdout, "Deleted scenario idea\n");
  assert.deepEqual(
    retreadJson(project, ["branches"]).map(({ name }) => name),
    ["main"],
  );
  assert.equal(retread(project, ["rm", "--scenario", "idea"]).status, 1);
});

test("sessions share their list of files, and rm gives back just what only one had", async (t) => {
  const files = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`src/${index}.js`, `file ${index}`]));
  const project = scratchProject(files);
  const manager = openManager(t, project);
  const save = (session) => manager.saveCheckpoint(session, { event: "STEP", state: 1, workspace: project });
  writeFiles(project, { "big.bin": randomBytes(1_000_000) });
  await save("first");
  rmSync(join(project, "big.bin"));
  const { checkpointId } = await save("second");
  await manager.deleteSession("first");
  assert.ok(folderBytes(manager.dir) < 250_000);
  assert.equal(String(await manager.readFileAt(checkpointId, "src/7.js")), "file 7");
  assert.deepEqual(retreadJson(project, ["verify"]), {
    ok: true,
    checkpoints: 1,
    fileContents: 300,
    hurt: [],
    problems: [],
  });
});

test("prune drops nothing unasked, and by age spares the session in use and the last undo", async (t) => {
  const { project, manager } = await aged(t, [10, 40, 60, 90]);
  await manager.saveCheckpoint("undone", { event: "STEP", state: 1, workspace: project, createdAt: 1 });
  retreadJson(project, ["use", "d60"]);
  assert.deepEqual(retreadJson(project, ["prune"]).removed, []);
  const dry = retreadJson(project, ["prune", "--older-than", "30d", "--dry-run"]);
  assert.deepEqual([idsIn(dry.removed), ids(project).length], [["undone", "d90", "d40"], 5]);

  writeFiles(project, { new: "1" });
  await manager.restore((await manager.listCheckpoints("undone"))[0].checkpointId);
  const { removed, spared } = retreadJson(project, ["prune", "--older-than", "0s"]);
  assert.deepEqual(idsIn(removed), ["d90", "d40", "d10"]);
  assert.deepEqual(spared, [
    { sessionId: "d60", reason: "it is in use" },
    { sessionId: "undone", reason: "it holds the last undo" },
  ]);
  assert.deepEqual(retreadJson(project, ["restore", "--undo"]).written, ["new"]);
});

test("prune by size drops the oldest until the store fits, as its dry run said, and spares a running session", async (t) => {
  const { project, manager } = await aged(t, [0, 3, 5, 4, 2, 1]);
  const dry = await manager.prune({ maxSize: "1M", dryRun: true });
  const done = await manager.prune({ maxSize: 2 ** 20 });
  assert.deepEqual(
    [idsIn(dry.removed), idsIn(done.removed)],
    [
      ["d5", "d4"],
      ["d5", "d4"],
    ],
  );
  assert.ok((await manager.status()).bytes <= 2 ** 20);
  assert.match(retread(project, ["prune", "--max-size", "1K"]).stdout, /Kept session d0: it may be running/);
  assert.deepEqual(ids(project), ["d0", "d1"]);
});

test("a limit that could mean something else is refused", () => {
  const project = scratchProject();
  for (const [option, value] of [
    ["--older-than", "30"],
    ["--older-than", "6M"],
    ["--older-than=-1d"],
    ["--max-size", "2X"],
  ]) {
    const { status, stderr } = retread(project, ["prune", option, value].filter(Boolean));
    assert.deepEqual([status, /is not an? (age|size) such as/.test(stderr)], [2, true]);
  }
});

test("retention comes only from the user's own config, and applies after a command or a save", async (t) => {
  const env = { XDG_CONFIG_HOME: scratchFolder() };
  writeFiles(env.XDG_CONFIG_HOME, { "retread/config.json": '{ "retention": { "maxAge": "30d" } } // a month' });
  const [byCommand, bySave] = [await aged(t, [40, 1]), await aged(t, [40, 1])];
  assert.deepEqual(retreadJson(byCommand.project, ["status"], { env }).retention, { maxAge: 30 * DAY, maxSize: null });
  assert.deepEqual(ids(byCommand.project), ["d1", "d40"]);
  retreadJson(byCommand.project, ["snapshot"], { env });
  const save = `await new retread.CheckpointManager().saveCheckpoint("d1", { event: "STEP", state: 1 });`;
  await runScript(bySave.project, save, { env });
  assert.deepEqual([ids(byCommand.project), ids(bySave.project)], [["d1"], ["d1"]]);

  const { project, manager } = await aged(t, [40, 1]);
  writeFiles(project, { ".planning/timetravel-config.json": '{ "timeTravel": { "retention": { "maxAge": "1d" } } }' });
  assert.match(retread(project, ["snapshot"]).stderr, /retention/);
  assert.equal((await manager.listSessions()).length, 2);
});
