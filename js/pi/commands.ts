// Runs the `retread` command from inside pi, and keeps what it prints.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import type { PiRecording } from "../generated/addon.ts";
import { native, packageRoot } from "../native.ts";
import { MARGIN, type PiContext } from "./host.ts";

export interface Finished {
  status: number;
  output: string;
}

interface Place {
  cwd: string;
  width: number;
  color: boolean;
}

export function placeOf({ cwd, hasUI }: PiContext): Place {
  const color = hasUI && process.stdout.isTTY === true && !process.env["NO_COLOR"];
  return { cwd, width: Math.max((process.stdout.columns || 100) - MARGIN, 20), color };
}

/** With `live`, a restore takes the conversation along. */
export async function runInProcess(
  args: string[],
  { cwd, width, color }: Place,
  live?: PiRecording,
): Promise<Finished> {
  return JSON.parse(await native().captureCommand(args, cwd, packageRoot, width, color, live)) as Finished;
}

/** For commands that catch signals and start programs, which must leave pi's own process and terminal alone. */
export async function runAsChild(args: string[], { cwd, width, color }: Place): Promise<Finished> {
  const env = { ...process.env, COLUMNS: String(width), FORCE_COLOR: color ? "1" : "0" };
  // A pi compiled with Bun is its own `execPath`.
  const node = process.versions["bun"] ? "node" : process.execPath;
  const child = spawn(node, [join(packageRoot, "bin", "retread.js"), ...args], {
    cwd,
    env,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const stop = () => child.kill();
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (text) => (output += text));
  process.once("exit", stop);
  const [status] = (await once(child, "close").finally(() => process.off("exit", stop))) as [number | null];
  return { status: status ?? 1, output };
}
