import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { preparePi } from "./support/pi.mjs";
import { finished, packageRoot } from "./support/processes.mjs";
import { scratchProject } from "./support/scratch.mjs";

const RESULT_FILE = ".crew/artifacts/example/metadata/01_review.result.json";
const REVIEW = { verdict: "reject", findings: Array.from({ length: 40 }, (_, index) => `Finding ${index}`) };

const SCRIPT = [
  {
    match: "review well",
    steps: [
      { tools: [{ name: "write", args: { path: "notes.md", content: "Read it.\n" } }] },
      { text: `Here it is:\n\`\`\`json\n${JSON.stringify(REVIEW)}\n\`\`\``, chunk: 2 },
    ],
  },
  { match: "review badly", steps: [{ text: '{"verdict": "maybe", "findings": []}' }] },
  { match: "model error", steps: [{ status: 400 }] },
];

async function startExample(t, task) {
  const [pi, project] = [await preparePi(t, SCRIPT), scratchProject({ "cart.js": "" })];
  const child = spawn(process.execPath, [join(packageRoot, "examples/crew-worker.mjs"), task], {
    cwd: project,
    env: pi.env,
  });
  return { pi, child, resultFile: join(project, RESULT_FILE) };
}

test("the example asks for a schema, follows the real pi, and writes the result", async (t) => {
  const { pi, child, resultFile } = await startExample(t, "review well");
  child.stdin.write("\n");
  await once(child.stdout, "readable");
  const { status, stdout, stderr } = await finished(child);
  assert.deepEqual([status, stderr], [0, ""]);
  assert.match(JSON.stringify(pi.requests[0]), /## Expected Output Format.*verdict.*Task:\\nreview well/);

  const lines = stdout.trim().split("\n");
  assert.match(
    lines.slice(0, 2).join("\n"),
    /^dashboard: 01_review starting, 1 files\nstatus: 0 tokens$/,
    "input flushes both",
  );
  assert.match(
    lines.slice(-3, -1).join("\n"),
    /^dashboard: 01_review done, 2 files\nstatus: [1-9]\d+ tokens$/,
    "so does the end",
  );
  assert.ok(lines.length < JSON.stringify(REVIEW).length / 2, "there are fewer renders than deltas");
  assert.deepEqual(JSON.parse(readFileSync(resultFile, "utf8")).data, REVIEW);
});

test("the example takes neither a wrong answer nor a provider's error for a result", async (t) => {
  const wrong = await startExample(t, "review badly");
  const refused = await finished(wrong.child);
  assert.deepEqual([refused.status, JSON.parse(readFileSync(wrong.resultFile, "utf8")).structured], [1, false]);
  assert.match(refused.stderr, /To ask again.*verdict/s);

  const broken = await startExample(t, "model error");
  const failed = await finished(broken.child);
  assert.deepEqual([failed.status, existsSync(broken.resultFile)], [1, false]);
  assert.match(failed.stderr, /400/);
});
