import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { TimelineManager } from "retread";
import { MANAGERS, recordFlow, SESSION, stateAt } from "./support/flows.mjs";
import { openManager, scratchProject } from "./support/scratch.mjs";

for (const [kind, makeManager] of Object.entries(MANAGERS)) {
  const built = async (t, options) => {
    const timeline = new TimelineManager(await recordFlow(makeManager(t)), options);
    await timeline.buildTimeline(SESSION);
    return timeline;
  };

  describe(`a timeline on ${kind}`, () => {
    test("lists and summarises the run, with the cursor on its end", async (t) => {
      const timeline = await built(t);
      assert.deepEqual(
        timeline.timeline.map((entry) => entry.summary),
        [
          "Session started",
          "Started phase: analysis",
          "Completed phase: analysis",
          "Decision made: Use NextAuth",
          "Completed node: code",
          "Error occurred: 2 tests failed",
          "Agent finished: fixer",
          "Completed phase: review",
        ],
      );
      const { checkpointId } = (await timeline.checkpointManager.listCheckpoints(SESSION))[7];
      const checkpoint = {
        index: 7,
        checkpointId,
        timestamp: "2025-01-20T15:44:17.000Z",
        event: "PHASE_COMPLETE",
        phase: "review",
        summary: "Completed phase: review",
        branch: "main",
      };
      assert.deepEqual(timeline.getCurrentPosition(), {
        index: 7,
        checkpoint,
        total: 8,
        isLatest: true,
        branch: "main",
      });
      assert.equal(timeline.timeline, timeline.timeline);
    });

    test("moves in the order of the calls, and stops at both ends", async (t) => {
      const timeline = await built(t);
      const moves = await Promise.all([
        timeline.stepForward(),
        timeline.jumpTo(1),
        timeline.stepBackward(),
        timeline.stepBackward(),
        timeline.stepForward(),
      ]);
      const arrival = (position) => ({ position, checkpoint: timeline.timeline[position], state: stateAt(position) });
      assert.deepEqual(moves, [{ atEnd: true }, arrival(1), arrival(0), { atBeginning: true }, arrival(1)]);
    });

    test("reversing the array that it hands out misleads no move", async (t) => {
      const timeline = await built(t);
      timeline.timeline.reverse();
      const { checkpoint, state } = await timeline.jumpTo(1);
      assert.deepEqual([checkpoint.index, state], [1, stateAt(1)]);
    });

    test("a failed call changes nothing", async (t) => {
      const timeline = await built(t, { maxBranches: 1 });
      for (const position of [-1, 8, 1.5, NaN, "2", undefined, null, Infinity, 2n]) {
        await assert.rejects(timeline.jumpTo(position), {
          code: "INVALID_POSITION",
          message: `Invalid position: ${position}`,
        });
      }
      await timeline.createBranch("one").then(() => timeline.switchBranch("main"));
      await assert.rejects(timeline.createBranch("one"), { message: "Branch one already exists" });
      await assert.rejects(timeline.createBranch("main"), { message: "Branch main already exists" });
      await assert.rejects(timeline.createBranch(""), { code: "INVALID_ARGUMENT" });
      await assert.rejects(timeline.createBranch("two"), { code: "LIMIT_EXCEEDED" });
      await assert.rejects(timeline.switchBranch("two"), { message: "Branch two not found" });
      timeline.checkpointManager.getStateAt = () => Promise.reject(new Error("gone"));
      await assert.rejects(timeline.jumpTo(2), /gone/);
      assert.deepEqual(
        [timeline.currentPosition, timeline.activeBranch, timeline.listBranches().length],
        [7, "main", 2],
      );
    });

    test("follows a branch of a branch", async (t) => {
      const timeline = await built(t);
      await timeline.jumpTo(3);
      assert.deepEqual(await timeline.createBranch("clerk"), {
        branch: "clerk",
        branchPoint: timeline.timeline[3],
        position: 3,
      });
      await timeline.checkpointManager.saveCheckpoint(SESSION, {
        event: "NODE_COMPLETE",
        state: "clerk",
        branch: "clerk",
      });
      await timeline.refresh();
      assert.deepEqual([timeline.currentPosition, (await timeline.stepForward()).state], [3, "clerk"]);
      await timeline.createBranch("deeper");
      assert.deepEqual(
        timeline.timeline.map((entry) => entry.branch),
        ["main", "main", "main", "main", "clerk"],
      );
      assert.deepEqual(
        timeline
          .listBranches()
          .map(({ name, isActive, length, branchPoint, parent }) => [name, isActive, length, branchPoint, parent]),
        [
          ["main", false, 8, null, null],
          ["clerk", false, 1, 3, "main"],
          ["deeper", true, 0, 4, "clerk"],
        ],
      );
      assert.deepEqual(timeline.branches.get("clerk").timeline, timeline.timeline.slice(4));
      assert.deepEqual([(await timeline.switchBranch("main")).timeline.length, timeline.currentPosition], [8, 7]);
      assert.deepEqual([(await timeline.switchBranch("clerk")).branchPoint, timeline.currentPosition], [3, 4]);
    });

    test("another session starts clean, and nothing is cut at 1,000", async (t) => {
      const timeline = await built(t);
      await timeline.createBranch("old");
      await Promise.all(
        Array.from({ length: 1200 }, (_, state) =>
          timeline.checkpointManager.saveCheckpoint("long", { event: "STEP", state }),
        ),
      );
      assert.deepEqual(
        [(await timeline.buildTimeline("long")).length, timeline.activeBranch, timeline.branches.size],
        [1200, "main", 0],
      );
      assert.deepEqual([await timeline.buildTimeline("unknown"), timeline.currentPosition], [[], -1]);
    });
  });
}

test("summaries are readable for any value", (t) => {
  const timeline = new TimelineManager(openManager(t));
  const cycle = {};
  cycle.self = cycle;
  const summaries = [
    { event: "DECISION", decision: { use: "Clerk" } },
    { event: "DECISION", decision: false },
    { event: "DECISION", decision: cycle },
    { event: "ERROR", error: new Error("two\nlines") },
    { event: "PHASE_START" },
    { event: "constructor" },
  ].map((checkpoint) => timeline.generateSummary(checkpoint));
  assert.deepEqual(summaries, [
    'Decision made: {"use":"Clerk"}',
    "Decision made: false",
    'Decision made: {"self":"[Object]"}',
    "Error occurred: two lines",
    "Started phase",
    "constructor",
  ]);
});

test("branches outlast the process", async (t) => {
  const project = scratchProject();
  const first = new TimelineManager(await recordFlow(openManager(t, project)));
  await Promise.all([first.buildTimeline(SESSION), first.jumpTo(2), first.createBranch("kept")]);
  const second = new TimelineManager(openManager(t, project));
  await second.buildTimeline(SESSION);
  assert.equal(second.branches.get("kept").branchPosition, 2);
});
