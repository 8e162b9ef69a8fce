// The extension that a forked pi loads. It keeps file tools out of the workspace that the scratch copy stands in for.
import { lstatSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve, sep, isAbsolute } from "node:path";

interface GuardedPi {
  on(name: "tool_call", handler: (call: { input: Record<string, unknown> }, context: { cwd: string }) => unknown): void;
}

const PATH_ARGUMENTS = ["path", "file_path"];
const MOST_LINKS = 40;

/** Where a write to the path would land, whether or not anything is there yet. */
function followLinks(path: string, budget = { links: MOST_LINKS }): string {
  if (dirname(path) === path) return path;
  const inFolder = join(followLinks(dirname(path), budget), basename(path));
  const isLink = lstatSync(inFolder, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink && budget.links-- > 0 ? followLinks(resolve(dirname(inFolder), readlinkSync(inFolder)), budget) : inFolder;
}

/** pi drops a leading `@`, expands `~` and reads unusual spaces as plain ones. */
function asPiReads(path: string, cwd: string): string {
  const plain = path.replace(/^@/, "").replace(/\p{Zs}/gu, " ");
  return resolve(cwd, plain.replace(/^~(?=$|\/)/, homedir));
}

export default function guard(pi: GuardedPi): void {
  const standIns = JSON.parse(process.env["RETREAD_STAND_INS"] ?? "[]") as [original: string, copy: string][];
  pi.on("tool_call", ({ input }, { cwd }) => {
    const paths = PATH_ARGUMENTS.map((name) => input[name]).filter((path) => typeof path === "string");
    for (const path of paths) {
      for (const [original, copy] of standIns) {
        const inside = relative(followLinks(original), followLinks(asPiReads(path, cwd)));
        if (inside.split(sep)[0] === ".." || isAbsolute(inside)) continue;
        return { block: true, reason: `Blocked: that path is outside this run's copy of the project. Use ${join(copy, inside)}` };
      }
    }
    return undefined;
  });
}
