// The commands on files, for runs of the real agents that were only imported.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { prepareClaude } from "./support/claude.mjs";
import { until } from "./support/experiments.mjs";
import { preparePi } from "./support/pi.mjs";
import { call, result, sessionText, user } from "./support/pi-sessions.mjs";
import { finished, retread, retreadJson, startRetread } from "./support/processes.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager, scratchFolder, scratchProject } from "./support/scratch.mjs";
import { readTree } from "./support/trees.mjs";
import {
  bash,
  described,
  edit,
  importedRun,
  importMade,
  read,
  transcriptIn,
  turn,
  write,
} from "./support/unrecorded.mjs";
import { repository, workspace } from "./support/workspace.mjs";

const CART = "// cart\nconst sign = 1;\n\n\n\nconst name = 'cart';\n";
const FILES = { "cart.js": CART, "tax.js": "rate = 1\n", "old/a.js": "a\n", "check.sh": "grep -q 'rate = 1' tax.js\n" };
const SCRIPT = [
  turn(
    "tidy",
    read("cart.js"),
    edit("cart.js", "sign = 1", "sign = -1"),
    write("NOTES.md", "Notes\n"),
    bash("sed -i s/1/2/ t*.js"),
    edit("cart.js", "'cart'", "'basket'"),
    bash("rm -r old NOTES.md"),
  ),
  turn("go on", read("cart.js"), edit("cart.js", "// cart", "// the cart")),
  turn("rather", write("other.js", "other\n")),
];

/** It keeps a file history, as it does in a terminal. */
async function prepareKeepingClaude(...args) {
  const claude = await prepareClaude(...args);
  claude.env.CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING = "1";
  return claude;
}
const AGENTS = { pi: preparePi, "Claude Code": prepareClaude };

const imported = (t, prepare, { project = repository(t, FILES), script = SCRIPT } = {}) =>
  importedRun(t, prepare, project, script);

