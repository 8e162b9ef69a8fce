// The person and the agent go on after an unrecorded run has been imported.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { prepareClaude } from "./support/claude.mjs";
import { preparePi } from "./support/pi.mjs";
import { finished, startRetread } from "./support/processes.mjs";
import { bash, edit, importedRun, read, turn, write } from "./support/unrecorded.mjs";
import { repository } from "./support/workspace.mjs";

const FILES = { "a.js": "one\ntwo\n", "b.js": "one\ntwo\n", "mine.js": "old\n" };
const change = (path, to) => [read(path), edit(path, "one", to)];
const SCRIPT = [
  turn("tidy", bash("git status --short"), ...change("a.js", "first")),
  turn("more", ...change("b.js", "broken")),
  turn("rather", write("c.js", "c\n"), write("notes.md", "the what-if's\n")),
  turn("onward", write("d.js", "d\n")),
];
const UNSAVED = "this takes back your edits since the last step";
const bisect = (line) => ["bisect", "--files", "rebuilt", "--", "sh", "-c", line];

function runOn(t, own = {}, prepare = preparePi, script = SCRIPT) {
  const project = repository(t, FILES);
  project.write(own);
  return importedRun(t, prepare, project, script);
}

async function fork(root, { env }) {
  const words = "whatif w --from 2 --decision rather --files rebuilt".split(" ");
  const { status, stderr } = await finished(startRetread(root, words, { env }));
  assert.equal(status, 0, stderr);
}

for (const [name, prepare] of Object.entries({ pi: preparePi, "Claude Code": prepareClaude })) {
  test(`a command knows of the turn that ${name} has had since the import`, async (t) => {
    const { agent, json, root, step } = await runOn(t, {}, prepare);
    const { sessionId } = json("summary");
    await agent.run(root, "more", ["-c"]);
    assert.equal(json(...bisect("! grep -q broken b.js")).index + 1, step(/edit b\.js/i));
    await agent.run(root, "onward");
    assert.deepEqual([json("summary").sessionId, json("sessions").length], [sessionId, 2]);
  });

  test(`what an adoption keeps stays its author's, with ${name}`, async (t) => {
    const { agent, json, root, step, work, write: save, read: textOf } = await runOn(t, {}, prepare);
    await work("more", ["-c"]);
    const [original, edited] = [json("summary").sessionId, step(/edit b\.js/i)];
    save({ "mine.js": "old\nmine\n", "new.js": "mine\n" });
    await fork(root, agent);
    json("use", json("restore", "whatif_w", "--merge").conversation.sessionId);
    await agent.run(root, "onward", ["-c"]);
    for (const line of ["mine.js:2", "new.js:1"]) assert.equal(json("blame", line).isByPerson, true, line);
    const { sourceSession, sourceId } = json("blame", "b.js:1");
    assert.deepEqual(
      [sourceSession, sourceId],
      [original, json("--session", original, "log")[edited - 1].checkpointId],
    );
    const { written, deleted } = json("revert", `2..${json("log").length}`);
    assert.deepEqual([written, deleted.includes("d.js")], [["a.js", "b.js"], true]);
    assert.deepEqual(["mine.js", "new.js"].map(textOf), ["old\nmine\n", "mine\n"]);
  });
}

test("a restore and an adoption name the later edits that they replace, once", async (t) => {
  const { agent, json, root, write: save } = await runOn(t, { "notes.md": "mine\n" });
  const named = (...words) =>
    json("restore", ...words)
      .notes.filter(({ reason }) => /your/.test(reason))
      .map(({ path, reason }) => [path, reason]);
  assert.deepEqual(named(5, "--dry-run"), []);
  save({ "a.js": "first\ntwo\nlater\n", "notes.md": "mine\nlater\n" });
  assert.deepEqual(named(5, "--dry-run"), [["a.js", UNSAVED]]);
  await fork(root, agent);
  const expected = ["a.js", "notes.md"].map((path) => [path, UNSAVED]);
  assert.deepEqual([named("whatif_w", "--dry-run"), named("whatif_w")], [expected, expected]);
});

test("uncommitted work that `git status` has listed is in a copy, though its file was edited again", async (t) => {
  const { json, run, step, work, write: save, read: textOf } = await runOn(t, { "mine.js": "helper\n" });
  await work("more", ["-c"]);
  save({ "mine.js": "helper\nlater\n" });
  const { stdout, stderr } = run(...bisect("grep -q helper mine.js && ! grep -q broken b.js"));
  assert.match(stderr, /1 unknown\. Edited later, and perhaps not as they were: mine\.js\. /);
  assert.match(stdout, new RegExp(`First failing checkpoint: #${step(/edit b\.js/)} `));
  json("restore", 2, "--files", "rebuilt");
  assert.equal(textOf("mine.js"), "helper\nlater\n");
});

