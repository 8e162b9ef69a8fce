// Changes of which an unrecorded run does not tell whether a command made them, or the person.
import assert from "node:assert/strict";
import { test } from "node:test";
import { prepareClaude } from "./support/claude.mjs";
import { preparePi } from "./support/pi.mjs";
import { bash, edit, importedRun, read, turn } from "./support/unrecorded.mjs";
import { repository } from "./support/workspace.mjs";

const COMMITTED = "one\ntwo\nthree\nfour\nfive\n";
const MINE = `${COMMITTED}mine\n`;
const BROKEN = COMMITTED.replace("one", "broken");
const FILES = {
  "a.js": COMMITTED,
  "b.js": "one\n",
  "tools/rename.sh": "sed -i s/one/broken/ a.js\n",
  "tools/layout.sh": "sed -i 's/$/;/' a.js\n",
};
const SCRIPT = bash("sh tools/rename.sh");
const EDIT = [read("a.js"), edit("a.js", "three", "THREE")];
const CHECK = ["--files", "rebuilt", "--", "sh", "-c", "! grep -q broken a.js"];

/** `own` is the work that was not committed before the run. */
function runOn(t, own, calls, prepare = preparePi) {
  const project = repository(t, FILES);
  project.write(own);
  return importedRun(t, prepare, project, [turn("tidy", ...calls), turn("more", ...EDIT)]);
}

const wordsOf = (command) => command.split(" ").slice(1);