for (const [name, prepare] of Object.entries(AGENTS)) {
  test(`diff, cat, blame and summary show the files of an imported run of ${name}, with their grades`, async (t) => {
    const { agent, json, run, step, manager } = await imported(t, prepare);
    const ids = () => json("log").map(({ checkpointId }) => checkpointId);
    const before = ids();
    rmSync(transcriptIn(agent.home));
    const [edited, sed, removed] = [/edit/i, /sed/, /rm -r/].map((pattern) => step(pattern));

    assert.match(run("diff", edited).stdout, /M cart\.js {2}exact\n.*\n.*\n-const sign = 1;\n\+const sign = -1;/);
    assert.deepEqual(described(json("diff", sed, "--stat")), ["modified tax.js likely"]);
    assert.deepEqual(described(json("diff", removed, "--stat")), [
      "deleted NOTES.md likely",
      "deleted old/a.js likely",
    ]);
    assert.deepEqual(json("cat", edited - 1, "cart.js"), { content: CART, encoding: "utf8", grade: "exact" });
    assert.deepEqual(await manager.fileAt(before[0], "check.sh"), json("cat", 1, "check.sh"));
    assert.equal(json("cat", 1, "check.sh").grade, "likely");
    assert.match(run("cat", 1, "nowhere.js").stderr, /is unknown/);
    assert.equal(String(await manager.readFileAt(before[step(/NOTES/) - 1], "NOTES.md")), "Notes\n");
    assert.equal(json("blame", "cart.js:2").index + 1, edited);
    assert.match(run("blame", "tax.js:1").stdout, /Written by .*sed.*\nRebuilt from the transcript: likely/);
    assert.match(run("summary").stdout, /M cart\.js +2 edits +\+2 -2 +likely/);
    assert.deepEqual(ids(), before);
  });

  test(`revert takes back one step of ${name}, and the files stay right when the run goes on`, async (t) => {
    const { json, step, read, write, work } = await imported(t, prepare);
    write({ "cart.js": `${read("cart.js")}\n\n// mine\n` });
    json("revert", step(/edit/i));
    assert.equal(read("cart.js"), `${CART.replace("'cart'", "'basket'")}\n\n// mine\n`);
    json("revert", step(/rm -r/), "old");
    assert.equal(read("old/a.js"), "a\n");
    assert.equal(json("blame", "cart.js:6").index + 1, step(/edit/i, 1));

    await work("go on", ["-c"]);
    const last = step(/edit/i, -1);
    assert.deepEqual(json("cat", last, "cart.js"), { content: read("cart.js"), encoding: "utf8", grade: "exact" });
    assert.deepEqual(described(json("diff", last, "--stat")), ["modified cart.js exact"]);
    assert.equal(json("cat", 1, "tax.js").content, "rate = 1\n");
    assert.deepEqual(described(json("diff", step(/sed/), "--stat")), ["modified tax.js likely"]);
  });

  test(`restore and checkout write the exact files of ${name}, and the likely ones when asked`, async (t) => {
    const { json, run, step, read, write, root } = await imported(t, prepare);
    write({ "mine.txt": "mine\n" });
    const first = step(/read/i);
    const [exact, all] = [scratchFolder(), scratchFolder()];
    assert.match(run("checkout", 1, exact).stderr, /`retread checkout \w+ \S+ --files rebuilt`/);
    assert.deepEqual(json("checkout", first, exact).grades, json("checkout", first, all, "--files", "rebuilt").grades);
    assert.deepEqual(Object.keys(readTree(exact)), ["cart.js"]);
    for (const [path, content] of Object.entries(FILES)) assert.equal(readFileSync(join(all, path), "utf8"), content);

    const { written, deleted, skipped, rebuiltCommand } = json("restore", first);
    assert.deepEqual([written, deleted], [["cart.js"], []]);
    assert.deepEqual(
      skipped.map(({ path }) => path),
      ["mine.txt", "old/a.js", "tax.js"],
    );
    assert.match(run(...rebuiltCommand.split(" ").slice(1)).stdout, /^The files are rebuilt .*: 1 exact, 3 likely/);
    assert.deepEqual(Object.keys(FILES).map(read), Object.values(FILES));
    assert.ok(existsSync(join(root, "mine.txt")));
    json("restore", "--undo");
    assert.equal(read("tax.js"), "rate = 2\n");
  });

  test(`bisect and whatif run on the rebuilt files of ${name} only when told to`, async (t) => {
    const { json, run, step, read, write } = await imported(t, prepare);
    assert.match(run("bisect", "--", "sh", "check.sh").stderr, /`retread bisect --files rebuilt -- sh check\.sh`/);
    const found = run("--json", "bisect", "--files", "rebuilt", "--", "sh", "check.sh");
    assert.match(found.stderr, /^The files are rebuilt from the transcript: \d+ exact, \d+ likely/);
    assert.equal(JSON.parse(found.stdout).index + 1, step(/sed/));

    const whatIf = ["whatif", "more", "--from", step(/edit/i), "--check", "sh check.sh"];
    const command = ["--", "sh", "-c", "cat old/a.js tax.js > seen"];
    assert.match(run(...whatIf, ...command).stderr, /--files rebuilt -- sh -c/);
    const { branch } = json(...whatIf, "--files", "rebuilt", ...command);
    const { success } = json("compare", "more").comparison;
    assert.deepEqual(success, { scenario1: false, scenario2: true });
    assert.deepEqual(json("restore", branch, "--merge").written, ["seen"]);
    assert.equal(read("seen"), "a\nrate = 1\n");
    write({ "mine.txt": "mine\n" });
    const { deleted, skipped, written, notes } = json("restore", branch);
    assert.deepEqual([deleted, skipped.map(({ path }) => path)], [[], ["mine.txt"]]);
    assert.deepEqual(written, ["cart.js", "old/a.js", "tax.js"]);
    assert.deepEqual(
      notes.map(({ path, reason }) => `${path}: ${reason}`),
      ["old/a.js: what it held is only likely", "tax.js: what it held is only likely"],
    );
  });
}

