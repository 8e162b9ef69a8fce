import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readlinkSync, renameSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { laboratory, nextTick } from "./support/experiments.mjs";
import { writeFiles } from "./support/scratch.mjs";
import { readTree } from "./support/trees.mjs";

let runs = 0;

/** What a shell command prints in a copy of that checkpoint, and what the copy was made without. */
async function inCopy({ json }, from, line) {
  const {
    check,
    leftOut = [],
    workspaceChanged,
  } = await json(["whatif", `look${++runs}`, "--from", from, "--check", line, "--", "true"]);
  assert.deepEqual([check.exitCode, workspaceChanged], [0, undefined], check.output);
  return { printed: check.output.split("\n"), leftOut: leftOut.map(({ path }) => path) };
}

test("a copy has dependencies and old ignored files, and nothing of the future", async (t) => {
  const lab = laboratory(t, {
    ".gitignore": ".env\ndist/\nout/\n*.log\n.venv/\n",
    ".env": "KEY=1",
    "dist/old.js": "",
    "dist/main.js": "good",
    "src/a.js": "",
    "node_modules/.cache/old": "",
  });
  await lab.save("start");
  renameSync(join(lab.project, "src"), join(lab.project, "lib"));
  const installed = { "node_modules/new/index.js": "", ".venv/lib/site.py": "" };
  await lab.save("build", {
    ...installed,
    "dist/main.js": "evil",
    "out/x": "",
    "run.log": "",
    "node_modules/.cache/new": "",
  });
  utimesSync(join(lab.project, "dist/main.js"), 0, 0);
  await lab.json(["whatif", "first", "--from", "1", "--", "touch", "made"]);

  const files = [
    ".env",
    ".gitignore",
    ".venv/lib/site.py",
    "dist/old.js",
    "node_modules/.cache/old",
    "node_modules/new/index.js",
    "src/a.js",
  ];
  const list = "find . -type f ! -name made | cut -c3- | LC_ALL=C sort";
  // A scenario's checkpoints are newer than the original's future, and must still not see it.
  for (const from of ["1", "whatif_first"]) {
    const { printed, leftOut } = await inCopy(lab, from, list);
    assert.deepEqual(printed, files);
    assert.deepEqual(
      leftOut.map((path) => path.replace("out/x", "out")),
      ["dist/main.js", "node_modules/.cache/new", "out", "run.log"],
    );
  }
  assert.match(
    (await lab.run(["whatif", "told", "--from", "1", "--", "true"])).stdout,
    /Left out of the copy: dist\/main.js \(changed after/,
  );
});

test("no link, pointer or launcher leads back, and adopting the copy keeps the links as they were", async (t) => {
  const lab = laboratory(t, { "pkg/a": "", "sub/.git": "gitdir: ../elsewhere\n", "sub/b": "" });
  const { project, outside } = lab;
  writeFiles(outside, { shared: "shared\n" });
  writeFiles(project, { "node_modules/.bin/tool": `echo tool >> ${project}/pkg/a\n` });
  symlinkSync(project, join(outside, "alias"));
  const links = {
    absolute: join(project, "pkg"),
    around: `../${basename(project)}/pkg`,
    aliased: join(outside, "alias/pkg"),
    dangling: join(project, "pkg/none"),
    near: "pkg",
    sibling: `../${basename(outside)}/shared`,
    up: "..",
    "node_modules/pkg": join(project, "pkg"),
  };
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(project, path));
  await lab.save("start");
  const before = readTree(project);

  const write =
    "for link in absolute around aliased near node_modules/pkg; do echo $link >> $link/a; done; echo > dangling";
  const { printed, leftOut } = await inCopy(
    lab,
    "1",
    `${write}; sh node_modules/.bin/tool; cat pkg/a sibling; ls -A sub; test ! -e up/`,
  );
  assert.deepEqual(printed, ["absolute", "around", "aliased", "near", "node_modules/pkg", "tool", "shared", "b"]);
  assert.deepEqual([leftOut, readTree(project)], [["sub/.git", "up"], before]);

  await lab.json(["whatif", "linked", "--", "sh", "-c", 'ln -s "$PWD/pkg" made']);
  assert.deepEqual((await lab.json(["restore", "whatif_linked"])).written, ["made"]);
  assert.equal(readlinkSync(join(project, "made")), join(project, "pkg"));
});

test("the copy's repository is back at the commit and branch of the time, and the real one is untouched", async (t) => {
  const lab = laboratory(t, { "a.txt": "1\n", "b.txt": "1\n" });
  const { project, outside, git } = lab;
  git("init", "-qb", "trunk");
  await lab.save("no commit yet");
  git("add", ".");
  git("commit", "-qm", "first");
  await lab.save("edited", { "b.txt": "2\n" });
  git("commit", "-qam", "second");
  git("checkout", "-qb", "future");
  git("tag", "v2");
  git("worktree", "add", "-q", join(outside, "tree"), "trunk");
  git("config", "core.worktree", project);
  await lab.save("later", { "a.txt": "3\n" });
  const before = readTree(project);

  const look =
    "git branch --format='%(refname:short)'; git log --all --reflog --format=%s; git status --short; git worktree list | wc -l";
  const { printed } = await inCopy(lab, "2", `${look}; git checkout -q .; cat b.txt`);
  assert.deepEqual(
    printed.map((line) => line.trim()),
    ["trunk", "first", "M b.txt", "1", "1"],
  );
  assert.deepEqual((await inCopy(lab, "1", "test ! -e .git")).leftOut, [".git"]);
  assert.deepEqual(readTree(project), before);

  // Some tools share refs between working folders through a link.
  renameSync(join(project, ".git/refs"), join(outside, "refs"));
  symlinkSync(join(outside, "refs"), join(project, ".git/refs"));
  const shared = readTree(join(outside, "refs"));
  const logged = (await inCopy(lab, "2", "git log --all --format=%s; git branch -q made")).printed;
  assert.deepEqual([logged, readTree(join(outside, "refs"))], [["first"], shared]);
});

