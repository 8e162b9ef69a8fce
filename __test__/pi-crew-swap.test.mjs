// What pi-crew needs of retread besides its behaviour: to be bundled, and types that fit its own.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { buildSync } from "esbuild";
import { cleanEnv, packageRoot } from "./support/processes.mjs";
import { scratchProject } from "./support/scratch.mjs";

const OWN_REQUIRE = 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);';
const MAIN = `import { extractStructuredResult } from "retread";
console.log(extractStructuredResult("RESULT: [1]").data);`;

function projectWith(files) {
  const project = scratchProject(files);
  mkdirSync(join(project, "node_modules"));
  symlinkSync(packageRoot, join(project, "node_modules/retread"), "junction");
  return project;
}

const node = (cwd, ...args) => spawnSync(process.execPath, args, { cwd, env: cleanEnv(cwd), encoding: "utf8" });

for (const [name, options, needsExternal] of [
  ["CommonJS", { format: "cjs" }],
  ["an ES module with a require of its own", { format: "esm", banner: { js: OWN_REQUIRE } }],
  ["a bare ES module", { format: "esm" }, true],
]) {
  test(`bundled as ${name}, it works or says that it must be external`, () => {
    const project = projectWith({ "main.mjs": MAIN });
    const run = (folder, external = []) => {
      const outfile = join(folder, "dist", options.format === "cjs" ? "out.cjs" : "out.mjs");
      const entryPoints = [join(project, "main.mjs")];
      buildSync({ entryPoints, outfile, bundle: true, platform: "node", logLevel: "error", external, ...options });
      const { stdout, stderr } = node(folder, outfile);
      return stdout || stderr;
    };
    assert.equal(run(project, ["retread"]), "[ 1 ]\n");
    assert.match(run(project), needsExternal ? /Error: .*"retread" as external/ : /^\[ 1 \]/);
    assert.match(run(scratchProject()), /Error: .*"retread" as external/);
  });
}

test("the dependency context takes pi-crew's cache, and gives descriptors that its manifest takes", () => {
  const project = projectWith({
    "calls.mts": `import * as retread from "retread";
      interface Artifact { kind: "result" | "log" | "metadata"; path: string; createdAt: string; producer: string;
        sizeBytes?: number; retention: "run" | "project" | "temporary" }
      declare const manifest: { runId: string; stateRoot: string; artifactsRoot: string; artifacts: Artifact[] };
      declare const task: { id: string; resultArtifact?: Artifact };
      declare const cache: { lookup(artifact: Artifact): unknown } | undefined;
      const context = retread.collectDependencyOutputContext(manifest, [task], task, {}, cache);
      manifest.artifacts.push(retread.writeTaskInputsArtifact(manifest, task, context));
      manifest.artifacts.push(retread.writeTaskSharedOutput(manifest, {}, task)!);
      retread.aggregateTaskOutputs([task], manifest, cache);`,
  });
  const types = ["--typeRoots", join(packageRoot, "node_modules/@types"), "--types", "node"];
  const flags = ["--strict", "--noEmit", "--module", "nodenext", ...types];
  const { status, stdout } = node(project, join(packageRoot, "node_modules/typescript/bin/tsc"), ...flags, "calls.mts");
  assert.equal(status, 0, stdout);
});
