// Projects with a recorded history of files, and a place of their own for scratch copies.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanEnv, finished, startRetread } from "./processes.mjs";
import { openManager, scratchProject, writeFiles } from "./scratch.mjs";

export const SESSION = "shop";

/** The clock that dates files may lag by a tick. */
export const nextTick = () => sleep(25);

/** `save` writes files and takes a checkpoint. `run` is the command, and asserts that it left no copy behind. */
export function laboratory(t, files = {}, moreEnv = {}) {
  const [project, outside] = [scratchProject(files), scratchProject({ "tmp/.keep": "" })];
  const manager = openManager(t, project);
  const env = { TMPDIR: join(outside, "tmp"), ...moreEnv };
  const copies = () => readdirSync(env.TMPDIR).filter((name) => name.startsWith("retread"));
  let step = 0;
  const save = async (summary, changes = {}) => {
    writeFiles(project, changes);
    const saved = await manager.saveCheckpoint(SESSION, {
      event: "NODE_COMPLETE",
      summary,
      state: { step: ++step },
      workspace: project,
    });
    await nextTick();
    return saved;
  };
  const start = (args, more) => startRetread(project, args, { env: { ...env, ...more } });
  const run = async (args, more) => {
    const result = await finished(start(args, more));
    assert.deepEqual(copies(), []);
    return result;
  };
  const json = async (args) => {
    const { status, stdout, stderr } = await run(["--json", ...args]);
    assert.equal(status, 0, stderr);
    return JSON.parse(stdout);
  };
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
  const git = (...args) =>
    execFileSync("git", [...identity, ...args], { cwd: project, env: cleanEnv(project), encoding: "utf8" }).trim();
  return { project, outside, manager, env, copies, save, start, run, json, git };
}

export async function until(isTrue) {
  for (const deadline = Date.now() + 120_000; !(await isTrue()); await sleep(10)) {
    assert.ok(Date.now() < deadline, `This never came true: ${isTrue}`);
  }
}

/** The process id that a child writes to the file. */
export async function pidIn(file) {
  await until(() => existsSync(file) && readFileSync(file, "utf8").endsWith("\n"));
  return Number(readFileSync(file, "utf8"));
}

/** One that has ended and not been waited for is not running. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}
