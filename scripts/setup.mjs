// Makes a fresh clone ready: installs what is missing, then builds.
// With `agents` it installs the real agents and LangGraph too, and with `bench` the benchmark's peers.
import { statSync } from "node:fs";
import { join } from "node:path";
import { root, run } from "./run.mjs";

const modifiedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function install(folder, flags) {
  const installed = modifiedAt(join(folder, "node_modules/.package-lock.json"));
  if (installed < modifiedAt(join(folder, "package-lock.json")))
    run("npm", ["ci", "--include=dev", ...flags], { cwd: folder });
}

// Without scripts, or `postprepare` would build as well.
install(root, ["--ignore-scripts"]);
if (process.argv.includes("agents")) {
  install(join(root, "__test__/langgraph"), ["--ignore-scripts"]);
  install(join(root, "__test__/real-agents"), ["--ignore-scripts", "--no-bin-links", "--loglevel=error"]);
}
if (process.argv.includes("bench")) install(join(root, "bench"), []);
run(process.execPath, ["scripts/build.mjs"]);
