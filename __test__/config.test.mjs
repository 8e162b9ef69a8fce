import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { ReplayEngine, TimelineManager, WhatIfAnalyzer } from "retread";
import { recordFlow, SESSION } from "./support/flows.mjs";
import { retread } from "./support/processes.mjs";
import { openManager, scratchProject } from "./support/scratch.mjs";

const configured = (timeTravel) =>
  scratchProject({
    ".planning/timetravel-config.json": `\ufeff${JSON.stringify({ timeTravel }, null, 2).replaceAll("\n", "\r\n")}`,
  });

test("the config gives defaults, and options in code win", async (t) => {
  const project = configured({
    enabled: true,
    maxTimelineLength: 2,
    maxBranches: 0,
    replay: { defaultSpeed: 4, pauseOnDecision: false, pauseOnError: false, autoPlay: true },
    whatIf: { enabled: true, maxScenarios: 1, autoCompare: false },
    visualization: { showTimestamps: false, showDurations: false, compactMode: true },
  });
  const timeline = new TimelineManager(await recordFlow(openManager(t, project)));
  assert.equal((await timeline.buildTimeline(SESSION)).length, 8);
  assert.deepEqual(new ReplayEngine(timeline, { autoPlay: false }).config, {
    speed: 4,
    autoPlay: false,
    pauseOnDecision: false,
    pauseOnError: false,
    timing: "fixed",
  });
  await assert.rejects(timeline.createBranch("a"), /maxBranches/);
  const analyzer = new WhatIfAnalyzer(timeline, { executeFromState: () => ({}) });
  assert.equal((await analyzer.runScenario((await analyzer.createScenario("a")).id)).comparison, undefined);
  await assert.rejects(analyzer.createScenario("b"), /maxScenarios/);
  await assert.rejects(new WhatIfAnalyzer(timeline, undefined, { enabled: false }).createScenario("b"), {
    code: "DISABLED",
  });
  assert.equal(
    retread(project, ["show"]).stdout,
    "TIMELINE (Branch: main)  auth\n  7  ● Agent finished: fixer\n► 8  ● Completed phase: review\nPosition: 8/8 (latest)\n",
  );
});

test("when disabled, a save writes nothing", async (t) => {
  const manager = openManager(t, configured({ enabled: false }));
  assert.deepEqual(
    [await manager.saveCheckpoint("s", { event: "A", state: 1 }), existsSync(manager.dir)],
    [null, false],
  );
});

test("a wrong value or key names the file and the key", (t) => {
  const faults = [
    [{ replay: { defaultSpeed: 0 } }, "replay.defaultSpeed"],
    [{ maxBranches: "ten" }, "maxBranches"],
    [{ whatif: {} }, "whatif"],
    [{ replay: [] }, "replay"],
    [{ maxTimelineLength: 0 }, "maxTimelineLength"],
  ];
  for (const [config, key] of faults) {
    assert.throws(() => openManager(t, configured(config)), {
      code: "INVALID_CONFIG",
      message: new RegExp(`timetravel-config.json: timeTravel.${key}: `),
    });
  }
  assert.throws(
    () => openManager(t, scratchProject({ ".planning/timetravel-config.json": "{\n,}" })),
    /timetravel-config.json: .* line 2/,
  );
});

test("a config may hold comments and trailing commas, or nothing else", (t) => {
  const open = (text) => openManager(t, scratchProject({ ".planning/timetravel-config.json": text }));
  const speedOf = (text) => new ReplayEngine(new TimelineManager(open(text))).config.speed;
  const written = '\ufeff// ours\r\n{ "timeTravel": { /* fast */ "replay": { "defaultSpeed": 2.5, }, }, } // end';
  assert.deepEqual([written, "", "// nothing yet\n"].map(speedOf), [2.5, 1, 1]);
  assert.throws(() => open(written.replace("2.5", '"// 2"')), /config.json: timeTravel.replay.defaultSpeed: /);
});
