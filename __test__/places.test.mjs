// Where a project's store is, and which folder its files go back to.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { cleanEnv, retread, retreadJson } from "./support/processes.mjs";
import { openManager, scratchFolder, writeFiles } from "./support/scratch.mjs";

const git = (cwd, ...words) =>
  execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@t", ...words], {
    cwd,
    env: cleanEnv(cwd),
    stdio: "pipe",
  });
const read = (folder, path) => readFileSync(join(folder, path), "utf8");

/** A project called `app` with one snapshot, in a folder and with a data folder of its own. */
function savedProject({ isRepository = true, env: more } = {}) {
  const above = scratchFolder();
  const [root, env] = [join(above, "app"), { XDG_DATA_HOME: scratchFolder(), ...more }];
  const run = (cwd, ...args) => retreadJson(cwd, args, { env });
  writeFiles(root, { "cart.js": "saved", "src/tax.js": "tax" });
  if (isRepository) for (const words of ["init -q", "add .", "commit -qm first"]) git(root, ...words.split(" "));
  run(root, "snapshot");
  writeFiles(root, { "cart.js": "broken" });
  return { above, root, env, run };
}

test("the store outlives git clean, git stash and the whole project", () => {
  const { root, env, run } = savedProject();
  const status = run(root, "status");
  assert.deepEqual([status.root, status.place, status.sessions, status.orphans], [root, "home", 1, []]);
  assert.ok(status.dir.startsWith(join(env.XDG_DATA_HOME, "retread")) && status.bytes > 0);
  assert.equal(String(git(root, "status", "--porcelain", "--ignored")), " M cart.js\n");
  git(root, "stash", "-a");
  run(root, "snapshot");
  git(root, "stash", "pop");
  git(root, "clean", "-fdx");
  rmSync(root, { recursive: true });
  mkdirSync(root);
  run(root, "restore", "main");
  assert.deepEqual([read(root, "cart.js"), read(root, "src/tax.js")], ["saved", "tax"]);
});

test(
  "without XDG_DATA_HOME it is under the home folder, and reading makes nothing",
  { skip: process.platform !== "linux" },
  () => {
    const [home, root] = [scratchFolder(), scratchFolder()];
    const { dir, bytes } = retreadJson(root, ["status"], { env: { HOME: home, XDG_DATA_HOME: "" } });
    assert.ok(dir.startsWith(join(home, ".local/share/retread/")));
    assert.deepEqual([bytes, readdirSync(home), readdirSync(root)], [0, [], []]);
  },
);

test("a folder that is no repository is found again from its subfolders", () => {
  const { root, run } = savedProject({ isRepository: false });
  assert.deepEqual(run(join(root, "src"), "restore", "1").written, ["cart.js"]);
});

for (const [how, move] of Object.entries({
  renamed: (from, to) => (renameSync(from, to), mkdirSync(from)),
  "moved to another disk": (from, to) => (cpSync(from, to, { recursive: true }), rmSync(from, { recursive: true })),
})) {
  test(`a repository that is ${how} keeps its history, and restores where it is now`, () => {
    const { above, root, run } = savedProject();
    const moved = join(above, "shop");
    move(root, moved);
    assert.equal(run(moved, "restore", "1").workspace, moved);
    assert.deepEqual([read(moved, "cart.js"), existsSync(join(root, "cart.js"))], ["saved", false]);
    assert.equal(run(moved, "status").orphans.length, how === "renamed" ? 0 : 1);
  });
}

const sessionsIn = (run, folder) => run(folder, "sessions").map((session) => session.sessionId);

for (const first of ["newcomer", "renamed"]) {
  test(`history follows a renamed repository and not a newcomer at its path, with the ${first} used first`, () => {
    for (const words of ["clone -q old app", "init -q app"]) {
      const { above, root, run } = savedProject();
      const old = join(above, "old");
      renameSync(root, old);
      git(above, ...words.split(" "));
      if (first === "renamed") run(old, "status");
      run(root, "snapshot", "--session", "new");
      assert.deepEqual([sessionsIn(run, old), sessionsIn(run, root)], [["snapshots"], ["new"]]);
      assert.deepEqual([run(old, "restore", "1").workspace, read(old, "cart.js")], [old, "saved"]);
    }
  });
}

