// Snapshots and restores beside git: what it tracks, what it ignores, its patches and its branches.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { retread, retreadJson } from "./support/processes.mjs";
import { scratchProject } from "./support/scratch.mjs";
import { readTree } from "./support/trees.mjs";
import { repository, shell, workspace } from "./support/workspace.mjs";

const seeded = (numRuns) => ({
  seed: Number(process.env.SEED ?? 1),
  numRuns: Number(process.env.RUNS ?? numRuns),
  endOnFailure: true,
});
const paths = (list) => list.map(({ path }) => path);

async function saved({ manager, snap }, folder) {
  const none = await manager.saveCheckpoint("none", { event: "START", state: 0 });
  return paths(await manager.diffFiles(none.checkpointId, await snap(folder))).sort();
}

test("a snapshot holds what git lists, as rules and the index change", async (t) => {
  const folder = fc.array(fc.constantFrom("lib", "src", "sub", "a b"), { maxLength: 3 });
  const inFolder = (name) => fc.tuple(folder, name).map(([names, last]) => [...names, last].join("/"));
  const file = inFolder(fc.constantFrom("a.js", "b.map", "c.{js,map}", "#d", "E.JS", "[f]"));
  const patterns = String.raw`lib/|/lib|lib|!lib|*.js|!*.js|*.{js,map}|src/**|!src/lib/|**/lib/*.map|*|!*/|\#d|#d|sub|a\ b/|[a-c].*|\[f]|[f|*.[[:upper:]]S|a.js  |/*/b.map`;
  const rules = fc.array(fc.constantFrom(...patterns.split("|")), { maxLength: 3 }).map((lines) => lines.join("\n"));
  const round = fc.record({
    files: fc.array(file, { minLength: 3, maxLength: 10 }),
    ignores: fc.array(fc.tuple(inFolder(fc.constant(".gitignore")), rules), { maxLength: 3 }),
    exclude: rules,
    tracked: fc.nat(3),
  });
  const options = fc.constantFrom("", "--object-format=sha256");
  const setting = fc.constantFrom("index.version 2", "index.version 4", "core.splitIndex true");
  await fc.assert(
    fc.asyncProperty(
      fc.array(round, { minLength: 2, maxLength: 3 }),
      options,
      setting,
      async (rounds, option, config) => {
        const project = workspace(t, { "sub/a.js": "" });
        const { sh, write, root, manager } = project;
        sh(`git init -q ${option} && git config ${config}; cd sub; git init -q ${option}; git add .; git commit -qm x`);
        sh("git add sub");
        for (const { files, ignores, exclude, tracked } of rounds) {
          write(Object.fromEntries([...files.map((path) => [path, ""]), ...ignores]));
          write({ ".git/info/exclude": exclude });
          for (const path of files.slice(0, tracked)) {
            const [, place, rest] = /^(sub\/)?(.*)/.exec(path);
            shell(join(root, place ?? ""), `git --literal-pathspecs add -f -- '${rest}'`);
          }
          const list = "git ls-files -z -co --exclude-standard";
          const inner = sh(`cd sub; ${list}`).split("\0").filter(Boolean);
          const outer = sh(list)
            .split("\0")
            .filter((path) => path && path !== "sub" && !path.startsWith(".planning"));
          assert.deepEqual(await saved(project), [...outer, ...inner.map((path) => `sub/${path}`)].sort());
        }
        await manager.close();
      },
    ),
    seeded(25),
  );
});

test("a tracked file that a rule covers comes back, also from a subfolder and among node_modules", async (t) => {
  const project = repository(t, { ".gitignore": "lib/\n", "app/lib/util.js": "1", "app/node_modules/x/a.js": "1" });
  const { manager, root, sh, snap, write, read } = project;
  write({ "app/lib/built.js": "", "app/node_modules/y/b.js": "" });
  sh("git add -f app/lib/util.js");
  assert.deepEqual(await saved(project, join(root, "app")), ["lib/util.js", "node_modules/x/a.js"]);
  const first = await snap();
  write({ "app/lib/util.js": "broken" });
  const { written, deleted } = await manager.restore(first);
  assert.deepEqual([written, deleted, read("app/lib/util.js")], [["app/lib/util.js"], [], "1"]);
});

