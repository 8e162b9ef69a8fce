// Builds the addon, the JavaScript and the types. Work that is up to date is skipped: npm runs this often.
import { copyFileSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { buildPage } from "../web/build.mjs";
import { bundleTypes } from "./bundle-types.mjs";
import { root, run } from "./run.mjs";

process.chdir(root);
mkdirSync("dist", { recursive: true });

function buildJavaScript() {
  const common = { bundle: true, platform: "node", target: "node20", logLevel: "warning" };
  buildSync({ ...common, entryPoints: ["js/index.ts", "js/cli.ts", "js/platform.ts"], outdir: "dist" });
  // pi takes an extension's default export. As CommonJS, this one loads the addon as the library does.
  const footer = { js: "module.exports = module.exports.default;" };
  buildSync({ ...common, entryPoints: ["js/pi/extension.ts"], outfile: "dist/pi-extension.js", footer });
  buildSync({ ...common, entryPoints: ["js/pi/guard.ts"], outfile: "dist/pi-guard.mjs", format: "esm" });
  writeFileSync("index.d.ts", bundleTypes());
}

function buildAddon() {
  const args = ["build", "--release", "--locked", "--message-format=json-render-diagnostics"];
  const messages = run("cargo", args, { capture: true, missing: "Building retread needs Rust: https://rustup.rs" });
  const artifacts = messages
    .split("\n")
    .filter(Boolean)
    .flatMap((line) => JSON.parse(line).filenames ?? []);
  const library = artifacts.findLast((path) => /retread\.(so|dylib|dll)$/.test(path));
  const { platformName } = createRequire(import.meta.url)(join(root, "dist/platform.js"));
  const addon = `retread.${platformName()}.node`;
  if (isSameFile(library, addon)) return;
  // Overwriting a loaded addon in place would crash the processes that use it.
  copyFileSync(library, "dist/addon.tmp");
  renameSync("dist/addon.tmp", addon);
}

function isSameFile(a, b) {
  try {
    return readFileSync(a).equals(readFileSync(b));
  } catch {
    return false;
  }
}

buildJavaScript();
buildPage();
buildAddon();