const delegate = (prompt) => ({ name: "Agent", args: { description: prompt, prompt, run_in_background: false } });

test("each subagent's edit is shown at the step that hears from it, and the person's at their prompt", async (t) => {
  const [slow, quick] = [turn("slow", read("cart.js"), edit("cart.js", "// cart", "// it")), turn("quick")];
  const project = repository(t, FILES);
  // The quick one waits for the slow one's edit, and is heard from before it.
  quick.steps[0].meanwhile = () => until(() => project.read("cart.js").includes("// it"));
  slow.steps.at(-1).meanwhile = () => until(() => readFileSync(transcriptIn(home), "utf8").includes("Quick."));
  quick.steps[0].text = "Quick.";
  const both = { match: "go on", steps: [{ tools: [delegate("quick"), delegate("slow")] }] };
  const script = [turn("tidy", read("cart.js")), both, slow, quick];
  const { json, step, work, agent } = await imported(t, prepareClaude, { project, script });
  const { home } = agent;
  project.write({ "cart.js": `${CART}// mine\n` });
  await work("go on", ["-c"]);
  assert.deepEqual(json("diff", step(/quick/), "--stat"), []);
  assert.deepEqual(described(json("diff", step(/slow/), "--stat")), ["modified cart.js likely"]);
  assert.equal(json("blame", "cart.js:7").index, json("log", "--prompts")[1].index);
  json("revert", step(/slow/));
  assert.equal(project.read("cart.js"), `${CART}// mine\n`);
});

test("an edit by hand during a turn is not taken for the agent's", async (t) => {
  const project = repository(t, FILES);
  const script = [turn("tidy", read("cart.js"), edit("cart.js", "= 1", "= 2"), read("tax.js"))];
  script[0].steps[1].meanwhile = () => project.write({ "cart.js": `// mine\n${CART}` });
  const { json, step } = await imported(t, preparePi, { project, script });
  const before = json("cat", step(/edit/) - 1, "cart.js");
  assert.deepEqual([before.content, before.grade], [`// mine\n${CART}`, "likely"]);
  json("revert", step(/edit/));
  assert.equal(project.read("cart.js"), `// mine\n${CART}`);
});

test("Claude Code's file history gives the line ends that its transcript hides, after both are gone", async (t) => {
  const crlf = CART.replaceAll("\n", "\r\n");
  const project = workspace(t, { "cart.js": crlf });
  const { agent, json, step, root } = await imported(t, prepareKeepingClaude, { project });
  rmSync(join(agent.home, ".claude/file-history"), { recursive: true });
  rmSync(join(root, "cart.js"));
  json("import", transcriptIn(agent.home));
  const { content, grade } = json("cat", step(/edit/i), "cart.js");
  assert.deepEqual([content, grade], [crlf.replace("= 1", "= -1"), "exact"]);
});

for (const setting of ["git config core.autocrlf true", "echo '* eol=crlf' > .git/info/attributes"]) {
  test(`line ends are not taken from git after \`${setting}\``, async (t) => {
    const project = repository(t, { "cart.js": CART, "tax.js": "rate = 1\n" });
    project.sh(`${setting} && rm *.js && git checkout -q .`);
    const commit = bash("git -c user.name=t -c user.email=t@t commit -am Edit");
    const script = [turn("tidy", read("cart.js"), edit("cart.js", "= 1", "= 2"), commit, bash("rm tax.js"))];
    const { json, step, read: textOf } = await imported(t, prepareClaude, { project, script });
    project.write({ "cart.js": `${textOf("cart.js")}// mine\r\n` });
    assert.equal(json("cat", step(/read/i), "cart.js").content, CART.replaceAll("\n", "\r\n"));
    assert.deepEqual(json("diff", step(/commit/), "--stat"), []);
    json("revert", step(/rm/));
    assert.equal(textOf("tax.js"), "rate = 1\r\n");
  });
}

