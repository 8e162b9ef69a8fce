// The person tries a restore or an adoption on an unrecorded run, thinks again, and the agent carries on.
import assert from "node:assert/strict";
import { test } from "node:test";
import { preparePi } from "./support/pi.mjs";
import { finished, startRetread } from "./support/processes.mjs";
import { bash, edit, importedRun, read, turn, write } from "./support/unrecorded.mjs";
import { repository } from "./support/workspace.mjs";

const FILES = { "a.js": "one\ntwo\n", "b.js": "one\ntwo\n", "c.js": "one\ntwo\n" };
const change = (path, to) => [read(path), edit(path, "one", to)];
const SCRIPT = [
  turn("tidy", ...change("a.js", "broken"), write("new.js", "new\n"), write("kept.js", "new\n")),
  turn("rather", write("other.js", "other\n")),
  turn("onward", ...change("b.js", "broken")),
  turn("lots", ...["1", "2", "3", "4", "5"].map((name) => write(`${name}.js`, name))),
];
const BISECT = ["bisect", "--files", "rebuilt", "--", "sh", "-c", "! grep -q broken *.js"];

function runOn(t, script = SCRIPT, own = {}) {
  const project = repository(t, FILES);
  project.write(own);
  return importedRun(t, preparePi, project, script);
}

async function fork(root, { env }) {
  const words = "whatif w --from 2 --decision rather --files rebuilt".split(" ");
  const { status, stderr } = await finished(startRetread(root, words, { env }));
  assert.equal(status, 0, stderr);
}

test("bisect passes over a fault that a revert has mended", async (t) => {
  const { json, step, work } = await runOn(t);
  await work("lots", ["-c"]);
  json("revert", step(/edit a\.js/));
  await work("onward", ["-c"]);
  assert.equal(json(...BISECT).index + 1, step(/edit b\.js/));
});

test("a restore that was undone counts for nothing in a bisect or a summary", async (t) => {
  const { json, step, work } = await runOn(t);
  const told = () =>
    (({ files, signals }) => [files.map((it) => [it.path, it.edits]), signals.map((it) => it.text)])(json("summary"));
  const before = told();
  for (const words of [
    ["revert", step(/edit a\.js/)],
    ["restore", 2, "--files", "rebuilt"],
  ]) {
    json(...words);
    json("restore", "--undo");
  }
  assert.deepEqual(told(), before);
  await work("lots", ["-c"]);
  assert.equal(json(...BISECT).index + 1, step(/edit a\.js/));
});

test("a second restore names the edits that the first took back and its undo returned", async (t) => {
  const { json, write: save } = await runOn(t);
  save({ "a.js": "broken\ntwo\nmine\n", "c.js": "one\ntwo\nmine\n" });
  const named = () =>
    json("restore", 2, "--files", "rebuilt")
      .notes.filter((it) => /you/.test(it.reason))
      .map((it) => it.path)
      .sort();
  assert.deepEqual([...new Set(named())], ["a.js", "c.js"]);
  json("restore", "--undo");
  assert.deepEqual([...new Set(named())], ["a.js", "c.js"]);
});

test("an adoption deletes what the run's writes made, unless the person has edited it", async (t) => {
  const { agent, json, root, write: save } = await runOn(t);
  save({ "kept.js": "new\nmine\n" });
  const { skipped } = json("restore", 2, "--files", "rebuilt", "--dry-run");
  assert.deepEqual(
    skipped.map((it) => [it.path, /revert/.test(it.reason)]),
    [
      ["kept.js", false],
      ["new.js", true],
    ],
  );
  await fork(root, agent);
  const done = json("restore", "whatif_w");
  assert.deepEqual([done.deleted, done.skipped.map((it) => it.path)], [["new.js"], ["kept.js"]]);
});

test("a merge that was undone is no part of the next adoption", async (t) => {
  const { agent, json, root } = await runOn(t);
  await fork(root, agent);
  json("restore", "whatif_w", "--merge");
  json("restore", "--undo");
  json("use", json("restore", "whatif_w").conversation.sessionId);
  await agent.run(root, "onward", ["-c"]);
  const steps = json("log");
  assert.deepEqual(
    steps.filter((it) => it.event === "SNAPSHOT"),
    [],
  );
  assert.match(steps[json(...BISECT).index].summary, /edit b\.js/);
});

test("uncommitted work that `git status` listed and the run then destroyed is not taken for git's file", async (t) => {
  const destroy = [write("a.js", "agent\n"), bash("rm b.js"), bash("git checkout -- c.js")];
  const own = Object.fromEntries(Object.keys(FILES).map((path) => [path, "mine\n"]));
  const {
    agent,
    json,
    root,
    run,
    step,
    read: textOf,
  } = await runOn(t, [turn("tidy", bash("git status --short"), ...destroy), SCRIPT[1]], own);
  for (const path of Object.keys(FILES)) assert.match(run("cat", 2, path).stderr, /is unknown/, path);
  assert.equal(json("cat", step(/checkout/), "c.js").content, FILES["c.js"]);
  assert.match(run("revert", step(/write a\.js/)).stdout, /skipped a\.js: it had uncommitted work/);
  await fork(root, agent);
  const { notes } = json("restore", "whatif_w");
  assert.deepEqual(
    notes.filter((it) => /had uncommitted work/.test(it.reason)).map((it) => it.path),
    ["a.js", "b.js"],
  );
  assert.equal(textOf("a.js"), FILES["a.js"]);
});
