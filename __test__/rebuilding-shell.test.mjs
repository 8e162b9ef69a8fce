// What is read from the shell lines of a run that nobody recorded.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { scratchProject } from "./support/scratch.mjs";
import { bash, importMade, read } from "./support/unrecorded.mjs";
import { shell } from "./support/workspace.mjs";

const json = (run, ...words) => JSON.parse(run("--json", ...words).stdout);

const TEXT = "one a.b (x+1)\n\ttwo aab $1\r\n// three & four\n\nab|ba a*b {2}\né five 55";
const piece = fc.constantFrom(
  ..."a b . a* [ab] [^a] \\. \\* ( ) + | ? a\\+ \\s \\w \\b e {2} \\(a\\) 5 $1 é".split(" "),
);
const pattern = fc
  .tuple(fc.constantFrom("", "", "^"), fc.array(piece, { minLength: 1, maxLength: 3 }), fc.constantFrom("", "", "$"))
  .map((parts) => parts.flat().join(""));
const address = fc.oneof(
  fc.constantFrom("", "", "2", "2,4"),
  pattern.map((text) => `/${text}/`),
);
const replacement = fc.constantFrom("", "X", "[&]", "\\&", "$1", "a\\nb", "\\/");
const rule = fc.oneof(
  { weight: 4, arbitrary: fc.tuple(address, pattern, replacement, fc.constantFrom("", "g")) },
  fc.tuple(address),
);
const script = fc
  .array(rule, { minLength: 1, maxLength: 2 })
  .map((rules) => rules.map(([at, ...parts]) => (parts.length > 0 ? `${at}s/${parts.join("/")}` : `${at}d`)).join(";"));

const skip = process.platform !== "linux" && "it needs GNU sed";
test("a file that is rebuilt through a sed script is what sed makes", { skip }, () => {
  const scripts = fc.sample(script, { seed: Number(process.env.SEED ?? 7), numRuns: Number(process.env.RUNS ?? 40) });
  const lines = scripts.map((text, at) => `sed -i '${text}' ${at}.txt`);
  const real = scratchProject(Object.fromEntries(lines.map((_, at) => [`${at}.txt`, TEXT])));
  shell(real, `export LC_ALL=C.UTF-8; ${lines.join("; ")}`);
  const calls = lines.flatMap((line, at) => [
    [read(`${at}.txt`), TEXT],
    [bash(line), ""],
  ]);
  const root = scratchProject();
  const run = importMade(root, join(root, "gone"), ...calls);
  for (const [at, line] of lines.entries()) {
    const content = readFileSync(join(real, `${at}.txt`), "utf8");
    assert.deepEqual(json(run, "cat", "main", `${at}.txt`), { content, encoding: "utf8", grade: "likely" }, line);
  }
});

test("each of several commands on a file gets its own change", () => {
  const root = scratchProject();
  const lines = ["sed -i s/1/2/ *.js", "echo more >> a.js", "rm b.js", "sed -i '/more/d' a.js"];
  const run = importMade(root, join(root, "gone"), [read("a.js"), "1\n"], ...lines.map((line) => [bash(line), ""]));
  assert.deepEqual(
    [6, 8, 10, 12].map((step) => run("cat", step, "a.js").stdout),
    ["2\n", "2\nmore\n", "2\nmore\n", "2\n"],
  );
});

test("an append is undone from the file's next sight", () => {
  const root = scratchProject();
  const run = importMade(root, join(root, "gone"), [bash("echo two >> a.js"), ""], [read("a.js"), "one\ntwo\n"]);
  assert.equal(run("cat", 3, "a.js").stdout, "one\n");
});

test("a file that only a shell line names is found", () => {
  const root = scratchProject();
  const lines = ["cat > made.md <<'E'\nkept\nE", "rm draft.md", "rm -r old", "cat seen.md"];
  const run = importMade(root, root, ...lines.map((line) => [bash(line), ""]));
  const found = (path) => [
    json(run, "sessions", "--file", path).length,
    ...json(run, "log", "--file", path).map(({ index }) => index + 1),
  ];
  assert.deepEqual(["made.md", "draft.md", "old/a.js", "seen.md"].map(found), [[1, 4], [1, 6], [1, 8], [0]]);
});
