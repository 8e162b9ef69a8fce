import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { TimelineManager, WhatIfAnalyzer } from "retread";
import { MANAGERS, recordFlow, SESSION, stateAt } from "./support/flows.mjs";
import { openManager, scratchProject } from "./support/scratch.mjs";

async function analyzerOn(manager, executeFromState, options) {
  const timeline = new TimelineManager(manager);
  await timeline.buildTimeline(SESSION);
  return new WhatIfAnalyzer(timeline, { executeFromState }, options);
}

for (const [kind, makeManager] of Object.entries(MANAGERS)) {
  describe(`what-if on ${kind}`, () => {
    test("runs the engine from the altered state and compares with the original", async (t) => {
      const manager = await recordFlow(makeManager(t));
      const analyzer = await analyzerOn(manager, async (state, options) => {
        assert.deepEqual(options, { branchName: "whatif_clerk", dryRun: false });
        assert.deepEqual(
          [state.step, state.variables, state.decisions[0].alternative, state.decisions[0].original.index],
          [99, { provider: "nextauth", seats: 5n }, false, 3],
        );
        await manager.saveCheckpoint(SESSION, {
          event: "NODE_COMPLETE",
          state: { ...stateAt(7), step: 4 },
          branch: options.branchName,
        });
        return { success: true, duration: 28_000, filesCreated: [{ path: "auth.ts" }, "clerk.ts"] };
      });
      const patch = [{ op: "replace", path: "/step", value: 99 }];
      const scenario = await analyzer.createScenario("clerk", {
        fromPosition: 3,
        alternativeDecision: false,
        alternativeInputs: { seats: 5n },
        patch,
      });
      assert.deepEqual(
        [scenario.status, scenario.results, analyzer.timeline.currentPosition, analyzer.timeline.activeBranch],
        ["created", null, 7, "main"],
      );
      assert.equal(await analyzer.runScenario(scenario.id), scenario);

      const usage = { input: 400, output: 40, cacheRead: null, cacheWrite: null, cost: 0.4 };
      const compared = await analyzer.compareScenarios("original", "clerk");
      assert.deepEqual(compared, {
        scenario1: { id: "original", name: "original", decision: "original" },
        scenario2: { id: scenario.id, name: "clerk", decision: false },
        comparison: {
          filesCreated: { onlyIn1: ["providers.ts", "callbacks.ts"], onlyIn2: ["clerk.ts"], inBoth: ["auth.ts"] },
          filesModified: { onlyIn1: [], onlyIn2: [], inBoth: [] },
          duration: { scenario1: 44_000, scenario2: 28_000, difference: -16_000 },
          success: { scenario1: true, scenario2: true },
          errors: { scenario1: 1, scenario2: 0 },
          usage: { scenario1: usage, scenario2: usage },
          state: [{ op: "replace", path: "/step", value: 4 }],
        },
      });
      assert.deepEqual(scenario.comparison, compared);
      assert.deepEqual(analyzer.listScenarios(), [
        { id: scenario.id, name: "clerk", status: "completed", branchPoint: 3, createdAt: scenario.createdAt },
      ]);
    });

    test("a failed scenario compares as unsuccessful, and missing numbers are null", async (t) => {
      const analyzer = await analyzerOn(await recordFlow(makeManager(t)), (_, { branchName }) => {
        if (branchName === "whatif_bad") throw new Error("no such provider");
      });
      const [bad, silent] = await Promise.all([analyzer.createScenario("bad"), analyzer.createScenario("silent")]);
      await assert.rejects(analyzer.compareScenarios(bad.id, silent.id), {
        message: "Both scenarios must be completed",
      });
      await assert.rejects(analyzer.runScenario(bad.id), { message: "no such provider" });
      await analyzer.runScenario(silent.id);
      const { success, duration } = (await analyzer.compareScenarios(bad.id, silent.id)).comparison;
      assert.deepEqual(
        [bad.status, bad.error, bad.branchPoint, success.scenario1],
        ["failed", "no such provider", 7, false],
      );
      assert.deepEqual(duration, { scenario1: null, scenario2: null, difference: null });
      await assert.rejects(analyzer.runScenario("nope"), { message: "Scenario nope not found" });
      await assert.rejects(analyzer.compareScenarios(bad.id, "nope"), {
        message: "One or both scenarios not found: nope",
      });
    });

    test("runs scenarios side by side, and one only once at a time", async (t) => {
      const counts = { runs: 0, now: 0, most: 0 };
      const analyzer = await analyzerOn(await recordFlow(makeManager(t)), async () => {
        counts.most = Math.max(counts.most, ++counts.now);
        await nextTurn();
        counts.now--;
        if (++counts.runs === 2) throw new Error("one fails");
      });
      const ids = (await Promise.all(["a", "b", "c"].map((name) => analyzer.createScenario(name)))).map(({ id }) => id);
      const [, scenarios] = await Promise.all([
        analyzer.runScenario(ids[0]),
        analyzer.runScenarios(ids, { concurrency: 2 }),
      ]);
      assert.deepEqual(
        [counts.runs, counts.most, scenarios.map(({ status }) => status)],
        [3, 2, ["completed", "failed", "completed"]],
      );
    });
  });
}

test("saves land on the scenario's branch though the engine ignores it, and all outlasts the process", async (t) => {
  const project = scratchProject();
  const manager = await recordFlow(openManager(t, project));
  const save = (state) => manager.saveCheckpoint(SESSION, { event: "NODE_COMPLETE", state });
  const analyzer = await analyzerOn(manager, async ({ decisions }) => {
    await nextTurn();
    void save(decisions[0].alternative);
    return { at: new Date(5) };
  });
  for (const name of ["blue", "green"])
    await analyzer.createScenario(name, { fromPosition: 2, alternativeDecision: name });
  await Promise.all([analyzer.runScenarios(["blue", "green"]), nextTurn().then(() => save("red"))]);
  await manager.close();

  const reopened = await analyzerOn(openManager(t, project));
  const lastState = async (branch) =>
    (await reopened.timeline.jumpTo((await reopened.timeline.switchBranch(branch)).timeline.length - 1)).state;
  assert.deepEqual(
    [await lastState("main"), await lastState("whatif_blue"), await lastState("whatif_green")],
    ["red", "blue", "green"],
  );
  assert.deepEqual(
    [...reopened.scenarios.values()].map(({ results }) => results),
    [{ at: new Date(5) }, { at: new Date(5) }],
  );
});

test("applyAlternatives keeps exact values and leaves its input alone", async (t) => {
  const analyzer = await analyzerOn(openManager(t));
  const state = { seen: new Set([1]), variables: { a: NaN, b: 1 } };
  assert.deepEqual(analyzer.applyAlternatives(state, { alternativeInputs: { b: undefined } }), {
    seen: new Set([1]),
    variables: { a: NaN, b: undefined },
  });
  assert.equal(state.variables.b, 1);
  assert.throws(() => analyzer.applyAlternatives(state, { patch: [{ op: "remove", path: "/nope" }] }), {
    code: "INVALID_PATCH",
    message: /nope/,
  });
});
