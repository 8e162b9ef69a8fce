import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import {
  reply,
  result,
  said,
  SESSION,
  subagentText,
  text,
  transcriptText,
  use,
} from "./support/claude-transcripts.mjs";
import { playClaude, SILENT } from "./support/played-claude.mjs";
import { cleanEnv, packageRoot, retread, retreadJson } from "./support/processes.mjs";
import { openManager, scratchProject, storeOf, writeFiles } from "./support/scratch.mjs";

const SETTINGS = ".claude/settings.json";
const read = (project, path) => readFileSync(join(project, path), "utf8");

for (const lags of [false, true]) {
  test(`each step gets its own files${lags ? ", though the transcript lags a whole turn" : ""}`, async (t) => {
    const claude = playClaude(t, { lags });
    claude.hook("SessionStart", { source: "startup" });
    writeFiles(claude.project, { "mine.txt": "by hand" });
    claude.prompt("fix it");
    claude.flush();
    claude.write(reply("m1", text("Looking.")));
    claude.tool("m1", "one", { "a.txt": "1" });
    claude.tool("m2", "two", { "b.txt": "2" }, true);
    claude.write(reply("m3", text("Fixed.")));
    claude.hook("Stop", { stop_hook_active: false });
    claude.flush();
    claude.hook("SessionEnd", { reason: "other" });
    assert.deepEqual(await claude.story(), [
      "fix it [mine.txt]",
      "Bash: one",
      "Bash: one ✓ [a.txt]",
      "Bash: two",
      "Bash: two failed: out [b.txt]",
      "Fixed.",
    ]);
    assert.equal(retreadJson(claude.project, ["import", claude.path]).added, 0);
    retreadJson(claude.project, ["restore", "1"]);
    assert.deepEqual([read(claude.project, "a.txt"), existsSync(join(claude.project, "b.txt"))], ["start", false]);
  });
}

