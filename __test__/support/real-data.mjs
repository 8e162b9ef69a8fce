import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { packageRoot } from "./processes.mjs";

/** Real agents' runs are other people's work, so they live beside the repository, not in it. */
const folder = process.env.RETREAD_TEST_DATA ?? join(packageRoot, "..", "shared", "data");

/** Its `path`, and a `skip` for the test's options that says so when it is absent. */
export function realData(name) {
  const path = join(folder, name);
  return { path, skip: !existsSync(path) && `${name} is absent: set RETREAD_TEST_DATA to the folder of real runs` };
}

export const readJsonLines = (path) =>
  readFileSync(path, "utf8")
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