const LAYOUTS = {
  plain: {},
  reftable: { init: ["--ref-format=reftable"] },
  "split index": { setUp: ["update-index", "--split-index"] },
  sparse: { setUp: ["sparse-checkout", "set", "near"] },
};
for (const [layout, { init = [], setUp }] of Object.entries(LAYOUTS)) {
  test(`the copy's git has what was staged, no later commit and no object of its own: ${layout}`, async (t) => {
    const lab = laboratory(t, { "a.txt": "1\n", "b.txt": "1\n", "near/c": "", "far/d": "" });
    const { project, git } = lab;
    git("init", "-qb", "trunk", ...init);
    git("add", ".");
    git("commit", "-qm", "first");
    if (setUp) git(...setUp);
    writeFiles(project, { "b.txt": "2\n", "new.txt": "" });
    git("add", "b.txt", "new.txt");
    await lab.save("staged", { "a.txt": "2\n" });
    git("commit", "-qam", "second");
    await lab.save("later");
    const look = "git log --all --format=%s; git status --short; git count-objects -v | grep -E '^(count|packs)'";
    const { printed } = await inCopy(lab, "1", look);
    assert.deepEqual(
      printed.toSorted(),
      ["first", "M  b.txt", "A  new.txt", " M a.txt", "count: 0", "packs: 0"].toSorted(),
    );
  });
}

test("a worktree and a submodule have git in their copy, and no push leaves it", async (t) => {
  const lab = laboratory(t);
  const { project, outside, git } = lab;
  const [main, remote] = [join(outside, "main"), join(outside, "remote")];
  git("init", "-q", "--bare", remote);
  git("init", "-qb", "trunk", main);
  git("-C", main, "commit", "-qm", "first", "--allow-empty");
  git("-C", main, "remote", "add", "origin", remote);
  git("-C", main, "remote", "set-url", "--push", "origin", remote);
  git("-C", main, "worktree", "add", "-qb", "side", join(outside, "tree"));
  renameSync(join(outside, "tree/.git"), join(project, ".git"));
  git("-c", "protocol.file.allow=always", "submodule", "-q", "add", main, "part");
  await nextTick();
  await lab.save("start");
  const before = readTree(outside);
  const pushes = ["origin", remote].map((to) => `! git push -q ${to} HEAD 2> /dev/null`).join(" && ");
  const commit = "git -c user.name=n -c user.email=e@example.invalid commit -qm mine";
  const { printed } = await inCopy(
    lab,
    "1",
    `git branch --show-current; git -C part log --format=%s; ${commit} && ${pushes}`,
  );
  assert.deepEqual([printed, readTree(outside)], [["side", "first"], before]);
});

for (const [kind, folder, ignores] of [
  ["that ignores itself", ".venv", true],
  ["of any name", "tools/py", true],
  ["that is saved", "env", false],
  ["outside the project", undefined, false],
]) {
  test(`a Python environment ${kind} imports the copy`, async (t) => {
    const lab = laboratory(t, { "src/shop.py": "print('then')\n" });
    const venv = folder ? join(lab.project, folder) : join(lab.outside, "venv");
    execFileSync("python3", ["-m", "venv", "--without-pip", venv]);
    const [version] = readdirSync(join(venv, "lib"));
    rmSync(join(venv, ".gitignore"), { force: true });
    writeFiles(venv, {
      [`lib/${version}/site-packages/_shop.pth`]: `${lab.project}/src\n`,
      ...(ignores && { ".gitignore": "*\n" }),
    });
    await lab.save("start");
    await lab.save("later", { "src/shop.py": "print('now')\n" });
    lab.env.VIRTUAL_ENV = venv;
    assert.deepEqual((await inCopy(lab, "1", `${folder ?? venv}/bin/python -c 'import shop'`)).printed, ["then"]);
  });
}

test("the environment leads to the copy, which is never inside the workspace", async (t) => {
  const { project, save, run } = laboratory(t, { "node_modules/.bin/tool": "", "a.txt": "" });
  await save("start");
  const env = { PATH: `${join(project, "node_modules/.bin")}:${process.env.PATH}`, GIT_DIR: join(project, ".git") };
  const line =
    'test "${PATH%%:*}$GIT_DIR" = "$PWD/node_modules/.bin" && mkdir -p shut/in && chmod 0 shut/in shut && echo isolated';
  assert.match((await run(["whatif", "env", "--", "sh", "-c", line], env)).stdout, /^isolated\n/);

  mkdirSync(join(project, "tmp"));
  const nested = await run(["whatif", "nested", "--", "true"], { TMPDIR: join(project, "tmp") });
  assert.deepEqual([nested.status, /inside the workspace. Set TMPDIR/.test(nested.stderr)], [1, true]);
});
