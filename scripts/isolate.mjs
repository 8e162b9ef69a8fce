// Tests and benchmarks start real agents, which must reach neither the network nor the developer's own folders.
import { spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { root } from "./run.mjs";

const PASSED_ON = /^(PATH|TMPDIR|TEMP|SystemRoot|ComSpec|PATHEXT|SEED|RUNS|UPDATE_SNAPSHOTS|RETREAD_TEST_\w+)$/i;
const LOOPBACK_UP = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"';

/** Runs Node with a scratch home and a bare environment, on Linux with no network but loopback. Gives its status. */
export function runIsolated(args, more = {}) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "retread-home-")));
  const kept = Object.entries(process.env).filter(([name]) => PASSED_ON.test(name));
  const env = { ...Object.fromEntries(kept), HOME: home, USERPROFILE: home, LANG: "C.UTF-8", ...more };
  const asRoot = process.getuid?.() === 0 ? [] : ["--map-root-user"];
  const namespace = process.platform === "linux" ? ["unshare", "--net", ...asRoot, "sh", "-c", LOOPBACK_UP, "sh"] : [];
  const [program, ...words] = [...namespace, process.execPath, ...args];
  const { status, error } = spawnSync(program, words, { cwd: root, env, stdio: "inherit" });
  rmSync(home, { recursive: true, force: true });
  if (error) console.error(error.message);
  return status ?? 1;
}
