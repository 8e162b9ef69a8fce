// `npm start` runs the example. `npm start -- FILE` imports a transcript and shows it.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { root } from "./run.mjs";

function node(script, ...args) {
  const cwd = process.env.INIT_CWD ?? process.cwd();
  const { status } = spawnSync(process.execPath, [join(root, script), ...args], { cwd, stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

const files = process.argv.slice(2);
if (files.length === 0) {
  node("examples/choose-a-search.mjs");
} else {
  node("bin/retread.js", "import", ...files);
  node("bin/retread.js", "show");
}
