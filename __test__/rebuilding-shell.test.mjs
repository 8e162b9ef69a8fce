// What is read from the shell lines of a run that nobody recorded.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { prepareClaude } from "./support/claude.mjs";
import { preparePi } from "./support/pi.mjs";
import { scratchProject } from "./support/scratch.mjs";
import { bash, described, edit, importedRun, importMade, read, turn } from "./support/unrecorded.mjs";
import { repository, shell } from "./support/workspace.mjs";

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

const COMMITTED = "one\ntwo\nthree\n";
const DIRTY = `${COMMITTED}mine\n`;

/** The run's steps are those lines, and `a.js` has work that was never committed. */
function onDirtyFile(t, ...lines) {
  const project = repository(t, { "a.js": COMMITTED });
  project.sh("git config user.name t && git config user.email t@t");
  project.write({ "a.js": DIRTY, "own.js": "own\n" });
  return importedRun(t, preparePi, project, [turn("tidy", ...lines.map(bash))]);
}

for (const line of [
  "echo added >> a.js",
  "sed -i s/one/ONE/ a.js",
  "sed -i s/one/ONE/ a.js && sh -c true",
  "mv a.js b.js",
]) {
  test(`reverting \`${line}\` keeps uncommitted work`, async (t) => {
    const { json, read: textOf } = await onDirtyFile(t, line);
    assert.equal(json("cat", 3, "a.js").content, DIRTY);
    json("revert", 4);
    assert.equal(textOf("a.js"), DIRTY);
  });
}

test("Claude Code's notice of its own sed is no other change", async (t) => {
  const project = repository(t, { "a.js": COMMITTED });
  project.write({ "a.js": DIRTY });
  const script = [turn("tidy", bash("cat a.js"), bash("sed -i s/one/ONE/ a.js"))];
  const { json, step } = await importedRun(t, prepareClaude, project, script);
  json("revert", step(/sed/));
  assert.equal(project.read("a.js"), DIRTY);
});

test("a script that cannot be undone leaves its file unknown, and a revert leaves that alone", async (t) => {
  const { json, read: textOf } = await onDirtyFile(t, "sed -i s/three/THREE/ a.js");
  assert.deepEqual(described(json("diff", 4, "--stat")), ["modified a.js unknown"]);
  assert.match(textOf("a.js"), /mine/);
});

for (const lines of [["git stash -uq && sh -c true; git stash pop -q"], ["git stash -uq", "git stash pop -q"]]) {
  test(`work that comes back from a stash is not the agent's, in ${lines.length} of its steps`, async (t) => {
    const { json } = await onDirtyFile(t, ...lines);
    assert.deepEqual(json("diff", 2, "main", "--stat"), []);
    assert.equal(json("cat", 2, "a.js").content, DIRTY);
  });
}

test("a revert warns where only git tells what a file held", async (t) => {
  for (const line of ["sh -c 'sed -i s/one/ONE/ a.*'", "perl -pi -e s/one/ONE/ a.js"]) {
    const { json } = await onDirtyFile(t, line);
    assert.match(json("revert", 4, "--dry-run").notes[0].reason, /work of yours too/);
  }
});

test("a file is unknown after a command that is known only to write it", () => {
  const root = scratchProject();
  for (const line of ["date > a.js", "date | tee -a a.js", "perl -pi -e s/1/2/ a.js", "sed -i.bak s/1/2/ a.js"]) {
    const dir = scratchProject();
    const run = importMade(dir, join(root, "gone"), [read("a.js"), "1\n"], [bash(line), ""]);
    assert.equal(run("cat", 5, "a.js").stdout, "1\n", line);
    assert.match(run("cat", 6, "a.js").stderr, /is unknown/, line);
  }
});

const FORMAT = bash("sh -c \"sed -i 's/$/;/' *.js\" # format");

test("a change of layout before a file's first sight is the formatter's, and its revert warns", async (t) => {
  const project = repository(t, { "a.js": COMMITTED });
  const script = [turn("tidy", FORMAT, read("a.js"), edit("a.js", "one", "ONE"))];
  const { json } = await importedRun(t, preparePi, project, script);
  const { notes, unseenCommand } = json("revert", "2..main");
  assert.equal(project.read("a.js"), COMMITTED);
  assert.match(notes[0].reason, /work of yours too/);
  assert.equal(project.sh(unseenCommand), "");
});

test("a rebuilt step knows its git branch after a later switch", async (t) => {
  const project = repository(t, { "a.js": COMMITTED });
  const { json } = await importedRun(t, preparePi, project, [turn("tidy", read("a.js"))]);
  project.sh("sleep 1.1; git checkout -qb later && git commit -qm later --allow-empty");
  assert.equal(json("restore", 4, "--dry-run").git.stepBranch, "main");
});

test("adopting a what-if leaves a file that only git tells of", async (t) => {
  const { json, write, read: textOf } = await onDirtyFile(t, "ls");
  write({ "a.js": `${DIRTY}later\n` });
  json("restore", json("whatif", "w", "--from", 2, "--files", "rebuilt", "--", "touch", "new").branch);
  assert.equal(textOf("a.js"), `${DIRTY}later\n`);
});
