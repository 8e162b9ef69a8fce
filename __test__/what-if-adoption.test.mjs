// Adopting a fork of the real agents, carrying on from it, and going back.
import assert from "node:assert/strict";
import { chmodSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { prepareClaude } from "./support/claude.mjs";
import { isRunning, laboratory, pidIn } from "./support/experiments.mjs";
import { EXTENSION, prepareRecordedPi } from "./support/pi-extension.mjs";
import { PI_VERSIONS } from "./support/real-agents.mjs";
import { realData } from "./support/real-data.mjs";
import { writeFiles } from "./support/scratch.mjs";
import { openTerminal } from "./support/terminal.mjs";
import { readTree } from "./support/trees.mjs";
import { shell } from "./support/workspace.mjs";

const write = (path, content) => ({ tools: [{ name: "write", args: { path, content } }] });
const bash = (command) => ({ tools: [{ name: "bash", args: { command } }] });
const SCRIPT = [
  { match: "lay the base", steps: [write("base.txt", "base\n"), { text: "Laid." }] },
  { match: "paint it red", steps: [write("colour.txt", "red\n"), { text: "It is red." }] },
  { match: "paint it blue", steps: [write("colour.txt", "blue\n"), { text: "It is blue." }] },
  { match: "add a roof", steps: [write("roof.txt", "roof\n"), { text: "Roofed." }] },
  { match: "model error", steps: [{ status: 400 }] },
  {
    match: "use the shell",
    steps: [bash("node -e \"console.log('blue|')\" | tee colour.txt && npm -v 2>&1"), { text: "Tried." }],
  },
];
const IS_BLUE = ["--check", "grep -q blue colour.txt"];
const colourTold = (requests) =>
  /It is (\w+)\./.exec(JSON.stringify(requests.findLast(({ tools }) => tools?.length)))[1];
const transcripts = (home) =>
  readdirSync(home, { recursive: true }).filter((name) => /(sessions|projects).*jsonl$/.test(name));

async function withPi(t, version, script = SCRIPT) {
  const pi = await prepareRecordedPi(t, script, version);
  const say = (project, prompt, more = []) => pi.run(project, prompt, { args: [...EXTENSION, ...more] });
  return { ...laboratory(t, {}, pi.env), agent: pi, say };
}

async function withClaude(t, files = {}, script = SCRIPT) {
  const claude = await prepareClaude(t, script);
  const lab = laboratory(t, files, claude.env);
  await lab.json(["init", "claude"]);
  return { ...lab, agent: claude, say: claude.run };
}

/** Two turns, and the number of the second prompt. */
async function paintRed({ project, say, json }) {
  await say(project, "lay the base");
  await say(project, "paint it red", ["-c"]);
  return String((await json(["show"])).timeline.findIndex(({ summary }) => summary === "paint it red") + 1);
}

const AGENTS = [
  ...PI_VERSIONS.map((version) => [`pi ${version}`, (t) => withPi(t, version)]),
  ["Claude Code", withClaude],
];

test("a fork of an adopted conversation has that one for its parent, with its files", async (t) => {
  const lab = await withClaude(t);
  const { project, say, json } = lab;
  await json(["whatif", "blue", "--from", await paintRed(lab), "--decision", "paint it blue"]);
  const { sessionId } = (await json(["restore", "whatif_blue"])).conversation;
  await say(project, "add a roof", ["-c"]);
  await say(project, "what now?", ["-c", "--fork-session"]);
  assert.equal((await json(["sessions"]))[0].forkedFrom, sessionId);
  assert.match((await lab.run(["blame", "roof.txt"])).stdout, /Write roof.txt/);
});

for (const [name, prepare] of AGENTS) {
  test(`${name}: -c continues an adopted fork, whose past blame and bisect reach, until that is undone`, async (t) => {
    const lab = await prepare(t);
    const { project, agent, say, json } = lab;
    const from = await paintRed(lab);
    await say(project, "add a roof", ["-c"]);
    const [original] = transcripts(agent.home);
    const [before, { sessionId }] = [readFileSync(join(agent.home, original), "utf8"), await json(["show"])];

    const scenario = await json(["whatif", "blue", "--from", from, "--decision", "paint it blue", ...IS_BLUE]);
    const { success, usage, filesCreated, duration } = scenario.comparison.comparison;
    assert.deepEqual(
      [success, filesCreated],
      [
        { scenario1: false, scenario2: true },
        { onlyIn1: [], onlyIn2: [], inBoth: ["colour.txt"] },
      ],
    );
    assert.ok(
      [usage.scenario1.cost, usage.scenario2.cost, duration.scenario1, duration.scenario2].every((it) => it > 0),
    );
    assert.deepEqual([transcripts(agent.home), (await json(["sessions"])).length], [[original], 1]);
    assert.doesNotMatch(JSON.stringify(await json(["state", "whatif_blue"])), /retread-scratch/);

    const adopted = await json(["restore", "whatif_blue"]);
    assert.deepEqual([adopted.written, adopted.deleted], [["colour.txt"], ["roof.txt"]]);
    assert.equal((await json(["import", adopted.conversation.file])).added, 0);
    await json(["use", sessionId]);
    await say(project, "what now?", ["-c"]);
    assert.equal(colourTold(agent.requests), "blue");
    assert.equal((await json(["sessions"])).length, 2);
    assert.match((await lab.run(["blame", "base.txt"])).stdout, /write base.txt/i);
    assert.match((await json(["bisect", "--", "! grep -qs blue colour.txt"])).summary, /colour.txt/);
    assert.deepEqual(
      (await json(["branches"])).map((branch) => branch.name),
      ["main"],
    );

    await json(["restore", "--undo"]);
    assert.equal((await json(["show"])).sessionId, sessionId);
    assert.equal(readFileSync(join(agent.home, original), "utf8"), before);
    await say(project, "and now?", ["-c"]);
    assert.deepEqual([colourTold(agent.requests), readFileSync(join(project, "colour.txt"), "utf8")], ["red", "red\n"]);
  });

  test(`${name}: --replay-prompts gives the later prompts, and --repeat runs the original's own`, async (t) => {
    const lab = await prepare(t);
    const from = await paintRed(lab);
    await lab.say(lab.project, "add a roof", ["-c"]);
    const options = ["--from", from, "--decision", "paint it blue", "--replay-prompts", "--repeat", "2", ...IS_BLUE];
    const { passes, filesCreated } = (await lab.json(["whatif", "all", ...options])).comparison.comparison;
    assert.deepEqual(passes, { scenario1: { passed: 0, runs: 2 }, scenario2: { passed: 2, runs: 2 } });
    assert.deepEqual(filesCreated.inBoth, ["colour.txt", "roof.txt"]);
    const prompts = async (branch) =>
      (await lab.json(["state", branch, "--path", "/messages"]))
        .filter(({ role }) => role === "user")
        .map(({ content }) => content[0].text);
    assert.deepEqual(await prompts("whatif_all.2"), ["lay the base", "paint it blue", "add a roof"]);
    assert.deepEqual(await prompts("whatif_all.original.2"), ["lay the base", "paint it red", "add a roof"]);
  });
}

test("--replay-prompts makes the person's edits again, and names one that no longer fits", async (t) => {
  const lab = await withClaude(t);
  const from = await paintRed(lab);
  writeFiles(lab.project, { "base.txt": "mine\n", "notes/new.txt": "mine\n", "colour.txt": "pink\n" });
  await lab.say(lab.project, "add a roof", ["-c"]);
  const options = ["--from", from, "--decision", "paint it blue", "--replay-prompts"];
  const { notCarried, comparison } = await lab.json(["whatif", "x", ...options]);
  assert.deepEqual(comparison.comparison.files, [{ path: "colour.txt", change: "modified" }]);
  assert.match(notCarried.join("\n"), /^your edit of colour.txt before #\d+: [^\n]*$/);
});

test("an edit made during a turn outlives the adoption of its replay, and is the work of neither side", async (t) => {
  const script = structuredClone(SCRIPT);
  const lab = await withClaude(t, {}, script);
  script[1].steps[1].meanwhile = () => writeFiles(lab.project, { "mine.txt": "mine\n" });
  const options = ["--from", await paintRed(lab), "--decision", "paint it blue"];
  await lab.say(lab.project, "add a roof", ["-c"]);
  assert.match((await lab.json(["whatif", "once", ...options])).notCarried.join(), /before #\d+: mine.txt$/);

  const { madeAgain, comparison } = await lab.json(["whatif", "all", ...options, "--replay-prompts"]);
  assert.deepEqual(madeAgain, ["mine.txt"]);
  assert.deepEqual(Object.values(comparison.comparison.filesCreated).flat(), ["colour.txt", "roof.txt"]);
  assert.deepEqual((await lab.json(["restore", "whatif_all"])).deleted, []);
});

const REPLAY = ["--decision", "paint it blue", "--replay-prompts"];

test("an edit made during the last turn stays the person's after its replay is adopted", async (t) => {
  const script = structuredClone(SCRIPT);
  const lab = await withClaude(t, {}, script);
  script[1].steps[1].meanwhile = () => writeFiles(lab.project, { "mine.txt": "mine\n" });
  await lab.json(["whatif", "x", "--from", await paintRed(lab), ...REPLAY]);
  await lab.json(["restore", "whatif_x"]);
  await lab.say(lab.project, "add a roof", ["-c"]);
  assert.equal((await lab.json(["blame", "mine.txt:1"])).isByPerson, true);
  assert.deepEqual((await lab.json(["revert", "2..main"])).deleted, ["base.txt", "colour.txt", "roof.txt"]);
});

test("a replay renames the fork's own file, has ignored edits, and names a commit", async (t) => {
  const lab = await withClaude(t, { ".gitignore": ".env\n.planning\n", ".env": "old\n" });
  shell(lab.project, "git init -q && git add -A && git commit -qm first");
  const from = await paintRed(lab);
  renameSync(join(lab.project, "colour.txt"), join(lab.project, "hue.txt"));
  shell(lab.project, "echo new > .env && git add -A && git commit -qm mine");
  await lab.say(lab.project, "add a roof", ["-c"]);
  const check = ["--check", "grep -q blue hue.txt && test ! -e colour.txt && grep -q new .env"];
  const { check: result, notCarried } = await lab.json(["whatif", "x", "--from", from, ...REPLAY, ...check]);
  assert.equal(result.passed, true);
  assert.match(notCarried.join("\n"), /^your commit or checkout before #\d+$/);
});

test("a replay names the prompts after a revert, and what the agent's own job may have written", async (t) => {
  const script = structuredClone(SCRIPT);
  script[1].steps.unshift(bash("sh -c true &"));
  const lab = await withClaude(t, {}, script);
  script[1].steps[2].meanwhile = () => writeFiles(lab.project, { "built.txt": "red\n" });
  const from = await paintRed(lab);
  await lab.json(["revert", "4"]);
  await lab.say(lab.project, "add a roof", ["-c"]);
  const { madeAgain, notCarried } = await lab.json(["whatif", "x", "--from", from, ...REPLAY]);
  assert.equal(madeAgain, undefined);
  assert.match(notCarried.join("\n"), /built\.txt\nthe prompts from #\d+ on, which follow the restore or revert/);
});

test("--merge does not conflict with the person's own replayed edit", async (t) => {
  const lab = await withClaude(t);
  await lab.say(lab.project, "lay the base");
  writeFiles(lab.project, { "mine.txt": "one\n" });
  await lab.say(lab.project, "add a roof", ["-c"]);
  writeFiles(lab.project, { "mine.txt": "one\ntwo\n" });
  await lab.json(["whatif", "x", "--from", "2", ...REPLAY]);
  assert.deepEqual((await lab.json(["restore", "whatif_x", "--merge"])).written, ["colour.txt"]);
});

test("adopting names the own edits that it takes back", async (t) => {
  const lab = await withClaude(t);
  await lab.say(lab.project, "lay the base");
  writeFiles(lab.project, { "mine.txt": "mine\n" });
  await lab.json(["whatif", "x", "--from", "2", ...REPLAY]);
  assert.match(
    JSON.stringify((await lab.json(["restore", "whatif_x"])).notes),
    /mine\.txt.*your edits since the last step/,
  );
});

test("own edits that a merge has kept outlive a revert in the adopted session", async (t) => {
  const lab = await withClaude(t);
  await lab.say(lab.project, "lay the base");
  writeFiles(lab.project, { "mine.txt": "mine\n" });
  await lab.json(["whatif", "x", "--from", "2", ...REPLAY]);
  await lab.json(["restore", "whatif_x", "--merge"]);
  await lab.say(lab.project, "add a roof", ["-c"]);
  assert.deepEqual((await lab.json(["revert", "2..main"])).deleted, ["base.txt", "colour.txt", "roof.txt"]);
});

test("a replay makes a link again, and what a snapshot in the middle of a turn saved", async (t) => {
  const script = structuredClone(SCRIPT);
  const lab = await withClaude(t, {}, script);
  script[1].steps[1].meanwhile = () => (writeFiles(lab.project, { "mine.txt": "mine\n" }), lab.json(["snapshot"]));
  const from = await paintRed(lab);
  shell(lab.project, "ln -s base.txt link");
  await lab.say(lab.project, "add a roof", ["-c"]);
  assert.deepEqual((await lab.json(["whatif", "x", "--from", from, ...REPLAY])).madeAgain, ["mine.txt", "link"]);
});

test("a checkout in the copy leaves a private file private", async (t) => {
  const lab = laboratory(t, { key: "key\n", ".gitignore": ".planning\n" });
  chmodSync(join(lab.project, "key"), 0o600);
  shell(lab.project, "git init -q && git add -A && git commit -qm first");
  await lab.json(["snapshot"]);
  await lab.json(["whatif", "x", "--", "git checkout -- . && touch new"]);
  await lab.json(["restore", "whatif_x"]);
  assert.equal(statSync(join(lab.project, "key")).mode & 0o777, 0o600);
});

test("runs whose model failed are not counted, and are named", async (t) => {
  const lab = await withClaude(t);
  const options = ["--from", await paintRed(lab), "--decision", "model error", "--repeat", "3", "--check", "true"];
  await lab.json(["whatif", "x", ...options]);
  const { stdout } = await lab.run(["compare", "x"]);
  assert.match(stdout, /no run counts[^]*Not counted for x: 3 runs [^]*400/);
  assert.doesNotMatch(stdout, /more often|cheaper|faster/);
});

test("--merge keeps later work, and adopts the conversation too", async (t) => {
  const lab = await withClaude(t);
  await lab.json(["whatif", "roof", "--from", await paintRed(lab), "--decision", "add a roof"]);
  const { sessionId } = await lab.json(["show"]);
  assert.match((await lab.run(["restore", "whatif_roof", "--dry-run"])).stdout, /conversation would become/);
  const { written, deleted, conversation } = await lab.json(["restore", "whatif_roof", "--merge"]);
  assert.deepEqual([written, deleted], [["roof.txt"], []]);
  assert.deepEqual((await lab.json(["restore", "whatif_roof", "--merge"])).conversation, conversation);
  const typed = await lab.say(lab.project, "/timetravel restore whatif_roof --merge", [
    "--output-format",
    "stream-json",
    "--verbose",
    "--resume",
    sessionId,
  ]);
  assert.ok(typed.stdout.includes(`type: /resume ${conversation.sessionId}`), typed.stdout);
  await lab.say(lab.project, "what now?", conversation.command.split(" ").slice(1));
  assert.match(JSON.stringify(lab.agent.requests.at(-1)), /Laid\..*Roofed\..*what now/);
  assert.match((await lab.run(["blame", "colour.txt"])).stdout, /Write colour\.txt ✓, brought here by #10\n/);
  assert.equal((await lab.json(["blame", "colour.txt:1"])).sourceSession, sessionId);
  assert.match((await lab.run(["log"])).stdout, /^ *10 .*Kept the later work/m);
});

test("Claude Code that is denied a tool is blocked, and runs with the rule that it names", async (t) => {
  const lab = await withClaude(t);
  const options = ["--from", await paintRed(lab), "--decision", "use the shell", ...IS_BLUE];
  const { stdout } = await lab.run(["whatif", "shy", ...options]);
  assert.match(stdout, /Result: blocked[^]*shy was denied Bash: node -e[^]*with --allow 'Bash\(node -e/);
  assert.doesNotMatch(stdout, /adopt|faster|cheaper/);
  const { status, check, needs } = await lab.json(["whatif", "again", ...options]);
  assert.deepEqual([status, check], ["blocked", undefined]);
  assert.equal(
    (await lab.json(["whatif", "bold", ...options, ...needs.flatMap(({ rule }) => ["--allow", rule])])).check.passed,
    true,
  );
});

test("Claude Code forks on another model, and has the project's rules just if the person trusts it", async (t) => {
  const lab = await withClaude(t, {
    ".claude/settings.json": JSON.stringify({ permissions: { allow: ["Bash"] } }),
  });
  const from = await paintRed(lab);
  const fork = (name, ...more) => lab.json(["whatif", name, "--from", from, ...more]);
  await fork("small", "--model", "haiku");
  assert.match(lab.agent.requests.at(-1).model, /haiku/);
  assert.equal((await lab.json(["cat", "whatif_small", "colour.txt"])).content, "red\n");

  assert.equal((await fork("wary", "--decision", "use the shell")).status, "blocked");
  const file = join(lab.env.CLAUDE_CONFIG_DIR, ".claude.json");
  const projects = { [lab.project]: { hasTrustDialogAccepted: true } };
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file)), projects }));
  assert.equal((await fork("trusting", "--decision", "use the shell")).status, "completed");
});

test("a forked Claude Code edits what it had read, delegates, and is kept out of the real workspace", async (t) => {
  const script = [];
  const claude = await prepareClaude(t, script);
  const { project, json } = laboratory(t, { "a.txt": "one\n" }, claude.env);
  const edit = { name: "edit", args: { path: "a.txt", edits: [{ oldText: "one", newText: "two" }] } };
  const task = {
    description: "Roofing",
    prompt: "add a roof",
    subagent_type: "general-purpose",
    run_in_background: false,
  };
  script.push(
    {
      match: "look",
      steps: [{ tools: [{ name: "read", args: { path: join(project, "a.txt") } }] }, { text: "Seen." }],
    },
    {
      match: "change",
      steps: [{ tools: [edit] }, write(join(project, "stray.txt"), "x"), { tools: [{ name: "Agent", args: task }] }],
    },
    ...SCRIPT,
  );
  await json(["init", "claude"]);
  await claude.run(project, "look");
  const [before, { sessionId }] = [readTree(project), await json(["show"])];
  const scenario = await json(["whatif", "x", "--decision", "change", "--check", "grep -q two a.txt"]);
  const { filesCreated, filesModified } = scenario.comparison.comparison;
  assert.deepEqual(
    [scenario.status, scenario.check?.passed, filesCreated.onlyIn2, filesModified.onlyIn2, readTree(project)],
    ["completed", true, ["roof.txt"], ["a.txt"], before],
  );
  assert.equal((await json(["show"])).sessionId, sessionId);
  assert.match((await json(["bisect", "--to", "whatif_x", "--", "grep -q one a.txt"])).summary, /^Edit a.txt/);
});

for (const name of ["claude/937c6e6b-27e7-4edd-86f1-ad28f9731841.jsonl", "pi-large-session.jsonl"]) {
  const { path, skip } = realData(name);
  test(`the real ${name} can be forked at its end, adopted and imported with nothing new`, { skip }, async (t) => {
    const { json, agent } = await (name.startsWith("pi") ? withPi(t, "1.x") : withClaude(t));
    await json(["import", path]);
    const model = name.startsWith("pi") ? ["--model", "mock/scripted"] : [];
    const scenario = await json(["whatif", "x", "--decision", "add a roof", "--files", "current", ...model]);
    assert.deepEqual(
      [scenario.status, scenario.comparison.comparison.filesCreated.onlyIn2],
      ["completed", ["roof.txt"]],
    );
    assert.ok(agent.requests.some(({ messages }) => messages.length > 10));
    const { conversation } = await json(["restore", "whatif_x"]);
    assert.equal((await json(["import", conversation.file])).added, 0);
    assert.deepEqual(
      (await json(["branches"])).map((branch) => branch.name),
      ["main"],
    );
  });
}

test("Claude Code run as a scenario's command lands on its branch, and in no session of its own", async (t) => {
  const lab = await withClaude(t);
  await paintRed(lab);
  const { sessionId } = await lab.json(["show"]);
  const command = ["claude", "-p", "--permission-mode", "acceptEdits", "add a roof"];
  await lab.json(["whatif", "alt", "--check", "test -e roof.txt", "--", ...command]);
  assert.deepEqual((await lab.json(["sessions"])).map((session) => session.sessionId).toReversed(), [sessionId]);
  assert.deepEqual((await lab.json(["restore", "whatif_alt"])).written, ["roof.txt"]);
});

for (const version of PI_VERSIONS) {
  test(`pi ${version} switches to an adopted conversation in place, and back`, async (t) => {
    const lab = await withPi(t, version);
    const from = await paintRed(lab);
    const open = lab.agent.open(lab.project, ["-c"]);
    assert.match(await open.timetravel(`whatif blue --from ${from} --decision "paint it blue"`), /not checked/);
    const seen = await open.timetravel(`whatif plain -- sh -c 'echo "[$FORCE_COLOR$COLUMNS]"'`);
    assert.match(seen, /\[\]/, "a program gets no variable of retread's own screen");
    assert.match(await open.timetravel("restore whatif_blue"), /conversation moved/);
    await open.prompt("what now?");
    assert.deepEqual([colourTold(lab.agent.requests), readTree(lab.project)["colour.txt"]], ["blue", "644 blue\n"]);
    assert.match(await open.timetravel("restore --undo"), /conversation moved/);
    await open.prompt("and now?");
    assert.deepEqual([colourTold(lab.agent.requests), readTree(lab.project)["colour.txt"]], ["red", "644 red\n"]);
    await open.quit();
  });

  test(`pi ${version} leaves what an adoption did on its screen`, async (t) => {
    const lab = await withPi(t, version);
    await lab.json(["whatif", "blue", "--from", await paintRed(lab), "--decision", "paint it blue"]);
    const terminal = openTerminal(t, lab.project, ["-c", ...EXTENSION], { program: ["pi"], env: lab.env });
    await terminal.waitFor(/It is red/);
    terminal.press("/timetravel restore whatif_blue\r");
    await terminal.waitFor(/paint it blue/);
    terminal.press("typed afterwards");
    await terminal.waitFor(/wrote colour\.txt[^]*\/timetravel restore --undo[^]*typed afterwards/);
  });

  test(`inside pi ${version} a what-if shows its progress, and Esc stops it`, async (t) => {
    const lab = await withPi(t, version);
    await paintRed(lab);
    writeFiles(lab.outside, { "slow.sh": `echo half way; echo $$ > ${lab.outside}/pid; exec sleep 600` });
    const terminal = openTerminal(t, lab.project, ["-c", ...EXTENSION], { program: ["pi"], env: lab.env });
    await terminal.waitFor(/It is red/);
    terminal.press(`/timetravel whatif slow -- sh ${lab.outside}/slow.sh\r`);
    await terminal.waitFor(/half way[^]*Esc/);
    const pid = await pidIn(join(lab.outside, "pid"));
    terminal.press("\x1b");
    await terminal.waitFor(/failed: Interrupted/);
    assert.deepEqual([isRunning(pid), lab.copies()], [false, []]);
    terminal.press("\x04");
    await terminal.exit();
  });
}
