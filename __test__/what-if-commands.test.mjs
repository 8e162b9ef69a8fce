import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TimelineManager, WhatIfAnalyzer } from "retread";
import { isRunning, laboratory, pidIn, SESSION, until } from "./support/experiments.mjs";
import { finished, packageRoot, startScript } from "./support/processes.mjs";
import { storeOf, writeFiles } from "./support/scratch.mjs";
import { readTree } from "./support/trees.mjs";

const sh = (line) => ["--", "sh", "-c", line];
const IS_RIGHT = "grep -qx right answer.txt";

async function wrongAnswer(t) {
  const lab = laboratory(t);
  await lab.save("start", { "answer.txt": "none\n", "old.txt": "old\n" });
  await lab.save("guess", { "answer.txt": "wrong\n", "later.txt": "later\n" });
  return lab;
}

async function analyzerOn(manager, executeFromState) {
  const timeline = new TimelineManager(manager);
  await timeline.buildTimeline(SESSION);
  return new WhatIfAnalyzer(timeline, { executeFromState });
}

test("a command runs on the branch point's files with the altered state, and restore adopts its work", async (t) => {
  const { project, manager, json, run } = await wrongAnswer(t);
  const before = readTree(project);
  const script = `
    const fs = require("fs"), { CheckpointManager } = require(${JSON.stringify(packageRoot)});
    const state = JSON.parse(fs.readFileSync(process.env.RETREAD_STATE));
    console.log("this is not JSON");
    fs.writeFileSync("answer.txt", state.decisions[0].alternative + "\\n");
    const seen = { files: fs.readdirSync("."), step: state.step, variables: state.variables, branch: process.env.RETREAD_BRANCH };
    new CheckpointManager().saveCheckpoint(process.env.RETREAD_SESSION, { event: "DECISION", state: seen, workspace: "." })
      .then(() => fs.renameSync("old.txt", "new.txt"));`;
  const options = ["--from", "1", "--decision", "right", "--input", "seats=5", "--check", `touch litter; ${IS_RIGHT}`];
  const scenario = await json(["whatif", "fix", ...options, "--", process.execPath, "-e", script]);
  assert.deepEqual(
    [scenario.status, scenario.results.success, scenario.workspaceChanged],
    ["completed", true, undefined],
  );
  assert.deepEqual(readTree(project), before);
  assert.equal((await manager.listCheckpoints(SESSION)).length, 2);
  const [, saved] = await manager.listCheckpoints(SESSION, { branch: "whatif_fix" });
  const seen = {
    files: [".planning", "answer.txt", "old.txt"],
    step: 1,
    variables: { seats: 5 },
    branch: "whatif_fix",
  };
  assert.deepEqual(await manager.getStateAt(saved.checkpointId), seen);

  const { files, checks, success, filesCreated } = (await json(["compare", "original", "fix"])).comparison;
  assert.deepEqual(
    files.map(({ path, change }) => `${change} ${path}`),
    ["modified answer.txt", "deleted later.txt", "added new.txt", "deleted old.txt"],
  );
  assert.deepEqual(
    [checks.scenario1.exitCode, checks.scenario2.exitCode, success],
    [1, 0, { scenario1: false, scenario2: true }],
  );
  assert.deepEqual(filesCreated, { onlyIn1: ["later.txt"], onlyIn2: ["new.txt"], inBoth: [] });
  assert.match(
    (await run(["compare", "fix"])).stdout,
    /Check: failed with status 1.*Check: passed[^]*M answer.txt[^]*wrong\n.*right/,
  );

  await json(["restore", "whatif_fix"]);
  assert.deepEqual(Object.keys(readTree(project)), ["answer.txt", "new.txt"]);
  assert.equal(readFileSync(join(project, "answer.txt"), "utf8"), "right\n");
});

