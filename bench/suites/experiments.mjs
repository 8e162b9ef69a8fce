// Scratch copies and bisect on a real tree, beside git doing the same in a worktree.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { appendFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { retreadJson } from "../../__test__/support/processes.mjs";
import { scratchProject, storeOf, writeFiles } from "../../__test__/support/scratch.mjs";
import retread from "../../index.js";
import { bytes, contest, table, time, versus } from "../measure.mjs";
import { realTree } from "../tree.mjs";

const STEPS = 200;
const BROKEN_AT = 137;
const TEST = ["test", "!", "-e", "broken"];

const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, stdio: "pipe", encoding: "utf8" });
const git = (cwd, ...args) =>
  run(cwd, "git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", ...args);

for (const { sources, dependencies, rounds, goal } of [
  { sources: 100, dependencies: 0, rounds: 11, goal: 1 },
  { sources: 1000, dependencies: 10_000, rounds: 5, goal: 2 },
]) {
  const { root, files: all } = realTree(sources);
  // Packages hold programs of many megabytes, which would hide what a call itself costs.
  const files = all.filter((file) => statSync(file).size < 200_000);
  all.filter((file) => !files.includes(file)).forEach((file) => rmSync(file));
  if (dependencies) renameSync(realTree(dependencies).root, join(root, "node_modules"));
  writeFileSync(join(root, ".gitignore"), "node_modules\n.planning\n");
  const manager = new retread.CheckpointManager({ dir: storeOf(root), durability: "normal" });
  git(root, "init", "-q");
  for (let step = 0; step < STEPS; step++) {
    appendFileSync(
      step === BROKEN_AT ? join(root, "broken") : files[(step * 397) % files.length],
      `\n// step ${step}\n`,
    );
    git(root, "add", "-A");
    git(root, "commit", "-qm", `step ${step}`);
    await manager.saveCheckpoint("run", { event: "STEP", state: { step }, workspace: root });
  }
  const timeline = new retread.TimelineManager(manager);
  await timeline.buildTimeline("run");
  const analyzer = new retread.WhatIfAnalyzer(timeline);

  /** Away from the real files, and with the dependencies, as retread's copies are. */
  const inWorktree = (work) => () =>
    time(() => {
      const folder = join(scratchProject(), "tree");
      git(root, "worktree", "add", "-q", "--detach", folder, "HEAD");
      if (dependencies) run(root, "cp", "-a", "node_modules", folder);
      work(folder);
      git(root, "worktree", "remove", "--force", folder);
    });
  const row = versus(
    `${files.length} files, ${dependencies} more in node_modules, ${STEPS} steps`,
    "git worktree and cp",
  );
  const measure = async (name, call, words, peer) => {
    const command = () => time(() => retreadJson(root, words()));
    const [library, typed, theirs] = await contest(rounds, () => time(call), command, inWorktree(peer));
    row(`${name}, from the library`, [library, theirs], goal);
    row(`${name}, as a command`, [typed, theirs]);
  };
  let runs = 0;
  await measure(
    "Run one command in a copy",
    () => analyzer.whatIf(`try${++runs}`, { command: ["true"] }),
    () => ["whatif", `try${++runs}`, "--", "true"],
    (folder) => run(folder, "true"),
  );
  await measure(
    "Bisect",
    async () => assert.equal((await analyzer.bisect(TEST)).index, BROKEN_AT),
    () => ["bisect", "--", ...TEST],
    (folder) => {
      git(folder, "bisect", "start", "HEAD", `HEAD~${STEPS - 1}`);
      git(folder, "bisect", "run", ...TEST);
    },
  );
  await manager.close();
  rmSync(root, { recursive: true });
}

const MB = 1 << 20;
const heavy = scratchProject({ ".gitignore": "data\n.planning\n", history: randomBytes(200 * MB) });
for (const words of [
  ["init", "-q"],
  ["add", "-A"],
  ["commit", "-qm", "big"],
  ["rm", "-q", "history"],
  ["commit", "-qm", "small"],
]) {
  git(heavy, "-c", "core.compression=0", ...words);
}
writeFiles(heavy, { "data/set": randomBytes(200 * MB) });
await sleep(50);
retreadJson(heavy, ["snapshot"]);
const decisions = ["a", "b", "c", "d"].flatMap((decision) => ["--decision", decision]);
const copies = retreadJson(heavy, ["whatif", "space", ...decisions, "--check", "du -sk ..", "--", "true"]);
const used = copies.reduce((sum, { check }) => sum + parseInt(check.output) * 1024, 0);
table("Temporary space beside a .git of 200 MB and 200 MB of ignored data", ["", "retread"])(
  "Four decisions",
  bytes(used),
);