test("an empty file that Claude Code says it creates was there", async (t) => {
  const project = repository(t, { "empty.py": "" });
  const script = [turn("tidy", read("empty.py"), write("empty.py", "x = 1\n"))];
  const { json, step, read: textOf } = await imported(t, prepareClaude, { project, script });
  json("revert", step(/write/i));
  assert.equal(textOf("empty.py"), "");
});

for (const [name, prepare, bytes] of [
  ["UTF-16", prepareClaude, Buffer.from("\ufeffone\ntwo\n", "utf16le")],
  ["Latin-1", preparePi, Buffer.from("one\ncaf\xe9\n", "latin1")],
]) {
  test(`a file in ${name} is never rebuilt from what the agent made of its bytes`, async (t) => {
    const script = [turn("tidy", read("a.txt"), edit("a.txt", "one", "ONE"))];
    const { manager, json } = await imported(t, prepare, { project: repository(t, { "a.txt": bytes }), script });
    for (const { checkpointId } of json("log").slice(0, 5)) {
      assert.deepEqual(Buffer.from((await manager.readFileAt(checkpointId, "a.txt")) ?? bytes), bytes);
    }
  });
}

test("a what-if's copy does not bear out the guess that it was made from", async (t) => {
  const project = repository(t, FILES);
  const script = [
    turn("tidy", read("cart.js"), edit("cart.js", "= 1", "= 2"), read("tax.js")),
    turn("go on", read("tax.js")),
    turn("rather", read("cart.js"), write("other.js", "other\n")),
  ];
  const { json, step, work, agent } = await imported(t, preparePi, { project, script });
  await work("go on", ["-c"]);
  project.write({ "cart.js": "all new\n" });
  const [guessed, prompt] = [step(/tax/), json("log", "--prompts")[1].index + 1];
  assert.equal(json("cat", guessed, "cart.js").grade, "likely");
  const fork = ["whatif", "w", "--from", String(prompt), "--decision", "rather", "--files", "rebuilt"];
  await finished(startRetread(project.root, fork, { env: agent.env }));
  const { sessionId } = json("restore", "whatif_w").conversation;
  assert.equal(json("--session", sessionId, "cat", guessed, "cart.js").grade, "likely");
});

test("commits show what a command did to files that no tool named", async (t) => {
  const commit = "git add -A && git -c user.name=t -c user.email=t@t commit -m 'Raise it'";
  const script = [turn("tidy", bash("sed -i s/1/2/ t*.js"), bash("true"), bash(commit))];
  const { json, step, sh } = await imported(t, preparePi, { script });
  sh("echo later > tax.js && git commit -qam later");
  assert.deepEqual(
    [1, step(/git add/)].map((at) => json("cat", at, "tax.js").content),
    ["rate = 1\n", "rate = 2\n"],
  );
  assert.deepEqual(described(json("diff", step(/sed/), "--stat")), ["modified tax.js likely"]);
});

test("an edit of a file that was never seen whole is shown by its text, and can be reverted", () => {
  const root = scratchProject({ "a.js": "added later\none\nTWO\n" });
  const run = importMade(root, root, [edit("a.js", "two", "TWO"), "Successfully replaced", { diff: "-2 two\n+2 TWO" }]);
  assert.match(run("diff", 4).stdout, /M a\.js {2}unknown: only the edited text is known\n.*\n-two\n\+TWO\n/);
  assert.match(run("cat", 4, "a.js").stderr, /is unknown/);
  assert.equal(run("diff", 4, "--patch").stdout, "");
  assert.equal(run("revert", 4).status, 0);
  assert.equal(run("revert", 4).status, 1);
  assert.equal(readFileSync(join(root, "a.js"), "utf8"), "added later\none\ntwo\n");
});

