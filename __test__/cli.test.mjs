import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { TimelineManager, WhatIfAnalyzer } from "retread";
import { recordFlow, SESSION, stateAt } from "./support/flows.mjs";
import { answer, CART_RUN, sessionText, user } from "./support/pi-sessions.mjs";
import { bin, cleanEnv, retread, retreadJson } from "./support/processes.mjs";
import { openManager, scratchProject, storeOf } from "./support/scratch.mjs";
import { matchCommands } from "./support/snapshot.mjs";
import { openTerminal } from "./support/terminal.mjs";

async function flowProject(t) {
  const project = scratchProject();
  const manager = await recordFlow(openManager(t, project));
  const timeline = new TimelineManager(manager);
  await timeline.buildTimeline(SESSION);
  const results = {
    success: true,
    duration: 28_000,
    filesCreated: ["middleware.ts"],
    tests: "5 passing",
    usage: { input: 90, cost: 0.1 },
  };
  const analyzer = new WhatIfAnalyzer(timeline, { executeFromState: () => results });
  await analyzer.runScenario(
    (await analyzer.createScenario("clerk", { fromPosition: 3, alternativeDecision: "Use Clerk" })).id,
  );
  return project;
}

function importedProject(entries) {
  const project = scratchProject({ "run.jsonl": sessionText(entries) });
  retreadJson(project, ["import", "run.jsonl"]);
  return project;
}

test("importing, listing and deleting sessions", () => {
  const project = scratchProject({
    "cart.jsonl": sessionText(CART_RUN),
    "torn.jsonl": sessionText([user("hello"), answer("hi")], { id: "torn" }).slice(0, -9),
    "notes.md": "# Notes",
  });
  matchCommands("sessions", project, [
    "import cart.jsonl",
    "import cart.jsonl notes.md torn.jsonl",
    "sessions",
    "use pi",
    "use nope",
    "show",
    "diff 5 6",
    "state 3 --path /usage",
    "rm tor",
    "rm torn",
    "sessions",
  ]);
});

test("walking, branching and comparing", async (t) => {
  matchCommands("navigation", await flowProject(t), [
    "forward",
    "goto 4",
    "back",
    "show",
    "goto 9",
    "goto -1",
    "branch try",
    "branch try",
    "branches",
    "switch nope",
    "goto main:2",
    "switch try",
    "switch main",
    "replay 3 6",
    "replay 6 3",
    "replay --speed 0",
    "diff 4 6",
    "diff",
    "diff try try",
    "state --path /nope",
    "compare original clerk",
    "compare clerk nope",
    "jump",
  ]);
});

test("--json prints what the library returns", async (t) => {
  const project = await flowProject(t);
  const timeline = new TimelineManager(openManager(t, project));
  await timeline.buildTimeline(SESSION);
  assert.deepEqual(retreadJson(project, ["goto", "3"]), await timeline.jumpTo(2));
  assert.deepEqual(retreadJson(project, ["show"]), {
    sessionId: SESSION,
    current: timeline.getCurrentPosition(),
    timeline: timeline.timeline,
    branches: timeline.listBranches(),
  });
  assert.deepEqual(retreadJson(project, ["state", timeline.timeline[5].checkpointId]), stateAt(5));
  const scenario = retreadJson(project, [
    "whatif",
    "other",
    "--from",
    "4",
    "--decision",
    "Roll our own",
    "--input",
    "seats=5",
    "--input",
    "plan=a=b",
  ]);
  assert.deepEqual([scenario.branchPoint, scenario.alternativeInputs], [3, { seats: 5, plan: "a=b" }]);
  assert.deepEqual(new WhatIfAnalyzer(timeline).scenarios.get(scenario.id), scenario);
});

test("a command that only reads makes no store", () => {
  const project = scratchProject();
  assert.deepEqual(
    [retread(project, ["show"]).status, retreadJson(project, ["sessions"]), existsSync(storeOf(project))],
    [1, [], false],
  );
});

