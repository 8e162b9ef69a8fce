// The real Codex: recorded by its hooks, forked at every step, and continued.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { CODE_MODE, EXEC, prepareCodex } from "./support/codex.mjs";
import { lastState, textOf } from "./support/counts.mjs";
import { laboratory, until } from "./support/experiments.mjs";
import { openManager, writeFiles } from "./support/scratch.mjs";
import { storyOf } from "./support/story.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const write = (path, content) => ({ name: "write", args: { path, content } });
const bash = (command) => ({ name: "bash", args: { command } });
const team = (name, args) => ({ tools: [{ name, namespace: "collaboration", args }] });
const MODES = Object.entries({ "direct calls": [], "code mode": CODE_MODE });
const SCRIPT = [
  { match: "Continue.", steps: [] },
  {
    match: "first",
    steps: [
      { thinking: "Where?", text: "Looking.", tools: [write("a.txt", "a\n")] },
      { tools: [bash("pwd; echo b > b.txt; exit 1")] },
      { text: "Both written." },
    ],
  },
  { match: "second", steps: [{ tools: [write("c.txt", "c\n")] }, { text: "Wrote it." }] },
  { match: "be slow", steps: [{ tools: [bash("touch begun.txt; sleep 8")] }] },
  { match: "model error", steps: [{ status: 400 }] },
  {
    match: "delegate",
    steps: [
      team("spawn_agent", { task_name: "notes", message: "second" }),
      team("wait_agent", { timeout_ms: 60_000 }),
      { text: "Delegated." },
    ],
  },
];

