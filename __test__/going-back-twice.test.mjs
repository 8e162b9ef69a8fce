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

async function fork(root, { env }, name = "w", from = 2) {
  const words = `whatif ${name} --from ${from} --decision rather --files rebuilt`.split(" ");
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

test("an adopted session knows the steps before its fork as the original does", async (t) => {
  const script = [
    turn("tidy", write("first.js", "first\n")),
    turn("more", ...change("a.js", "other")),
    ...SCRIPT.slice(1),
  ];
  const own = { "a.js": "one\ntwo\nmine\n", "b.js": "one\ntwo\nmine\n" };
  const { agent, json, root, step, work, read: textOf } = await runOn(t, script, own);
  await work("more", ["-c"]);
  const prompt = json("log", "--prompts")[1].index + 1;
  await fork(root, agent, "w", prompt);
  json("use", json("restore", "whatif_w").conversation.sessionId);
  await agent.run(root, "onward", ["-c"]);
  for (const path of Object.keys(own)) assert.equal(json("cat", 2, path).content, own[path], path);
  assert.deepEqual(
    json("summary").files.map((it) => it.path),
    ["b.js", "first.js", "other.js"],
  );
  const check = "grep -q mine a.js && ! grep -q broken b.js";
  assert.equal(json(...BISECT.slice(0, -1), check).index + 1, step(/edit b\.js/));
  await fork(root, agent, "again");
  json("restore", "whatif_again");
  assert.deepEqual(Object.keys(own).map(textOf), Object.values(own));
});

test("a restore keeps the same work in the first of two adopted what-ifs", async (t) => {
  const { agent, json, root, write: save, read: textOf } = await runOn(t);
  save({ "c.js": "one\ntwo\nmine\n" });
  await fork(root, agent);
  json("use", json("restore", "whatif_w").conversation.sessionId);
  await agent.run(root, "onward", ["-c"]);
  await fork(root, agent, "again", json("log", "--prompts")[1].index + 1);
  json("use", json("restore", "whatif_again").conversation.sessionId);
  const { notes } = json("restore", 2);
  assert.deepEqual([textOf("c.js"), notes.filter((it) => /takes back/.test(it.reason))], ["one\ntwo\nmine\n", []]);
});

test("a snapshot after an unrecorded run holds the edits since, for every command", async (t) => {
  const { json, run, write: save, read: textOf } = await runOn(t, [turn("tidy", ...change("a.js", "fine"))]);
  json("summary");
  save({ "c.js": "broken\ntwo\n" });
  assert.match(run(...BISECT).stderr, /No step is at fault: #\d+ fails only with today's version of c\.js/);
  json("snapshot");
  const last = json("log").length;
  assert.deepEqual([json(...BISECT).index + 1, json("blame", "c.js:1").isByPerson], [last, true]);
  assert.deepEqual([json("revert", last).written, textOf("c.js")], [["c.js"], FILES["c.js"]]);
});

test("an undo lands after the turn that the agent has had since", async (t) => {
  const { agent, json, root, step } = await runOn(t);
  json("revert", step(/edit a\.js/));
  await agent.run(root, "onward", ["-c"]);
  json("restore", "--undo");
  assert.match(json("log").at(-1).summary, /^Undid/);
});

test("a turn between two snapshots is rebuilt for blame", async (t) => {
  const { agent, json, root, step } = await runOn(t);
  await fork(root, agent);
  json("use", json("restore", "whatif_w").conversation.sessionId);
  await agent.run(root, "onward", ["-c"]);
  json("snapshot");
  assert.equal(json("blame", "b.js:1").index + 1, step(/edit b\.js/));
});

test("commands follow an adopted what-if once the agent carries on, unless another is chosen", async (t) => {
  const { agent, json, root, step } = await runOn(t);
  await fork(root, agent);
  const [original, adopted] = [json("summary").sessionId, json("restore", "whatif_w").conversation.sessionId];
  assert.equal(json("summary").sessionId, original);
  await agent.run(root, "onward", ["-c"]);
  assert.deepEqual([json("blame", "b.js:1").index + 1, json("summary").sessionId], [step(/edit b\.js/), adopted]);
  json("use", original);
  assert.equal(json("summary").sessionId, original);
});

for (const first of ["git status --short", "node -p 1"]) {
  test(`an adoption leaves a file that only the person changed, before the run and between turns, beside \`${first}\``, async (t) => {
    const script = [turn("tidy", bash(first)), ...SCRIPT.slice(1)];
    const { agent, json, root, run, write: save, read: textOf } = await runOn(t, script, { "c.js": "before\n" });
    save({ "c.js": "before\nbetween\n" });
    await agent.run(root, "onward", ["-c"]);
    const { stdout } = run("restore", 2, "--files", "rebuilt", "--dry-run");
    assert.match(stdout, /c\.js: it (had uncommitted work|was rebuilt by guessing, and may lack work of yours)/);
    await fork(root, agent);
    assert.deepEqual(
      [json("restore", "whatif_w").written, textOf("c.js")],
      [["b.js", "other.js"], "before\nbetween\n"],
    );
  });
}

for (const [name, isNamed] of [
  ["'a.js'", true],
  ["'a' + '.js'", false],
]) {
  test(`a what-if knows of a script on ${name}, though the file was edited after the run`, async (t) => {
    const script = [turn("tidy", bash(`node -e "fs.writeFileSync(${name}, 'broken')"`)), SCRIPT[1]];
    const { agent, json, root, write: save } = await runOn(t, script);
    save({ "a.js": "broken\nmine\n" });
    const words = [
      "whatif",
      "w",
      "--from",
      "2",
      "--decision",
      "rather",
      "--files",
      "rebuilt",
      "--check",
      BISECT.at(-1),
    ];
    const { stdout, stderr } = await finished(startRetread(root, words, { env: agent.env }));
    const { notes, skipped } = json("restore", "whatif_w", "--files", "rebuilt");
    if (isNamed) {
      assert.match(stdout, /Check: failed.*Check: passed/);
      assert.ok(notes.some((it) => it.path === "a.js" && /edits of yours may go/.test(it.reason)));
    } else {
      assert.match(stderr, /a\.js \(#4\)\. The original is checked without that/);
      assert.match(skipped[0].reason, /^you or #4 changed it/);
    }
  });
}

test("an adoption names the work that an undo since its fork had brought back", async (t) => {
  const { agent, json, root, write: save } = await runOn(t);
  save({ "a.js": "broken\ntwo\nmine\n" });
  json("restore", 2, "--files", "rebuilt");
  await agent.run(root, "onward", ["-c"]);
  json("restore", "--undo");
  await fork(root, agent, "w", json("log", "--prompts")[1].index + 1);
  assert.match(
    json("restore", "whatif_w").notes.findLast((it) => it.path === "a.js").reason,
    /takes back your restore/,
  );
});

test("a second adoption takes back the first, and keeps the person's work", async (t) => {
  const script = [
    SCRIPT[0],
    turn("rather", ...change("b.js", "first"), write("first.js", "first\n")),
    turn("lots", write("1.js", "1")),
  ];
  const { agent, json, root, write: save, read: textOf } = await runOn(t, script);
  await fork(root, agent);
  const first = json("restore", "whatif_w").conversation.file;
  save({ "b.js": "first\ntwo\nmine\n", "c.js": "mine\n" });
  const words = "whatif second --from 2 --decision lots --files rebuilt".split(" ");
  await finished(startRetread(root, words, { env: agent.env }));
  const { written, deleted } = json("restore", "whatif_second");
  assert.deepEqual([written, deleted], [["1.js", "b.js"], ["first.js"]]);
  assert.deepEqual(["b.js", "c.js"].map(textOf), ["one\ntwo\nmine\n", "mine\n"]);
  json("restore", "whatif_second");
  assert.equal(json("restore", "--undo").conversation.file, first);
});

test("a second adoption does not claim to take back the edits that it keeps", async (t) => {
  const script = [turn("tidy", ...change("a.js", "broken")), turn("rather", ...change("b.js", "first"))];
  const { agent, json, read: textOf, root, sh } = await runOn(t, script);
  await fork(root, agent);
  json("whatif", "second", "--from", 2, "--files", "rebuilt", "--", "touch", "other.js");
  json("restore", "whatif_w");
  sh("printf 'three\\nmine\\n' >> b.js");
  const notes = json("restore", "whatif_second").notes.filter(({ path }) => path === "b.js");
  assert.deepEqual(
    [textOf("b.js"), notes.map(({ reason }) => reason)],
    ["one\ntwo\nthree\nmine\n", ["this takes back what an earlier what-if did"]],
  );
});

test("an adopted session has its what-if's edits as its own, and no guess of the copy's as its past", async (t) => {
  const { agent, json, root, run, write: save } = await runOn(t, SCRIPT, { "notes.txt": "notes\nfirst\n" });
  save({ "notes.txt": "notes\nlater\n" });
  await fork(root, agent);
  const adopted = json("restore", "whatif_w").conversation.sessionId;
  await agent.run(root, "onward", ["-c"]);
  assert.match(run("cat", 1, "notes.txt").stderr, /unknown/);
  assert.match(run("blame", "notes.txt").stdout, /^there by #\d+ +1 ~ notes/);
  assert.deepEqual(
    json("sessions", "--file", "other.js").map((it) => it.sessionId),
    [adopted],
  );
});

test("an adoption keeps a formatter's change that may hold the person's work, and says how it goes", async (t) => {
  const format = bash(`node -e "for (f of ['a', 'c']) fs.appendFileSync(f + '.js', ';')"`);
  const own = { "c.js": "one\ntwo\nmine\n" };
  const script = [turn("tidy", ...change("a.js", "broken"), format), turn("rather", ...change("a.js", "fine"))];
  const { agent, json, read: textOf, root } = await runOn(t, script, own);
  await fork(root, agent);
  const { skipped, disputedCommand } = json("restore", "whatif_w");
  assert.deepEqual([textOf("a.js").split("\n")[0], textOf("c.js")], ["fine", `${own["c.js"]};`]);
  assert.match(skipped.find(({ path }) => path === "c.js").reason, /stays, and may hold work of yours/);
  json(...disputedCommand.split(" ").slice(1));
  assert.equal(textOf("c.js"), FILES["c.js"]);
});

test("one undo takes back a restore or a revert together with its offer of the guesses", async (t) => {
  const script = [turn("tidy", ...change("a.js", "broken"), bash(`node -e "fs.appendFileSync('b' + '.js', ';')"`))];
  const { json, sh, step } = await runOn(t, script);
  const before = sh("cat *.js");
  for (const words of [
    ["restore", step(/read a\.js/)],
    ["revert", `2..${step(/node/)}`],
  ]) {
    const { written, rebuiltCommand, disputedCommand } = json(...words);
    assert.deepEqual(
      [written, json(...(rebuiltCommand ?? disputedCommand).split(" ").slice(1)).written.includes("b.js")],
      [["a.js"], true],
    );
    json("restore", "--undo");
    assert.equal(sh("cat *.js"), before);
  }
});

test("an adoption keeps the lines of a disputed change that the what-if did not touch", async (t) => {
  const rewrite = bash(
    `node -e "f = 'a' + '.js'; fs.writeFileSync(f, fs.readFileSync(f, 'utf8').replace('one', 'broken'))"`,
  );
  const script = [turn("tidy", rewrite), turn("rather", ...change("a.js", "fine"))];
  const { agent, json, read: textOf, root } = await runOn(t, script, { "a.js": "one\ntwo\nmine\n" });
  await fork(root, agent);
  json("restore", "whatif_w");
  assert.equal(textOf("a.js"), "fine\ntwo\nmine\n");
});

test("no answer says that an edit came before the run, if it may have come between turns", async (t) => {
  const script = [turn("tidy", ...change("a.js", "fine")), turn("onward", ...change("b.js", "fine"))];
  const { agent, json, root, run, write: save } = await runOn(t, script);
  save({ "b.js": "one\ntwo\nbroken\n" });
  await agent.run(root, "onward", ["-c"]);
  assert.match(run(...BISECT).stderr, /from before the run, or is your edit of b\.js before #8/);
  assert.match(run("restore", 2, "--files", "rebuilt", "--dry-run").stdout, /perhaps not as they were: b\.js/);
  const [, old, mine] = json("blame", "b.js");
  assert.deepEqual([old.isFromStart, mine.isFromStart, mine.isByPerson, mine.index + 1], [true, false, true, 8]);
});

test("a revert from the first step takes the whole run back", async (t) => {
  const { json } = await runOn(t);
  const { written, deleted } = json("revert", `1..${json("log").length}`);
  assert.deepEqual([written, deleted], [["a.js"], ["kept.js", "new.js"]]);
});

test("a restore fails if it writes none of the files that were asked for", async (t) => {
  const { run, step } = await runOn(t, [turn("tidy", read("a.js"), bash("sed -i s/one/1/ b.js"))]);
  const statusOf = (...words) => run("restore", step(/read a\.js/), ...words).status;
  assert.deepEqual([statusOf(), statusOf("b.js"), statusOf("--files", "rebuilt"), statusOf()], [1, 1, 0, 0]);
});

test("a restore does not take a file that was only saved again for an edited one", async (t) => {
  const { json, sh } = await runOn(t, [turn("tidy", bash("sed -i s/one/1/ b.js"))]);
  sh("touch b.js");
  const reasons = json("restore", 2, "--files", "rebuilt").notes.map(({ reason }) => reason);
  assert.ok(reasons.includes("it was saved after the last step, so edits of yours may go too"), reasons.join());
  assert.ok(!reasons.join().includes("takes back your edits"));
});

test("an undo that leaves an adopted session reads the turn that it has had since", async (t) => {
  const { agent, json, read: textOf, root } = await runOn(t);
  await fork(root, agent);
  const [original, adopted] = [json("summary").sessionId, json("restore", "whatif_w").conversation.sessionId];
  await agent.run(root, "onward", ["-c"]);
  json("restore", "--undo");
  assert.deepEqual([json("summary").sessionId, textOf("b.js")], [original, "broken\ntwo\n"]);
  json("snapshot");
  assert.equal(json("blame", "b.js:1").sourceSession, adopted);
});

for (const isListedFirst of [true, false]) {
  test(`an adoption with --files rebuilt ${isListedFirst ? "keeps" : "takes back"} a formatted file that \`git status\` listed ${isListedFirst ? "before" : "only after"}`, async (t) => {
    const calls = [bash("git status --short"), bash(`node -e "fs.appendFileSync('c' + '.js', ';')"`)];
    const script = [turn("tidy", ...(isListedFirst ? calls : calls.toReversed())), SCRIPT[1]];
    const { agent, json, root, read: textOf } = await runOn(t, script, isListedFirst ? { "c.js": "mine\n" } : {});
    await fork(root, agent);
    json("restore", "whatif_w", "--files", "rebuilt");
    assert.equal(textOf("c.js"), isListedFirst ? "mine\n;" : FILES["c.js"]);
  });
}
