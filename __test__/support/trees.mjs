import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";

/** Every path under a folder with its kind, mode and bytes, but for the store. No link is followed. */
export function readTree(folder, prefix = "") {
  const entries = readdirSync(join(folder, prefix))
    .sort()
    .flatMap((name) => {
      const path = prefix + name;
      const [full, stat] = [join(folder, path), lstatSync(join(folder, path), { throwIfNoEntry: false })];
      if (path === ".planning" || !stat) return [];
      const mode = (stat.mode & 0o7777).toString(8);
      if (stat.isDirectory()) return [[path, `folder ${mode}`], ...Object.entries(readTree(folder, `${path}/`))];
      if (stat.isSymbolicLink()) return [[path, `link ${readlinkSync(full)}`]];
      return [
        [path, `${mode} ${stat.isFile() && stat.size < 1e7 ? readFileSync(full, "latin1") : `${stat.size} bytes`}`],
      ];
    });
  return Object.fromEntries(entries);
}