test("where git's version stands in for a file that was edited since, the answer says so", async (t) => {
  const script = [turn("tidy", ...change("a.js", "first"))];
  const { json, run, write: save } = await runOn(t, { "mine.js": "helper\n" }, preparePi, script);
  save({ "mine.js": "broken\n" });
  assert.match(run(...bisect("! grep -q broken mine.js")).stderr, /as they were: mine\.js[^]*`retread snapshot` adds/);
  const { grades, notes } = json("restore", 2, "--files", "rebuilt", "--dry-run");
  assert.deepEqual(grades.editedSince, ["mine.js"]);
  assert.match(notes.find(({ path }) => path === "mine.js").reason, /may lack work of yours/);
  json("snapshot");
  assert.match(run(...bisect("! grep -q broken mine.js")).stdout, /These changes are your own[^]*M mine\.js/);
});

test("blame says that a command may have changed the file", async (t) => {
  const { run, write: save } = await runOn(t, {}, preparePi, [turn("tidy", bash("node -p 1"))]);
  save({ "a.js": "later\ntwo\n" });
  assert.match(run("blame", "a.js:1").stderr, /A command may also have changed these, unless you did: a\.js \(#4\)/);
});

test("a restore into an adopted what-if keeps the work that its guessed start lacked", async (t) => {
  const script = [turn("tidy", ...change("a.js", "first")), ...SCRIPT.slice(1)];
  const { agent, json, root, write: save, read: textOf } = await runOn(t, { "mine.js": "helper\n" }, preparePi, script);
  save({ "mine.js": "helper\nlater\n", "new.js": "mine\n" });
  await fork(root, agent);
  json("use", json("restore", "whatif_w").conversation.sessionId);
  await agent.run(root, "more", ["-c"]);
  assert.equal(json("summary").files.find(({ path }) => path === "mine.js").editsByOthers, 1);
  assert.ok(json("restore", 2, "--files", "rebuilt", "--dry-run").written.includes("mine.js"));
  const { written, deleted, notes } = json("restore", 2);
  assert.deepEqual([written, deleted], [["b.js"], ["c.js", "notes.md"]]);
  assert.deepEqual(
    notes.map(({ path }) => path),
    ["mine.js", "new.js"],
  );
  assert.deepEqual(["mine.js", "new.js"].map(textOf), ["helper\nlater\n", "mine\n"]);
});

for (const later of ["", "later\n"]) {
  test(`a commit between two turns is put there${later && ", though its file was edited again"}`, async (t) => {
    const { agent, json, root, sh, write: save } = await runOn(t, {}, preparePi, SCRIPT);
    await setTimeout(1100);
    sh("echo broken > mine.js && git commit -qm mine mine.js");
    await setTimeout(1100);
    await agent.run(root, "onward", ["-c"]);
    if (later) save({ "mine.js": `broken\n${later}` });
    const prompt = json("log", "--prompts")[1].index;
    assert.equal(json(...bisect("! grep -q broken mine.js")).index, prompt);
    assert.equal(json("cat", 2, "mine.js").content, FILES["mine.js"]);
  });
}

test("blame says when today's file has other lines than the last step's", async (t) => {
  const files = { "a.js": "one\n", "b.js": "one\n" };
  const script = [turn("tidy", read("a.js"), edit("a.js", "one", "1"))];
  const { json, run, sh } = await importedRun(t, preparePi, repository(t, files), script);
  const warns = () => ["a.js", "b.js"].map((name) => /has changed since the last step/.test(run("blame", name).stderr));
  assert.deepEqual(warns(), [false, false]);
  sh("sed -i 1imine a.js b.js");
  assert.deepEqual(warns(), [true, true]);
  json("snapshot");
  assert.deepEqual([warns(), json("blame", "a.js:1").isByPerson], [[false, false], true]);
});

test("a restore names an edit that a revert has carried to the file's former name", async (t) => {
  const script = [turn("tidy", read("a.js"), bash("mv a.js b.js"))];
  const { json, sh, step } = await importedRun(t, preparePi, repository(t, { "a.js": "1\n2\n3\n4\n" }), script);
  sh("echo mine >> b.js");
  json("revert", step(/mv/));
  assert.match(sh("cat a.js"), /mine/);
  const { notes } = json("restore", 2, "--files", "rebuilt");
  assert.ok(notes.some(({ path, reason }) => path === "a.js" && reason.startsWith("this takes back what you did")));
});

test("a script's change that the same line commits is that step's", async (t) => {
  const line =
    "node -e \"fs.writeFileSync('mi' + 'ne.js', 'broken')\" && git -c user.name=t -c user.email=t@t commit -am it";
  const { json, step } = await runOn(t, {}, preparePi, [turn("tidy", read("a.js"), bash(line))]);
  assert.equal(json(...bisect("! grep -q broken mine.js")).index + 1, step(/bash/));
});

test("work from before the run stays known when a later turn edits its file", async (t) => {
  const script = [turn("tidy", ...change("a.js", "first")), SCRIPT[1]];
  const { json, step, work } = await runOn(t, { "b.js": "one\ntwo\nmine\n" }, preparePi, script);
  json("revert", step(/edit a\.js/));
  await work("more", ["-c"]);
  assert.equal(json("cat", 2, "b.js").content, "one\ntwo\nmine\n");
});

test("an untracked file that an earlier restore saved comes back after `git clean`", async (t) => {
  const script = [SCRIPT[0], turn("more", bash("git clean -fd"))];
  const { json, step, work, read: textOf } = await runOn(t, { "notes.md": "mine\n" }, preparePi, script);
  json("revert", step(/edit a\.js/));
  await work("more", ["-c"]);
  assert.deepEqual([json("revert", step(/git clean/)).written, textOf("notes.md")], [["notes.md"], "mine\n"]);
  assert.equal(json("cat", 2, "notes.md").content, "mine\n");
});

test("a restore names the edits between turns that it takes back, until they are gone", async (t) => {
  const { json, work, write: save } = await runOn(t);
  const named = (...words) =>
    json("restore", 2, "--files", "rebuilt", ...words).notes.filter((it) => /you did/.test(it.reason));
  save({ "a.js": "first\ntwo\nmine\n" });
  await work("more", ["-c"]);
  const reason = `this takes back what you did before #${json("log", "--prompts")[1].index + 1}`;
  assert.deepEqual(named(), [{ path: "a.js", reason }]);
  json("restore", "--undo");
  assert.deepEqual(named(), [{ path: "a.js", reason }]);
  await work("tidy", ["-c"]);
  assert.deepEqual(named("--dry-run"), []);
});

for (const [kind, own] of Object.entries({ tracked: "mine.js", untracked: "new.js" })) {
  for (const command of ["ls", "node -p 1"]) {
    test(`bisect does not blame the step that needs uncommitted work in a ${kind} file, beside \`${command}\``, async (t) => {
      const script = [turn("tidy", ...change("a.js", "needs"), ...change("b.js", "broken"), bash(command))];
      const { json, run, sh, step } = await runOn(t, { [own]: "helper\n" }, preparePi, script);
      // As an editor saves, which gives the file a new birth.
      sh(`sed -i '$a later' ${own}`);
      const needsHelper = `{ ! grep -q needs a.js || grep -q helper ${own}; }`;
      const found = json(...bisect(`${needsHelper} && ! grep -q broken b.js`));
      assert.deepEqual([found.index + 1, found.laterEdits], [step(/edit b\.js/), { paths: [own], areUsed: true }]);
      assert.equal(json(...bisect(`grep -q helper ${own} && ! grep -q broken b.js`)).index, found.index);
      assert.equal(json(...bisect("! grep -q broken b.js")).laterEdits, undefined);
      assert.match(run(...bisect(needsHelper)).stdout, new RegExp(`It passes with today's version .*: ${own}`));
    });
  }
}

test("`sessions --file` leaves out a run whose `rm` failed", async (t) => {
  const { json } = await runOn(t, {}, preparePi, [turn("tidy", bash("rm none.js"), bash("rm b.js gone.js"))]);
  assert.deepEqual(
    ["none.js", "b.js"].map((file) => json("sessions", "--file", file).length),
    [0, 1],
  );
});

test("Claude Code's copy from the prompt does not prove the line ends of the read after it", async (t) => {
  const project = repository(t, FILES);
  const again = turn("again", read("a.js"), edit("a.js", "two", "second"));
  again.steps[0].meanwhile = () => project.write({ "a.js": "first\r\ntwo\r\n" });
  const withBackups = async (...given) => {
    const claude = await prepareClaude(...given);
    claude.env.CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING = "1";
    return claude;
  };
  const { json, step, work } = await importedRun(t, withBackups, project, [SCRIPT[0], again]);
  await work("again", ["-c"]);
  const { content, grade } = json("cat", step(/Read a\.js/, 1) - 1, "a.js");
  assert.deepEqual([content, grade], ["first\r\ntwo\r\n", "likely"]);
});

test("a revert keeps a line that the person added to a script's new file, before `sed -i` ran on it", async (t) => {
  const script = [
    turn("tidy", read("new.js"), bash(`node -e "fs.appendFileSync('new.js', 'node\\n')"`)),
    turn("more", bash("sed -i 's/absent/other/' new.js")),
  ];
  const { json, run, work, write: save, read: textOf } = await runOn(t, {}, preparePi, script);
  save({ "new.js": "node\nmine\n" });
  await work("more", ["-c"]);
  run("revert", `2..${json("log").length}`);
  assert.equal(textOf("new.js"), "node\nmine\n");
});
