// What a person or another program changes while an agent works.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { reply, result, text, use } from "./support/claude-transcripts.mjs";
import { playClaude } from "./support/played-claude.mjs";
import { retread, retreadJson } from "./support/processes.mjs";
import { writeFiles } from "./support/scratch.mjs";

/** One turn, whose prompt is #2. */
function played(t, work) {
  const claude = playClaude(t);
  const { project } = claude;
  const writing = (path) => ({ name: "Write", input: { file_path: join(project, path), content: "" } });
  claude.hook("SessionStart", { source: "startup" });
  claude.prompt("work");
  work(claude, writing);
  claude.write(reply("last", text("Done")));
  claude.hook("Stop");
  return {
    project,
    say: (...words) => retread(project, words).stdout,
    json: (...words) => retreadJson(project, words),
    files: () => readdirSync(project).filter((name) => !name.startsWith(".")),
  };
}

const MOMENTS = {
  "between two tools": (claude) => {
    claude.tool("m1", "first", { one: "1\n" });
    writeFiles(claude.project, { mine: "note\n" });
    claude.tool("m2", "second", { two: "2\n" });
  },
  "while a tool writes another file": (claude, writing) => {
    claude.tool("m1", "first", { one: "1\n" });
    claude.tool("m2", writing("two"), { two: "2\n", mine: "note\n" });
  },
};