test("several decisions run at the same time, and the check decides", async (t) => {
  const { outside, json, run } = await wrongAnswer(t);
  const decide = `'${process.execPath}' -p "require(process.env.RETREAD_STATE).decisions[0].alternative" > answer.txt`;
  const meet = `touch ${outside}/$RETREAD_BRANCH; until [ -e ${outside}/whatif_try-1 -a -e ${outside}/whatif_try-2 ]; do sleep 0.05; done`;
  const options = ["--from", "1", "--decision", "-1", "--decision", "right", "--check", IS_RIGHT, "--timeout", "100"];
  const { status, stdout } = await run([
    "whatif",
    "try",
    ...options,
    ...sh(`${meet}; ${decide}; cat answer.txt; exit 3`),
  ]);
  assert.equal(status, 0);
  assert.match(
    stdout,
    /try-2 │ right\n[^]*original failed\n[^]*try-1 failed\n[^]*try-2 succeeded\n[^]*\nTo adopt try-2: retread --session shop restore whatif_try-2\n$/,
  );
  assert.deepEqual((await json(["compare", "try-1", "try-2"])).comparison.files, [
    { path: "answer.txt", change: "modified" },
  ]);
});

test("without a check the exit status decides, and a name runs once", async (t) => {
  const { json, run } = await wrongAnswer(t);
  assert.match(
    (await run(["whatif", "later", "--from", "1", "--decision", "kept"])).stdout,
    /To run it: retread --session shop whatif later -- COMMAND/,
  );
  assert.match((await run(["whatif", "later", "--from", "2", ...sh("true")])).stderr, /already exists, from #1/);
  const missing = await run(["whatif", "later", "--", "./no-such-program"]);
  assert.deepEqual([missing.status, /Cannot run .\/no-such-program/.test(missing.stderr)], [1, true]);

  const scenario = await json(["whatif", "later", ...sh("exit 3")]);
  assert.deepEqual(
    [scenario.branchPoint, scenario.alternativeDecision, scenario.status, scenario.error],
    [0, "kept", "failed", "Exited with status 3"],
  );
  const again = await run(["whatif", "later", ...sh("true")]);
  assert.deepEqual([again.status, /has run/.test(again.stderr)], [1, true]);
  for (const wrong of [
    ["--timeout", "0"],
    ["--files", "old"],
    ["--model", "m", "--", "true"],
  ]) {
    assert.equal((await run(["whatif", "x", ...wrong])).status, 2);
  }
  assert.match((await run(["whatif", "x", "--model", "m"])).stderr, /--model is for forking an agent's session/);
});

test("a branch point without a snapshot is refused, unless the current files are asked for", async (t) => {
  const { manager, json, run } = laboratory(t, { "answer.txt": "today\n" });
  await manager.saveCheckpoint(SESSION, { event: "FLOW_START", state: {} });
  const refused = await run(["whatif", "x", ...sh("true")]);
  assert.deepEqual([refused.status, /no snapshot.*--files current/.test(refused.stderr)], [1, true]);
  assert.equal((await json(["branches"])).length, 1);
  const { comparison } = await json([
    "whatif",
    "x",
    "--files",
    "current",
    "--check",
    "test -e b",
    ...sh("cp answer.txt b"),
  ]);
  assert.deepEqual(
    [comparison.comparison.filesCreated.onlyIn2, comparison.comparison.success],
    [["b"], { scenario1: false, scenario2: true }],
  );
});

test("a timeout ends a child that will not listen, and keeps its files", async (t) => {
  const { outside, manager, json } = await wrongAnswer(t);
  const stubborn = `trap "" TERM; echo half > answer.txt; sleep 600 & echo $! > ${outside}/pid; wait`;
  const scenario = await json(["whatif", "slow", "--timeout", "2", "--check", "true", ...sh(stubborn)]);
  assert.deepEqual([scenario.status, scenario.error, scenario.check], ["failed", "Timed out after 2 s", undefined]);
  const last = (await manager.listCheckpoints(SESSION, { branch: "whatif_slow" })).at(-1);
  assert.deepEqual(
    [last.event, String(await manager.readFileAt(last.checkpointId, "answer.txt"))],
    ["INTERRUPT", "half\n"],
  );
  assert.equal(isRunning(await pidIn(join(outside, "pid"))), false);
});

test("a running scenario is not run twice, and Ctrl-C ends it", async (t) => {
  const { outside, manager, copies, start } = await wrongAnswer(t);
  const child = start(["whatif", "long", ...sh(`touch begun; sleep 600 & echo $! > ${outside}/pid; wait`)]);
  const [ended, pid] = [finished(child), await pidIn(join(outside, "pid"))];
  assert.match((await finished(start(["whatif", "long", ...sh("true")]))).stderr, /already running/);
  const analyzer = await analyzerOn(manager, () => assert.fail("it ran twice"));
  await assert.rejects(analyzer.runScenario("long"), { code: "CONFLICT" });
  child.kill("SIGINT");
  assert.deepEqual([(await ended).status, isRunning(pid), copies()], [130, false, []]);
  const [{ status, error, comparison }] = analyzer.scenarios.values();
  assert.deepEqual(
    [status, error, comparison.comparison.files],
    ["failed", "Interrupted", [{ path: "begun", change: "added" }]],
  );
});

const onLinux = { skip: process.platform !== "linux" && "only Linux lets a process follow its descendants" };

test("a daemon does not outlive the run", onLinux, async (t) => {
  const { outside, json } = await wrongAnswer(t);
  await json([
    "whatif",
    "daemon",
    ...sh(`setsid sh -c 'echo $$ > ${outside}/pid; exec sleep 600' & until [ -s ${outside}/pid ]; do :; done`),
  ]);
  assert.equal(isRunning(await pidIn(join(outside, "pid"))), false);
});

test(
  "after a kill the scenario has failed, all that it started ends, and the next run clears the copy",
  onLinux,
  async (t) => {
    const { project, outside, manager, copies, start, json } = await wrongAnswer(t);
    const child = start([
      "whatif",
      "killed",
      ...sh(`sleep 600 & echo $! > ${outside}/pid; setsid sleep 600 & echo $! > ${outside}/daemon; wait`),
    ]);
    const [ended, ...pids] = [finished(child), await pidIn(join(outside, "pid")), await pidIn(join(outside, "daemon"))];
    child.kill("SIGKILL");
    await ended;
    await until(() => !pids.some(isRunning));
    assert.deepEqual([(await analyzerOn(manager)).listScenarios()[0].status, copies().length], ["failed", 1]);
    await json(["whatif", "next", ...sh("true")]);
    assert.deepEqual(
      readdirSync(storeOf(project)).filter((name) => name.includes("-run-")),
      [],
    );
  },
);

test("executeFromState gets a copy as cwd, which is saved and then removed", async (t) => {
  const { project, manager } = await wrongAnswer(t);
  const [before, folders] = [readTree(project), []];
  const analyzer = await analyzerOn(manager, ({ decisions: [{ alternative }] }, { cwd }) => {
    folders.push(cwd);
    writeFiles(cwd, { "answer.txt": `${readFileSync(join(cwd, "answer.txt"), "utf8")}${alternative}` });
    void manager.saveCheckpoint(SESSION, {
      event: "NODE_COMPLETE",
      state: {},
      ...(alternative === "a" && { workspace: cwd }),
    });
    if (alternative === "b") throw new Error("gave up");
  });
  for (const name of ["a", "b"]) await analyzer.createScenario(name, { fromPosition: 0, alternativeDecision: name });
  assert.deepEqual(
    (await analyzer.runScenarios(["a", "b"])).map(({ status }) => status),
    ["completed", "failed"],
  );
  assert.deepEqual([new Set(folders).size, folders.filter(existsSync), readTree(project)], [2, [], before]);
  for (const [name, length] of [
    ["a", 2],
    ["b", 3],
  ]) {
    const steps = await manager.listCheckpoints(SESSION, { branch: `whatif_${name}` });
    await manager.restore(steps.at(-1).checkpointId);
    assert.deepEqual([steps.length, readFileSync(join(project, "answer.txt"), "utf8")], [length, `none\n${name}`]);
  }
});

test("an engine that exits the process leaves no copy and no running scenario", async (t) => {
  const { project, manager, env, copies } = await wrongAnswer(t);
  const body = `
    const timeline = new retread.TimelineManager(new retread.CheckpointManager());
    await timeline.buildTimeline("${SESSION}");
    const analyzer = new retread.WhatIfAnalyzer(timeline, { executeFromState: (_, { cwd }) => process.exit(cwd ? 7 : 1) });
    await analyzer.runScenario((await analyzer.createScenario("quit")).id);`;
  const { status } = await finished(startScript(project, body, { env }));
  assert.deepEqual([status, copies(), (await analyzerOn(manager)).listScenarios()[0].status], [7, [], "failed"]);
});
