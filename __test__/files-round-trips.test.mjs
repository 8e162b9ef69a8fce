// Commands that are repeated, undone or given in another worktree.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { retread, retreadJson } from "./support/processes.mjs";
import { scratchProject, writeFiles } from "./support/scratch.mjs";
import { repository } from "./support/workspace.mjs";

const paths = (list) => list.map(({ path }) => path);
const offered = ({ stderr }) => /`retread (.*)`/.exec(stderr)[1].split(" ");

function project(t, files) {
  const made = repository(t, files);
  const run = (...args) => retreadJson(made.root, args);
  const step = (more = {}) => {
    made.write(more);
    return run("snapshot").checkpointId;
  };
  const authors = async () =>
    (await made.manager.blameFile(step(), "a")).map((line) => `${line.isByPerson ? "before " : ""}${line.index + 1}`);
  step();
  return { ...made, run, step, authors };
}

for (const flags of [[], ["--git"]]) {
  test(`a repeated ${["restore", ...flags].join(" ")} keeps the undo of the first`, (t) => {
    const { run, write, read } = project(t, { a: "1" });
    write({ a: "precious" });
    run("restore", "1", ...flags);
    run("restore", "1", ...flags);
    run("restore", "--undo");
    assert.equal(read("a"), "precious");
  });
}

test("what a restore stops ignoring is named, and outlives the next restore", (t) => {
  const { run, step, read } = project(t, { a: "1" });
  step({ ".gitignore": ".env\ndist/\n", ".env": "secret", "dist/x/y": "built" });
  for (const gone of [[".gitignore"], []]) {
    const { deleted, skipped } = run("restore", "1");
    assert.deepEqual([deleted, paths(skipped)], [gone, [".env", "dist"]]);
  }
  assert.deepEqual([read(".env"), read("dist/x/y")], ["secret", "built"]);
  assert.deepEqual(run("restore", "1", ".env").deleted, [".env"]);
  const later = step();
  step({ ".env": "new" });
  assert.deepEqual(run("restore", later).deleted, [".env"]);
});

test("a file that goes out of view is not deleted by a diff", async (t) => {
  const { sh, step, changes, manager } = project(t, { ".gitignore": ".env\n", ".env": "secret", a: "1" });
  sh("git add -f .env");
  const tracked = step();
  sh("git rm -q --cached .env && rm a");
  const untracked = step();
  assert.deepEqual(await changes(tracked, untracked), ["deleted a"]);
  assert.doesNotMatch((await manager.diffPatch(tracked, untracked)).patch, /\.env/);
});

test("another worktree's session is neither joined nor restored unless it is named", (t) => {
  const { root, sh, run, step, read } = project(t, { a: "1" });
  const other = join(scratchProject(), "other");
  sh(`git worktree add -q ${other}`);
  step({ a: "2" });
  for (const command of [
    ["restore", "1", "a"],
    ["revert", "2"],
  ]) {
    const refused = retread(other, command);
    assert.match(refused.stderr, /of another worktree/);
    assert.equal(read("a"), "2");
    assert.deepEqual([retreadJson(other, offered(refused)).workspace, read("a")], [root, "1"]);
    run("restore", "--undo");
  }
  assert.equal(retreadJson(other, ["restore", "1", "--session", "snapshots"]).workspace, root);
  writeFiles(other, { feature: "" });
  const sessions = [other, root, other].map((folder) => retreadJson(folder, ["snapshot"]).sessionId);
  assert.deepEqual(sessions, ["snapshots-other", "snapshots", "snapshots-other"]);
  assert.equal(retreadJson(other, ["restore", "1"]).workspace, other);

  sh(`git worktree move ${other} ${other}-moved`);
  const moved = `${other}-moved`;
  assert.equal(retreadJson(moved, ["restore", "1"]).workspace, moved);
  assert.equal(retreadJson(moved, ["snapshot", "--session", "snapshots"]).sessionId, "snapshots");
  sh(`git worktree remove --force ${moved}`);
  assert.match(retread(root, ["restore", "main"]).stderr, /of another worktree/);
  assert.deepEqual([other, moved].map(existsSync), [false, false]);
});