for (const [moment, work] of Object.entries(MOMENTS)) {
  test(`an edit made ${moment} is no tool's`, (t) => {
    const { say, json } = played(t, work);
    const step = /Written by you or another program, before #(\d)/.exec(say("blame", "mine"))[1];
    assert.match(say("blame", "two"), /Written by #6/);
    assert.match(say("diff", step), /by no tool: mine\n/);
    assert.match(say("show", step), /A mine {2}not by the agent /);
    assert.match(say("bisect", "--", "test ! -e mine"), /by no tool: mine\n/);
    const { files, turns } = json("summary");
    assert.deepEqual(
      files.map(({ path, editsByOthers }) => `${path} ${editsByOthers}`),
      ["mine 1", "one 0", "two 0"],
    );
    assert.deepEqual(turns[0].files, ["one", "two"]);
  });

  test(`a revert leaves an edit made ${moment}, unless it is named`, (t) => {
    const { json, files } = played(t, work);
    const { skipped } = json("revert", "3..7");
    assert.deepEqual([skipped.map(({ path }) => path), files()], [["mine"], ["a.txt", "mine"]]);
    assert.match(json("revert", "3..7", "mine").notes[0].reason, /what you or another program did before #\d/);
    assert.deepEqual(files(), ["a.txt"]);
  });
}

test("blame tells the person's lines from the tools' all through a long turn", (t) => {
  const isOwn = Array.from({ length: 9 }, (_, line) => line % 3 === 1);
  const { json } = played(t, (claude) => {
    for (const line of isOwn.keys()) {
      const files = { list: Array.from({ length: line + 1 }, (_, at) => `${at}\n`).join("") };
      if (isOwn[line]) writeFiles(claude.project, files);
      claude.tool(`m${line}`, `step ${line}`, isOwn[line] ? {} : files);
    }
  });
  assert.deepEqual(
    json("blame", "list").map(({ isBetweenTools = false }) => isBetweenTools),
    isOwn,
  );
});

test("a shell may have changed any file", (t) => {
  const { say } = played(t, (claude) => claude.tool("m1", "make", { built: "1\n" }));
  assert.match(say("blame", "built"), /Written by #4/);
});

test("an edit that is refused because its file has changed is not blamed for that change", (t) => {
  const { say } = played(t, (claude, writing) => claude.tool("m1", writing("a.txt"), { "a.txt": "mine\n" }, true));
  assert.match(say("blame", "a.txt"), /Written by you or another program/);
});

test("a revert keeps one copy of a file that the person renamed and the agent edited", (t) => {
  const { json, files, project } = played(t, (claude, writing) => {
    claude.tool("m1", "first", { one: "1\n" });
    renameSync(join(claude.project, "a.txt"), join(claude.project, "b.txt"));
    claude.tool("m2", writing("b.txt"), { "b.txt": "start\nmore\n" });
  });
  json("revert", "3..7");
  assert.deepEqual(
    files().map((name) => readFileSync(join(project, name), "utf8")),
    ["start"],
  );
});

const lines = (...texts) => texts.map((line) => `${line}\n`).join("-\n-\n");

/** The first turn has changed the first line of `cart`. */
function afterOneTurn(t) {
  const claude = playClaude(t);
  const { project } = claude;
  writeFiles(project, { cart: lines("a", "b") });
  claude.hook("SessionStart", { source: "startup" });
  claude.turn("one", { cart: lines("bug", "b") });
  const tree = () => {
    const names = readdirSync(project).filter((name) => !name.startsWith(".") && name !== "a.txt");
    return Object.fromEntries(names.map((name) => [name, readFileSync(join(project, name), "utf8")]));
  };
  return { claude, project, tree, json: (...words) => retreadJson(project, words) };
}

for (const [seenBy, words] of Object.entries({
  "the next prompt": undefined,
  "a snapshot by hand": ["snapshot"],
  "an earlier revert": ["revert", "4"],
})) {
  test(`a revert of a range keeps own edits that were first seen by ${seenBy}`, (t) => {
    const { claude, project, tree, json } = afterOneTurn(t);
    writeFiles(project, { cart: lines("bug", "mine"), mine: "mine\n" });
    if (words) json(...words);
    claude.turn("two", { two: "2\n" });
    assert.equal(json("blame", "mine:1").isByPerson, true);
    assert.equal(json("summary").files.find(({ path }) => path === "mine").editsByOthers, 1);
    const { skipped, notes } = json("revert", "2..main");
    assert.deepEqual([skipped.map(({ path }) => path), notes], [["mine"], []]);
    assert.deepEqual(tree(), { cart: lines("a", "mine"), mine: "mine\n" });
  });
}

test("reverting the turn that wiped own edits brings them back", (t) => {
  const { claude, project, tree, json } = afterOneTurn(t);
  writeFiles(project, { cart: lines("bug", "mine") });
  const before = tree();
  claude.prompt("tidy");
  claude.tool("m2", "wipe", { cart: lines("bug", "b") });
  claude.hook("Stop");
  json("revert", "6..main");
  assert.deepEqual(tree(), before);
});

test("a revert of a range reaches a file that the person renamed within it", (t) => {
  const { claude, project, tree, json } = afterOneTurn(t);
  renameSync(join(project, "cart"), join(project, "basket"));
  claude.turn("two", { two: "2\n" });
  assert.deepEqual(json("revert", "2..main", "basket", "--dry-run").written, ["basket"]);
  json("revert", "2..main");
  assert.deepEqual(tree(), { basket: lines("a", "b") });
});

test("an own edit of the agent's line goes with it, and is named", (t) => {
  const { claude, project, tree, json } = afterOneTurn(t);
  writeFiles(project, { cart: lines("bug, reworded", "b") });
  claude.turn("two", {});
  assert.deepEqual(json("revert", "2..main").notes, [
    { path: "cart", reason: "this takes back what you did before #6" },
  ]);
  assert.deepEqual(tree(), { cart: lines("a", "b") });
});

for (const isSeen of [false, true]) {
  test(`an own edit follows a file back to its old name${isSeen ? ", also if a prompt has seen it" : ""}`, (t) => {
    const { claude, project, tree, json } = afterOneTurn(t);
    claude.prompt("rename");
    claude.hook("PreToolUse", { tool_name: "Bash", tool_input: { command: "mv" }, tool_use_id: "t-mv" });
    claude.write(reply("m2", use("t-mv", "Bash", { command: "mv" })));
    renameSync(join(project, "cart"), join(project, "basket"));
    claude.hook("PostToolUse", { tool_name: "Bash", tool_input: { command: "mv" }, tool_use_id: "t-mv" });
    claude.write(result("t-mv", "out"));
    claude.write(reply("m3", text("Done")));
    claude.hook("Stop");
    writeFiles(project, { basket: lines("bug", "mine") });
    if (isSeen) claude.turn("more", {});
    json("revert", "6..main");
    assert.deepEqual(tree(), { cart: lines("bug", "mine") });
  });
}

test("a revert names the agent's new file if it has been renamed", (t) => {
  const { claude, project } = afterOneTurn(t);
  claude.turn("two", { helper: "help\n" });
  renameSync(join(project, "helper"), join(project, "util"));
  assert.match(retread(project, ["revert", "6..9"]).stdout, /skipped util: it was helper then/);
});

test("a revert of later turns keeps an earlier revert that lies among them", (t) => {
  const { claude, tree, json } = afterOneTurn(t);
  claude.turn("two", { two: "2\n" });
  json("revert", "2..5");
  claude.turn("three", { three: "3\n" });
  json("revert", "6..main");
  assert.deepEqual(tree(), { cart: lines("a", "b") });
});

test("a restore and its undo among the steps do not shield the agent's work", (t) => {
  const { claude, tree, json } = afterOneTurn(t);
  json("restore", "1");
  json("restore", "--undo");
  claude.turn("two", { two: "2\n" });
  json("revert", "2..main");
  assert.deepEqual(tree(), { cart: lines("a", "b") });
});

const move = fc.record({
  kind: fc.constantFrom("agent", "agent", "edit", "edit", "rename", "snapshot", "round trip"),
  file: fc.nat(1),
});

test("a revert of any later turns takes back just the agent's lines", (t) => {
  const walks = fc.array(move, { minLength: 6, maxLength: 9 });
  for (const moves of fc.sample(walks, {
    seed: Number(process.env.SEED ?? 7),
    numRuns: Number(process.env.RUNS ?? 5),
  })) {
    const claude = playClaude(t);
    const { project } = claude;
    const json = (...words) => retreadJson(project, words);
    const names = ["p", "q"];
    const read = (name) => readFileSync(join(project, name), "utf8");
    const marked = (file, at, mark) => ({ [names[file]]: read(names[file]).replace(`<${at}>`, `<${at}> ${mark}`) });
    for (const name of names) writeFiles(project, { [name]: lines(...moves.map((_, at) => `${name} <${at}>`)) });
    claude.hook("SessionStart", { source: "startup" });
    claude.turn("start", {});
    for (const [at, { kind, file }] of moves.entries()) {
      if (kind === "agent") claude.turn(`turn ${at}`, marked(file, at, "agent"));
      if (kind === "edit") writeFiles(project, marked(file, at, "mine"));
      if (kind === "rename") renameSync(join(project, names[file]), join(project, (names[file] += at)));
      if (kind === "snapshot") json("snapshot");
      if (kind === "round trip" && json("restore", "1").undoCommand) json("restore", "--undo");
    }
    claude.turn("end", { end: "end\n" });
    const expected = names.map((name) => read(name).replaceAll(" agent", ""));
    json("revert", "6..main");
    assert.deepEqual(names.map(read), expected, JSON.stringify(moves));
  }
});
