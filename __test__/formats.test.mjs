// A store of each released format opens whole.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TimelineManager, WhatIfAnalyzer } from "retread";
import { FILES, STATES, UNSAVED_EDIT } from "./support/format-1.mjs";
import { CART_RUN, sessionText } from "./support/pi-sessions.mjs";
import { packageRoot, retreadJson } from "./support/processes.mjs";
import { openManager, scratchProject } from "./support/scratch.mjs";
import { readTree } from "./support/trees.mjs";

function format1(t, files) {
  const project = scratchProject({
    ".planning/timetravel/retread.db": readFileSync(join(packageRoot, "__test__/fixtures/format-1.db")),
    ...files,
  });
  const manager = openManager(t, project);
  const states = async (id, branch) =>
    Promise.all(
      (await manager.listCheckpoints(id, { branch })).map(({ checkpointId }) => manager.getStateAt(checkpointId)),
    );
  return { project, manager, states };
}

test("format 1: states, branches, scenarios and the cursor", async (t) => {
  const { project, manager, states } = format1(t);
  assert.deepEqual(retreadJson(project, ["verify"]), {
    ok: true,
    checkpoints: 55,
    fileContents: 4,
    hurt: [],
    problems: [],
  });
  assert.deepEqual([await states("flow"), await states("flow", "side")], [STATES, [STATES[0], STATES[1], STATES[7]]]);
  const { checkpoint } = retreadJson(project, ["show"]).current;
  assert.deepEqual([checkpoint.index, checkpoint.timestamp], [5, "1970-01-01T00:00:05.000Z"]);

  const timeline = new TimelineManager(manager);
  assert.equal((await timeline.buildTimeline("flow"))[2].summary, 'Decision made: {"use":"5"}');
  const analyzer = new WhatIfAnalyzer(timeline, { executeFromState: (state) => ({ success: !("log" in state) }) });
  const [other] = analyzer.scenarios.values();
  assert.deepEqual(
    [other.alternativeDecision, other.results],
    [false, { success: true, duration: 12, at: new Date(7) }],
  );
  assert.equal((await analyzer.compareScenarios("original", "other")).comparison.duration.difference, 12 - 37_000);
  assert.deepEqual((await analyzer.runScenario("unrun")).results, { success: true });

  await manager.saveCheckpoint("flow", { event: "STEP", state: STATES[0] });
  assert.deepEqual(await states("flow"), [...STATES, STATES[0]]);
});

test("format 1: files, and the undo of a restore", async (t) => {
  const { project, manager } = format1(t);
  retreadJson(project, ["restore", "--undo"]);
  assert.deepEqual(readTree(project), { "cart.js": `644 ${UNSAVED_EDIT}` });
  await manager.restore((await manager.listCheckpoints("files"))[1].checkpointId);
  assert.deepEqual(readTree(project), {
    bin: "folder 755",
    "bin/run": `755 ${FILES[0]["bin/run"]}`,
    "cart.js": `644 ${FILES[1]["cart.js"]}`,
    link: "link cart.js",
  });
});

test("format 1: an imported run, to which importing again adds nothing", async (t) => {
  const { project, manager, states } = format1(t, { "run.jsonl": sessionText(CART_RUN) });
  assert.deepEqual((await states("pi-run", "side-1")).at(-1).messages, CART_RUN);
  assert.equal((await manager.importSession(join(project, "run.jsonl"))).added, 0);
});
