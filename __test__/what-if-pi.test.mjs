// The real pi, forked against the scripted model.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { TimelineManager, WhatIfAnalyzer } from "retread";
import { isRunning, laboratory, pidIn } from "./support/experiments.mjs";
import { preparePi } from "./support/pi.mjs";
import { answer, call, CART_RUN, result, sessionText, user } from "./support/pi-sessions.mjs";
import { finished, packageRoot } from "./support/processes.mjs";
import { writeFiles } from "./support/scratch.mjs";
import { readTree } from "./support/trees.mjs";

const bash = (command) => ({ tools: [{ name: "bash", args: { command } }] });
const write = (path, content) => ({ name: "write", args: { path, content } });
const textOf = ({ content }) => (Array.isArray(content) ? content.map((part) => part.text).join("") : content);

/** Rules can be added to `script` once the project's path is known. */
async function withPi(t, files) {
  const script = [];
  const pi = await preparePi(t, script);
  const lab = laboratory(t, files, pi.env);
  const importRun = (entries) => {
    writeFiles(lab.outside, { "run.jsonl": sessionText(entries) });
    return lab.json(["import", join(lab.outside, "run.jsonl")]);
  };
  const messagesOf = (branch) => lab.json(["state", branch, "--path", "/messages"]);
  return { ...lab, pi, script, importRun, messagesOf };
}

test("pi breaks a project through bash, bisect names the step, a what-if passes, and restore adopts it", async (t) => {
  const { project, outside, pi, script, json, run, messagesOf } = await withPi(t, {
    "cart.js": "exports.total = (xs) => xs.reduce((a, b) => a + b, 0);\n",
    "test.js": "require('assert').equal(require('./cart').total([1, 2]), 3);\n",
  });
  const loop = "exports.total = (xs) => { let sum = 0; for (const x of xs) sum += x; return sum; };\n";
  script.push(
    {
      match: "tidy up",
      steps: [
        { tools: [write(join(project, "NOTES.md"), "Tidying.\n")] },
        bash("sed -i.bak 's/a + b/a - b/' cart.js"),
        bash("rm cart.js.bak"),
      ],
    },
    {
      match: "use a loop",
      steps: [{ tools: [write("cart.js", loop)] }, bash("pwd"), bash("touch done"), { text: "It is a loop now." }],
    },
    { match: "carry on", steps: [bash("touch continued")] },
  );
  assert.equal((await finished(spawn("pi", ["install", packageRoot], { cwd: outside, env: pi.env }))).status, 0);
  assert.equal((await pi.run(project, "tidy up")).status, 0);
  const [before, sessions] = [readTree(project), await json(["sessions"])];

  const culprit = await json(["bisect", "--", "node", "test.js"]);
  assert.match(culprit.summary, /^bash: sed -i/);
  const asked = pi.requests.length;
  const scenario = await json([
    "whatif",
    "loop",
    "--from",
    String(culprit.index - 1),
    "--decision",
    "use a loop",
    "--check",
    "node test.js",
  ]);
  const { success, usage } = scenario.comparison.comparison;
  assert.deepEqual(
    [scenario.status, success, usage.scenario2.cost > 0],
    ["completed", { scenario1: false, scenario2: true }, true],
  );
  assert.deepEqual([readTree(project), (await json(["sessions"])).length], [before, sessions.length]);

  const shown = pi.requests[asked].messages;
  assert.deepEqual(
    shown.slice(1).map(({ role }) => role),
    ["user", "assistant", "tool", "user"],
  );
  assert.match(JSON.stringify(shown.slice(1)), new RegExp(`retread-scratch-\\w+/${basename(project)}/NOTES.md`));
  assert.equal(JSON.stringify(shown).includes(project), false);
  const stored = await messagesOf("whatif_loop");
  assert.deepEqual(
    [stored.length, textOf(stored.at(-4)).trim(), JSON.stringify(stored).includes("retread-scratch")],
    [11, project, false],
  );
  assert.match(
    (await json(["bisect", "--to", "whatif_loop", "--", "test", "!", "-e", "done"])).summary,
    /^bash: touch done/,
  );

  const { stdout } = await run(["restore", "whatif_loop"]);
  assert.deepEqual(
    [readFileSync(join(project, "cart.js"), "utf8"), Object.keys(readTree(project))],
    [loop, ["NOTES.md", "cart.js", "done", "test.js"]],
  );
  assert.equal((await pi.run(outside, "carry on", ["--session", /pi --session (\S+)/.exec(stdout)[1]])).status, 0);
  assert.deepEqual(
    ["continued" in readTree(project), pi.requests.at(-1).messages.some((it) => textOf(it) === "It is a loop now.")],
    [true, true],
  );
});

