// A real tree of files: a copy of installed packages.
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { packageRoot } from "../__test__/support/processes.mjs";
import { scratchProject } from "../__test__/support/scratch.mjs";

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());

/** A project of whole packages, in order of name, with at least `count` files. Packages repeat if they run out. */
export function realTree(count) {
  const [root, modules] = [scratchProject(), join(packageRoot, "node_modules")];
  const names = readdirSync(modules).filter((name) => !/^[.@]/.test(name));
  const isCopied = (path) => !path.slice(modules.length).includes("node_modules");
  const files = [];
  for (let index = 0; files.length < count; index++) {
    const [name, round] = [names[index % names.length], Math.floor(index / names.length)];
    const copy = join(root, `packages${round}`, name);
    cpSync(join(modules, name), copy, { recursive: true, filter: isCopied });
    files.push(...filesIn(copy).map((entry) => join(entry.parentPath, entry.name)));
  }
  return { root, files };
}