test("lines keep their authors through a round trip", async (t) => {
  const { run, step, write, authors } = project(t, { a: "1\n" });
  step({ a: "1\n2\n" });
  step({ a: "another branch\n" });
  step({ a: "1\n2\n" });
  step({ a: "1\n2\n5\n" });
  write({ a: "1\n2\n5\nmine\n" });
  run("restore", "1");
  run("restore", "--undo");
  assert.deepEqual(await authors(), ["1", "2", "5", "before 6"]);
});

test("a three-way merge is not credited with the unsaved lines that it keeps", async (t) => {
  const { run, step, write, authors } = project(t, { a: "old\n-\n-\n" });
  step({ a: "new\n-\n-\n" });
  write({ a: "new\n-\n-\nmine\n" });
  run("revert", "2");
  assert.deepEqual(await authors(), ["3", "1", "1", "before 3"]);
});

test("a revert from the first step offers the rest of its range", (t) => {
  const { root, run, step, read } = project(t, { a: "1" });
  step({ a: "2" });
  step({ a: "3" });
  const command = offered(retread(root, ["revert", "1..3", "a"]));
  assert.deepEqual(command, ["revert", "2..3", "a"]);
  run(...command);
  assert.equal(read("a"), "1");
});

test("moving git names what it unstages, and that alone can be undone", (t) => {
  const { root, sh, run, step } = project(t, { a: "1" });
  step({ staged: "" });
  sh("git add staged");
  assert.match(retread(root, ["restore", "2", "--git"]).stdout, /unstaged staged/);
  run("restore", "--undo");
  assert.equal(sh("git status -s"), "A  staged\n");
});

test("a restore that is given again with --git is undone as one", (t) => {
  const { root, sh, run, read } = project(t, { a: "1" });
  sh("echo 2 > a && git commit -qam second && echo mine > b");
  const tip = sh("git rev-parse HEAD");
  retreadJson(root, run("restore", "1").gitCommand.split(" ").slice(1));
  assert.notEqual(sh("git rev-parse HEAD"), tip);
  run("restore", "--undo");
  assert.deepEqual([read("a"), read("b"), sh("git rev-parse HEAD")], ["2\n", "mine\n", tip]);
});

