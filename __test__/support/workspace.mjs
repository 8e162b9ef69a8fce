import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openManager, scratchProject, writeFiles } from "./scratch.mjs";

const identity = { NAME: "t", EMAIL: "t@example.org" };
const env = { ...process.env, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
for (const [key, value] of Object.entries(identity)) env[`GIT_AUTHOR_${key}`] = env[`GIT_COMMITTER_${key}`] = value;

/** Runs a line of bash, in which git has no settings of the developer's. */
export const shell = (cwd, line, input) =>
  execSync(line, { cwd, env, input, encoding: "utf8", shell: "bash", stdio: "pipe" });

/** A scratch project with those files, and a manager that saves them to the session "s". */
export function workspace(t, files) {
  const root = scratchProject(files);
  const manager = openManager(t, root);
  const save = (folder = root, more = {}) =>
    manager.saveCheckpoint("s", { event: "STEP", state: { kept: true }, workspace: folder, ...more });
  return {
    root,
    manager,
    save,
    snap: async (folder, more) => (await save(folder, more)).checkpointId,
    sh: (line, input) => shell(root, line, input),
    write: (more) => writeFiles(root, more),
    read: (path) => readFileSync(join(root, path), "utf8"),
    changes: async (from, to) => (await manager.diffFiles(from, to)).map(({ change, path }) => `${change} ${path}`),
  };
}

/** Like `workspace`, in a git repository with one commit of those files. */
export function repository(t, files, options = "") {
  const made = workspace(t, files);
  made.sh(
    `git init -qb main ${options} && echo .planning >> .git/info/exclude && git add -A && git commit -qm first --allow-empty`,
  );
  return made;
}