for (const line of [SCRIPT.args.command, "sh -c 'sed -i s/one/broken/ a.*'", "perl -pi -e s/one/broken/ a.js"]) {
  test(`a revert of \`${line}\` takes uncommitted work along only when told to`, async (t) => {
    const { json, run, read: textOf } = await runOn(t, { "a.js": MINE }, [bash(line)]);
    assert.equal(json("diff", 4, "--stat")[0].isDisputed, true);
    assert.match(run("summary").stdout, /a\.js .* likely, by a command or by you/);
    assert.match(run("blame", "a.js:6").stdout, /Written by you, or by #4/);
    const { skipped, disputedCommand } = JSON.parse(run("--json", "revert", 4).stdout);
    assert.match(skipped[0].reason, /stays, and may hold work of yours/);
    assert.equal(textOf("a.js"), `${BROKEN}mine\n`);
    assert.match(json("restore", 3, "--files", "rebuilt", "--dry-run").notes[0].reason, /may lack work of yours/);
    assert.match(json(...wordsOf(disputedCommand)).notes.at(-1).reason, /goes too/);
    assert.equal(textOf("a.js"), COMMITTED);
  });
}

test("a revert of a range takes back the told edits around a disputed change", async (t) => {
  const { json, read: textOf } = await runOn(t, { "a.js": MINE }, [edit("a.js", "three", "THREE"), SCRIPT]);
  json("revert", "2..main");
  assert.equal(textOf("a.js"), `${BROKEN}mine\n`);
});

for (const [name, prepare] of Object.entries({ pi: preparePi, "Claude Code": prepareClaude })) {
  test(`a script's change of a file that ${name} edited later is named by every answer`, async (t) => {
    const { json, run, step, read: textOf } = await runOn(t, {}, [SCRIPT, ...EDIT], prepare);
    const at = step(/rename/);
    assert.deepEqual(json("summary").suspects, [{ path: "a.js", index: at - 1 }]);
    for (const words of [["summary"], ["diff", at], ["show", at]]) {
      assert.match(run(...words).stdout, new RegExp(`unless you did: a\\.js \\(#${at}\\)`));
    }
    const [first, second] = json("blame", "a.js");
    assert.deepEqual([first.index + 1, first.isDisputed, second.isFromStart], [at, true, true]);
    const { index, files } = json("bisect", ...CHECK);
    assert.deepEqual([index + 1, files[0].isDisputed], [at, true]);
    // It is more often the person's, so it goes only with its name.
    const { suspectedCommand } = JSON.parse(run("--json", "revert", at, "--files", "rebuilt").stdout);
    assert.match(textOf("a.js"), /broken/);
    json(...wordsOf(suspectedCommand));
    assert.equal(textOf("a.js"), COMMITTED.replace("three", "THREE"));
  });

  test(`a git status of ${name} settles whose a change is`, async (t) => {
    const calls = [bash("git status --short"), SCRIPT, ...EDIT];
    const { json, step, read: textOf } = await runOn(t, { "b.js": "mine\n" }, calls, prepare);
    assert.deepEqual(json("summary").suspects, []);
    json("revert", step(/rename/));
    assert.deepEqual([textOf("a.js"), textOf("b.js")], [COMMITTED.replace("three", "THREE"), "mine\n"]);
  });
}

test("uncommitted work stays the person's, and a test run is no suspect", async (t) => {
  for (const [line, count] of [
    ["node --test; true", 0],
    ["git log && mkdir x", 0],
    ["git checkout -qb fix && git add a.js && git commit -qm 'fix the format'; true", 0],
    ["node -p 1", 1],
  ]) {
    const { json, read: textOf } = await runOn(t, { "a.js": MINE }, [bash(line), ...EDIT]);
    assert.equal(json("summary").suspects.length, count, line);
    assert.equal(json("cat", 2, "a.js").content, MINE);
    json("revert", "2..main");
    assert.equal(textOf("a.js"), MINE);
  }
});

test("a change of layout counts as the script's, whatever was written later", async (t) => {
  const { json, read: textOf } = await runOn(t, {}, [bash("sh tools/layout.sh"), ...EDIT]);
  assert.deepEqual(json("summary").suspects, []);
  json("revert", "2..main", "--files", "rebuilt");
  assert.equal(textOf("a.js"), COMMITTED);
});

test("a fix of brackets is not lost to a formatter", async (t) => {
  const { run, read: textOf } = await runOn(t, { "a.js": COMMITTED.replace("one", "(one)") }, [
    bash("sh tools/layout.sh"),
  ]);
  run("revert", "2..main");
  assert.match(textOf("a.js"), /\(one\)/);
});

test("an edit by hand while the tests ran is kept", async (t) => {
  const project = repository(t, { ...FILES, "test.sh": "echo mine >> a.js" });
  const { json } = await importedRun(t, preparePi, project, [turn("tidy", ...EDIT, bash("sh test.sh"))]);
  json("revert", "2..main");
  assert.equal(project.read("a.js"), MINE);
});

test("a formatter's change names the script before it", async (t) => {
  const { json, run } = await runOn(t, {}, [SCRIPT, bash("sh tools/layout.sh")]);
  assert.deepEqual(json("diff", 6, "--stat")[0].earlier, [3]);
  assert.match(run("bisect", ...CHECK).stdout, /The command of #4 may have made some of them/);
});

test("an adopted what-if keeps the work that the run never showed, or says that it goes", async (t) => {
  const { json, write, read: textOf } = await runOn(t, { "a.js": MINE }, [bash("node -p 1")]);
  write({ "a.js": `${MINE}later\n`, "b.js": "later\n", "tools/layout.sh": "later\n" });
  const { branch } = json("whatif", "w", "--from", 2, "--files", "rebuilt", "--", "sed -i s/one/ONE/ a.js b.js");
  const notes = json("restore", branch, "--dry-run").notes.map(
    ({ path, reason }) => `${path} ${reason.split(", ")[1]}`,
  );
  assert.deepEqual(notes, ["a.js and they are merged in", "b.js and this takes them back"]);
  json("restore", branch);
  assert.deepEqual(["a.js", "b.js", "tools/layout.sh"].map(textOf), [
    `${MINE.replace("one", "ONE")}later\n`,
    "ONE\n",
    "later\n",
  ]);
});

test("the dry run of an adoption names an edit that nothing has saved", async (t) => {
  const { json, write } = await runOn(t, {}, EDIT);
  const { branch } = json("whatif", "w", "--from", 2, "--files", "rebuilt", "--", "sed -i s/one/ONE/ a.js");
  const notes = () => json("restore", branch, "--dry-run").notes.map(({ reason }) => reason);
  assert.deepEqual(notes(), []);
  write({ "a.js": MINE });
  assert.deepEqual(notes(), ["this takes back your edits since the last step"]);
});

for (const [line, path] of [
  ["git mv a.js c.js", "c.js"],
  ["cp a.js c.js && rm a.js", "c.js"],
  ["git mv a.js c.js\nsh -c 'touch c.js; true format'", "c.js"],
  ["mkdir lib && mv a.js lib/ && mv lib core", "core/a.js"],
  ["cp a.js a.bak && sed -i s/one/ONE/ a.js && mv a.bak a.js", "a.js"],
  ["cp a.js ~/a.bak; echo broken > a.js; mv ~/a.bak a.js", "a.js"],
  ["git stash -q && sh -c true; git stash pop -q", "a.js"],
  ["git stash -q; git stash pop -q\ngit diff\ngit reset -q --hard", undefined],
]) {
  test(`an edit between turns outlives the revert of \`${line.replaceAll("\n", "`, `")}\``, async (t) => {
    const project = repository(t, FILES);
    const script = [turn("tidy", read("a.js")), turn("more", ...line.split("\n").map(bash))];
    const { json, run, work } = await importedRun(t, preparePi, project, script);
    project.write({ "a.js": MINE });
    await work("more", ["-c"]);
    const mine = path && json("blame", path).at(-1);
    assert.ok(!path || mine.isByPerson || mine.isDisputed);
    run("revert", "2..main");
    assert.equal(project.read("a.js"), MINE);
  });
}

test("an edit by hand is kept in a file that a command had left unknown", async (t) => {
  const project = repository(t, FILES);
  const script = [turn("tidy", bash("perl -pi -e s/one/ONE/ a.js")), turn("more", read("b.js"))];
  const { run, work } = await importedRun(t, preparePi, project, script);
  project.sh("echo mine >> a.js");
  await work("more", ["-c"]);
  assert.match(run("revert", "2..main").stdout, /skipped a\.js: .*may hold work of yours/);
  assert.match(project.read("a.js"), /mine/);
});

for (const lines of [
  ["cp a.js a.bak", "sh -c 'true format'", "mv a.bak a.js"],
  ["mkdir lib; mv a.js lib", "sh -c 'true format'", "mv lib/a.js a.js"],
]) {
  test(`uncommitted work that passes through another file is kept, after \`${lines[0]}\``, async (t) => {
    const { run, read: textOf } = await runOn(t, { "a.js": MINE }, lines.map(bash));
    run("revert", "2..main");
    assert.equal(textOf("a.js"), MINE);
  });
}

test("a script's change between a stash and its return is not from before the run", async (t) => {
  const { json } = await runOn(t, { "b.js": "mine\n" }, [bash("git stash -q"), SCRIPT, bash("git stash pop -q")]);
  assert.equal(json("bisect", ...CHECK).index + 1, 6);
});

test("an adoption names each file that may lack uncommitted work", async (t) => {
  const { json } = await runOn(t, { "a.js": MINE }, [SCRIPT]);
  const { branch } = json("whatif", "w", "--from", 2, "--files", "rebuilt", "--", "sed -i s/two/TWO/ a.js");
  assert.match(json("restore", branch).notes[0].reason, /replace some that may be yours/);
});

test("each command that a revert offers works after the one before", async (t) => {
  const { json, run, read: textOf } = await runOn(t, {}, [SCRIPT, read("a.js"), edit("a.js", "two", "TWO")]);
  json(...wordsOf(JSON.parse(run("--json", "revert", "2..main").stdout).suspectedCommand));
  assert.equal(textOf("a.js"), COMMITTED);
});

test("a disputed change that the run has wiped is named", async (t) => {
  const calls = [bash("perl -pi -e s/one/ONE/ a.js"), read("a.js"), bash("git checkout -- .")];
  const { json, run, write } = await runOn(t, { "a.js": MINE }, calls);
  write({ "a.js": "later\n" });
  assert.equal(json("cat", 8, "a.js").content, COMMITTED);
  assert.match(run("revert", "2..main").stdout, /may hold work of yours\. `cat 4 a\.js` has it/);
});

test("an edit by hand between turns is not lost to the formatter before it", async (t) => {
  const { json, work, write, read: textOf } = await runOn(t, {}, [read("a.js"), bash("sh -c 'true format'")]);
  write({ "a.js": MINE });
  await work("more", ["-c"]);
  assert.equal(json("blame", "a.js").at(-1).isDisputed, true);
  json("revert", "2..main");
  assert.equal(textOf("a.js"), MINE);
});

test("a script is a suspect for a file that was edited after the run, also once a revert has seen that", async (t) => {
  const { json, write } = await runOn(t, {}, [SCRIPT, read("b.js"), edit("b.js", "one", "ONE")]);
  write({ "a.js": `${BROKEN}later\n` });
  assert.deepEqual(json("summary").suspects, [{ path: "a.js", index: 3 }]);
  assert.equal(json("bisect", ...CHECK).index, 3);
  json("revert", 8);
  assert.equal(json("bisect", ...CHECK).index, 3);
  const [{ index, isDisputed, grade }] = json("blame", "a.js");
  assert.deepEqual([index, isDisputed, grade], [3, true, "likely"]);
});

test("an edit after the run is never the script's for sure, though git had found the file clean", async (t) => {
  const { json, write } = await runOn(t, {}, [bash("git status"), SCRIPT]);
  write({ "a.js": `${BROKEN}later\n` });
  assert.equal(json("bisect", ...CHECK).files[0].isDisputed, true);
});

test("where many edits since the run hide what a script did, the answers say so", async (t) => {
  const names = Array.from({ length: 30 }, (_, at) => `${at}.txt`);
  const project = repository(t, { ...FILES, ...Object.fromEntries(names.map((name) => [name, ""])) });
  const { json, run } = await importedRun(t, preparePi, project, [turn("tidy", SCRIPT)]);
  project.write(Object.fromEntries([...names, "a.js"].map((name) => [name, BROKEN])));
  assert.match(project.sh(json("summary").unseenCommand), /a\.js/);
  assert.match(run("bisect", ...CHECK).stderr, /have been edited since/);
  assert.match(run("revert", 4).stdout, /have been edited since/);
});

test("a run is found by a file that only its script changed", async (t) => {
  const commit = bash("git -c user.name=t -c user.email=t@t commit -qam work");
  for (const [calls, later] of [[[SCRIPT]], [[SCRIPT, commit], MINE], [[read("a.js"), SCRIPT, read("a.js")], MINE]]) {
    const { json, write } = await runOn(t, {}, calls);
    if (later) write({ "a.js": later });
    assert.deepEqual(
      ["a.js", "b.js"].map((path) => json("sessions", "--file", path).length),
      [1, 0],
      JSON.stringify(calls),
    );
  }
});

test("blame and cat agree on a file that the run does not show", async (t) => {
  const { json } = await runOn(t, {}, EDIT);
  const [{ text, grade, isFromStart }] = json("blame", "b.js");
  assert.deepEqual([text, grade, isFromStart], ["one", json("cat", "main", "b.js").grade, true]);
});
