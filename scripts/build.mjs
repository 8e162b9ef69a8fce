// Builds the addon, the JavaScript and the types. Cargo skips what is up to date: npm runs this often.
import { copyFileSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { rollup } from "rollup";
import { dts } from "rollup-plugin-dts";
import { root, run } from "./run.mjs";

/** Returns the addon's path. */
function buildRust() {
  const args = ["build", "--release", "--locked", "--message-format=json-render-diagnostics"];
  const output = run("cargo", args, { capture: true, missing: "Building retread needs Rust: https://rustup.rs" });
  const messages = output.trim().split("\n").map(JSON.parse);
  run(messages.find(({ target }) => target?.name === "declare").executable, []);
  return messages.flatMap(({ filenames = [] }) => filenames).findLast((path) => /retread\.(so|dylib|dll)$/.test(path));
}

function buildJavaScript() {
  const common = { bundle: true, platform: "node", target: "node20", logLevel: "warning" };
  buildSync({ ...common, entryPoints: ["js/index.ts", "js/cli.ts", "js/platform.ts"], outdir: "dist" });
  // pi takes an extension's default export. As CommonJS, this one loads the addon as the library does.
  const footer = { js: "module.exports = module.exports.default;" };
  buildSync({ ...common, entryPoints: ["js/pi/extension.ts"], outfile: "dist/pi-extension.js", footer });
  buildSync({ ...common, entryPoints: ["js/pi/guard.ts"], outfile: "dist/pi-guard.mjs", format: "esm" });
  // In both formats, since LangChain has other classes in each, and a program must get back those that it uses.
  const saver = { ...common, entryPoints: ["js/langgraph/index.ts"], packages: "external", tsconfig: "tsconfig.json" };
  buildSync({ ...saver, outfile: "dist/langgraph.js" });
  const banner = {
    js: `import { createRequire } from "node:module";
const require = createRequire(import.meta.url);
const __dirname = require("node:url").fileURLToPath(new URL(".", import.meta.url));`,
  };
  buildSync({ ...saver, outfile: "dist/langgraph.mjs", format: "esm", banner });
}

function buildPage() {
  buildSync({
    entryPoints: ["web/index.html", "web/icon.svg", "web/main.tsx"],
    loader: { ".html": "copy", ".svg": "copy" },
    outdir: "dist/page",
    bundle: true,
    minify: true,
    target: "es2022",
    logLevel: "warning",
  });
}

function installAddon(library) {
  const { platformName } = createRequire(import.meta.url)(join(root, "dist/platform.js"));
  const addon = `retread.${platformName()}.node`;
  if (existsSync(addon) && readFileSync(addon).equals(readFileSync(library))) return;
  // Overwriting a loaded addon in place would crash the processes that use it.
  copyFileSync(library, "dist/addon.tmp");
  renameSync("dist/addon.tmp", addon);
}

async function bundleTypes() {
  const folder = mkdtempSync(join(tmpdir(), "retread-types-"));
  process.on("exit", () => rmSync(folder, { recursive: true }));
  const flags = ["--noEmit", "false", "--declaration", "--emitDeclarationOnly", "--outDir", folder];
  run(process.execPath, ["node_modules/typescript/bin/tsc", ...flags]);
  // Unchecked, since building must not need LangGraph.
  run(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "js/langgraph", "--noCheck", ...flags]);
  for (const ending of ["ts", "mts"]) copyFileSync(join(folder, "langgraph/index.d.ts"), `dist/langgraph.d.${ending}`);
  const bundle = await rollup({ input: join(folder, "index.d.ts"), external: /^node:/, plugins: [dts()] });
  await bundle.write({ file: "index.d.ts", banner: "// Generated from js/ and src/ by `npm run build`." });
}

process.chdir(root);
const library = buildRust();
buildJavaScript();
buildPage();
installAddon(library);
await bundleTypes();
