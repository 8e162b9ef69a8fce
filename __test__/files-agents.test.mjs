// Which step a file's change goes to, and who made it, with the real agents.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { prepareClaude } from "./support/claude.mjs";
import { EXTENSION, prepareRecordedPi } from "./support/pi-extension.mjs";
import { retread, retreadJson } from "./support/processes.mjs";
import { PI_VERSIONS } from "./support/real-agents.mjs";
import { openTerminal } from "./support/terminal.mjs";
import { repository } from "./support/workspace.mjs";

const FILES = {
  ".gitignore": ".env\n*.log\n",
  ".env": "KEY=mine\n",
  "a.js": "old\n",
  "tax.js": "old\n",
  "b.js": "old\n",
};
const write = (path, content = "new\n") => ({ name: "write", args: { path, content } });
const RESET = "cd . && if true; then cp a.js .env; fi; echo new >> old.log; cat kept.log > new.log";
const SWEEP = 'f=.env; echo lost > "$f"; rm -r secrets; sed -i s/mine/lost/ *.local; echo more | tee old.log a.js';
const bash = (command) => ({ tools: [{ name: "bash", args: { command } }] });
const SCRIPT = [
  { match: "sweep", steps: [bash(SWEEP), { text: "Swept." }] },
  { match: "make more", steps: [bash("echo agent > more.js"), { text: "Made." }] },
  { match: "go on", steps: [{ text: "Went on." }] },
  { match: "otherwise", steps: [{ tools: [write("a.js", "forked\n")] }, { text: "Did otherwise." }] },
  {
    match: "edit three",
    steps: [{ tools: ["a.js", "tax.js", "b.js"].map((path) => write(path)) }, { text: "Edited." }],
  },
  { match: "start afresh", steps: [bash(RESET), { text: "Fresh." }] },
  { match: "set the key", steps: [{ tools: [write(".env", "KEY=lost\n"), write("new.log")] }, { text: "Set." }] },
];
const writerOf = (root, line) => retreadJson(root, ["blame", line]);

