// Rebuilt files with the other agents, and wherever else a run can be: rewound, moved, received, on a server.
import assert from "node:assert/strict";
import { readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { prepareClaude } from "./support/claude.mjs";
import { prepareCodex } from "./support/codex.mjs";
import { prepareOpencode } from "./support/opencode.mjs";
import { prepareRecordedPi } from "./support/pi-extension.mjs";
import { preparePi } from "./support/pi.mjs";
import { startPostgres } from "./support/postgres.mjs";
import { retread, retreadJson } from "./support/processes.mjs";
import { scratchFolder } from "./support/scratch.mjs";
import { bash, edit, read, transcriptIn, turn, write } from "./support/unrecorded.mjs";
import { repository } from "./support/workspace.mjs";

const FILES = { "cart.js": "sign = 1\n", "tax.js": "rate = 1\n" };
const WORK = [edit("cart.js", "sign = 1", "sign = 2"), write("new.js", "new\n"), bash("sed -i s/1/2/ tax.js")];
const SCRIPT = [turn("tidy", read("cart.js"), ...WORK), turn("rather", write("other.js", "other\n"))];

const commandsIn =
  (root, env) =>
  (...words) =>
    retreadJson(root, words.map(String), { env });
const textsIn = (root) => Object.keys(FILES).map((path) => readFileSync(join(root, path), "utf8"));

/** The project at `root` is as WORK has left it. */
function assertTravels(root, env) {
  const json = commandsIn(root, env);
  const changes = json("diff", 1, "main", "--stat").map(({ change, path, grade }) => `${change} ${path} ${grade}`);
  assert.deepEqual(changes, ["modified cart.js likely", "added new.js likely", "modified tax.js likely"]);
  const culprit = json("bisect", "--files", "rebuilt", "--", "grep", "-q", "1", "tax.js");
  assert.match(json("log")[culprit.index].summary, /sed/);
  json("revert", json("blame", "cart.js:1").index + 1);
  assert.deepEqual(textsIn(root), ["sign = 1\n", "rate = 2\n"]);
  json("restore", 1, "--files", "rebuilt");
  assert.deepEqual(textsIn(root), Object.values(FILES));
}

async function runOfPi(t) {
  const [project, pi] = [repository(t, FILES), await preparePi(t, SCRIPT)];
  await pi.run(project.root, "tidy");
  return { ...project, env: pi.env, transcript: transcriptIn(pi.home) };
}

test("a run of Codex", async (t) => {
  const [{ root }, codex] = [repository(t, FILES), await prepareCodex(t, [turn("tidy", ...WORK)])];
  await codex.run(root, "tidy");
  commandsIn(root, codex.env)("import");
  assertTravels(root, codex.env);
});

for (const model of ["gpt-5.5", "gpt-6.3-astra"]) {
  test(`files that Codex printed come back after it has destroyed them, with ${model}`, async (t) => {
    const [notes, long] = ["one\r\n\ttwo\nthree\n", "a long line\n".repeat(200_000)];
    const files = { "a.md": notes, "b.md": notes, "c.md": notes, "long.md": long };
    const looks = [
      "cat a.md",
      "sed -n '1,2p' b.md",
      "sed -n '3,9p' b.md",
      "nl -ba c.md | sed -n '1,9p'",
      "cat long.md",
    ];
    const script = [turn("tidy", ...[...looks, `rm ${Object.keys(files).join(" ")}`].map(bash))];
    const [project, codex] = [repository(t, FILES), await prepareCodex(t, script)];
    project.write(files);
    await codex.run(project.root, "tidy", ["-m", model]);
    const json = commandsIn(project.root, codex.env);
    json("import");
    const removal = json("log").findLast(({ summary }) => /rm a\.md.*✓/.test(summary) && !summary.startsWith("exec:"));
    assert.deepEqual(json("revert", removal.index + 1).written, ["a.md", "b.md", "c.md"]);
    assert.deepEqual(["a.md", "b.md", "c.md"].map(project.read), [notes, notes, notes]);
  });
}

for (const [generation, shell, path] of [
  [1, "bash", "filePath"],
  [2, "shell", "path"],
]) {
  test(`a run of opencode ${generation} whose snapshots are gone`, async (t) => {
    const { root } = repository(t, FILES);
    const calls = [
      { name: "read", args: { [path]: join(root, "cart.js") } },
      { name: "edit", args: { [path]: join(root, "cart.js"), oldString: "sign = 1", newString: "sign = 2" } },
      { name: "write", args: { [path]: join(root, "new.js"), content: "new\n" } },
      { name: shell, args: { ...WORK[2].args, description: "sed" } },
    ];
    const opencode = await prepareOpencode(t, [turn("tidy", ...calls)], generation);
    await opencode.run(root, "tidy");
    rmSync(join(opencode.data, "snapshot"), { recursive: true });
    commandsIn(root, opencode.env)("import");
    assertTravels(root, opencode.env);
  });
}

test("a store on a server", async (t) => {
  const [server, { root, env, transcript }] = [await startPostgres(), await runOfPi(t)];
  t.after(() => server.stop());
  const host = { ...env, RETREAD_URL: server.newStore() };
  commandsIn(root, host)("import", transcript);
  assertTravels(root, host);
});

test("a project that has moved since the import", async (t) => {
  const { root, env, transcript } = await runOfPi(t);
  commandsIn(root, env)("import", transcript);
  const [once, twice] = [scratchFolder(), scratchFolder()].map((folder) => join(folder, "shop"));
  renameSync(root, once);
  commandsIn(once, env)("sessions");
  renameSync(once, twice);
  assertTravels(twice, env);
});

test("a received run is restored into the workspace that is named for it, and no other", async (t) => {
  const { root, env, transcript } = await runOfPi(t);
  const file = join(scratchFolder(), "run.retread");
  commandsIn(root, env)("import", transcript);
  commandsIn(root, env)("export", "-o", file);
  const mine = repository(t, { "cart.js": "sign = 2\n", "tax.js": "mine\n", "check.sh": "test ! -e new.js\n" });
  const json = commandsIn(mine.root);
  json("import", file);
  assert.match(retread(mine.root, ["restore", "4"]).stderr, /--workspace FOLDER/);
  json("import", file, "--workspace", ".");
  assert.equal(json("bisect", "--files", "rebuilt", "--", "sh", "check.sh").index + 1, 8);
  assert.deepEqual(json("revert", 6).written, ["cart.js"]);
  assert.deepEqual(json("restore", 8).written, ["new.js"]);
  assert.deepEqual(json("restore", 8, "--files", "rebuilt").written, ["cart.js"]);
  assert.deepEqual(textsIn(mine.root), ["sign = 2\n", "mine\n"]);
  assert.deepEqual(textsIn(root), ["sign = 2\n", "rate = 2\n"]);
});

test("after a rewind, each branch has its own files", async (t) => {
  const script = [turn("look", read("cart.js")), ...SCRIPT];
  const [{ root }, claude] = [repository(t, FILES), await prepareClaude(t, script)];
  await claude.run(root, "look");
  const lines = readFileSync(transcriptIn(claude.home), "utf8").trim().split("\n").map(JSON.parse);
  await claude.run(root, "tidy", ["-c"]);
  const { uuid, sessionId } = lines.findLast(({ type }) => type === "assistant");
  await claude.run(root, "rather", ["--resume", sessionId, "--resume-session-at", uuid]);
  const json = commandsIn(root, claude.env);
  json("import");
  const taken = json("show").current.branch;
  const left = json("branches").find(({ name }) => name !== taken).name;
  const changed = (from, to) => json("diff", from, to, "--stat").map(({ path }) => path);
  assert.deepEqual(changed(`${left}:6`, left), ["cart.js", "new.js", "tax.js"]);
  assert.deepEqual(changed(`${taken}:6`, taken), ["other.js"]);
  // A rewind of the conversation leaves the files as they are.
  const cart = (step) => json("cat", step, "cart.js").content;
  assert.deepEqual([`${taken}:4`, `${taken}:6`].map(cart), ["sign = 1\n", "sign = 2\n"]);
});

test("/timetravel in pi, on the turns from before the extension", async (t) => {
  const [{ root }, pi] = [repository(t, FILES), await prepareRecordedPi(t, SCRIPT)];
  await pi.run(root, "tidy", { args: [] });
  const session = pi.open(root, ["-c"]);
  await session.prompt("rather");
  assert.match(await session.timetravel("diff 6"), /cart\.js +exact/);
  await session.timetravel("revert 6");
  assert.deepEqual(textsIn(root), ["sign = 1\n", "rate = 2\n"]);
  await session.timetravel("restore 4 tax.js --files rebuilt");
  assert.deepEqual(textsIn(root), Object.values(FILES));
  await session.quit();
});

test("the summary of a run that is recorded from its second turn grades only the first turn's files", async (t) => {
  const [{ root }, claude] = [repository(t, FILES), await prepareClaude(t, SCRIPT)];
  const json = commandsIn(root, claude.env);
  await claude.run(root, "tidy");
  json("init", "claude");
  await claude.run(root, "rather", ["-c"]);
  assert.deepEqual(
    json("summary").files.map(({ path, grade = "recorded" }) => `${path} ${grade}`),
    ["cart.js likely", "new.js likely", "other.js recorded", "tax.js likely"],
  );
});

test("/timetravel in Claude Code, on the turns from before the hooks", async (t) => {
  const [{ root }, claude] = [repository(t, FILES), await prepareClaude(t, SCRIPT)];
  await claude.run(root, "tidy");
  commandsIn(root, claude.env)("init", "claude");
  const timetravel = async (words) => (await claude.run(root, `/timetravel ${words}`, ["-c"])).stdout;
  assert.match(await timetravel("diff 6"), /cart\.js +likely/);
  await timetravel("revert 6");
  assert.deepEqual(textsIn(root), ["sign = 1\n", "rate = 2\n"]);
});
