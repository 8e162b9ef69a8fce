// What the person does with git between the turns of a run that nobody recorded.
import assert from "node:assert/strict";
import { test } from "node:test";
import { preparePi } from "./support/pi.mjs";
import { bash, edit, importedRun, read, turn, write } from "./support/unrecorded.mjs";
import { repository } from "./support/workspace.mjs";

const FILES = { "a.js": "one\ntwo\nthree\n", "b.js": "one\n", "c.js": "one\n" };
const FIRST = turn("tidy", read("a.js"), edit("a.js", "one", "1"), write("new.js", "new\n"));
const SCRIPT = bash("node -p 1");

async function runOn(t, script, before = "true") {
  const project = repository(t, FILES);
  project.sh(`git config user.name t && git config user.email t@t && git checkout -qb topic && ${before}`);
  const run = await importedRun(t, preparePi, project, script);
  // git keeps only seconds, and a scripted turn takes less.
  const between = (line) => run.sh(`sleep 1 && ${line}`);
  const prompt = (nth) => run.json("log", "--prompts")[nth].index + 1;
  return { ...run, between, prompt };
}

for (const first of ["ls", "node -p 1"]) {
  test(`an edit after a commit is the person's, where the next turn starts with \`${first}\``, async (t) => {
    const script = [FIRST, turn("onward", bash(first), read("a.js"), edit("a.js", "1", "I"))];
    const { between, json, prompt, read: textOf, work } = await runOn(t, script);
    between("git commit -qam good && sed -i s/three/mine/ a.js");
    await work("onward", ["-c"]);
    assert.equal(json("cat", prompt(1), "a.js").content, "1\ntwo\nmine\n");
    const { isByPerson, isDisputed } = json("blame", "a.js:3");
    assert.ok(first === "ls" ? isByPerson : isDisputed);
    json("revert", `${prompt(1)}..main`);
    assert.equal(textOf("a.js"), "1\ntwo\nmine\n");
  });
}

test("no command is suspected of what a switch and a merge have written", async (t) => {
  const fix = "git checkout -q main && echo fix >> b.js && git commit -qam fix && git checkout -q topic && sleep 1";
  const { between, json, prompt, work } = await runOn(
    t,
    [FIRST, turn("run", SCRIPT), turn("onward", read("c.js"))],
    fix,
  );
  between("git add -A && git commit -qm work");
  await work("run", ["-c"]);
  between("git checkout -q main && git checkout -q topic && git merge -q --no-edit main");
  await work("onward", ["-c"]);
  between("git checkout -q main && git checkout -q topic");
  assert.deepEqual(json("summary").suspects ?? [], []);
  const { isByPerson, isDisputed, index } = json("blame", "b.js:2");
  assert.deepEqual([isByPerson, isDisputed, index + 1], [true, undefined, prompt(2)]);
});

for (const [way, text] of Object.entries({ soft: "1\ntwo\nthree\n", hard: FILES["a.js"] })) {
  test(`the files after a ${way} reset are as it left them`, async (t) => {
    const { between, json, prompt, work } = await runOn(t, [FIRST, turn("onward", read("c.js"), SCRIPT)]);
    between(`git commit -qam work && git reset -q --${way} HEAD~`);
    await work("onward", ["-c"]);
    assert.deepEqual([json("cat", prompt(1), "a.js").content, json("summary").suspects ?? []], [text, []]);
  });
}

test("a line that makes a branch and commits on it changes no file", async (t) => {
  const commit = bash("git checkout -qb fix && git add -A && git commit -m work");
  const { json, step } = await runOn(t, [turn("tidy", read("a.js"), edit("a.js", "one", "1"), SCRIPT, commit)]);
  assert.deepEqual([json("diff", step(/git checkout/), "--stat"), json("summary").suspects ?? []], [[], []]);
  assert.equal(json("blame", "a.js:1").index + 1, step(/edit a\.js/));
});

test("a revert brings back the work that a checkout of the agent's wiped", async (t) => {
  const script = [turn("tidy", bash("git status --short")), turn("onward", bash("git checkout -- ."))];
  const { json, read: textOf, step, work } = await runOn(t, script, "echo mine >> b.js");
  json("summary");
  await work("onward", ["-c"]);
  json("revert", step(/git checkout/));
  assert.equal(textOf("b.js"), "one\nmine\n");
});