test("the views fit any width, with wide characters, and send no control character", async (t) => {
  const hostile = importedProject([user("地図を見る 🛒 \x1b]0;title\x07\x9b2J ".repeat(6))]);
  const cells = (line) => [...line].reduce((sum, character) => sum + (/[\u3040-\u9fff🛒]/u.test(character) ? 2 : 1), 0);
  for (const [project, command] of [
    [hostile, "show"],
    [hostile, "diff"],
    [hostile, "replay"],
    [await flowProject(t), "compare clerk"],
  ]) {
    for (const columns of [1, 12, 31, 60, 200]) {
      const { status, stdout } = retread(project, command.split(" "), { env: { COLUMNS: String(columns) } });
      const lines = stdout.trimEnd().split("\n");
      assert.ok(status === 0 && lines.every((line) => cells(line) <= columns && !/\p{Cc}/u.test(line)), stdout);
      assert.ok(new Set(lines.filter((line) => line.startsWith("║")).map(cells)).size <= 1, stdout);
    }
  }
  assert.doesNotMatch(retread(hostile, ["state"]).stdout.replaceAll("\n", ""), /\p{Cc}/u);
});

test("output into head is quiet, and into a slow pipe is whole", () => {
  const project = importedProject([user("x".repeat(500_000))]);
  const piped = (reader) =>
    execFileSync("bash", ["-c", `set -o pipefail; "$0" "$1" state 2>&1 | ${reader}`, process.execPath, bin], {
      cwd: project,
      env: cleanEnv(project),
      encoding: "utf8",
    });
  assert.equal(piped("head -1"), "{\n");
  assert.equal(JSON.parse(piped("(sleep 0.3; cat)")).messages[0].content[0].text.length, 500_000);
});

test("a terminal gets colour unless NO_COLOR is set", async (t) => {
  const project = importedProject(CART_RUN);
  const hasColor = async (env) => (await openTerminal(t, project, ["show"], { env }).exit()).raw.includes("\x1b[36m");
  assert.deepEqual([await hasColor(), await hasColor({ NO_COLOR: "1" })], [true, false]);
});

test("replay takes keys on a terminal and gives it back", async (t) => {
  const project = await flowProject(t);
  const terminal = openTerminal(t, project, ["replay", "--speed", "64"]);
  await terminal.waitFor(/Position: 4\/8[^]*Paused on a decision/);
  for (const [key, expected] of [
    [" ", /6\/8[^]*Paused on an error/],
    ["G", /8\/8[^]*Finished/],
    ["g", /1\/8[^]*Paused/],
    ["\x1b[C", /2\/8/],
    ["l", /3\/8/],
    ["\x1b[D", /2\/8/],
    ["-", /speed 32x/],
  ]) {
    terminal.press(key);
    await terminal.waitFor(expected);
  }
  terminal.press("\x03");
  const { status, isRestored } = await terminal.exit();
  assert.deepEqual([status, isRestored, retreadJson(project, ["show"]).current.index], [130, true, 1]);
});

test("a branch can be reached whatever it is called, and never hides a checkpoint", () => {
  const project = importedProject(CART_RUN);
  const place = (name) => {
    const { branch, index } = retreadJson(project, ["show", name]).current;
    return [branch, index + 1];
  };
  const second = retreadJson(project, ["show", "2"]).current.checkpoint.checkpointId;
  const free = ["2024", "1.5", "#99", "main:99", "cp_12", "nowhere:1", "end:"];
  const taken = ["2", "main:2", second];
  for (const name of [...free, ...taken]) {
    retreadJson(project, ["goto", "main:3"]);
    retreadJson(project, ["branch", name]);
  }
  retreadJson(project, ["switch", "main"]);
  for (const name of free) assert.deepEqual(place(name), [name, 3]);
  for (const name of taken) assert.deepEqual(place(name), ["main", 2]);
  for (const name of [...free, ...taken]) {
    assert.deepEqual(place(`${name}:`), [name, 3]);
    assert.deepEqual(place(`${name}:1`), [name, 1]);
  }
  assert.equal(retreadJson(project, ["replay", "1", "2024"]).length, 3);
});

test("--help puts every command under what it is for", () => {
  const { stdout } = retread(scratchProject(), ["--help"]);
  assert.match(stdout, /\[COMMAND\]\n\nRecord and share runs:\n {2}import /);
  assert.match(stdout, /\n\nSave and get back files:\n {2}snapshot .*\n {2}restore /);
  assert.equal(stdout.match(/^[A-Z][a-z ]+:\n {2}[a-z]/gm).length, 8);
});
