// What is read from the shell lines of a run that nobody recorded.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { prepareClaude } from "./support/claude.mjs";
import { preparePi } from "./support/pi.mjs";
import { scratchProject } from "./support/scratch.mjs";
import { bash, described, importedRun, importMade, read, turn } from "./support/unrecorded.mjs";
import { repository, shell, workspace } from "./support/workspace.mjs";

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

test("a file is unknown after a command that is known only to write it", () => {
  const root = scratchProject();
  for (const line of ["date > a.js", "date | tee -a a.js", "perl -pi -e s/1/2/ a.js", "sed -i.bak s/1/2/ a.js"]) {
    const dir = scratchProject();
    const run = importMade(dir, join(root, "gone"), [read("a.js"), "1\n"], [bash(line), ""]);
    assert.equal(run("cat", 5, "a.js").stdout, "1\n", line);
    assert.match(run("cat", 6, "a.js").stderr, /is unknown/, line);
  }
});

test("a command that may not have run is judged by today's files", async (t) => {
  for (const [condition, changes] of [
    ["false", []],
    ["test -f a.js", ["deleted a.js likely"]],
  ]) {
    const { json } = await onDirtyFile(t, `${condition} && rm a.js; true`);
    assert.deepEqual(described(json("diff", 4, "--stat")), changes);
  }
});

for (const [name, make] of Object.entries({ "a repository": repository, "a folder without git": workspace })) {
  test(`the files that nothing names go with their folder's moves, in ${name}`, async (t) => {
    const project = make(t, { "lib/a.js": COMMITTED, "README.md": "" });
    const own = { "lib/notes.md": "mine\n", "lib/deep/b.js": "b\n", "drafts/c.md": "c\n" };
    project.write(own);
    const script = [turn("tidy", bash("mv lib core"), bash("mkdir src && mv core src"), bash("mv drafts old"))];
    const { json } = await importedRun(t, preparePi, project, script);
    assert.equal(json("cat", 5, "core/deep/b.js").content, "b\n");
    json("revert", "2..main");
    const files = project.sh("find . -name '.[a-z]*' -prune -o -type f -print").trim().split("\n").sort();
    assert.deepEqual(files, ["README.md", "lib/a.js", ...Object.keys(own)].map((path) => `./${path}`).sort());
    for (const [path, text] of Object.entries(own)) assert.equal(project.read(path), text);
  });
}

test("a revert or a restore says that a reset may have taken work which nothing shows", async (t) => {
  const { json, run } = await onDirtyFile(t, "git reset -q --hard", "sh -c true");
  assert.match(run("revert", 4).stdout, /cannot come back/);
  assert.equal(json("restore", 3, "--files", "rebuilt", "--dry-run").mayLackWork, true);
  assert.equal(json("restore", 5, "--files", "rebuilt", "--dry-run").mayLackWork, undefined);
});

test("work that a reset destroyed comes back from the git diff that showed it", async (t) => {
  const committed = { "a.js": COMMITTED, "long.txt": "x\n".repeat(40), "open.txt": "end" };
  const own = { "a.js": `first\n${DIRTY}`, "long.txt": `a\n${"x\n".repeat(39)}z`, "open.txt": "end\n" };
  const project = repository(t, committed);
  project.write(own);
  const script = [turn("tidy", bash("git diff && git status --short"), bash("git reset -q --hard"))];
  const { json } = await importedRun(t, preparePi, project, script);
  json("revert", 6);
  for (const [path, text] of Object.entries(own)) assert.equal(project.read(path), text);
});

test("work that the agent left in a stash comes back with a revert", async (t) => {
  const { json, read: textOf } = await onDirtyFile(t, "git stash -uq");
  json("revert", "2..main");
  assert.deepEqual(["a.js", "own.js"].map(textOf), [DIRTY, "own\n"]);
});

test("a folder that is moved back is not put inside its old self", async (t) => {
  const project = repository(t, { "lib/a.js": COMMITTED });
  const { json } = await importedRun(t, preparePi, project, [turn("tidy", bash("mv lib core"), bash("mv core lib"))]);
  assert.deepEqual(described(json("diff", 6, "--stat")), ["deleted core/a.js likely", "added lib/a.js likely"]);
});

test("a moved folder is in one place, with its ignored files and its authors", async (t) => {
  const project = repository(t, { "lib/a.js": COMMITTED, ".gitignore": "*.local\n" });
  project.write({ "lib/own.local": "mine\n" });
  const { json } = await importedRun(t, preparePi, project, [turn("tidy", bash("mv lib core"))]);
  assert.equal(json("blame", "core/a.js")[0].isFromStart, true);
  assert.equal(json("bisect", "--files", "rebuilt", "--", "test ! -e core").index, 3);
  json("revert", 4);
  assert.equal(project.sh("find . -name own.local").trim(), "./lib/own.local");
});

test("a diff that is cut off, or not of the workspace, shows no file", async (t) => {
  for (const line of ["git diff | head -n 8", "git diff -R", "git show"]) {
    const { json } = await onDirtyFile(t, line, "git reset -q --hard");
    assert.equal(json("cat", 4, "a.js").content, COMMITTED, line);
  }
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
