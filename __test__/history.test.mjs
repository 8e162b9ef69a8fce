// Importing and listing many sessions.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { reply, result, said, subagentText, text, use } from "./support/claude-transcripts.mjs";
import { prepareHistory } from "./support/history.mjs";
import { answer, call, CART_RUN, result as piResult, user } from "./support/pi-sessions.mjs";
import { finished, runScript, startRetread } from "./support/processes.mjs";
import { openManager, scratchProject, writeFiles } from "./support/scratch.mjs";

const ids = (rows) => rows.map(({ sessionId }) => sessionId);
const chat = (words) => [said(words), reply(`to ${words}`, text("Done"))];
const writing = (words, path) => [
  user(words),
  call("w", "write", { path, content: "x" }),
  piResult("w", "write", "ok"),
];
const derivedFolder = ({ ask }, project) => join(ask(project, "status").dir, "retread.db-derived");

function withSubagent({ claude, put }, project, words = "look around") {
  const asked = { description: "Explore", prompt: words };
  const lines = [
    said("delegate"),
    reply("m", use("t", "Task", asked)),
    result("t", "ok", { toolUseResult: { agentId: "a1" } }),
  ];
  const folder = dirname(claude(project, "boss", lines)).replace(/.*(?=\.claude)/, "");
  return (more = []) =>
    put(
      `${folder}/boss/subagents/agent-a1.jsonl`,
      subagentText("a1", [...chat(words), ...more]).replaceAll(/c1a0de00[^"]*/g, "boss"),
    );
}

test("a run is read again only when its size or time has changed, or it is named", () => {
  const [history, project] = [prepareHistory(), scratchProject()];
  const { claude, run, ask } = history;
  const [first] = [claude(project, "one", chat("first")), claude(project, "two", chat("second"))];
  assert.equal(
    run(project, "import").stdout,
    "Imported session one: 3 checkpoints\nImported session two: 3 checkpoints\n",
  );

  const { mtime, size } = statSync(first);
  writeFileSync(first, "?".repeat(size));
  utimesSync(first, mtime, mtime);
  assert.equal(run(project, "import").stdout, "Nothing is new in 2 runs\n");
  assert.deepEqual(
    ask(project, "import").map(({ added }) => added),
    [0, 0],
  );
  assert.match(run(project, "import", first).stderr, /is not an agent's transcript/);

  claude(project, "one", [...chat("first"), ...chat("more")]);
  assert.equal(run(project, "import").stdout, "Imported session one: 5 checkpoints (2 new)\n1 run had not changed\n");
});

test("a subagent that goes on after its parent's last line is imported, unless it was removed", () => {
  const [history, project] = [prepareHistory(), scratchProject()];
  const { ask } = history;
  const write = withSubagent(history, project);
  const lengths = () => (ask(project, "import"), ask(project, "sessions").map(({ checkpoints }) => checkpoints));
  write();
  assert.deepEqual(lengths(), [4, 3]);
  write(chat("later"));
  assert.deepEqual(lengths(), [4, 5]);
  ask(project, "rm", "agent-a1-boss");
  write([...chat("later"), ...chat("last")]);
  assert.deepEqual(lengths(), [4]);
});

test("a folder gives the transcripts of every agent below it, and a removed one stays out until it is named", () => {
  const [history, project] = [prepareHistory(), scratchProject()];
  const { claude, pi, home, run, ask } = history;
  const file = claude("/elsewhere", "one", chat("first"));
  pi("/shop", "two", CART_RUN);
  withSubagent(history, "/shop")();
  writeFiles(home, { "notes/data.jsonl": '{"a":1}\n', "notes/empty.jsonl": "" });
  assert.deepEqual(ids(ask(project, "import", home)), ["one", "two", "boss"]);

  ask(project, "rm", "one");
  claude("/elsewhere", "one", [...chat("first"), ...chat("more")]);
  assert.deepEqual(ids(ask(project, "import", home)), ["two", "boss"]);
  assert.match(run(project, "import", home).stdout, /^Nothing is new in 2 runs.*\nLeft out 1 run: removed/);
  assert.equal(ask(project, "import", file).checkpoints, 5);
  assert.match(run(project, "import", join(home, "notes")).stderr, /notes holds no agent's transcript/);
});

test("--all-projects gives each project its own, and asks about all of them", () => {
  const [{ claude, pi, run, ask }, shop, blog] = [prepareHistory(), scratchProject({ "api/a": "" }), scratchProject()];
  const outside = scratchProject();
  claude(shop, "one", chat("needle in the shop"));
  pi(blog, "two", [user("needle in the blog"), answer("Done")]);
  claude(join(shop, "api"), "three", chat("the api"));
  claude("/gone/project", "four", chat("needle that is gone"));
  assert.deepEqual(ids(ask(outside, "import", "--all-projects")), ["one", "two", "three", "four"]);

  assert.deepEqual(
    [shop, blog, outside].map((it) => ids(ask(it, "sessions"))),
    [["three", "one"], ["two"], []],
  );
  assert.deepEqual(
    ask(blog, "sessions", "--all-projects").map(({ project, agent }) => [project, agent]),
    [
      ["/gone/project", "claude-code"],
      [shop, "claude-code"],
      [blog, "pi"],
      [shop, "claude-code"],
    ],
  );
  assert.deepEqual(ids(ask(shop, "search", "needle", "--all-projects")), ["four", "two", "one"]);
  assert.equal(ask(shop, "stats", "--by", "project", "--all-projects").length, 3);
  assert.equal(run(shop, "import", "--all-projects").stdout, "Nothing is new in 4 runs in 3 projects\n");
  assert.equal(run(shop, "import").stdout, "Nothing is new in 2 runs\n");

  const [, printed] = run(shop, "search", "needle", "--all-projects").stdout.match(/retread (--dir .*)/);
  assert.match(run(shop, ...printed.split(" ")).stdout, /needle that is gone/);
});

test("two imports at once store each run once", async () => {
  const [{ claude, env, ask }, project] = [prepareHistory(), scratchProject()];
  for (let number = 0; number < 25; number++) claude(project, `s${number}`, chat(`task ${number}`));
  const both = await Promise.all([0, 1].map(() => finished(startRetread(project, ["import"], { env }))));
  assert.deepEqual(
    both.map(({ status, stderr }) => [status, stderr]),
    [
      [0, ""],
      [0, ""],
    ],
  );
  assert.deepEqual(
    ask(project, "sessions").map(({ checkpoints }) => checkpoints),
    Array(25).fill(3),
  );
});

test("an import in the background moves no session and no cursor, and the next one by a person does", async () => {
  const [{ claude, env, ask }, project] = [prepareHistory(), scratchProject()];
  const inLibrary = (call) =>
    runScript(project, `const m = new retread.CheckpointManager(); console.log(JSON.stringify(await m.${call}))`, {
      env,
    });
  const place = (...args) => {
    const { sessionId, current } = ask(project, "show", ...args);
    return `${sessionId} ${current.branch}`;
  };
  await inLibrary('saveCheckpoint("own", { event: "STEP", state: 1 })');
  claude(project, "one", [...chat("first"), ...chat("second")]);
  assert.deepEqual(ids(JSON.parse(await inLibrary("importHistory()")).imported), ["one"]);
  assert.equal(place(), "own main");

  claude(project, "one", [...chat("first"), ...chat("second"), said("instead", { parentUuid: "one1" })]);
  await inLibrary("importHistory()");
  assert.deepEqual([place(), place("--session", "one")], ["own main", "one main"]);
  ask(project, "import");
  assert.equal(place(), "one side-1");
});

test("sessions are newest first with subagents under their parent, and narrow by file and by time", async (t) => {
  const [history, project] = [prepareHistory(), scratchProject({ "src/keep": "" })];
  const { pi, run, ask } = history;
  pi(project, "old", writing("write the cart", "src/cart.ts"));
  withSubagent(
    history,
    project,
  )([reply("w", use("w", "Write", { file_path: `${project}/src/tax.ts`, content: "" })), result("w", "ok")]);
  pi(project, "new", writing("write the docs", `${project}/docs/src/cart.ts`));
  ask(project, "import");
  const listed = (cwd, ...args) => ids(ask(cwd, "sessions", ...args));

  assert.deepEqual(
    ask(project, "sessions").map(({ sessionId, title, parent, cost }) => [sessionId, title, parent, cost]),
    [
      ["new", "write the docs", null, 0.25],
      ["boss", "delegate", null, null],
      ["agent-a1-boss", "Explore", "boss", null],
      ["old", "write the cart", null, 0.25],
    ],
  );
  assert.match(run(project, "sessions").stdout, /^ {2}boss .*\n {2}└ agent-a1-boss /m);
  assert.deepEqual(listed(project, "--file", "src/cart.ts"), ["old"]);
  assert.deepEqual(listed(project, "--file", "cart.ts"), ["new", "old"]);
  assert.deepEqual(listed(join(project, "src"), "--file", "../src/./cart.ts"), ["old"]);
  assert.deepEqual(listed(project, "--file", "src"), ["boss", "agent-a1-boss", "old"]);
  assert.deepEqual(
    [
      listed(project, "--since", "2025-06-04"),
      listed(project, "--since", "1d"),
      listed(project, "--since", "90y").length,
    ],
    [["new"], [], 4],
  );
  assert.match(run(project, "sessions", "--since", "soon").stderr, /soon is no age such as 7d/);
  assert.match(run(project, "sessions", "--file", "none").stdout, /^No stored session matches/);

  const manager = openManager(t, project, { dir: ask(project, "status").dir });
  assert.deepEqual(ids(await manager.sessions({ file: join(project, "docs") })), ["new"]);
  await assert.rejects(manager.sessions({ sinse: "7d" }), /sinse/);
});

test("what is derived follows the store, survives damage and goes with its session", async () => {
  const [history, project] = [prepareHistory(), scratchProject()];
  const { claude, ask } = history;
  claude(project, "one", chat("a private title"));
  claude(project, "two", chat("another"));
  ask(project, "import");
  const folder = derivedFolder(history, project);
  const contents = () => readdirSync(folder).map((name) => readFileSync(join(folder, name), "latin1"));
  const answers = async () => {
    // Only a store that has been at rest for a moment is answered about without opening it.
    await sleep(80);
    return [ask(project, "sessions"), ask(project, "search", "private")];
  };
  const before = await answers();
  assert.deepEqual(before.map(ids), [["two", "one"], ["one"]]);

  for (const harm of [(bytes) => bytes.fill(0, 0, bytes.length - 16), (bytes) => bytes.subarray(0, 9)]) {
    readdirSync(folder).forEach((name) => writeFileSync(join(folder, name), harm(readFileSync(join(folder, name)))));
    assert.deepEqual(await answers(), before);
  }
  rmSync(folder, { recursive: true });
  assert.deepEqual(await answers(), before);

  claude(project, "two", [...chat("another"), ...chat("private too")]);
  ask(project, "import");
  assert.deepEqual(ids((await answers())[1]), ["two", "one"]);
  assert.ok(contents().some((content) => content.includes("a private title")));
  ask(project, "rm", "one");
  assert.ok(contents().every((content) => !content.includes("a private title")));
});

test("a save through the library derives nothing", async (t) => {
  const manager = openManager(t);
  await manager.saveCheckpoint("s", { event: "STEP", state: { messages: [user("hello")] } });
  await manager.close();
  assert.ok(!readdirSync(manager.dir).includes("retread.db-derived"));
});

test("a run that a folder brought into another project's store still reaches its own, and counts once", () => {
  const [{ pi, home, ask }, shop, blog] = [prepareHistory(), scratchProject(), scratchProject()];
  pi(shop, "one", CART_RUN);
  pi(blog, "two", [user("a needle"), answer("Done")]);
  ask(shop, "import", join(home, ".pi"));
  ask(shop, "import", "--all-projects");
  assert.deepEqual(ids(ask(blog, "sessions")), ["two"]);
  assert.deepEqual(
    ask(shop, "search", "needle", "--all-projects").map(({ project }) => project),
    [blog],
  );
  const costs = ask(shop, "stats", "--by", "project", "--all-projects").map(({ key, usage }) => [key, usage.cost]);
  assert.deepEqual(Object.fromEntries(costs), { [shop]: 1, [blog]: 0.25 });
});

test("what a fork shares is found in the session that made it, and in the fork once that is gone", () => {
  const [{ pi, ask }, project] = [prepareHistory(), scratchProject()];
  const shared = writing("a needle", "a.js").map((message, timestamp) => ({ ...message, timestamp }));
  pi(project, "parent", shared);
  pi(project, "fork", [...shared, user("go on")]);
  ask(project, "import");
  const found = () => [ask(project, "search", "needle"), ask(project, "sessions", "--file", "a.js")].map(ids);
  assert.deepEqual(
    [...found(), ids(ask(project, "search", "needle", "--session", "fork"))],
    [["parent"], ["parent"], ["fork"]],
  );
  ask(project, "rm", "parent");
  assert.deepEqual(found(), [["fork"], ["fork"]]);
});

test("a title is the person's name for it, else the agent's, else the first prompt without its tags", () => {
  const [{ claude, pi, ask }, project] = [prepareHistory(), scratchProject()];
  const outside = (line) => ({ uuid: undefined, parentUuid: undefined, ...line });
  const generated = outside({ type: "ai-title", aiTitle: "Generated" });
  const summary = (leafUuid) => outside({ type: "summary", summary: `Up to ${leafUuid}`, leafUuid });
  claude(project, "a", [...chat("a"), outside({ type: "custom-title", customTitle: "Renamed" }), generated]);
  claude(project, "b", [...chat("b"), generated]);
  claude(project, "c", [...chat("c"), summary("c1"), summary("another")]);
  claude(project, "d", chat("<task>\nreal thing\n</task>"));
  claude(project, "e", chat("<b> is not bold"));
  pi(project, "f", [user("f"), { type: "session_info", name: "Named" }]);
  ask(project, "import");
  assert.deepEqual(
    ask(project, "sessions")
      .map(({ title }) => title)
      .toReversed(),
    ["Renamed", "Generated", "Up to c1", "real thing", "<b> is not bold", "Named"],
  );
});