test("decisions replace a prompt, and file tools cannot reach the original", async (t) => {
  const { project, outside, pi, script, json, importRun, messagesOf } = await withPi(t, { "a.txt": "real\n" });
  const aimedBack = [
    join(project, "a.txt"),
    `@${project}/new/b.txt`,
    `~/../${basename(project)}/a.txt`,
    "back/a.txt",
    `file://${project}/a.txt`,
  ];
  script.push(
    {
      match: "-reach back",
      steps: [
        bash(`ln -s ${project} back`),
        { tools: [...aimedBack, join(outside, "free.txt")].map((path) => write(path, "x")) },
      ],
    },
    { match: "model error", steps: [{ status: 400 }] },
  );
  await importRun(CART_RUN);
  const before = readTree(project);
  const decisions = ["--decision", "-reach back", "--decision", "model error"];
  const [guarded, failed] = await json(["whatif", "p", "--from", "2", "--files", "current", ...decisions]);
  assert.deepEqual(
    [guarded.branchPoint, guarded.status, failed.status, readTree(project)],
    [0, "completed", "failed", before],
  );
  assert.match(failed.error, /scripted failure/);
  assert.equal(JSON.stringify(pi.requests).includes("add a cart"), false);
  const results = (await messagesOf("whatif_p-1")).filter(({ toolName }) => toolName === "write");
  assert.deepEqual(
    results.map((it) => textOf(it).startsWith("Blocked")),
    [true, true, true, true, true, false],
  );
});

test("a fork follows the whole turn, honours a compaction, and takes another model", async (t) => {
  const { pi, json, run, importRun } = await withPi(t);
  const models = JSON.parse(readFileSync(join(pi.home, ".pi/agent/models.json"), "utf8"));
  models.providers.mock.models.push({ id: "other" });
  writeFiles(pi.home, { ".pi/agent/models.json": JSON.stringify(models) });
  const twoCalls = call("c1", "read", { path: "/shop/a.ts" });
  twoCalls.content.push({ ...twoCalls.content[0], id: "c2" });
  await importRun([
    user("forgotten"),
    answer("also forgotten", { provider: "mock", model: "other" }),
    user("kept prompt"),
    answer("kept answer"),
    { type: "compaction", summary: "the story so far", firstKeptEntryId: "e3", tokensBefore: 9 },
    user("read it"),
    twoCalls,
    result("c1", "read", "one"),
    result("c2", "read", "two in /shop/b.ts"),
    answer("the future"),
  ]);
  assert.match(
    (await run(["whatif", "turn", "--from", "8", "--decision", "go on"])).stderr,
    /no snapshot.*--files current/,
  );
  const fork = (...args) => json(["whatif", ...args, "--files", "current"]);

  assert.equal((await fork("turn", "--from", "8", "--decision", "go on")).branchPoint, 9);
  const shown = pi.requests.at(-1).messages.slice(1).map(textOf).join("|");
  assert.match(
    shown,
    /the story so far[^|]*\|kept prompt\|kept answer\|read it\|\|one\|two in \S+retread-scratch\S+\/b.ts\|go on$/,
  );
  assert.doesNotMatch(shown, /forgotten/);

  const lastAsked = () => [pi.requests.at(-1).model, textOf(pi.requests.at(-1).messages.at(-1))];
  assert.match(
    (await run(["whatif", "again", "--from", "7"])).stdout,
    /To run it: retread --session pi-run whatif again --files current --decision TEXT/,
  );
  assert.match(
    (await run(["whatif", "again", "--model", "nobody/none", "--files", "current"])).stderr,
    /pi exited with status 1.*nobody/,
  );
  assert.equal((await fork("again", "--model", "mock/other")).branchPoint, 5);
  assert.deepEqual(lastAsked(), ["other", "read it"]);
  await fork("first", "--from", "2", "--decision", "anew");
  assert.deepEqual(lastAsked(), ["other", "anew"]);
});

test("a scenario that the library created forks where --from would, once pi is to run it", async (t) => {
  const { manager, json, importRun } = await withPi(t);
  await importRun(CART_RUN);
  const timeline = new TimelineManager(manager);
  await timeline.buildTimeline("pi-run");
  const analyzer = new WhatIfAnalyzer(timeline);
  for (const [fromPosition, expected] of [
    [1, 0],
    [2, 3],
    [3, 3],
  ]) {
    const { name, branchPoint } = await analyzer.createScenario(`at${fromPosition}`, {
      fromPosition,
      alternativeDecision: "go",
    });
    const ran = await json(["whatif", name, "--files", "current"]);
    assert.deepEqual([branchPoint, ran.branchPoint, ran.status], [fromPosition, expected, "completed"]);
  }
});

test("Ctrl-C ends pi and its shell command, and keeps what was recorded", async (t) => {
  const { outside, script, copies, start, importRun, messagesOf } = await withPi(t);
  script.push({ match: "wait", steps: [bash("touch first"), bash(`echo $$ > ${outside}/pid; exec sleep 600`)] });
  await importRun(CART_RUN);
  const child = start(["whatif", "slow", "--decision", "wait", "--files", "current"]);
  const [ended, pid] = [finished(child), await pidIn(join(outside, "pid"))];
  child.kill("SIGINT");
  assert.deepEqual([(await ended).status, isRunning(pid), copies()], [130, false, []]);
  const added = (await messagesOf("whatif_slow")).slice(CART_RUN.length, CART_RUN.length + 4);
  assert.deepEqual(
    added.map(({ role }) => role),
    ["user", "assistant", "toolResult", "assistant"],
  );
});