test("a conflict names its line, and the way past it", (t) => {
  const { root, run, step, read } = project(t, { a: "1\n2\n3\n", b: "old" });
  step({ a: "1\ntwo\n3\n", b: "new" });
  step({ a: "1\ntwo\nthree\n" });
  const refused = retread(root, ["revert", "2"]);
  assert.match(refused.stderr, /reverting #2 in a:3\./);
  run(...offered(refused));
  run("revert", "2");
  assert.deepEqual([read("a"), read("b")], ["1\n2\n3\n", "old"]);
});

test("blame follows a file to its old name", async (t) => {
  const { sh, step, authors } = project(t, { b: "1\n" });
  step({ b: "1\n2\n" });
  sh("mv b a");
  step();
  step({ a: "1\n2\n3\n" });
  assert.deepEqual(await authors(), ["1", "2", "4"]);
});

test("blame follows a rename that a revert was the first to see", async (t) => {
  const { sh, run, step, authors } = project(t, { b: "1\n" });
  step({ b: "1\n2\n" });
  step({ other: "other\n" });
  sh("mv b a");
  run("revert", "3");
  assert.deepEqual(await authors(), ["1", "2"]);
});

test("a revert follows a renamed file, and not its backup", (t) => {
  const { sh, run, step } = project(t, { "a.txt": "1\n" });
  step({ "a.txt": "1\n2\n" });
  sh("cp a.txt a.bak && mv a.txt z.txt");
  assert.deepEqual(run("revert", "2").written, ["z.txt"]);
});

test("blame names the step of a merged branch", (t) => {
  const { run, step, write } = project(t, { a: "1\n-\n-\n" });
  run("branch", "side");
  const written = step({ a: "side\n-\n-\n" });
  run("switch", "main");
  write({ a: "1\n-\n-\nmine\n" });
  run("restore", "side", "--merge");
  const lines = run("blame", "a").map(({ sourceId, isByPerson }) => sourceId ?? isByPerson);
  assert.deepEqual(lines, [written, false, false, true]);
});

const numbered = (word) => Array.from({ length: 9 }, (_, at) => `${word} ${at + 1}\n`).join("");

test("blame names the step of a branch that was merged into a renamed file", (t) => {
  const { run, step, sh } = project(t, { b: numbered("b") });
  run("branch", "side");
  const written = step({ b: numbered("b").replace("b 1", "side") });
  run("switch", "main");
  sh("git checkout -q b && mv b a");
  run("restore", "side", "--merge");
  assert.equal(run("blame", "a:1").sourceId, written);
});

test("blame follows a file that is edited as it is renamed, and says where one went", async (t) => {
  const { root, sh, step, authors } = project(t, { b: "one\ntwo\n", other: "unlike\n" });
  step({ b: "one\ntwo\nthree\n" });
  sh("mv b a && echo four >> a && rm other && echo fresh > new");
  step();
  assert.deepEqual(await authors(), ["1", "1", "2", "3"]);
  assert.match(retread(root, ["blame", "new:1"]).stdout, /Written by #3/);
  assert.match(retread(root, ["blame", "b"]).stderr, /^error: b is not a file.* removed or renamed at #3/);
});

test("a link keeps its author through a restore and its undo", (t) => {
  const { sh, run, step } = project(t, {});
  for (const target of ["first", "second"]) {
    sh(`ln -sfn ${target} link`);
    step();
  }
  run("restore", "2");
  run("restore", "--undo");
  assert.equal(run("blame", "link:1").index, 2);
});

for (const named of [[], ["tax.js"], ["lib/vat.js"], ["lib"]]) {
  test(`${["revert", ...named].join(" ")} follows a file that was renamed and edited since`, (t) => {
    const { root, sh, run, step, read } = project(t, { "tax.js": numbered("tax") });
    step({ "tax.js": numbered("tax").replace("tax 1", "wrong") });
    sh("mkdir lib && mv tax.js lib/vat.js && echo later >> lib/vat.js");
    step({ "lib/other.js": numbered("other") });
    const { written, notes } = run("revert", "2", ...named);
    assert.deepEqual([written, notes], [["lib/vat.js"], [{ path: "lib/vat.js", reason: "it was tax.js then" }]]);
    assert.deepEqual([read("lib/vat.js"), existsSync(join(root, "tax.js"))], [`${numbered("tax")}later\n`, false]);
  });
}

test("the way past a conflict in a renamed file leaves one file", (t) => {
  const { root, sh, run, step, read } = project(t, { a: numbered("a") });
  step({ a: numbered("a").replace("a 1", "wrong") });
  sh("mv a b && sed -i s/wrong/worse/ b");
  run(...offered(retread(root, ["revert", "2"])));
  assert.deepEqual([read("a"), existsSync(join(root, "b"))], [numbered("a"), false]);
});

test("an undo names the later edits that it takes along, and the next one has them", (t) => {
  const { run, step, write, read } = project(t, { a: "old", b: "old" });
  step({ a: "new", b: "new" });
  run("restore", "1");
  write({ a: "later" });
  assert.deepEqual(paths(run("restore", "--undo", "--dry-run").notes), ["a"]);
  assert.deepEqual(paths(run("restore", "--undo").notes), ["a"]);
  assert.deepEqual([run("restore", "--undo").notes, read("a")], [[], "later"]);
});

test("a step says which paths a restore or revert was limited to", (t) => {
  const { run, step } = project(t, { a: "old", b: "old" });
  step({ a: "new", b: "new" });
  assert.equal(run("restore", "1", "a").summary, "Rolled back to: a of main:1");
  assert.equal(run("revert", "2", "a", "b").summary, "Reverted a, b of main:2");
});

test("diff takes the range that revert takes, and says where a path goes", (t) => {
  const { root, run, step } = project(t, {});
  for (const name of ["a", "b", "c", "d"]) step({ [name]: name });
  assert.deepEqual(paths(run("diff", "3..4", "--stat")), ["b", "c"]);
  assert.match(retread(root, ["diff", "3", "b"]).stderr, /after two dashes: `-- b`/);
});