test("a repository that moved far gets its history back from a newcomer, which keeps its own", () => {
  const { above, root, run } = savedProject();
  const far = join(scratchFolder(), "old");
  renameSync(root, far);
  git(above, "init", "-q", "app");
  writeFiles(root, { theirs: "1" });
  run(root, "snapshot", "--session", "new");
  assert.deepEqual([sessionsIn(run, far), run(far, "restore", "1").written], [["snapshots"], ["cart.js"]]);
  writeFiles(root, { theirs: "2" });
  assert.deepEqual([run(root, "restore", "1").written, read(root, "theirs")], [["theirs"], "1"]);
});

test("a repository that is deleted and cloned again keeps its history", () => {
  const { above, root, run } = savedProject();
  cpSync(root, join(above, "copy"), { recursive: true });
  rmSync(root, { recursive: true });
  git(above, "clone", "-q", "copy", "app");
  writeFiles(root, { "cart.js": "broken" });
  assert.deepEqual([run(root, "restore", "1").workspace, read(root, "cart.js")], [root, "saved"]);
  assert.deepEqual(sessionsIn(run, join(above, "copy")), []);
});

test("a backup that is used after its original is deleted leaves that one its history", () => {
  const { above, root, run } = savedProject();
  cpSync(root, join(above, "backup"), { recursive: true });
  rmSync(root, { recursive: true });
  assert.deepEqual(sessionsIn(run, join(above, "backup")), ["snapshots"]);
  git(above, "init", "-q", "app");
  assert.deepEqual([run(root, "restore", "main").workspace, read(root, "cart.js")], [root, "saved"]);
});

test("a repository that moves keeps its session in use, though its worktree was used last", () => {
  const { above, root, run } = savedProject();
  git(root, "worktree", "add", "-q", "../tree");
  run(join(above, "tree"), "snapshot");
  renameSync(root, join(above, "moved"));
  assert.equal(run(join(above, "moved"), "show").sessionId, "snapshots");
});

test("a copy of a repository starts afresh, and leaves its original the history", () => {
  const { above, root, env, run } = savedProject();
  const copy = join(above, "copy");
  cpSync(root, copy, { recursive: true });
  assert.equal(retread(copy, ["restore", "1"], { env }).status, 1);
  run(copy, "snapshot");
  assert.deepEqual([run(copy, "restore", "1").workspace, read(root, "cart.js")], [copy, "broken"]);
  assert.deepEqual(run(root, "restore", "1").written, ["cart.js"]);
});

test("worktrees share the store, each with its own workspace", () => {
  const { above, root, run } = savedProject();
  for (const tree of [join(above, "beside"), join(root, ".claude/worktrees/inside")]) {
    git(root, "worktree", "add", "--detach", tree);
    assert.deepEqual([run(tree, "status").dir, run(tree, "status").root], [run(root, "status").dir, tree]);
    const { checkpointId } = run(tree, "snapshot");
    writeFiles(tree, { "cart.js": "in the worktree" });
    assert.equal(run(tree, "restore", checkpointId).workspace, tree);
    assert.deepEqual([read(tree, "cart.js"), read(root, "cart.js")], ["saved", "broken"]);
  }
});

test("a worktree's session and files follow its move, and a removed one is not made again", () => {
  const { above, root, env, run } = savedProject();
  for (const tree of [join(above, "beside"), join(root, "inside")]) {
    const moved = `${tree}-moved`;
    git(root, "worktree", "add", "--detach", tree);
    const { checkpointId } = run(tree, "snapshot", "--session", tree.slice(-6));
    run(root, "use", "snapshots");
    writeFiles(tree, { "cart.js": "in the worktree" });
    git(root, "worktree", "move", tree, moved);
    assert.deepEqual([run(moved, "restore", "1").workspace, read(moved, "cart.js")], [moved, "saved"]);
    git(root, "worktree", "remove", "--force", moved);
    assert.match(retread(root, ["restore", checkpointId], { env }).stderr, /the worktree .* which is gone/);
    assert.deepEqual([existsSync(tree), existsSync(moved), read(root, "cart.js")], [false, false, "broken"]);
  }
});

test("a take-over says where the project's own history went, and can be taken back", () => {
  const { above, root, env, run } = savedProject({ isRepository: false });
  const moved = join(above, "shop");
  renameSync(root, moved);
  run(moved, "snapshot", "--session", "new");
  const { stdout } = retread(moved, ["status", "--take-over", root], { env });
  const [aside] = run(moved, "status").orphans;
  assert.deepEqual([aside.root, aside.isSetAside, sessionsIn(run, moved)], [moved, true, ["snapshots"]]);
  assert.ok(stdout.includes(`It is set aside in ${aside.dir}\n`) && !stdout.includes("is gone"), stdout);
  run(moved, "status", "--take-over", moved);
  assert.deepEqual(sessionsIn(run, moved), ["new"]);
});