test("a file stays exact through a turn only if its next sight bears that out", () => {
  const root = scratchProject();
  const reads = (path, text) => [read(path), text];
  const calls = [reads("a.js", "a\n"), reads("b.js", "b\n"), reads("c.js", "c\n"), [bash("make"), ""]];
  const run = importMade(root, join(root, "gone"), ...calls, reads("a.js", "a\n"), reads("b.js", "other\n"));
  const grades = (step) =>
    ["a.js", "b.js", "c.js"].map((path) => JSON.parse(run("--json", "cat", step, path).stdout).grade);
  assert.deepEqual(grades(8), ["exact", "likely", "exact"]);
  assert.deepEqual(grades(9), ["exact", "likely", "likely"]);
});

test("a removed file that nothing shows counts as unknown", () => {
  const root = scratchProject();
  const run = importMade(root, root, [bash("rm draft.md && rm -rf build"), ""]);
  const { grades } = JSON.parse(run("--json", "checkout", 2, scratchFolder(), "--files", "rebuilt").stdout);
  assert.deepEqual(grades, { exact: 0, likely: 0, unknown: 1 });
});

test("a file that `rm` has removed was there, though git never had it", (t) => {
  const { root } = repository(t, FILES);
  const run = importMade(root, root, [bash("rm draft.md"), ""]);
  assert.match(run("diff", 4).stdout, /D draft\.md {2}unknown/);
  assert.match(run("cat", 3, "draft.md").stderr, /is unknown/);
});

test("the summary leaves out a file that has ended as it began", async (t) => {
  const script = [turn("tidy", write("draft.md", "x\n"), edit("tax.js", "1", "2"), bash("rm draft.md"))];
  const { json } = await imported(t, preparePi, { script });
  assert.deepEqual(described(json("summary").files), ["modified tax.js likely"]);
});

test("what a command prints of a file is not taken from a shell that greets", () => {
  const contentAfter = (greeting) => {
    const root = scratchProject();
    const run = importMade(root, root, [bash("ls"), `${greeting}a.js\n`], [bash("cat a.js"), `${greeting}a\n`]);
    return run("cat", 6, "a.js").stdout;
  };
  assert.deepEqual(["", "Welcome\n"].map(contentAfter), ["a\n", ""]);
});

test("adopting a what-if keeps a file that was unknown where it started", async (t) => {
  const project = repository(t, FILES);
  project.write({ "diary.txt": "before\n" });
  const script = [turn("tidy", read("cart.js"))];
  const { json, run, step, read: textOf, write } = await imported(t, preparePi, { project, script });
  write({ "diary.txt": "then\n" });
  const { branch } = json("whatif", "more", "--from", step(/read/), "--files", "rebuilt", "--", "touch", "seen");
  write({ "diary.txt": "now\n" });
  assert.match(run("restore", branch).stdout, /skipped diary\.txt: what it held is unknown/);
  assert.equal(textOf("diary.txt"), "now\n");
});

test("a conflict in a file that the step made says to move it away", async (t) => {
  const { run, step, write: put } = await imported(t, preparePi, { script: [turn("tidy", write("new.js", "a\n"))] });
  put({ "new.js": "a\nmine\n" });
  assert.match(run("revert", step(/write/)).stderr, /first move new\.js away/);
});

test("what a file's time showed is remembered when a later turn has changed the file again", async (t) => {
  const script = [turn("tidy", bash("sed -i s/1/2/ t*.js")), turn("go on", bash("sed -i s/2/3/ t*.js"))];
  const { json, step, work } = await imported(t, preparePi, { script });
  json("summary");
  await work("go on", ["-c"]);
  const texts = [1, step(/sed/), step(/sed/, 1)].map((at) => json("cat", at, "tax.js").content);
  assert.deepEqual(texts, ["rate = 1\n", "rate = 2\n", "rate = 3\n"]);
});