test("wherever the transcript lags or is imported, each step has its files, and so has a fork", (t) => {
  const between = fc.constantFrom("nothing", "flush", "import");
  const plans = fc.array(fc.array(between, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(plans, fc.nat(), async (plan, choice) => {
    const [claude, story, ends] = [playClaude(t, { lags: true }), [], []];
    claude.hook("SessionStart", { source: "startup" });
    for (const [turn, events] of plan.entries()) {
      writeFiles(claude.project, { mine: `${turn}` });
      claude.prompt(`turn ${turn}`);
      story.push(`turn ${turn} [mine]`);
      for (const [step, event] of events.entries()) {
        const name = `f${turn}${step}`;
        claude.tool(name, name, { [name]: "" });
        story.push(`Bash: ${name}`, `Bash: ${name} ✓ [${name}]`);
        if (event !== "nothing") claude.flush();
        if (event === "import") retreadJson(claude.project, ["import", claude.path]);
      }
      claude.write(reply(`a${turn}`, text("Done")));
      claude.hook("Stop");
      claude.flush();
      ends.push(story.push("Done"));
    }
    claude.hook("SessionEnd");
    assert.deepEqual(await claude.story(), story);

    const end = ends[choice % ends.length];
    const forked = transcriptText([...claude.lines.slice(0, end), said("else")], {
      cwd: claude.project,
      sessionId: "fork",
    });
    writeFiles(claude.folder, { "fork.jsonl": forked });
    retreadJson(claude.project, ["import", join(claude.folder, "fork.jsonl")]);
    assert.deepEqual([await claude.story("fork"), await claude.story()], [[...story.slice(0, end), "else"], story]);
  });
  return fc.assert(property, { seed: 3, numRuns: 6 });
});

test("a reply that goes on after its first result stays one message", async (t) => {
  const claude = playClaude(t);
  claude.prompt("both");
  claude.tool("m1", "one", { "a.txt": "1" });
  claude.hook("Stop");
  claude.tool("m1", "two", { "b.txt": "2" });
  claude.hook("Stop");
  assert.deepEqual(await claude.story(), [
    "both",
    "Bash: one, Bash: two",
    "Bash: one ✓ [a.txt]",
    "Bash: two ✓ [b.txt]",
  ]);
  const { messages, usage } = retreadJson(claude.project, ["state"]);
  assert.deepEqual([messages[1].content.length, usage.output], [2, 5]);
});

test("an import gives waiting files to their messages, and a session's end keeps those that got none", async (t) => {
  const [imported, ended] = [playClaude(t), playClaude(t, { lags: true })];
  for (const claude of [imported, ended]) {
    claude.prompt("go");
    claude.tool("m1", "one", { "a.txt": "1" });
  }
  retreadJson(imported.project, ["import", imported.path]);
  ended.hook("SessionEnd");
  assert.deepEqual(
    [await imported.story(), await ended.story()],
    [["go", "Bash: one", "Bash: one ✓ [a.txt]"], ["Bash: one [a.txt]"]],
  );
});

test("a resumed session is stored at once, and its history gets none of the files of today", async (t) => {
  const claude = playClaude(t, {
    history: [said("old"), reply("m0", use("t0", "Read", {})), result("t0", "x".repeat(6 << 20))],
  });
  claude.hook("SessionStart", { source: "resume" });
  claude.prompt("go");
  claude.tool("m1", "one", { "b.txt": "1" });
  assert.equal((await claude.story()).at(-1), "Bash: one");
  claude.hook("Stop");
  assert.deepEqual((await claude.story()).slice(-2), ["Bash: one", "Bash: one ✓ [b.txt]"]);
  assert.match(retread(claude.project, ["restore", "1"]).stderr, /no (files|snapshot)/i);
});

test("a subagent's steps get their files in its own session", async (t) => {
  const claude = playClaude(t);
  claude.prompt("delegate");
  claude.write(reply("m1", use("t1", "Task", { description: "Work", prompt: "work" })));
  claude.hook("PreToolUse", { tool_use_id: "t1" });
  const work = [
    said("work"),
    reply("s1", use("c1", "Bash", { command: "make" })),
    result("c1", "ok"),
    reply("s2", text("Made.")),
  ];
  const written = (count) =>
    writeFiles(claude.folder, { [`${SESSION}/subagents/agent-a1.jsonl`]: subagentText("a1", work.slice(0, count)) });
  claude.hook("PreToolUse", { agent_id: "a1", tool_use_id: "c1" });
  written(2);
  writeFiles(claude.project, { "made.txt": "" });
  claude.hook("PostToolUse", { agent_id: "a1", tool_use_id: "c1" });
  written(4);
  claude.hook("SubagentStop", { agent_id: "a1" });
  claude.hook("PostToolUse", { tool_use_id: "t1" });
  claude.write(result("t1", "Made.", { toolUseResult: { agentId: "a1" } }));
  claude.hook("Stop");
  const { linkedSession } = (await openManager(t, claude.project).listCheckpoints(SESSION)).at(-1);
  assert.deepEqual(await claude.story(linkedSession), ["work", "Bash: make", "Bash: make ✓ [made.txt]", "Made."]);
  assert.deepEqual(
    [(await claude.story()).at(-1), retreadJson(claude.project, ["show"]).sessionId],
    ["Task: Work ✓ [made.txt]", SESSION],
  );
});

for (const order of ["ab", "ba"]) {
  test(`of two subagents side by side, each one's changes go to its own result, in the order ${order}`, async (t) => {
    const claude = playClaude(t);
    claude.prompt("delegate");
    for (const id of "ab") claude.write(reply("m1", use(id, "Task", { description: id })));
    for (const id of "ab") claude.hook("PreToolUse", { tool_use_id: id });
    const edit = { agent_id: "a", tool_use_id: "edit", tool_name: "Edit", tool_input: { file_path: "a.txt" } };
    const make = { agent_id: "b", tool_use_id: "make", tool_name: "Bash", tool_input: { command: "make" } };
    for (const call of [edit, make]) claude.hook("PreToolUse", call);
    writeFiles(claude.project, { "a.txt": "edited", made: "" });
    for (const call of [make, edit]) claude.hook("PostToolUse", call);
    for (const id of "ba") claude.hook("PostToolUse", { tool_use_id: id });
    for (const id of order) claude.write(result(id, "Done.", { toolUseResult: { agentId: id } }));
    claude.write(reply("m2", text("Joined")));
    claude.hook("Stop");
    const results = { a: "Task: a ✓ [a.txt]", b: "Task: b ✓ [made]" };
    assert.deepEqual((await claude.story()).slice(2), [...Array.from(order, (id) => results[id]), "Joined"]);
  });
}

test("what a background subagent edits while the session runs a tool is not that tool's", async (t) => {
  const claude = playClaude(t);
  claude.prompt("work");
  const edit = { agent_id: "a", tool_use_id: "edit", tool_name: "Edit", tool_input: { file_path: "a.txt" } };
  const make = { tool_use_id: "make", tool_name: "Bash", tool_input: { command: "make" } };
  claude.write(reply("m1", use("make", "Bash", make.tool_input)));
  for (const call of [make, edit]) claude.hook("PreToolUse", call);
  writeFiles(claude.project, { "a.txt": "edited", made: "" });
  for (const call of [edit, make]) claude.hook("PostToolUse", call);
  claude.write(result("make", "ok"));
  claude.write(reply("m2", text("Done")));
  claude.hook("Stop");
  assert.deepEqual((await claude.story()).slice(2), ["Bash: make ✓ [made]", "A subagent's Edit a.txt [a.txt]", "Done"]);
});

/** A session whose first turn has changed `a.txt`. */
function afterOneTurn(t) {
  const claude = playClaude(t);
  claude.hook("SessionStart", { source: "startup" });
  claude.turn("one", { "a.txt": "1" });
  return claude;
}

test("what a background subagent changes between turns is its own step, and your edits stay yours", async (t) => {
  const claude = afterOneTurn(t);
  const call = { agent_id: "a1", tool_use_id: "c1", tool_name: "Bash", tool_input: { command: "make" } };
  writeFiles(claude.project, { mine: "" });
  claude.hook("PreToolUse", call);
  writeFiles(claude.project, { made: "" });
  claude.hook("PostToolUse", call);
  claude.turn("two", {});
  assert.deepEqual((await claude.story()).slice(4, 6), ["A subagent's Bash: make [made]", "two [mine]"]);
  assert.deepEqual(retreadJson(claude.project, ["summary"]).turns[0].files, ["a.txt", "made"]);
});

test("files that stay after a rewind are not taken for your edits", async (t) => {
  const claude = afterOneTurn(t);
  claude.turn("two", { "b.txt": "2", "c.txt": "2" });
  writeFiles(claude.project, { "c.txt": "mine" });
  claude.hook("UserPromptSubmit", { prompt: "instead" });
  claude.write(said("instead", { parentUuid: "u3" }));
  claude.hook("Stop");
  assert.deepEqual((await claude.story(SESSION, "side-1")).slice(4), [
    "Kept the files of main:9 [b.txt]",
    "instead [c.txt]",
  ]);
});

test("a restore and a snapshot between a rewind and the next prompt belong to the new line", async (t) => {
  const claude = afterOneTurn(t);
  claude.turn("two", { "b.txt": "2" });
  const before = await claude.story();
  retreadJson(claude.project, ["snapshot", "-m", "first"]);
  retreadJson(claude.project, ["restore", "5"]);
  writeFiles(claude.project, { "c.txt": "mine" });
  retreadJson(claude.project, ["snapshot", "-m", "by hand"]);
  claude.hook("UserPromptSubmit", { prompt: "instead" });
  claude.write(said("instead", { parentUuid: "u3" }));
  claude.hook("Stop");
  assert.deepEqual(await claude.story(), before);
  assert.deepEqual((await claude.story(SESSION, "side-1")).slice(4), [
    "Kept the files of main:9 [b.txt]",
    "first",
    "Rolled back to: the files of main:5 [b.txt]",
    "by hand [c.txt]",
    "instead",
  ]);
  assert.deepEqual(retreadJson(claude.project, ["restore", "--undo"]).written, ["b.txt"]);
});

test("the work of a turn that no hook saw is not taken for your edits", async (t) => {
  const claude = afterOneTurn(t);
  for (const line of [said("unseen"), reply("m", use("t", "Bash", {})), result("t", "ok"), reply("n", text("Done"))])
    claude.write(line);
  writeFiles(claude.project, { "b.txt": "2" });
  claude.turn("three", {});
  assert.deepEqual((await claude.story()).slice(8, 10), [
    "Files changed while they were not being recorded [b.txt]",
    "three",
  ]);
});

test("a shell command of yours has its files", async (t) => {
  const claude = afterOneTurn(t);
  writeFiles(claude.project, { bang: "" });
  for (const line of [said("<bash-input>touch bang</bash-input>"), reply("m", text("Seen"))]) claude.write(line);
  claude.hook("Stop");
  assert.deepEqual((await claude.story()).slice(4), ["Shell: touch bang [bang]", "Seen"]);
});

test("after Esc, a command first records the rest of the turn, and your later edits are not the tool's", async (t) => {
  const claude = afterOneTurn(t);
  claude.prompt("two");
  claude.hook("PreToolUse", { tool_use_id: "t" });
  writeFiles(claude.project, { half: "" });
  claude.write(reply("m", use("t", "Bash", { command: "slow" })));
  claude.write(result("t", "stopped", { isError: true, timestamp: new Date().toISOString() }));
  await sleep(30);
  writeFiles(claude.project, { mine: "" });
  retreadJson(claude.project, ["restore", "5"]);
  assert.deepEqual((await claude.story()).slice(4), [
    "two",
    "Bash: slow",
    "Bash: slow failed: stopped [half]",
    "Rolled back to: the files of main:5 [half]",
  ]);
});

test("a session that is left for another gets the price that was written after its last hook", (t) => {
  const claude = playClaude(t);
  claude.turn("one", {});
  claude.hook("SessionEnd", { reason: "clear" });
  claude.write({ type: "cost-state", totalCostUSD: 7 });
  const next = { session_id: "next", transcript_path: join(claude.folder, "next.jsonl") };
  claude.hook("SessionStart", { ...next, source: "clear" });
  const left = retreadJson(claude.project, ["sessions"]).find(({ sessionId }) => sessionId === SESSION);
  assert.equal(left.cost, 7);
});

test("after a rewind, commands follow the new branch", async (t) => {
  const claude = playClaude(t, { history: [said("a"), reply("m1", text("b")), said("dropped")] });
  claude.hook("Stop");
  claude.write(said("kept", { parentUuid: "u1" }));
  claude.hook("Stop");
  assert.equal(retreadJson(claude.project, ["state"]).messages.at(-1).content[0].text, "kept");
});

test("whatever goes wrong, the hook exits 0, and tells the person once and the model never", () => {
  const good = JSON.stringify({ session_id: "s", hook_event_name: "PreToolUse" });
  const project = scratchProject();
  for (const input of ["", "{", "[]", "{}", '{"session_id":5,"hook_event_name":"Stop"}', Buffer.from([0xff, 0])]) {
    assert.deepEqual(retread(project, ["hook"], { input }), SILENT);
  }
  assert.deepEqual(retread(project, ["hook"], { input: good.replace("{", '{"cwd":"gone",') }), SILENT);
  assert.deepEqual(readdirSync(project, { recursive: true }), [".planning"]);
  for (const args of [
    ["hook", "--unknown"],
    ["--json", "hook", "extra"],
    ["hook", "--dir"],
  ]) {
    assert.deepEqual(retread(project, args, { input: good }), SILENT);
  }
  assert.match(retread(project, ["hook", "--help"]).stdout, /Usage/);
  assert.equal(retread(project, ["use", "hook"]).status, 1);

  const configured = (config) => scratchProject({ ".planning/timetravel-config.json": config });
  const disabled = configured('{"timeTravel":{"enabled":false, /* for now */}}');
  assert.deepEqual([retread(disabled, ["hook"], { input: good }), existsSync(storeOf(disabled))], [SILENT, false]);
  const damaged = scratchProject({ ".planning/timetravel/retread.db": "not a database".repeat(99) });
  for (const [folder, cause] of [
    [configured("{"), /timetravel-config\.json/],
    [damaged, /retread\.db/],
  ]) {
    const [first, second] = [1, 2].map(() => retread(folder, ["hook"], { input: good }));
    const { systemMessage, ...rest } = JSON.parse(first.stdout);
    assert.match(systemMessage, cause);
    assert.deepEqual([first.status, rest, second], [0, {}, SILENT]);
  }
});

test("init keeps the user's settings, can be run twice, and is undone exactly", () => {
  const own = {
    zebra: 1,
    hooks: { Stop: [{ hooks: [{ type: "command", command: "say done" }] }] },
    apple: { b: [], a: 0.1 },
  };
  const before = `${JSON.stringify(own, null, "\t")}\n`.replaceAll("\n", "\r\n");
  const project = scratchProject({ [SETTINGS]: before, ".claude/commands/mine.md": "" });
  assert.equal(retreadJson(project, ["init", "claude", "--namespace", "elsabro"]).command, "/elsabro:timetravel");
  const settings = JSON.parse(read(project, SETTINGS));
  assert.deepEqual(
    [Object.keys(settings), settings.hooks.Stop[0], settings.hooks.Stop.length],
    [Object.keys(own), own.hooks.Stop[0], 2],
  );
  assert.match(read(project, ".claude/commands/elsabro/timetravel.md"), /retread\.js' \$ARGUMENTS/);
  assert.deepEqual(retreadJson(project, ["init", "claude", "--namespace", "elsabro"]).changed, []);
  retreadJson(project, ["init", "claude", "--remove"]);
  assert.deepEqual([read(project, SETTINGS), readdirSync(join(project, ".claude/commands"))], [before, ["mine.md"]]);

  const empty = scratchProject();
  for (const more of [["--remove"], [], ["--remove"]]) retreadJson(empty, ["init", "claude", ...more]);
  assert.deepEqual(readdirSync(empty), [".planning"]);
});

test("init changes nothing that it does not understand or did not write", () => {
  for (const [files, args, cause] of [
    [{ [SETTINGS]: '{"a":1,}' }, [], /settings\.json is not a JSON object/],
    [{ [SETTINGS]: '{"hooks":{"Stop":5}}' }, [], /Stop in .*settings\.json/],
    [{ [SETTINGS]: "{}", ".claude/commands/timetravel.md": "mine" }, [], /timetravel\.md is not retread's/],
    [{ [SETTINGS]: "{}" }, ["--namespace", "../up"], /cannot be a namespace/],
  ]) {
    const project = scratchProject(files);
    const { status, stderr } = retread(project, ["init", "claude", ...args]);
    assert.match(stderr, cause);
    assert.deepEqual([status, ...Object.keys(files).map((path) => read(project, path))], [1, ...Object.values(files)]);
  }
});

test("the installed command runs in a shell, wherever the package and the project lie", () => {
  const project = join(scratchProject(), "it's a $HOME `x`");
  const installed = join(project, "node_modules", "re'tread $x");
  mkdirSync(join(project, ".planning"), { recursive: true });
  for (const part of ["bin", "dist", ...readdirSync(packageRoot).filter((name) => name.endsWith(".node"))]) {
    cpSync(join(packageRoot, part), join(installed, part), { recursive: true });
  }
  for (const [session, root] of [
    ["outside", packageRoot],
    ["inside", installed],
  ]) {
    assert.equal(
      spawnSync(process.execPath, [join(root, "bin/retread.js"), "init", "claude"], {
        cwd: project,
        env: cleanEnv(project),
      }).status,
      0,
    );
    const [
      {
        hooks: [{ command }],
      },
      ...more
    ] = JSON.parse(read(project, SETTINGS)).hooks.SessionStart;
    const input = JSON.stringify({ session_id: session, hook_event_name: "SessionStart", cwd: scratchProject() });
    const env = cleanEnv(project, { CLAUDE_PROJECT_DIR: project });
    const { status, stdout, stderr } = spawnSync("sh", ["-c", command], {
      cwd: scratchProject(),
      env,
      input,
      encoding: "utf8",
    });
    assert.deepEqual([{ status, stdout, stderr }, more, command.includes("it'")], [SILENT, [], false]);
    assert.equal(retreadJson(project, ["show"]).sessionId, session);
  }
});
