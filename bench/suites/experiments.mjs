// Scratch copies and bisect on a real tree, beside git doing the same in a worktree.
import { execFileSync } from "node:child_process";
import { appendFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { retreadJson } from "../../__test__/support/processes.mjs";
import { scratchProject, storeOf } from "../../__test__/support/scratch.mjs";
import retread from "../../index.js";
import { contest, time, versus } from "../measure.mjs";
import { realTree } from "../tree.mjs";

const STEPS = 200;
const BROKEN_AT = 137;
const TEST = ["test", "!", "-e", "broken"];

for (const [sources, dependencies] of [
  [100, 0],
  [1000, 10_000],
]) {
  const { root, files } = realTree(sources);
  if (dependencies) renameSync(realTree(dependencies).root, join(root, "node_modules"));
  writeFileSync(join(root, ".gitignore"), "node_modules\n.planning\n");
  const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, stdio: "pipe", encoding: "utf8" });
  const git = (cwd, ...args) =>
    run(cwd, "git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", ...args);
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
  await manager.close();

  /** Away from the real files, and with the dependencies, as retread's copies are. */
  const inWorktree = (work) => () =>
    time(() => {
      const folder = join(scratchProject(), "tree");
      git(root, "worktree", "add", "-q", "--detach", folder, "HEAD");
      if (dependencies) run(root, "cp", "-a", "node_modules", folder);
      work(folder);
      git(root, "worktree", "remove", "--force", folder);
    });
  const ours = (args) => () => time(() => retreadJson(root, args()));
  const row = versus(
    `${files.length} files, ${dependencies} more in node_modules, ${STEPS} steps`,
    "git worktree and cp",
  );
  let runs = 0;
  const whatIf = ours(() => ["whatif", `try${++runs}`, "--", "true"]);
  row(
    "Run one command in a copy",
    await contest(
      3,
      whatIf,
      inWorktree((folder) => run(folder, "true")),
    ),
  );
  const gitBisect = inWorktree((folder) => {
    git(folder, "bisect", "start", "HEAD", `HEAD~${STEPS - 1}`);
    git(folder, "bisect", "run", ...TEST);
  });
  row(
    "Bisect",
    await contest(
      dependencies ? 1 : 3,
      ours(() => ["bisect", "--", ...TEST]),
      gitBisect,
    ),
  );
  rmSync(root, { recursive: true });
}