test("a file that is deleted as it comes to be ignored is a change, and one that is only untracked is none", (t) => {
  const { root, sh } = repository(t, { ".gitignore": "lib/\n", "lib/a.js": "a\n", "lib/b.js": "b", "out/c.js": "c\n" });
  const changes = (...range) => retreadJson(root, ["diff", ...range, "--stat"]).map((it) => `${it.change} ${it.path}`);
  sh("git add -f lib; git commit -qm lib");
  retreadJson(root, ["snapshot"]);
  retreadJson(root, ["whatif", "other", "--", "git", "rm", "-q", "lib/a.js"]);
  assert.deepEqual(changes("main:1", "whatif_other"), ["deleted lib/a.js"]);
  sh("git rm -q lib/a.js; git rm -q --cached lib/b.js; git rm -qr out; echo out >> .gitignore");
  retreadJson(root, ["snapshot"]);
  retreadJson(root, ["snapshot"]);
  assert.deepEqual(changes("1", "3"), ["modified .gitignore", "deleted lib/a.js", "deleted out/c.js"]);
  assert.equal(retreadJson(root, ["bisect", "--", "test", "-e", "lib/a.js"]).index, 1);
  sh("echo built > lib/a.js");
  retreadJson(root, ["snapshot"]);
  assert.deepEqual(changes("3", "4"), []);
  assert.deepEqual(retreadJson(root, ["restore", "2"]).deleted, []);

  retreadJson(root, ["restore", "1", "lib/a.js"]);
  sh("echo edited > lib/a.js");
  assert.equal(retreadJson(root, ["snapshot"]).filesChanged, 1);
  assert.deepEqual(retreadJson(root, ["restore", "2"]).deleted, ["lib/a.js"]);
});

test("adopting a what-if deletes no ignored file that its copy merely lacked", (t) => {
  const { root, sh, read } = repository(t, { ".gitignore": "local.cfg\n", "local.cfg": "old" });
  retreadJson(root, ["snapshot"]);
  sh("echo new > local.cfg; git add -f local.cfg");
  retreadJson(root, ["whatif", "other", "--", "touch", "made"]);
  const { written, deleted, skipped } = retreadJson(root, ["restore", "whatif_other"]);
  assert.deepEqual([written, deleted, paths(skipped), read("local.cfg")], [["made"], [], ["local.cfg"], "new\n"]);
});

test("a restore leaves alone, and names, other worktrees, the agent's settings and what is ignored globally", (t) => {
  const { root, sh, write, read } = repository(t, { "a.txt": "1" });
  retreadJson(root, ["snapshot"]);
  sh("git worktree add -q .claude/worktrees/other && git worktree add -q trees/second");
  const others = { ".claude/settings.local.json": "{}", ".claude/worktrees/other/new": "", "trees/second/new": "" };
  write({ ...others, ".idea/x.xml": "", "notes.swp": "", "a.txt": "2", "new.txt": "" });
  const homes = [
    { ".config/git/ignore": ".idea/\n*.swp\n" },
    { ".gitconfig": "[core]\nexcludesFile = ~/mine\n", mine: ".idea/\n*.swp\n" },
  ];
  for (const [home, more] of [
    [homes[0], ["--dry-run"]],
    [homes[1], []],
  ]) {
    const { written, deleted, skipped } = retreadJson(root, ["restore", "1", ...more], {
      env: { HOME: scratchProject(home) },
    });
    assert.deepEqual(
      [written, deleted, paths(skipped)],
      [
        ["a.txt"],
        ["new.txt"],
        [".claude/settings.local.json", ".claude/worktrees", ".idea", "notes.swp", "trees/second"],
      ],
    );
  }
  for (const [path, content] of Object.entries(others)) assert.equal(read(path), content);
  const named = retreadJson(root, ["restore", "1", ".claude/settings.local.json"]);
  assert.deepEqual(named.deleted, [".claude/settings.local.json"]);
});

test("an undo in one worktree does not reach into another", (t) => {
  const { root, sh, write, read } = repository(t, { "a.txt": "1" });
  const other = join(scratchProject(), "other");
  sh(`git worktree add -q ${other}`);
  retreadJson(root, ["snapshot"]);
  write({ "a.txt": "2" });
  retreadJson(root, ["restore", "1"]);
  assert.match(retread(other, ["restore", "--undo"]).stderr, /no restore or revert to undo. The last one was in/);
  retreadJson(other, ["--session", "second", "snapshot"]);
  shell(other, "echo 3 > a.txt");
  retreadJson(other, ["restore", "1"]);
  assert.deepEqual([retreadJson(root, ["restore", "--undo"]).workspace, read("a.txt")], [root, "2"]);
});