test("a store whose folder is gone is listed, and can be taken over or dropped", () => {
  const { above, root, env, run } = savedProject({ isRepository: false });
  const [moved, other] = [join(above, "shop"), join(above, "other")];
  writeFiles(other, { a: "1" });
  run(other, "snapshot");
  assert.match(retread(root, ["status", "--drop", other], { env }).stderr, /No store is left from/);
  rmSync(other, { recursive: true });
  renameSync(root, moved);
  assert.deepEqual(
    run(moved, "status").orphans.map((orphan) => orphan.root),
    [root, other],
  );
  assert.match(retread(moved, ["status"], { env }).stdout, /project is gone:\n {2}\S+app /);
  assert.equal(run(moved, "status", "--take-over", "../app").sessions, 1);
  assert.deepEqual([run(moved, "restore", "1").workspace, read(moved, "cart.js")], [moved, "saved"]);
  const [{ dir }] = run(moved, "status").orphans;
  assert.deepEqual([run(moved, "status", "--drop", other).orphans, existsSync(dir)], [[], false]);
});

for (const [reason, env] of [
  [/dev container/, { REMOTE_CONTAINERS: "true" }],
  [/cannot be written/, { HOME: "/dev/null", XDG_DATA_HOME: "" }],
]) {
  test(`the store is in the git folder, else in the project, and status says why: ${reason.source}`, () => {
    for (const [isRepository, place, dir] of [
      [true, "git", ".git/retread"],
      [false, "project", ".planning/timetravel"],
    ]) {
      const { above, root, run } = savedProject({ isRepository, env });
      const status = run(root, "status");
      assert.deepEqual([status.place, status.dir], [place, join(root, dir)]);
      assert.match(status.reason, reason);
      const copy = join(above, "copy");
      cpSync(root, copy, { recursive: true });
      // It is found without those variables too.
      assert.equal(retreadJson(copy, ["restore", "1"]).workspace, copy);
      assert.deepEqual([read(copy, "cart.js"), read(root, "cart.js")], ["saved", "broken"]);
    }
  });
}

test("an empty .git above does not make that folder the workspace", () => {
  const above = scratchFolder();
  mkdirSync(join(above, ".git"));
  writeFiles(above, { "app/cart.js": "saved" });
  retreadJson(join(above, "app"), ["snapshot"]);
  writeFiles(above, { "neighbour.txt": "theirs" });
  assert.equal(retreadJson(join(above, "app"), ["restore", "1"]).workspace, join(above, "app"));
  assert.equal(read(above, "neighbour.txt"), "theirs");
});

test("a store that is copied among other files never touches them", () => {
  for (const dir of ["store", ".planning/timetravel"]) {
    const { root, env } = savedProject({ isRepository: false, env: { RETREAD_DIR: dir } });
    const elsewhere = scratchFolder();
    writeFiles(elsewhere, { "thesis.txt": "years", "cart.js": "another" });
    cpSync(join(root, dir), join(elsewhere, dir), { recursive: true });
    for (const more of [["--dry-run"], []]) {
      const { status, stderr } = retread(elsewhere, ["restore", "1", ...more], { env });
      assert.deepEqual([status, /does not look like that folder/.test(stderr)], [1, true]);
    }
    assert.deepEqual(
      [read(elsewhere, "thesis.txt"), read(elsewhere, "cart.js"), read(root, "cart.js")],
      ["years", "another", "broken"],
    );
  }
});

test("a program that names the old default place shares one store with the commands, whoever saves first", async (t) => {
  for (const isProgramFirst of [true, false]) {
    const root = scratchFolder();
    const manager = openManager(t, root);
    const saves = [
      () => manager.saveCheckpoint("s", { event: "STEP", state: 1 }),
      () => retreadJson(root, ["snapshot"]),
    ];
    for (const save of isProgramFirst ? saves : saves.reverse()) await save();
    assert.deepEqual(retreadJson(root, ["sessions"]), await manager.sessions());
    assert.equal(existsSync(join(root, ".planning/timetravel/retread.db")), isProgramFirst);
  }
});
