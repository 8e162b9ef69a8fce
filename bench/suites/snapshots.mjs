// Snapshots of a real tree, beside a shadow git repository.
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { retread as command } from "../../__test__/support/processes.mjs";
import { scratchProject } from "../../__test__/support/scratch.mjs";
import retread from "../../index.js";
import { bytes, contest, time, versus } from "../measure.mjs";
import { realTree } from "../tree.mjs";

const diskUsage = (folder) => parseInt(execFileSync("du", ["-sk", folder], { encoding: "utf8" })) * 1024;

class Ours {
  dir = join(scratchProject(), "store");
  manager = new retread.CheckpointManager({ dir: this.dir });

  async snapshot(workspace) {
    return (await this.manager.saveCheckpoint("run", { event: "STEP", state: null, workspace })).checkpointId;
  }

  restore(_, id) {
    return this.manager.restore(id);
  }

  patch(_, from, to) {
    return this.manager.diffPatch(from, to);
  }

  checkout(_, id, folder) {
    return this.manager.checkout(id, folder);
  }

  revert(_, _before, id) {
    return this.manager.revert(id);
  }
}

class ShadowGit {
  dir = join(scratchProject(), "shadow");

  constructor() {
    execFileSync("git", ["init", "-q", "--bare", this.dir]);
  }

  git(cwd, ...args) {
    const options = { cwd, encoding: "utf8", maxBuffer: Infinity };
    return execFileSync("git", [`--git-dir=${this.dir}`, "--work-tree=.", ...args], options).trim();
  }

  snapshot(workspace) {
    this.git(workspace, "add", "-A");
    return this.git(workspace, "write-tree");
  }

  /** It too saves the present first. */
  restore(workspace, id) {
    this.snapshot(workspace);
    this.git(workspace, "read-tree", "--reset", "-u", id);
  }

  patch(workspace, from, to) {
    return this.git(workspace, "diff", "--binary", from, to);
  }

  checkout(_, id, folder) {
    this.git(folder, "checkout", id, "--", ".");
  }

  revert(workspace, before, id) {
    const now = this.snapshot(workspace);
    const merged = this.git(workspace, "merge-tree", "--write-tree", `--merge-base=${id}`, now, before);
    this.git(workspace, "read-tree", "--reset", "-u", merged);
  }
}

for (const [count, hasGoals] of [
  [5000, true],
  [50_000, false],
]) {
  const { root, files } = realTree(count);
  const row = versus(
    `Snapshots of ${files.length.toLocaleString("en")} real files, ${bytes(diskUsage(root))}`,
    "Shadow git",
  );
  const goal = (factor) => (hasGoals ? factor : undefined);
  // Neither trusts a file written within the last tick of its clock, and git's tick is a second.
  execFileSync("sync");
  await sleep(1100);

  const kept = [];
  const first = (Tool, place) => () => {
    kept[place] = new Tool();
    return time(() => kept[place].snapshot(root));
  };
  row("First snapshot", await contest(hasGoals ? 3 : 1, first(Ours, 0), first(ShadowGit, 1)), goal(4));

  let edits = 0;
  const edit = () => appendFileSync(files[(++edits * 397) % files.length], `\n// edit ${edits}\n`);
  const afterEdit = (work) => () => (edit(), time(work));
  const [ours, git] = kept;
  row("After one edit", await contest(21, ...kept.map((tool) => afterEdit(() => tool.snapshot(root)))), goal(3));
  const byCommand = afterEdit(() => command(root, ["--dir", ours.dir, "snapshot"]));
  row(
    "After one edit, by `retread snapshot` in a new process",
    await contest(
      9,
      byCommand,
      afterEdit(() => git.snapshot(root)),
    ),
    goal(1),
  );
  const restoring = (tool) => async () => {
    const id = await tool.snapshot(root);
    return afterEdit(() => tool.restore(root, id))();
  };
  row("Restore one edit", await contest(9, ...kept.map(restoring)));
  const patching = (tool) => async () => {
    const from = await tool.snapshot(root);
    for (let file = 0; file < 100; file++) edit();
    const to = await tool.snapshot(root);
    return time(() => tool.patch(root, from, to));
  };
  row("A patch of 100 edited files", await contest(5, ...kept.map(patching)));
  const checkingOut = (tool) => async () => {
    const [id, folder] = [await tool.snapshot(root), join(scratchProject(), "out")];
    mkdirSync(folder);
    return time(() => tool.checkout(root, id, folder)).finally(() => rmSync(folder, { recursive: true }));
  };
  if (hasGoals) row("Check a step out into a new folder", await contest(3, ...kept.map(checkingOut)));
  await ours.manager.close();
  row(
    "On disk, by `du`",
    kept.map(({ dir }) => diskUsage(dir)),
    goal(1),
    bytes,
  );
  rmSync(root, { recursive: true });
}

const row = versus("Revert a step that indented every line, and keep a later edit", "Shadow git");
for (const length of [40_000, 400_000]) {
  const source = (indent, last) =>
    Array.from({ length }, (_, at) => (at % 5 ? `${indent}call(${at % 3 ? at : ""});\n` : "\n")).join("") +
    `\n\n${last}\n`;
  const reverting = (Tool) => async () => {
    const [root, tool] = [scratchProject(), new Tool()];
    const save = (...version) => (writeFileSync(join(root, "a.js"), source(...version)), tool.snapshot(root));
    const steps = [await save("", "old"), await save("  ", "old"), await save("  ", "new")];
    return time(() => tool.revert(root, ...steps)).finally(() => tool.manager?.close());
  };
  row(`${length.toLocaleString("en")} lines`, await contest(3, reverting(Ours), reverting(ShadowGit)));
}