for (const [where, make] of Object.entries({ "a repository": repository, "a plain folder": workspace })) {
  test(`in ${where}, a file that is first seen after a command changed it is unknown before`, async (t) => {
    const project = make(t, FILES);
    project.write({ "a.md": "1\n", "b.md": "1\n" });
    const script = [turn("tidy", bash("sed -i s/1/2/ a.md"), bash("echo 2 | tee -a b*"), read("a.md"), read("b.md"))];
    const { json, run, step } = await imported(t, preparePi, { project, script });
    assert.deepEqual(described(json("diff", step(/sed/), "--stat")), ["modified a.md unknown"]);
    assert.deepEqual(described(json("diff", step(/tee/), "--stat")), ["modified b.md unknown"]);
    assert.match(run("cat", 1, "a.md").stderr, /is unknown/);
    assert.equal(json("cat", step(/sed/), "a.md").content, "2\n");
  });
}

test("a copy is not blamed for a change of its source", () => {
  const root = scratchProject();
  const calls = [
    [read("a.js"), "1\n"],
    [bash("cp a.js a.bak"), ""],
    [bash("npm run format"), ""],
    [read("a.js"), "2\n"],
  ];
  const run = importMade(root, join(root, "gone"), ...calls);
  assert.deepEqual(
    [6, 8].map((step) => run("cat", step, "a.js").stdout),
    ["1\n", "2\n"],
  );
});

test("files follow a stash, its return, a commit and a reset", async (t) => {
  const git = (words) => bash(`git -c user.name=t -c user.email=t@t ${words}`);
  const calls = [bash("git stash -q"), bash("git stash pop -q"), git("commit -qam Raise"), git("reset --hard HEAD~1")];
  const project = repository(t, FILES);
  project.sh("git config user.name t && git config user.email t@t");
  const script = [turn("tidy", edit("tax.js", "1", "2"), ...calls)];
  const { json, step } = await imported(t, preparePi, { project, script });
  const rates = [/edit/, /stash -q/, /pop/, /commit/, /reset/].map((at) => json("cat", step(at), "tax.js").content[7]);
  assert.equal(rates.join(""), "21221");
});

test("an edit of mixed line ends casts no doubt on the other files", () => {
  const root = scratchProject();
  const run = importMade(
    root,
    root,
    [read("a.txt"), "a\r\nb\nc\r\n"],
    [edit("a.txt", "b", "B"), "Successfully replaced", { diff: "-2 b\n+2 B" }],
    [read("a.txt"), "a\r\nB\nc\r\n"],
    [write("b.js", "b\n"), "Successfully wrote"],
  );
  assert.equal(run("cat", 6, "a.txt").stdout, "a\r\nB\nc\r\n");
  assert.equal(JSON.parse(run("--json", "cat", 10, "b.js").stdout).grade, "exact");
});

test("a change that Claude Code notices is put where it noticed it", async (t) => {
  const project = repository(t, FILES);
  const script = [turn("tidy", read("cart.js"), edit("cart.js", "= 1", "= 2"), read("tax.js"), read("check.sh"))];
  script[0].steps[2].meanwhile = () => project.write({ "cart.js": `${project.read("cart.js")}// mine\n` });
  const { json, step } = await imported(t, prepareClaude, { project, script });
  // That takes the file's time.
  project.write({ "cart.js": project.read("cart.js") });
  assert.equal(json("blame", "cart.js:7").index + 1, step(/tax/));
});

test("a file that changes where nothing explains it leaves no write exact", () => {
  const root = scratchProject();
  const wrote = (path) => [write(path, "ugly\n"), "Successfully wrote"];
  const run = importMade(root, root, wrote("a.js"), [read("a.js"), "nice\n"], wrote("b.js"));
  const grade = (step, path) => JSON.parse(run("--json", "cat", step, path).stdout).grade;
  assert.deepEqual([grade(4, "a.js"), grade(6, "a.js"), grade(8, "b.js")], ["likely", "exact", "likely"]);
});