for (const version of PI_VERSIONS) {
  test(`an ignored file that pi ${version} overwrites comes back by revert and by restore`, async (t) => {
    const [pi, { root, read }] = [await prepareRecordedPi(t, SCRIPT, version), repository(t, FILES)];
    await pi.run(root, "set the key");
    const early = retreadJson(root, ["cat", "1", ".env"]);
    assert.deepEqual([early.content, early.grade], ["KEY=mine\n", "recorded"]);
    retreadJson(root, ["revert", String(writerOf(root, ".env:1").index + 1)]);
    assert.deepEqual([read(".env"), existsSync(join(root, "new.log"))], ["KEY=mine\n", true]);
    retreadJson(root, ["restore", "--undo"]);
    assert.equal(read(".env"), "KEY=lost\n");
    const { skipped } = retreadJson(root, ["restore", "1"]);
    assert.deepEqual([read(".env"), skipped.map(({ path }) => path)], ["KEY=mine\n", ["new.log"]]);
  });

  test(`each of pi ${version}'s parallel edits has its own step, and the person's edits are theirs`, async (t) => {
    const [pi, project] = [await prepareRecordedPi(t, SCRIPT, version), repository(t, FILES)];
    const { root, read } = project;
    await pi.run(root, "edit three");
    project.write({ "b.js": "new\nby hand\n" });
    await pi.run(root, "go on", { args: [...EXTENSION, "-c"] });
    assert.match(retread(root, ["blame", "tax.js:1"]).stdout, /Written by #\d+ .*tax\.js/);
    assert.match(retread(root, ["blame", "b.js:2"]).stdout, /Written by you, before #\d+ ◆ go on/);
    const [tax, prompt] = ["tax.js:1", "b.js:2"].map((line) => String(writerOf(root, line).index + 1));
    assert.match(retread(root, ["diff", prompt]).stdout, /1 changed by you, before this step/);
    assert.match(retread(root, ["bisect", "--", "! grep hand b.js"]).stdout, /go on[^]*changes are your own/);
    retreadJson(root, ["revert", tax]);
    assert.deepEqual(["a.js", "tax.js", "b.js"].map(read), ["new\n", "old\n", "new\nby hand\n"]);
    assert.match(retread(root, ["revert", prompt]).stdout, /wrote b\.js\n.*b\.js: this takes back what you did before/);
  });
}

for (const [agent, prepare] of Object.entries({
  pi: (t) => prepareRecordedPi(t, SCRIPT),
  "Claude Code": (t, root) => (retreadJson(root, ["init", "claude"]), prepareClaude(t, SCRIPT, [root])),
})) {
  test(`an ignored file that a shell line of ${agent} names and overwrites comes back`, async (t) => {
    const { root, read } = repository(t, { ...FILES, "old.log": "mine", "kept.log": "" });
    await (await prepare(t, root)).run(root, "start afresh");
    assert.deepEqual(retreadJson(root, ["restore", "1"]).written, [".env", "old.log"]);
    assert.deepEqual([".env", "old.log"].map(read), ["KEY=mine\n", "mine"]);
  });

  test(`the ignored files that ${agent} destroys without naming them are saved, named and private`, async (t) => {
    const ignored = { "a.local": "mine", "big.local": "mine".repeat(1e5), "secrets/key": "mine", "same.local": "" };
    const { root, read } = repository(t, { ...FILES, ...ignored, ".gitignore": ".env\n*.lo*\nsecrets/\n" });
    await (await prepare(t, root)).run(root, "sweep");
    const check = "grep -q mine .env && grep -q mine secrets/key";
    assert.match(retread(root, ["bisect", "--", check]).stdout, /f=\.env/);
    const { written, skipped } = retreadJson(root, ["restore", "1"]);
    const reasons = skipped.map(({ path, reason }) => [path, /bring it back|not saved/.exec(reason)?.[0]]);
    const [back, lost] = ["bring it back", "not saved"];
    assert.deepEqual(Object.fromEntries(reasons.filter(([path]) => path !== "old.log")), {
      ".env": back,
      "a.local": back,
      "big.local": lost,
      secrets: back,
    });
    assert.deepEqual([written, read(".env")], [["a.js"], "lost\n"]);
    retreadJson(root, ["export", "-o", "run.retread", "--no-redact"]);
    const receiver = repository(t, {}).root;
    retreadJson(receiver, ["import", join(root, "run.retread")]);
    assert.match(retread(receiver, ["cat", "1", "a.local"]).stderr, /was ignored/);

    retreadJson(root, ["restore", "1", ".env", "secrets"]);
    assert.deepEqual([".env", "secrets/key", "a.local"].map(read), ["KEY=mine\n", "mine", "lost"]);
    retreadJson(root, ["restore", "--undo"]);
    assert.deepEqual([read(".env"), existsSync(join(root, "secrets"))], ["lost\n", false]);
  });
}

test("each of Claude Code's parallel edits has its own step, an ignored file's too", async (t) => {
  const { root, read } = repository(t, FILES);
  const paths = ["a.js", ".env", "tax.js"];
  const calls = (call) => ({ tools: paths.map((path) => call(join(root, path))) });
  const steps = [calls((path) => ({ name: "read", args: { path } })), calls(write), { text: "Edited." }];
  const claude = await prepareClaude(t, [{ match: "edit three", steps }], [root]);
  retreadJson(root, ["init", "claude"], { env: claude.env });
  await claude.run(root, "edit three");
  const { written } = retreadJson(root, ["revert", String(writerOf(root, ".env:1").index + 1)]);
  assert.deepEqual([written, paths.map(read)], [[".env"], ["new\n", "KEY=mine\n", "new\n"]]);
  retreadJson(root, ["restore", "1"]);
  assert.deepEqual([read("tax.js"), existsSync(join(root, ".claude/settings.local.json"))], ["old\n", true]);
});

test("inside pi, restore lets the person choose, and the transcript restores too", async (t) => {
  const [pi, { root, read }] = [await prepareRecordedPi(t, SCRIPT), repository(t, FILES)];
  const options = { program: ["pi"], env: pi.env, columns: 100, rows: 60 };
  const terminal = openTerminal(t, root, [...EXTENSION, "edit three"], options);
  await terminal.waitFor(/Edited\./);
  terminal.press("/timetravel restore\r");
  await terminal.waitFor(/Restore the files of which step/);
  terminal.press("/tax.js ✓\r");
  await terminal.waitFor(/M tax\.js[^]*\+new/);
  terminal.press("\r");
  await terminal.waitFor(/wrote b\.js[^]*The conversation moved/);
  assert.deepEqual(["tax.js", "b.js"].map(read), ["new\n", "old\n"]);
  terminal.press("/timetravel transcript\r");
  await terminal.waitFor(/r restore/);
  terminal.press("gr");
  await terminal.waitFor(/Restore #2\?/);
  terminal.press("\r");
  await terminal.waitFor(/wrote tax\.js/);
  assert.equal(read("tax.js"), "old\n");
});

test("inside pi, blame follows lines to the branch that a restore or its undo left", async (t) => {
  const [pi, { root, read, write: byHand }] = [await prepareRecordedPi(t, SCRIPT), repository(t, FILES)];
  const open = pi.open(root);
  await open.prompt("go on");
  await open.prompt("edit three");
  byHand({ "b.js": "new\nby hand\n" });
  assert.match(await open.timetravel(`restore ${writerOf(root, "a.js:1").index - 1}`), /\/timetravel restore --undo/);
  byHand({ "tax.js": "old\nmine\n" });
  await open.prompt("go on");
  byHand({ "side.js": "mine\n" });
  await open.prompt("make more");
  byHand({ "more.js": "agent\nmine\n" });
  assert.match(await open.timetravel("restore --undo"), /Undid: Rolled back to/);
  assert.equal(read("b.js"), "new\nby hand\n");
  const said = (line) => retread(root, ["blame", line]).stdout;
  assert.match(said("b.js:1"), /Written by #\d+ .*b\.js/);
  for (const line of ["b.js:2", "side.js:1", "more.js:2"]) assert.match(said(line), /Written by you/, line);
  assert.match(said("more.js:1"), /Written by side-1 #\d+ .*more\.js.*, brought here by #\d+/);
  const logged = retreadJson(root, ["log", "--file", "more.js"]).map(({ index }) => index);
  assert.deepEqual(logged, [writerOf(root, "more.js:1").index]);
  await open.quit();
});

test("a revert of a tool call offers that of its results", async (t) => {
  const [pi, { root, read }] = [await prepareRecordedPi(t, SCRIPT), repository(t, FILES)];
  await pi.run(root, "edit three");
  const { stdout } = retread(root, ["revert", String(writerOf(root, "a.js:1").index)]);
  retreadJson(root, /calls changed: retread (.*)/.exec(stdout)[1].split(" "));
  assert.deepEqual(["a.js", "b.js"].map(read), ["old\n", "old\n"]);
});

test("the transcript forks the agent from the selected step", async (t) => {
  const [pi, { root }] = [await prepareRecordedPi(t, SCRIPT), repository(t, FILES)];
  await pi.run(root, "edit three");
  const terminal = openTerminal(t, root, ["transcript"], { env: pi.env });
  await terminal.waitFor(/f fork/);
  terminal.press("gf\r--do otherwise\r");
  assert.equal((await terminal.exit()).status, 0, terminal.text());
  assert.equal(retread(root, ["cat", "whatif_from2", "a.js"]).stdout, "forked\n");
});
