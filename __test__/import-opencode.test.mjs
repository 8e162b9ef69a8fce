import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { countsOf, expectedCounts, lastState, totalTokens } from "./support/counts.mjs";
import { SESSION, exportText } from "./support/opencode-sessions.mjs";
import { cleanEnv, retread, retreadJson } from "./support/processes.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager, scratchFolder, scratchProject, storeEnv, writeFiles } from "./support/scratch.mjs";
import { storyOf } from "./support/story.mjs";

const data = realData("opencode");

for (const name of ["v1.1", "v1.19", "v2.2"]) {
  test(`the real sessions of ${name} have the expected messages, and each token once`, data, async (t) => {
    const [project, folder] = [scratchProject(), scratchFolder()];
    cpSync(join(data.path, name), folder, { recursive: true });
    const manager = openManager(t, project);
    assert.deepEqual((await manager.importSession(folder)).skipped, []);
    const { sessions } = JSON.parse(readFileSync(join(folder, "expected.json")));
    for (const expected of sessions) {
      const { messages, usage } = await lastState(manager, expected.id);
      assert.deepEqual(countsOf(messages), expectedCounts(expected));
      assert.deepEqual({ input: usage.input, output: usage.output }, expected.tokens);
    }
    const listed = retreadJson(project, ["sessions"]);
    for (const { id, parent, copiedFrom } of sessions) {
      const found = listed.find(({ sessionId }) => sessionId === id);
      assert.deepEqual([found.parent ?? undefined, found.forkedFrom ?? undefined], [parent, copiedFrom]);
    }
    const own = sessions.filter(({ copiedFrom }) => !copiedFrom);
    assert.equal(
      totalTokens(project).input,
      own.reduce((sum, { tokens }) => sum + tokens.input, 0),
    );
    if (name === "v1.1") return;
    assert.equal((await manager.importSession(join(folder, "export.json"))).added, 0);
    assert.deepEqual(readFileSync(join(folder, "opencode.db")), readFileSync(join(data.path, name, "opencode.db")));
  });
}

test("a cut export, and a database of another kind, are refused by name", () => {
  const project = scratchProject({ "cut.json": exportText(1, ["go"]).slice(0, -9), "opencode.db": "" });
  assert.match(retread(project, ["import", "cut.json"]).stderr, /cut\.json is not a whole export of opencode/);
  assert.match(retread(project, ["import", "opencode.db"]).stderr, /opencode\.db is no database of opencode 1 or 2/);
});

/** A repository, and snapshots of it as opencode takes them. */
function snapshotted(files) {
  const project = scratchProject(files);
  const gitDir = join(storeEnv.XDG_DATA_HOME, "opencode/snapshot/project", project.replaceAll("/", "-"));
  const git = (...args) => execFileSync("git", args, { cwd: project, env: cleanEnv(project), encoding: "utf8" }).trim();
  git("init", "-q");
  git("init", "-q", "--bare", gitDir);
  function tree(changes = {}) {
    writeFiles(project, changes);
    git("--git-dir", gitDir, "--work-tree", project, "add", ".", ":!big.bin");
    return git("--git-dir", gitDir, "write-tree");
  }
  function load(generation, steps, directory = project) {
    const folder = scratchFolder();
    writeFiles(folder, { "export.json": exportText(generation, steps, { directory }) });
    return retreadJson(project, ["import", join(folder, "export.json")]);
  }
  return { project, tree, load, prune: (id) => rmSync(join(gitDir, "objects", id.slice(0, 2), id.slice(2))) };
}
const shell = (command) => ({ name: "bash", input: { command } });
const write = (filePath, content) => ({ name: "write", input: { filePath, content } });

for (const generation of [1, 2]) {
  test(`version ${generation}: its snapshots are the steps' files, and what it undoes stays`, async (t) => {
    const { project, tree, load } = snapshotted({ "a.txt": "a\n", ".gitignore": "*.log\n", "key.txt": "k" });
    chmodSync(join(project, "key.txt"), 0o600);
    const [start, made, edited, last] = [
      tree(),
      tree({ "sub/b.txt": "b\n", "c.txt": "c\n", d: "" }),
      tree({ "a.txt": "mine\n" }),
      tree({ "c.txt": "broken\n" }),
    ];
    writeFiles(project, { "run.log": "ignored", "big.bin": Buffer.alloc(3 << 20) });
    mkdirSync(join(project, "empty/deep"), { recursive: true });
    const first = [
      "one",
      { tools: [shell("ls"), shell("make"), write("c.txt", "c\n"), shell("date > d")], trees: [start, made] },
      { text: "1", trees: [made, made] },
    ];
    load(generation, first);
    load(generation, [...first, "two", { tools: [shell("break")], trees: [edited, last] }]);
    assert.deepEqual(await storyOf(t, project, SESSION), [
      "one",
      "bash: ls, bash: make, write c.txt, bash: date > d",
      "bash: ls ✓",
      "bash: make ✓ [sub/b.txt]",
      "write c.txt ✓ [c.txt]",
      "bash: date > d ✓ [d]",
      "1",
      "two [a.txt]",
      "bash: break",
      "bash: break ✓ [c.txt]",
    ]);

    retreadJson(project, ["snapshot"]);
    assert.deepEqual(retreadJson(project, ["diff", "11", "12", "--stat"]), []);

    load(generation, [...first, { prompt: "three", second: 9 }]);
    assert.deepEqual(retreadJson(project, ["show"]).timeline.at(-1).summary, "three");
    retreadJson(project, ["restore", "main:11"]);
    assert.equal(readFileSync(join(project, "c.txt"), "utf8"), "broken\n");
    retreadJson(project, ["restore", "1"]);
    const left = ["sub", "c.txt", "run.log", "big.bin", "empty/deep"].filter((path) => existsSync(join(project, path)));
    assert.deepEqual(
      [left, statSync(join(project, "key.txt")).mode & 0o777],
      [["run.log", "big.bin", "empty/deep"], 0o600],
    );
  });
}

test("a session in a subfolder has its files under the project's paths, and a restore leaves the others alone", () => {
  const { project, tree, load } = snapshotted({ "top.txt": "1", "web/app/a.txt": "old", "web/b.txt": "1" });
  const trees = [tree(), tree({ "web/app/a.txt": "new" })];
  load(1, ["go", { tools: [shell("next")], trees }], join(project, "web/app"));
  writeFiles(project, { "top.txt": "mine", "web/b.txt": "mine" });
  const { written, deleted } = retreadJson(project, ["restore", "1"]);
  assert.deepEqual([written, deleted], [["web/app/a.txt"], []]);
});

test("a step whose tree was pruned does not pass for one that changed nothing", () => {
  const { project, tree, load, prune } = snapshotted({ "a.txt": "1" });
  const trees = [tree(), tree({ "a.txt": "2" }), tree({ "a.txt": "3" }), tree({ "a.txt": "4" })];
  prune(trees[1]);
  load(1, ["go", ...[0, 1, 2].map((step) => ({ tools: [shell("next")], trees: trees.slice(step) }))]);
  const cat = (step) => retread(project, ["--json", "cat", step, "a.txt"]).stdout;
  assert.doesNotMatch(cat("4"), /recorded/);
  assert.deepEqual(JSON.parse(cat("8")), { content: "4", encoding: "utf8", grade: "recorded" });
});