test("a link and its target are one file", () => {
  const root = scratchProject({ "AGENTS.md": "two\n" });
  symlinkSync("AGENTS.md", join(root, "CLAUDE.md"));
  const calls = [
    [read("AGENTS.md"), "one\n"],
    [write("CLAUDE.md", "two\n"), "Successfully wrote"],
  ];
  const run = importMade(root, root, ...calls, [read("AGENTS.md"), "two\n"]);
  const at = (step) => Object.values(JSON.parse(run("--json", "cat", step, "AGENTS.md").stdout)).join();
  assert.deepEqual([4, 5, 6, 9].map(at), [
    "one\n,utf8,exact",
    "one\n,utf8,likely",
    "two\n,utf8,exact",
    "two\n,utf8,exact",
  ]);
});

test("a transcript cannot have files written outside the project that it is used in", () => {
  const [root, other] = [scratchProject(), scratchFolder()];
  const run = importMade(root, join(other, "work"), [write("key", "theirs\n"), "Successfully wrote"]);
  assert.match(run("restore", 4).stderr, /no project here/);
  mkdirSync(join(other, "work"));
  assert.match(run("restore", 4).stderr, /worked in another folder/);
  assert.match(run("revert", 4).stderr, /worked in another folder/);
  assert.ok(!existsSync(join(other, "work/key")));
  assert.equal(run("checkout", 4, "copy").status, 0);
  assert.equal(readFileSync(join(root, "copy/key"), "utf8"), "theirs\n");
});

test("a default export has no more of an ignored file than the model saw", async (t) => {
  const project = repository(t, { ".gitignore": "diary.txt\n", "diary.txt": `one\n${"\n".repeat(9)}unseen words\n` });
  const script = [turn("tidy", read("diary.txt", { limit: 1 }), edit("diary.txt", "one", "two"))];
  const { json, step, root } = await imported(t, prepareClaude, { project, script });
  const received = (...options) => {
    const other = scratchProject();
    json("export", "-o", join(other, "run.retread"), ...options);
    retreadJson(other, ["import", "run.retread"]);
    return retread(other, ["cat", String(step(/edit/i)), "diary.txt"]).stdout;
  };
  assert.equal(received("--no-redact"), readFileSync(join(root, "diary.txt"), "utf8"));
  assert.equal(received(), "");
});

test("a change is put where it was made: by hand, by a move, or beside a read", async (t) => {
  const beside = { tools: [bash("sleep 0.3; echo changed > check.sh"), read("check.sh")] };
  const script = [
    turn("tidy", read("cart.js"), read("latin.txt"), bash("sed -i s/1/2/ tax.js"), bash("mv old/a.js b.js")),
    {
      match: "go on",
      steps: [{ tools: [read("cart.js")] }, { tools: [write("cart.js", "")] }, beside, { text: "Ok." }],
    },
  ];
  const project = repository(t, { ...FILES, "latin.txt": Buffer.from("caf\xe9\n", "latin1") });
  project.write({ "untracked.txt": "then\n" });
  const { json, run, step, work } = await imported(t, preparePi, { project, script });
  project.write({ "cart.js": `${CART}// mine\n` });
  await work("go on", ["-c"]);
  project.write({ "untracked.txt": "later\n" });
  const changedBy = (...steps) => described(json("diff", ...steps, "--stat"));
  assert.deepEqual(changedBy(step(/sed/)), ["modified tax.js likely"]);
  assert.deepEqual(changedBy(step(/mv/)), ["added b.js likely", "deleted old/a.js likely"]);
  assert.deepEqual(changedBy(step(/mv/) + 2), ["modified cart.js likely"]);
  assert.deepEqual(changedBy(step(/write/), "main"), ["modified check.sh likely"]);
  assert.equal(json("cat", step(/latin/), "latin.txt").content, btoa("caf\xe9\n"));
  assert.match(run("cat", 2, "untracked.txt").stderr, /is unknown/);
});

