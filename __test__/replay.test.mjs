import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { ReplayEngine, TimelineManager } from "retread";
import { MANAGERS, recordFlow, SESSION, stateAt } from "./support/flows.mjs";

const EVENTS = [
  "replay_started",
  "replay_complete",
  "step",
  "step_back",
  "paused",
  "paused_on_decision",
  "paused_on_error",
  "paused_on_breakpoint",
  "resumed",
  "stopped",
];
const STRAIGHT_THROUGH = { pauseOnDecision: false, pauseOnError: false };

for (const [kind, makeManager] of Object.entries(MANAGERS)) {
  /** `heard()` takes the events since its last call. */
  const prepare = async (t, options) => {
    const timeline = new TimelineManager(await recordFlow(makeManager(t)));
    await timeline.buildTimeline(SESSION);
    const [engine, log] = [new ReplayEngine(timeline, { speed: Infinity, ...options }), []];
    for (const event of EVENTS)
      engine.on(event, (data) => log.push(`${event} ${data.step ?? data.position ?? data.steps}`));
    return { engine, timeline, heard: () => log.splice(0).join(", ") };
  };

  describe(`a replay on ${kind}`, () => {
    test("pauses on decisions and errors, then completes", async (t) => {
      const { engine, heard } = await prepare(t, { autoPlay: true });
      const state = await engine.startReplay();
      assert.deepEqual(state, {
        isPlaying: true,
        isPaused: true,
        currentStep: 3,
        totalSteps: 8,
        startPosition: 0,
        endPosition: 7,
      });
      assert.equal(heard(), "replay_started 0, step 1, step 2, step 3, paused 3, paused_on_decision 3");
      await engine.resume();
      assert.equal(heard(), "resumed 3, step 4, step 5, paused 5, paused_on_error 5");
      await engine.resume();
      assert.equal(heard(), "resumed 5, step 6, step 7, replay_complete 7");
    });

    test("steps by hand within its range, with the changes of each step", async (t) => {
      const { engine, timeline, heard } = await prepare(t);
      await engine.startReplay({ from: 1, to: 2 });
      assert.deepEqual(await engine.stepBack(), { atBeginning: true });
      const { state, changes } = await engine.step();
      assert.deepEqual(
        [state, changes[0], timeline.currentPosition],
        [stateAt(2), { op: "replace", path: "/step", value: 2 }, 2],
      );
      assert.deepEqual([await engine.step(), (await engine.stepBack()).state], [{ atEnd: true }, stateAt(1)]);
      assert.equal(heard(), "replay_started 1, step 2, replay_complete 2, step_back 1");
    });

    test("checks its range and speed", async (t) => {
      const { engine } = await prepare(t);
      assert.equal((await engine.startReplay({ to: 0 })).totalSteps, 1);
      assert.equal((await engine.startReplay({ to: 99 })).endPosition, 7);
      await assert.rejects(engine.startReplay({ from: 3, to: 2 }), /before from/);
      await assert.rejects(engine.startReplay({ from: 8 }), { message: "Invalid position: 8" });
      for (const speed of [0, -1, NaN, "2", undefined])
        assert.throws(() => engine.setSpeed(speed), { code: "INVALID_ARGUMENT" });
      engine.setSpeed(2);
      assert.equal(engine.calculateDelay(), 250);
      await engine.startReplay({ timing: "recorded" });
      assert.equal(engine.calculateDelay(), 1500);
    });

    test("has one loop, which a stop, a pause or a new speed wakes at once", async (t) => {
      const { engine, heard } = await prepare(t, { ...STRAIGHT_THROUGH, speed: 1e-6 });
      const waiting = () => new Promise((done) => engine.on("step", () => setImmediate(done)));
      for (const [interrupt, expected] of [
        ["stop", "stopped"],
        ["pause", "paused"],
      ]) {
        await engine.startReplay();
        const loops = [engine.play(), engine.play()];
        await waiting().then(() => engine[interrupt]());
        await Promise.all(loops);
        assert.equal(heard(), `replay_started 0, step 1, ${expected} 1`);
      }
      await Promise.all([engine.resume(), engine.play(), waiting().then(() => engine.setSpeed(Infinity))]);
      assert.equal(heard(), "resumed 1, step 2, step 3, step 4, step 5, step 6, step 7, replay_complete 7");
    });

    test("no step follows a pause made while one is loading", async (t) => {
      const { engine, timeline, heard } = await prepare(t);
      await engine.startReplay();
      timeline.checkpointManager.loadCheckpoint = () => engine.state.isPaused || engine.pause();
      const playing = engine.play();
      if (kind === "our store") engine.pause();
      await playing;
      assert.deepEqual([heard(), timeline.currentPosition], ["replay_started 0, paused 0", 0]);
    });

    test("breakpoints pause on an event, a change or a predicate", async (t) => {
      const breakpoints = [
        { event: "PHASE_START" },
        { path: "/variables/provider" },
        { path: "/filesCreated", when: ({ state }) => state.step > 5 },
      ];
      const { engine } = await prepare(t, { ...STRAIGHT_THROUGH, breakpoints });
      const hits = [];
      engine.on("paused_on_breakpoint", ({ position, breakpoint }) =>
        hits.push([position, breakpoints.indexOf(breakpoint)]),
      );
      for (await engine.startReplay(); engine.state.isPlaying;) await engine.play();
      assert.deepEqual(hits, [
        [1, 0],
        [3, 1],
        [6, 2],
      ]);
    });

    test("a listener can unsubscribe, and one that throws stops nothing", async (t) => {
      const { engine } = await prepare(t, { ...STRAIGHT_THROUGH, autoPlay: true });
      const warned = once(process, "warning");
      let calls = 0;
      const unsubscribe = engine.on("step", () => {
        unsubscribe();
        throw new Error(`call ${++calls}`);
      });
      assert.deepEqual([(await engine.startReplay()).currentStep, calls, (await warned)[0].message], [7, 1, "call 1"]);
    });
  });
}