async function stage(t, script = SCRIPT) {
  const codex = await prepareCodex(t, script);
  const lab = laboratory(t, { "AGENTS.md": "Be kind.\n", "sub/keep.txt": "" }, codex.env);
  execFileSync("git", ["init", "-q"], { cwd: lab.project, env: codex.env });
  const record = (...args) => lab.json(["record", "--", "codex", ...EXEC, ...args]);
  async function init() {
    await lab.json(["init", "codex"]);
    codex.trustFolder(lab.project);
    await codex.trustHooks(lab.project);
  }
  const story = async (session, branch) =>
    (await storyOf(t, lab.project, session ?? (await lab.json(["show"])).sessionId, branch)).map((step) =>
      step.replace(/ failed: [^[]*?( \[|$)/, " failed$1"),
    );
  return { ...lab, codex, record, init, story };
}

const FIRST = [
  "first",
  "apply_patch a.txt",
  "apply_patch a.txt ✓ [a.txt]",
  "exec_command: pwd; echo b > b.txt; exit 1",
  "exec_command: pwd; echo b > b.txt; exit 1 failed [b.txt]",
  "Both written.",
];

test("init trusts nothing, status says why hooks are skipped, and once trusted they record every step", async (t) => {
  const { project, codex, json, story } = await stage(t);
  const [config, skipped] = [readFileSync(codex.config), async () => String((await json(["status"])).skippedHooks)];
  await json(["init", "codex"]);
  assert.deepEqual(readFileSync(codex.config), config);
  assert.match(await skipped(), /trust this folder/);
  codex.trustFolder(project);
  assert.match(await skipped(), /\/hooks/);
  await codex.run(project, "nothing");
  assert.deepEqual(await json(["sessions"]), []);
  rmSync(codex.rollouts()[0]);

  await codex.trustHooks(project);
  assert.equal(await skipped(), "");
  await codex.run(project, "first");
  writeFiles(project, { "mine.txt": "" });
  await codex.run(project, "second", ["resume", "--last"]);
  const second = ["second [mine.txt]", "apply_patch c.txt", "apply_patch c.txt ✓ [c.txt]", "Wrote it."];
  assert.deepEqual(await story(), [...FIRST, ...second]);
  const [recorded, plain] = [openManager(t, project), openManager(t)];
  const { sessionId, added } = await recorded.importSession(codex.rollouts()[0]);
  await plain.importSession(codex.rollouts()[0]);
  assert.deepEqual([added, await lastState(recorded, sessionId)], [0, await lastState(plain, sessionId)]);
});

test("record has a script's own calls and a subagent's, each with its files", async (t) => {
  const { codex, record, json, story } = await stage(t);
  const config = readFileSync(codex.config, "utf8");
  const { sessionId, finalText, usage } = await record(...CODE_MODE, "first");
  const scripted = (steps) => ["exec", ...steps, "exec ✓"];
  assert.deepEqual(await story(), ["first", ...scripted(FIRST.slice(1, 3)), ...scripted(FIRST.slice(3, 5)), FIRST[5]]);
  assert.deepEqual([finalText, usage], ["Both written.", await json(["state", "11", "--path", "/usage"])]);

  await record(...CODE_MODE, "resume", sessionId, "delegate");
  const [subagent] = (await json(["sessions"])).filter(({ parent }) => parent === sessionId);
  assert.equal(subagent.title, "notes");
  assert.ok((await story(subagent.sessionId)).includes("apply_patch c.txt ✓ [c.txt]"));
  assert.equal((await story(sessionId)).filter((step) => step.includes("[c.txt]")).length, 1);
  await record(...CODE_MODE, "fork", sessionId, "thanks");
  await assert.rejects(record("--ephemeral", "thanks"), /--ephemeral/);
  assert.equal((await json(["sessions"])).find(({ parent }) => parent).parent, sessionId);
  assert.doesNotMatch(readFileSync(codex.config, "utf8").slice(config.length), /hook/);
});

test("a script around Codex is recorded from its rollout, with the files that it ended with", async (t) => {
  const { json, story } = await stage(t);
  await json(["record", "--", "sh", "-c", `codex ${EXEC.join(" ")} --json first`]);
  assert.deepEqual(await story(), FIRST);
});

test("an interrupt, a model error, a person's command, a compaction and a rollback", async (t) => {
  const { project, codex, init, json, story } = await stage(t);
  await init();
  await codex.serve(project, async (ask, hear) => {
    const threadId = (await ask("thread/start", { cwd: project, sandbox: "workspace-write" })).thread.id;
    const say = async (text) => (await ask("turn/start", { threadId, input: [{ type: "text", text }] })).turn.id;
    const ended = async (started) => (await started, hear("turn/completed"));
    const turnId = await say("be slow");
    await until(() => existsSync(join(project, "begun.txt")));
    await ended(ask("turn/interrupt", { threadId, turnId }));
    await ended(say("model error"));
    await ended(ask("thread/shellCommand", { threadId, command: "echo mine" }));
    await ended(ask("thread/compact/start", { threadId }));
    const { params } = await ended(say("second"));
    await ask("thread/revert", { threadId, beforeTurnId: params.turn.id });
    await ended(say("thanks"));
  });
  const { sessionId, timeline } = await json(["show"]);
  const told = await story(sessionId, "side-1");
  assert.equal(timeline.at(-2).summary, "thanks");
  assert.deepEqual(
    told.map((step) => step.replace(/:.*?( \[|$)/, "$1")),
    [
      "be slow",
      "exec_command",
      "exec_command [begun.txt]",
      "Aborted",
      "model error",
      "Model error",
      "Shell",
      "Compacted the context",
      "Kept the files of main [c.txt]",
      "thanks",
      "Done.",
    ],
  );
  assert.ok((await story(sessionId, "main")).includes("Wrote it."));

  const real = codex.requests.at(-1);
  await json(["whatif", "again", "--from", String(told.length), "--replay-prompts"]);
  assert.deepEqual(comparable(codex.requests.at(-1), project), comparable(real, project));
});

for (const [mode, model] of MODES) {
  test(`${mode}: the bare rollout gives each patch's files, and no exact one is wrong`, async (t) => {
    const patch = (body) => ({ tools: [{ name: "apply_patch", args: `*** Begin Patch\n${body}\n*** End Patch\n` }] });
    const steps = [
      { tools: [write("a.txt", "1\n2\n")] },
      patch("*** Update File: a.txt\n*** Move to: b.txt\n@@\n-1\n+one\n*** Delete File: AGENTS.md"),
      { tools: [bash("sed -i s/2/two/ b.txt")] },
      { tools: [bash("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: c.txt\n+c\n*** End Patch\nEOF")] },
    ];
    const { codex, record, manager, outside } = await stage(t, [{ match: "work", steps }]);
    const { sessionId } = await record(...model, "work");
    const bare = openManager(t, outside);
    await bare.importSession(codex.rollouts()[0]);
    const [real, rebuilt] = await Promise.all([manager, bare].map((it) => it.listCheckpoints(sessionId)));
    const exact = new Set();
    for (const index of real.keys()) {
      for (const path of ["a.txt", "b.txt", "c.txt", "AGENTS.md"]) {
        const fileIn = (store, steps) => store.fileAt(steps[index].checkpointId, path).catch(() => null);
        const [truth, guess] = [await fileIn(manager, real), await fileIn(bare, rebuilt)];
        if (guess?.grade !== "exact") continue;
        assert.equal(guess.content, truth?.content, `${path} at ${index}`);
        exact.add(`${path} ${guess.content}`);
      }
    }
    assert.deepEqual(exact, new Set(["a.txt 1\n2\n", "AGENTS.md Be kind.\n", "c.txt c\n"]));
  });
}

/** Without the ids that Codex makes up, and what it tells the model of its sandbox and folder when they change. */
function comparable({ model, reasoning, input }, project) {
  const copy = new RegExp(`/[\\w/.-]*/retread-scratch-\\w+/${basename(project)}`, "g");
  const isSetting = (part) => /^<(permissions instructions|environment_context|command_sessions)>/.test(part.text);
  const items = input
    .map((item) => ({
      ...item,
      id: item.id?.replace(/_.{36}$/, ""),
      content: item.content?.filter((it) => !isSetting(it)),
    }))
    .filter(({ content }) => content?.length !== 0);
  const text = JSON.stringify({ model, reasoning, items }).replace(copy, project);
  return JSON.parse(text.replace(/ path=\\".*?\\"/g, ""));
}

for (const [mode, model] of MODES) {
  test(`${mode}: a fork's first request is the one that the run sent at that step`, async (t) => {
    const { project, outside, codex, record, json, manager } = await stage(t);
    writeFiles(outside, { "pixel.png": Buffer.from(PIXEL, "base64") });
    const settings = [...model, "-c", 'model_reasoning_effort="high"'];
    const { sessionId } = await record(...settings, "first", "-i", join(outside, "pixel.png"));
    await record(...settings, "resume", sessionId, "second");
    const [real, config] = [[...codex.requests], readFileSync(codex.config, "utf8")];
    const { messages } = await lastState(manager, sessionId);
    const replies = [...messages.keys()].filter((index) => messages[index].usage);
    assert.equal(replies.length, real.length);
    for (const [number, index] of replies.entries()) {
      // From a script's first step, the fork goes on after the whole script.
      const from = messages[index - 2]?.isInner ? index - 1 : index + 1;
      const asked = codex.requests.length;
      const scenario = await json(["whatif", `at${index}`, "--from", String(from), "--model", real[0].model]);
      assert.deepEqual([scenario.status, scenario.error, scenario.notCarried], ["completed", undefined, undefined]);
      assert.ok(!JSON.stringify(codex.requests[asked]).includes(project));
      const fork = comparable(codex.requests[asked], project);
      if (messages[index - 1].role === "toolResult") assert.equal(textOf(fork.items.pop()), "Continue.");
      assert.deepEqual(fork, comparable(real[number], project));
    }
    assert.deepEqual([codex.rollouts().length, readFileSync(codex.config, "utf8")], [1, config]);
  });
}

test("an ignored file that was deleted before the fork stays so, and each side's cost is estimated", async (t) => {
  const script = [{ match: "tidy", steps: [{ tools: [bash("rm old.local")] }] }, ...SCRIPT];
  const { project, record, json } = await stage(t, script);
  writeFiles(project, { ".gitignore": "*.local\n", "old.local": "old" });
  await record("tidy");
  await json(["whatif", "w", "--from", "4", "--decision", "second"]);
  const { usage } = (await json(["compare", "w"])).comparison;
  assert.ok(Object.values(usage).every(({ cost, isEstimate }) => cost > 0 && isEstimate));
  assert.deepEqual((await json(["restore", "whatif_w"])).written, ["c.txt"]);
});

test("a fork stays in its copy, and an adopted one is what Codex continues", async (t) => {
  const rules = [...SCRIPT];
  const { project, codex, init, json, story } = await stage(t, rules);
  const escape = bash(`echo d > d.txt; touch ${codex.home}/escaped.txt`);
  rules.push({ match: "instead", steps: [{ tools: [escape] }, { text: "Did d." }] });
  await init();
  await codex.run(project, "first", CODE_MODE);
  const { sessionId } = await json(["show"]);
  await json(["whatif", "d", "--from", "4", "--decision", "instead", "--check", "test -e d.txt"]);
  assert.deepEqual([existsSync(join(codex.home, "escaped.txt")), existsSync(join(project, "d.txt"))], [false, false]);

  await json(["restore", "whatif_d"]);
  assert.equal((await json(["restore", "--undo"])).conversation.command, `codex resume ${sessionId}`);
  const { conversation } = await json(["restore", "whatif_d"]);
  assert.equal(conversation.command, `codex resume ${conversation.sessionId}`);
  const prompts = () =>
    codex.requests
      .at(-1)
      .input.filter(({ role }) => role === "user")
      .map(textOf)
      .filter((text) => /^\w+$/.test(text));
  await codex.run(project, "second", [...CODE_MODE, "resume", "--last"]);
  assert.deepEqual(prompts(), ["first", "instead", "second"]);
  const changes = (await story(conversation.sessionId)).flatMap((step) => step.match(/\[\w\.txt\]/g) ?? []);
  assert.deepEqual([changes, (await json(["branches"])).length], [["[a.txt]", "[d.txt]", "[c.txt]"], 1]);
  const { thread } = await codex.serve(project, (ask) => ask("thread/resume", { threadId: conversation.sessionId }));
  assert.deepEqual(
    thread.turns.map(({ items }) => items[0].content[0].text),
    ["first", "instead", "second"],
  );
});