test("the count of grades names work that only a later commit shows", async (t) => {
  const { between, json, work } = await runOn(t, [FIRST, turn("onward", read("c.js"))], "echo mine >> b.js");
  between("touch b.js && git commit -qam work");
  await work("onward", ["-c"]);
  assert.deepEqual(json("restore", 1, "--files", "rebuilt", "--dry-run").grades.editedSince, ["b.js"]);
});

test("a script's change that the person committed and then edited is traced, and one answer says how it goes", async (t) => {
  const script = bash(`node -e "for (f of ['b', 'c']) fs.appendFileSync(f + '.js', 'broken\\n')"`);
  const { between, json, run, sh, step, work } = await runOn(t, [turn("tidy", script), turn("onward", read("a.js"))]);
  between("git commit -qam work");
  await work("onward", ["-c"]);
  sh("sed -i 1imine b.js");
  const { index, earlier } = json("bisect", "--files", "rebuilt", "--", "sh", "-c", "! grep -q broken b.js");
  assert.deepEqual([json("log")[index].event, earlier], ["DECISION", [step(/node/) - 1]]);
  const { disputedCommand, suspectedCommand } = JSON.parse(run("--json", "revert", step(/node/)).stdout);
  [disputedCommand, suspectedCommand].forEach((command) => json(...command.split(" ").slice(1)));
  assert.equal(sh("cat b.js c.js"), "mine\none\none\n");
});

test("a stash after a reset brings nothing of the dropped commit back, and bisect passes over that", async (t) => {
  const script = [
    turn("tidy", ...FIRST.steps.flatMap((it) => it.tools ?? []), bash("git add -A && git commit -m work")),
    turn("onward", bash("git stash -q"), read("b.js"), edit("b.js", "one", "1"), bash("git stash pop -q")),
  ];
  const { between, json, prompt, sh, step, work } = await runOn(t, script);
  between("git reset -q --hard HEAD~ && echo mine >> a.js");
  await work("onward", ["-c"]);
  assert.equal(json("bisect", "--files", "rebuilt", "--", "sh", "-c", "! grep -q 1 *.js").index + 1, step(/edit b/));
  json("revert", `${prompt(1)}..main`);
  assert.deepEqual([sh("git status --short"), sh("cat a.js")], [" M a.js\n", `${FILES["a.js"]}mine\n`]);
});

for (const line of ["git stash && git rebase main && git stash pop", "git rebase --autostash main"]) {
  test(`\`${line}\` has what it brought in, and not the uncommitted work`, async (t) => {
    const ahead =
      "git checkout -q main && sed -i s/one/team/ a.js b.js && git commit -qam team && git checkout -q topic";
    const { json, sh, step } = await runOn(
      t,
      [turn("tidy", bash(`sleep 1; ${line}`))],
      `${ahead} && echo mine >> a.js`,
    );
    json("revert", step(/git/));
    assert.equal(sh("cat a.js b.js"), `${FILES["a.js"]}mine\n${FILES["b.js"]}`);
  });
}

test("the person's own stash leaves their edits undisputed", async (t) => {
  const { between, json, work } = await runOn(t, [FIRST, turn("onward", read("a.js"))]);
  between("echo mine >> a.js && git stash -q && git stash pop -q");
  await work("onward", ["-c"]);
  const { isByPerson, isDisputed } = json("blame", "a.js:4");
  assert.deepEqual([isByPerson, isDisputed], [true, undefined]);
});

test("an edit between turns is not put into the stash of the turn before", async (t) => {
  const script = [
    turn("tidy", read("b.js"), ...FIRST.steps.flatMap((it) => it.tools ?? []), bash("git stash && git stash pop")),
    turn("onward", read("b.js"), edit("b.js", "one", "1")),
  ];
  const { between, json, prompt, work } = await runOn(t, script);
  between("echo mine >> b.js");
  await work("onward", ["-c"]);
  const { isByPerson, index } = json("blame", "b.js:2");
  assert.deepEqual([isByPerson, index + 1], [true, prompt(1)]);
});

test("a move that git refused has moved nothing", async (t) => {
  const script = [turn("tidy", bash("git mv a.js d.js && sed -i s/one/1/ b.js"), read("c.js"))];
  const { json } = await runOn(t, script, "touch .git/index.lock");
  assert.deepEqual([json("summary").files, json("cat", "main", "a.js").content], [[], FILES["a.js"]]);
});

test("a revert that finds nothing to do on another branch names the step's", async (t) => {
  const { between, run, step } = await runOn(t, [FIRST]);
  between("git add -A && git commit -qm work && git checkout -q main && git commit -qm other --allow-empty");
  assert.match(run("revert", step(/edit a\.js/)).stdout, /That step was on topic/);
});
