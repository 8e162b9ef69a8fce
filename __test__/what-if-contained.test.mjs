// What runs in a copy leaves the real workspace alone. Every project here is a scratch one.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { laboratory, SESSION } from "./support/experiments.mjs";
import { cleanEnv, finished, packageRoot } from "./support/processes.mjs";
import { writeFiles } from "./support/scratch.mjs";
import { readTree } from "./support/trees.mjs";

const canFence = { skip: process.platform === "win32" && "Windows cannot make a folder read-only to one process" };
const onLinux = { skip: process.platform !== "linux" && "it is about user namespaces" };
const COMMIT = "git -c user.name=n -c user.email=e@example.invalid commit -q";

async function repository(t) {
  const lab = laboratory(t, { "a.txt": "1\n", ".gitignore": ".env\n.planning\n", ".env": "KEY=1\n" });
  lab.git("init", "-qb", "trunk");
  lab.git("add", ".");
  lab.git("commit", "-qm", "first");
  await lab.save("start");
  await lab.save("later", { "a.txt": "2\n" });
  const attempts = [`rm ${lab.project}/a.txt`, `touch ${lab.project}/.env`, `git -C ${lab.project} branch stray`];
  return { ...lab, isRefused: `! (${attempts.join(" || ")}) 2> /dev/null` };
}

test("a run, a check and a try cannot change the workspace or its git, and can save", canFence, async (t) => {
  const { project, manager, git, json, isRefused } = await repository(t);
  const before = [readTree(project), git("for-each-ref")];
  const save = `'${process.execPath}' '${packageRoot}/bin/retread.js' snapshot -m mine`;
  const scenario = await json(["whatif", "x", "--check", isRefused, "--", `${isRefused} && touch made && ${save}`]);
  assert.deepEqual([scenario.results.exitCode, scenario.check.passed, scenario.originalCheck.passed], [0, true, true]);
  assert.equal((await manager.listCheckpoints(SESSION, { branch: "whatif_x" })).at(-1).summary, "mine");
  assert.equal((await json(["bisect", "--", `${isRefused} && grep -q 1 a.txt`])).summary, "later");
  assert.deepEqual([readTree(project), git("for-each-ref")], before);
  writeFiles(project, { "mine.txt": "" });
});

test("so too without privileges, with the project in a home folder that stays writable", onLinux, async (t) => {
  const { outside, env } = laboratory(t);
  const [home, project] = [join(outside, "home"), join(outside, "home/shop")];
  writeFiles(project, { "a.txt": "1\n", ".planning/.keep": "" });
  const retread = (...args) => {
    const asUser = ["--map-user=1000", "--map-group=1000", process.execPath, join(packageRoot, "bin/retread.js")];
    return finished(
      spawn("unshare", [...asUser, ...args], { cwd: project, env: { ...cleanEnv(project), ...env, HOME: home } }),
    );
  };
  assert.equal((await retread("snapshot")).status, 0);
  const { stdout, stderr } = await retread("whatif", "x", "--", `id -u; mkdir ~/.npm; rm ${project}/a.txt`);
  assert.match(stdout, /^1000\n/);
  assert.match(stderr, /Read-only file system/);
  assert.deepEqual([existsSync(join(home, ".npm")), readFileSync(join(project, "a.txt"), "utf8")], [true, "1\n"]);
});

test("where the workspace stays writable, a change to it or its git is reported and can be put back", async (t) => {
  const { project, json, run } = await repository(t);
  writeFiles(project, { "unsaved.txt": "mine\n" });
  const files = () => Object.entries(readTree(project)).filter(([path]) => !path.startsWith(".git/"));
  const before = files();
  const stray = `cd ${project}; rm unsaved.txt; touch stray; git branch other`;
  const { status, stderr } = await run(["whatif", "stray", "--writable-workspace", "--", stray]);
  const told = /changed during the run: stray, unsaved.txt, .git\/refs\/heads\/other\. Its git .*retread restore (\S+)/;
  await json(["restore", told.exec(stderr)[1]]);
  assert.deepEqual([status, files()], [0, before]);
});

test("restore --git brings a scenario's own commits, after its copy has gone", async (t) => {
  const { git, json } = await repository(t);
  await json(["whatif", "x", "--from", "1", "--", `echo 3 > a.txt; ${COMMIT} -am theirs`]);
  assert.equal(git("log", "--all", "--format=%s"), "first");
  await json(["restore", "whatif_x", "--git"]);
  assert.deepEqual([git("log", "--format=%s"), git("status", "--short"), git("fsck")], ["theirs\nfirst", "", ""]);
  await json(["restore", "--undo"]);
  assert.deepEqual([git("log", "--format=%s"), git("status", "--short")], ["first", "M a.txt"]);
});