test("git apply takes any patch, forwards and back", async (t) => {
  const line = fc.constantFrom("a\n", "b\n", "c\r\n", "\n", "--- x\n", "é\n");
  const text = fc
    .tuple(fc.array(line, { maxLength: 30, size: "max" }), fc.constantFrom("", "end"))
    .map(([all, end]) => all.join("") + end);
  const content = fc.oneof({ arbitrary: text, weight: 3 }, fc.uint8Array({ maxLength: 150, size: "max" }));
  const name = fc.constantFrom("a", "with space", "d/año", 'q"\\', "tab\tand\nline");
  const tree = fc.tuple(
    fc.dictionary(name, content),
    fc.constantFrom("", "chmod 755 a", "ln -sf d a", "rm a; mkdir a; touch a/b"),
  );
  const onlyFiles = (folder) => Object.entries(readTree(folder)).filter(([, entry]) => !entry.startsWith("folder"));
  await fc.assert(
    fc.asyncProperty(tree, tree, async (...trees) => {
      const { manager, sh, write, snap, root } = workspace(t);
      const steps = [];
      for (const [files, change] of trees) {
        sh("rm -rf ./*");
        write(files);
        sh(`${change || ":"}; true`);
        steps.push({ id: await snap(), files: onlyFiles(root) });
      }
      const { patch } = await manager.diffPatch(steps[0].id, steps[1].id);
      const copy = join(scratchProject(), "copy");
      await manager.checkout(steps[0].id, copy);
      assert.deepEqual(onlyFiles(copy), steps[0].files);
      shell(copy, "git apply --allow-empty --whitespace=nowarn", patch);
      assert.deepEqual(onlyFiles(copy), steps[1].files);
      shell(
        copy,
        "git apply --allow-empty --whitespace=nowarn",
        (await manager.diffPatch(steps[1].id, steps[0].id)).patch,
      );
      assert.deepEqual(onlyFiles(copy), steps[0].files);
      await manager.close();
    }),
    seeded(40),
  );
});

function twoCommitsLater(t, options) {
  const project = repository(t, { "a.txt": "1" }, options);
  retreadJson(project.root, ["snapshot"]);
  project.sh("echo 2 > a.txt; git commit -qam two; echo b > b.txt; git add .; git commit -qm three");
  project.sh("echo staged > a.txt; git add a.txt; echo unstaged > a.txt; touch later; git add -N later");
  return { ...project, status: () => project.sh("git rev-parse HEAD; git status --porcelain; git diff --cached") };
}

test("a restore says where it leaves git, and offers a command that moves it", (t) => {
  const { root, sh } = twoCommitsLater(t);
  const before = readTree(join(root, ".git"));
  const { stdout } = retread(root, ["restore", "1"]);
  assert.match(stdout, /git stays on main at \w{7}, 2 commits ahead of that step's \w{7}, and sees 3 paths as changed/);
  assert.deepEqual(readTree(join(root, ".git")), before);
  retreadJson(root, /To move git too: retread (.*)/.exec(stdout)[1].split(" "));
  assert.equal(sh("git log --format=%s; git status --porcelain"), "first\n");
});

for (const options of ["", "--ref-format=reftable"]) {
  test(`restore --git keeps the old tip and the index, and is undone with the rest ${options}`, (t) => {
    const { root, sh, status } = twoCommitsLater(t, options);
    const [before, tip] = [status(), sh("git rev-parse HEAD")];
    retreadJson(root, ["restore", "1", "--git", "--dry-run"]);
    assert.deepEqual([status(), sh("git for-each-ref refs/retread")], [before, ""]);
    const { git } = retreadJson(root, ["restore", "1", "--git"]);
    assert.equal(sh("git log --format=%s; git status --porcelain; git branch --show-current"), "first\nmain\n");
    sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    assert.deepEqual([git.ahead, sh(`git rev-parse ${git.keptAs}`)], [2, tip]);
    assert.equal(retreadJson(root, ["restore", "--undo"]).isUndo, true);
    assert.equal(status(), before);
    retreadJson(root, ["restore", "--undo"]);
    assert.equal(sh("git log --format=%s; git status --porcelain"), "first\n");
  });
}

test("restore --git refuses on another branch and during a merge or rebase, and changes nothing", (t) => {
  const { root, sh } = twoCommitsLater(t);
  const refuses = (message) => {
    const before = readTree(root);
    const { status, stderr } = retread(root, ["restore", "1", "--git"]);
    assert.deepEqual([status, readTree(root)], [1, before]);
    assert.match(stderr, message);
  };
  sh("git reset -q --hard; git switch -qc other HEAD~2; echo clash > a.txt; git commit -qam clash");
  refuses(/git is on branch other, and was on branch main/);
  sh("git switch -q main; ! git merge other");
  refuses(/in the middle of a merge/);
  sh("git merge --abort; ! git rebase other");
  refuses(/in the middle of a rebase/);
  assert.ok(existsSync(join(root, ".git/rebase-merge")));
});
