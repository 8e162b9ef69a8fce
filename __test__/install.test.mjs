// Installs the package outside the checkout, in each way that users do.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, constants, cpSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import * as library from "retread";
import { packageRoot } from "./support/processes.mjs";
import { scratchProject } from "./support/scratch.mjs";

/** Without what the `npm test` around us says about its own package. */
const outerEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local|command)|RETREAD_|INIT_CWD)/.test(name),
  ),
);
const run = (cwd, program, args, env) =>
  execFileSync(program, args, { cwd, env: { ...outerEnv, ...env }, encoding: "utf8", stdio: "pipe" }).trim();
const addon = readdirSync(packageRoot).find((name) => name.endsWith(".node"));

const CONSUMER = `
import { CheckpointManager, ReplayEngine, RetreadError, TimelineManager, WhatIfAnalyzer, type Checkpoint } from "retread";

export async function main(): Promise<string[]> {
  const manager = new CheckpointManager<{ step: number }>({ durability: "normal" });
  const saved: Checkpoint | null = await manager.saveCheckpoint("s", { event: "DECISION", state: { step: 1 } });
  // @ts-expect-error: it is null when recording is disabled
  void saved.index;
  if (!saved) return [];
  const timeline = new TimelineManager(manager);
  new ReplayEngine(timeline, { breakpoints: [{ when: ({ state }) => state.step > 1 }] }).on("step", ({ state }) => state.step);
  await timeline.buildTimeline(saved.sessionId);
  (await timeline.jumpTo(0)).state.step satisfies number;
  new WhatIfAnalyzer(timeline, { executeFromState: async (state: { step: number }) => ({ success: state.step > 0 }) });
  // @ts-expect-error: a position is a number
  await timeline.jumpTo("1").catch((error: unknown) => error instanceof RetreadError && error.code === "INVALID_POSITION");
  return (await timeline.buildTimeline(saved.sessionId)).map((entry) => entry.summary);
}`;

function install(sources, env) {
  const project = scratchProject({
    "package.json": '{ "private": true }',
    "consumer.mts": CONSUMER,
    "consumer.cts": CONSUMER,
  });
  const args = ["install", "--no-audit", "--no-fund", "--prefer-offline", ...sources];
  const { status, stderr } = spawnSync("npm", args, { cwd: project, env: { ...outerEnv, ...env }, encoding: "utf8" });
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stderr, /npm warn install-scripts/);
  return project;
}

function assertUsable(project) {
  const names = Object.keys(library).filter((name) => !["default", "module.exports"].includes(name));
  const save = `new retread.CheckpointManager().saveCheckpoint("s", { event: "STEP", state: 1 })
    .then(() => console.log(${JSON.stringify(names)}.filter((name) => !(name in retread)).join() || "all there"))`;
  assert.equal(run(project, "node", ["-e", `const retread = require("retread"); ${save}`]), "all there");
  assert.equal(
    run(project, "node", ["--input-type=module", "-e", `import * as retread from "retread"; ${save}`]),
    "all there",
  );
  assert.match(run(project, "npx", ["--no", "retread", "show"]), /Position: 2\/2/);
  const types = ["--typeRoots", join(packageRoot, "node_modules/@types"), "--types", "node"];
  run(project, join(packageRoot, "node_modules/.bin/tsc"), [
    "--strict",
    "--noEmit",
    "--module",
    "nodenext",
    ...types,
    "consumer.mts",
    "consumer.cts",
  ]);
}

const pack = (folder) => {
  const destination = scratchProject();
  run(folder, "npm", ["pack", "--ignore-scripts", "--pack-destination", destination]);
  return join(
    destination,
    readdirSync(destination).find((name) => name.endsWith(".tgz")),
  );
};

test("from npm pack's tarball, and without its binary a message says what to do", () => {
  const project = install([pack(packageRoot)]);
  assertUsable(project);
  assert.deepEqual(
    readdirSync(join(project, "node_modules")).filter((name) => !name.startsWith(".")),
    ["retread"],
  );
  assert.doesNotMatch(
    readFileSync(join(project, "node_modules/retread/index.d.ts"), "utf8").replace(/\/\*\*[^]*?\*\//g, ""),
    /\bany\b/,
  );

  const readme = readFileSync(join(project, "node_modules/retread/README.md"), "utf8");
  const pages = readme.match(/(?<=\]\()(?!https?:)[^)#]+/g);
  assert.deepEqual(
    pages.filter((page) => !existsSync(join(project, "node_modules/retread", page))),
    [],
  );

  rmSync(join(project, "node_modules/retread", addon));
  const { status, stderr } = spawnSync("node", ["node_modules/retread/bin/retread.js", "show"], {
    cwd: project,
    encoding: "utf8",
  });
  assert.equal(status, 1);
  assert.match(stderr, /binary for \S+ is missing\. Install retread again .* or build it with Rust/);
});

test("from a release: the package and this platform's", () => {
  const targets = JSON.parse(readFileSync(join(packageRoot, "npm/targets.json"), "utf8"));
  const [binaries, release] = [
    scratchProject(Object.fromEntries(targets.map(({ name }) => [`retread.${name}.node`, ""]))),
    scratchProject(),
  ];
  cpSync(join(packageRoot, addon), join(binaries, addon));
  run(packageRoot, "node", ["scripts/release.mjs", binaries, release]);
  const manifests = (folder) => targets.map(({ name }) => readFileSync(join(folder, name, "package.json"), "utf8"));
  assert.deepEqual(manifests(join(packageRoot, "npm")), manifests(release), "run `node scripts/release.mjs`");
  // Offline, since the other platforms' packages are nowhere to be found.
  assertUsable(install(["--offline", pack(join(release, "retread")), pack(join(release, addon.split(".")[1]))]));
});

test("from a git URL, which builds it", () => {
  const [repository, target] = [scratchProject(), scratchProject()];
  const files = run(packageRoot, "git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).split("\0");
  for (const file of files.filter((name) => name && existsSync(join(packageRoot, name))))
    cpSync(join(packageRoot, file), join(repository, file));
  // To save minutes, it starts from this checkout's compiled dependencies and does not optimise the rest.
  appendFileSync(join(repository, "Cargo.toml"), "\n[profile.release.package.retread]\nopt-level = 0\n");
  const built = JSON.parse(
    run(packageRoot, "cargo", ["metadata", "--no-deps", "--format-version", "1"]),
  ).target_directory;
  const filter = (path) => !/retread|incremental/.test(path.slice(built.length));
  cpSync(join(built, "release"), join(target, "release"), {
    recursive: true,
    preserveTimestamps: true,
    mode: constants.COPYFILE_FICLONE,
    filter,
  });
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"];
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    [...identity, "commit", "-qm", "A copy"],
  ])
    run(repository, "git", args);
  assertUsable(install([`git+${pathToFileURL(repository)}`], { CARGO_TARGET_DIR: target }));
});
