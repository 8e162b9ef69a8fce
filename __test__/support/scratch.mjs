import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { CheckpointManager } from "retread";

const folders = [];
process.on("exit", () => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** A new folder that is no project. It goes when the process ends. */
export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "retread-test-")));
  folders.push(folder);
  return folder;
}

/** Where this process and all its children keep default stores, whatever their homes, and their time zone. */
export const storeEnv = { XDG_DATA_HOME: scratchFolder(), TZ: "UTC" };
Object.assign(process.env, storeEnv);

/** A new project folder holding `files`, by relative path. It goes when the process ends. */
export function scratchProject(files = {}) {
  const folder = scratchFolder();
  mkdirSync(join(folder, ".planning"));
  writeFiles(folder, files);
  return folder;
}

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

const inProject = (project) => join(project, ".planning", "timetravel");

/** The project's store: the one that it has, wherever that is, else the one that `openManager` would make in it. */
export function storeOf(project) {
  try {
    return new CheckpointManager({ dir: inProject(project) }).dir;
  } catch (error) {
    if (error.code === "INVALID_CONFIG") return inProject(project);
    throw error;
  }
}

/** postgres-store.test.mjs runs other tests again with this server, on which each project has a schema. */
export const database = process.env.RETREAD_TEST_DATABASE;

export function onServer(folder) {
  const project = database && folders.find((known) => folder.startsWith(known));
  return project && { url: `${database}?schema=${basename(project).replaceAll("-", "_")}`, dir: inProject(project) };
}

/** For a test of what only a SQLite file has. */
export const onFileOnly = { skip: database && "the store is on a server" };

/** A manager on the project's store, closed when the test ends. */
export function openManager(t, project = scratchProject(), options = {}) {
  const manager = new CheckpointManager({
    dir: inProject(project),
    ...onServer(project),
    durability: "normal",
    ...options,
  });
  t.after(() => manager.close());
  return manager;
}

export function folderBytes(folder) {
  return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
}
