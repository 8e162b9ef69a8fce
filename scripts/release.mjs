// Lays a release out in npm/: one package per platform, and retread itself, which depends on them all optionally.
// Usage: node scripts/release.mjs [FOLDER_OF_BINARIES [OUTPUT_FOLDER]]
// Without binaries it only rewrites the platforms' manifests, from npm/targets.json and the version.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./run.mjs";

const [binaries, output = join(root, "npm")] = process.argv.slice(2);
const read = (path) => JSON.parse(readFileSync(join(root, path), "utf8"));
const { scripts: _scripts, devDependencies: _devDependencies, ...manifest } = read("package.json");
const { name, version, license, engines } = manifest;

function writePackage(folderName, packageJson, files) {
  const folder = join(output, folderName);
  mkdirSync(folder, { recursive: true });
  for (const [from, file] of binaries ? [[root, "LICENSE"], ...files] : []) {
    cpSync(join(from, file), join(folder, file), { recursive: true });
  }
  writeFileSync(join(folder, "package.json"), `${JSON.stringify(packageJson, null, 2)}\n`);
}

const optionalDependencies = {};
for (const { name: platform, os, cpu, libc } of read("npm/targets.json")) {
  const main = `${name}.${platform}.node`;
  const description = `${name}'s binary for ${platform}`;
  const restrictions = { os: [os], cpu: [cpu], ...(libc && { libc: [libc] }) };
  writePackage(
    platform,
    { name: `${name}-${platform}`, version, description, license, engines, main, ...restrictions },
    [[binaries, main]],
  );
  optionalDependencies[`${name}-${platform}`] = version;
}

// They are added only here: until they are published, they would break `npm ci` in a clone.
const files = manifest.files.filter((pattern) => pattern !== "*.node");
if (binaries)
  writePackage(
    name,
    { ...manifest, files, optionalDependencies },
    [...files, "README.md"].map((file) => [root, file]),
  );