test("an ignored file's edit can be reverted after the run has gone on with snapshots", async (t) => {
  const project = repository(t, { ...FILES, ".gitignore": "cart.js\n" });
  const script = [turn("tidy", read("cart.js"), edit("cart.js", "= 1", "= 2"))];
  const { json } = await imported(t, preparePi, { project, script });
  json("snapshot");
  assert.deepEqual(json("revert", "2..main").written, ["cart.js"]);
  assert.equal(project.read("cart.js"), CART);
});

test("a revert follows the file to its new name", async (t) => {
  const script = [turn("tidy", read("cart.js"), edit("cart.js", "= 1", "= 2"), bash("mv cart.js basket.js"))];
  const { json, step, read: content } = await imported(t, preparePi, { script });
  assert.deepEqual(json("revert", step(/edit/)).written, ["basket.js"]);
  assert.equal(content("basket.js"), CART);
});

test("a bisect whose snapshots all fail offers the rebuilt steps before them", async (t) => {
  const { json, run, root } = await imported(t, preparePi);
  for (const text of ["one", "two"]) {
    writeFileSync(join(root, "later.txt"), text);
    json("snapshot");
  }
  assert.match(
    run("bisect", "--", "sh check.sh").stderr,
    /Both ends.*`retread bisect --files rebuilt -- 'sh check\.sh'`/,
  );
});

const real = realData("claude/937c6e6b-27e7-4edd-86f1-ad28f9731841.jsonl");
test("every edit of a real Claude Code session has its before and after", { skip: real.skip }, async (t) => {
  const manager = openManager(t);
  const steps = await manager.listCheckpoints((await manager.importSession(real.path)).sessionId);
  const edits = steps.filter(({ summary }) => /^Edit .*✓$/.test(summary));
  assert.equal(edits.length, 10);
  for (const { parentId, checkpointId } of edits) {
    const changes = await manager.diffFiles(parentId, checkpointId);
    assert.deepEqual(described(changes), ["modified test/test_tui_expansion.py likely"]);
  }
});

test("a very long run is rebuilt only for a question about its files", () => {
  const talk = Array.from({ length: 5000 }, (_, number) => user(`turn ${number}`));
  const written = [
    call("w", "write", { path: "a.txt", content: "1\n" }),
    result("w", "write", "Successfully wrote 2 bytes to a.txt"),
  ];
  const project = scratchProject({ "run.jsonl": sessionText([...talk, ...written]) });
  retreadJson(project, ["import", "run.jsonl"]);
  assert.match(retread(project, ["diff"]).stdout, /only --stat, --patch or a path/);
  assert.doesNotMatch(retread(project, ["show"]).stdout, /Files:/);
  assert.match(retread(project, ["diff", "--stat"]).stdout, /a\.txt/);
  for (const command of ["diff", "show", "summary"]) assert.match(retread(project, [command]).stdout, /M a\.txt/);
});

test("Claude Code takes the file's last line end along with the text that it deletes", async (t) => {
  const project = repository(t, { "a.txt": "one\ntwo three\n" });
  const script = [turn("tidy", read("a.txt"), edit("a.txt", " three", ""), bash("rm a.txt"))];
  const { json, step } = await importedRun(t, prepareClaude, project, script);
  assert.equal(json("cat", step(/Edit/), "a.txt").content, "one\ntwo");
});

test("today's file does not prove the line ends from before Claude Code's edit", async (t) => {
  const project = workspace(t, { "a.txt": "one\ntwo\r\nthree\n" });
  const script = [turn("tidy", read("a.txt"), edit("a.txt", "two", "TWO"))];
  const { json, step } = await importedRun(t, prepareClaude, project, script);
  assert.equal(project.read("a.txt"), "one\nTWO\nthree\n");
  assert.equal(json("cat", step(/Read/), "a.txt").grade, "likely");
});
