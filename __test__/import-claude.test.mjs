import assert from "node:assert/strict";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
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
import { answer, sessionText, user } from "./support/pi-sessions.mjs";
import { retread, retreadJson } from "./support/processes.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager, scratchProject, storeOf, writeFiles } from "./support/scratch.mjs";

const FILE = `${SESSION}.jsonl`;
const importFiles = (manager, content, more) =>
  manager.importSession(join(scratchProject({ [FILE]: content, ...more }), FILE));
const steps = async (manager, id = SESSION, branch) =>
  (await manager.listCheckpoints(id, { branch })).slice(1).map(({ event, summary }) => `${event} ${summary}`);
const lastState = async (manager, id = SESSION) =>
  manager.getStateAt((await manager.listCheckpoints(id)).at(-1).checkpointId);

const RUN = [
  said("add a cart"),
  reply("m1", { type: "thinking", thinking: "Two things.", signature: "s" }, { output: 1 }),
  reply("m1", use("t1", "Write", { file_path: "/shop/cart.js", content: "" }), { output: 2 }),
  result("t1", "Written"),
  { type: "attachment" },
  reply("m1", use("t2", "Bash", { command: "npm test" }), { output: 3 }),
  reply("m1", use("t3", "Edit", { file_path: "/shop/a.js" }), { output: 40 }),
  result("t3", [text("Edited"), { type: "image", source: { type: "base64", media_type: "image/png", data: "AA==" } }]),
  result("t2", "1 failed", { isError: true, parentUuid: "u5" }),
  reply("m2", { type: "thinking", thinking: "Stop.", signature: "s" }, { output: 1 }),
  reply("m2", text("Done \ud83d")),
];

test("one reply is one message, and parallel results all follow it", async (t) => {
  const manager = openManager(t);
  assert.deepEqual(await importFiles(manager, transcriptText(RUN)), {
    sessionId: SESSION,
    checkpoints: 7,
    added: 7,
    skipped: [],
  });
  assert.deepEqual(await steps(manager), [
    "DECISION add a cart",
    "NODE_COMPLETE Write cart.js, Bash: npm test, Edit a.js",
    "NODE_COMPLETE Write cart.js ✓",
    "NODE_COMPLETE Edit a.js ✓",
    "ERROR Bash: npm test failed: 1 failed",
    "AGENT_COMPLETE Done \ufffd",
  ]);
  const { messages, ...rest } = await lastState(manager);
  assert.deepEqual(rest, {
    cwd: "/shop",
    model: "claude-test",
    usage: { input: 20, output: 45, cacheRead: 4, cacheWrite: 2, cost: 0 },
    filesCreated: ["/shop/cart.js"],
    filesModified: ["/shop/a.js"],
  });
  assert.deepEqual(messages[1].content.slice(0, 2), [
    { type: "thinking", thinking: "Two things.", thinkingSignature: "s" },
    { type: "toolCall", id: "t1", name: "Write", arguments: { file_path: "/shop/cart.js", content: "" } },
  ]);
  assert.deepEqual(messages[3], {
    role: "toolResult",
    toolCallId: "t3",
    toolName: "Edit",
    content: [text("Edited"), { type: "image", data: "AA==", mimeType: "image/png" }],
    isError: false,
    timestamp: Date.UTC(2025, 5, 1, 12, 0, 7),
    claudeId: "t3",
  });
  assert.deepEqual(messages[5].content[1], text("Done \ud83d"));
});

test("only what a person asked of the model is a decision", async (t) => {
  const manager = openManager(t);
  await importFiles(
    manager,
    transcriptText([
      said("Caveat", { isMeta: true }),
      said("<command-name>/clear</command-name><command-args></command-args>"),
      said("<bash-input>ls</bash-input>"),
      said("<bash-stdout>a.js</bash-stdout>"),
      said(
        "<command-message>plan</command-message>\n<command-name>/plan</command-name>\n<command-args>a cart</command-args>",
      ),
      reply("m1", text("Overloaded"), { isApiErrorMessage: true }),
      said([text("[Request interrupted by user]")]),
      {
        type: "system",
        subtype: "compact_boundary",
        parentUuid: null,
        logicalParentUuid: "gone",
        compactMetadata: { preTokens: 900 },
      },
      said("So far", { isCompactSummary: true }),
      { type: "progress", data: { message: said("a copy") } },
    ]),
  );
  assert.deepEqual(await steps(manager), [
    "NODE_COMPLETE Note: Caveat",
    "NODE_COMPLETE Note: /clear",
    "NODE_COMPLETE Shell: ls",
    "NODE_COMPLETE Note: a.js",
    "DECISION /plan a cart",
    "ERROR Model error: Overloaded",
    "INTERRUPT Aborted",
    "NODE_COMPLETE Compacted the context: So far",
  ]);
  const { role, summary, tokensBefore } = (await lastState(manager)).messages.at(-1);
  assert.deepEqual([role, summary, tokensBefore], ["compactionSummary", "So far", 900]);
});

test("a rewound conversation leaves a side branch", async (t) => {
  const manager = openManager(t);
  await importFiles(
    manager,
    transcriptText([said("a"), reply("m1", text("b")), said("dropped"), said("kept", { parentUuid: "u1" })]),
  );
  assert.deepEqual(
    [(await steps(manager)).slice(2), (await steps(manager, SESSION, "side-1")).slice(2)],
    [["DECISION kept"], ["DECISION dropped"]],
  );
});

test("importing a growing transcript at any bytes ends in the state of one import", async (t) => {
  const [whole, once] = [transcriptText(RUN), openManager(t)];
  await importFiles(once, whole);
  const [expected, manager] = [await lastState(once), openManager(t)];
  const cuts = fc.array(fc.integer({ min: whole.indexOf("\n"), max: whole.length }), { maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(cuts, async (lengths) => {
      for (const length of [...lengths.toSorted((a, b) => a - b), whole.length])
        await importFiles(manager, whole.slice(0, length));
      assert.deepEqual(await lastState(manager), expected);
      const { added, checkpoints } = await importFiles(manager, whole);
      assert.deepEqual([added, checkpoints], [0, (await manager.listCheckpoints(SESSION)).length]);
      await manager.deleteSession(SESSION);
    }),
    { seed: 1, numRuns: 40 },
  );
});

const WORK = [said("count the files"), reply("s1", text("Three."))];
const CALL = [said("go"), reply("m1", use("t1", "Task", { description: "Count", prompt: "count the files" }))];
const NAMED = transcriptText([...CALL, result("t1", "Three.", { toolUseResult: { agentId: "a1" } })]);
const inline = WORK.map((line, index) => ({ ...line, isSidechain: true, ...(index === 0 && { parentUuid: null }) }));

for (const [layout, content, more] of [
  ["inline", transcriptText([...CALL, ...inline, result("t1", "Three.", { parentUuid: "u1" })])],
  [
    "beside the transcript",
    NAMED,
    { "agent-a1.jsonl": subagentText("a1", WORK), "agent-other.jsonl": subagentText("other", WORK) },
  ],
  ["in the session's folder", NAMED, { [`${SESSION}/subagents/agent-a1.jsonl`]: subagentText("a1", WORK) }],
]) {
  test(`a subagent ${layout} is a session linked to its call`, async (t) => {
    const manager = openManager(t);
    assert.equal((await importFiles(manager, content, more)).checkpoints, 4);
    const links = (await manager.listCheckpoints(SESSION)).map(({ linkedSession }) => linkedSession);
    assert.deepEqual(links, [undefined, undefined, links[3], links[3]]);
    assert.deepEqual(await steps(manager, links[3]), ["DECISION count the files", "AGENT_COMPLETE Three."]);
    assert.equal((await manager.listSessions()).length, 2);
  });
}

test("a saved stream is imported with its cost and its subagent", async (t) => {
  const manager = openManager(t);
  const lines = [
    { type: "system", subtype: "init", cwd: "/shop" },
    CALL[1],
    ...WORK.map((line) => ({ ...line, parent_tool_use_id: "t1" })),
    result("t1", "Three."),
    reply("m2", text("Done")),
    { type: "result", subtype: "success", total_cost_usd: 0.5 },
  ];
  await importFiles(manager, lines.map((line) => JSON.stringify({ ...line, session_id: SESSION })).join("\n"));
  const { usage, messages } = await lastState(manager);
  assert.deepEqual([usage.cost, messages.length, (await manager.listSessions()).length], [0.5, 3, 2]);
});

test("a transcript gives a run that is stored from its stream the prompts that it lacks, on main", async (t) => {
  const [manager, plain] = [openManager(t), openManager(t)];
  const streamed = RUN.slice(1).map((line) => JSON.stringify({ ...line, cwd: "/shop", session_id: SESSION }));
  await importFiles(manager, streamed.join("\n"));
  const whole = transcriptText([...RUN, said("more")]);
  assert.equal((await importFiles(manager, whole)).added, 2);
  await importFiles(plain, whole);
  assert.deepEqual(await steps(manager), await steps(plain));
  assert.deepEqual(await lastState(manager), await lastState(plain));
});

test("a note's summary is its words, without tags or colours", async (t) => {
  const manager = openManager(t);
  const notes = [
    "<task-notification>\n<task-id>a1</task-id>\n<summary>Agent finished</summary>\n</task-notification>",
    "<local-command-stdout>\x1b[2mCompacted\x1b[22m</local-command-stdout>",
  ];
  await importFiles(manager, transcriptText(notes.map((note) => said(note))));
  assert.deepEqual(await steps(manager), ["NODE_COMPLETE Note: Agent finished", "NODE_COMPLETE Note: Compacted"]);
});

test("a BOM, CRLF and blank lines change nothing, and bad lines are named", async (t) => {
  const clean = transcriptText(RUN);
  const variants = [
    [`\ufeff${clean}`, []],
    [clean.replaceAll("\n", "\r\n\r\n"), []],
    [clean.trimEnd(), []],
    [clean + clean, []],
    [`{"type":"summary","summary":"Cart","leafUuid":"x"}\n${clean}`, []],
    [`{"torn\n${clean}`, [1]],
    [`${clean}{"type":"user","mess`, [12]],
  ];
  const states = [];
  for (const [content, bad] of [[clean, []], ...variants]) {
    const manager = openManager(t);
    assert.deepEqual(
      (await importFiles(manager, content)).skipped.map(({ line }) => line),
      bad,
    );
    states.push(await lastState(manager));
    assert.deepEqual(states.at(-1), states[0]);
  }
  await assert.rejects(importFiles(openManager(t), '{"type":"summary","leafUuid":"x"}'), {
    message: /holds no messages/,
  });
});

test("import without a path finds this project's runs and no other's", () => {
  const [home, root] = [
    scratchProject(),
    join(scratchProject({ "shop/.git/HEAD": "", "shop/api/a": "", "shop-api/a": "" }), "shop"),
  ];
  const env = { HOME: home };
  assert.match(retread(root, ["import"], { env }).stdout, /^No run/);
  assert.equal(existsSync(storeOf(root)), false);
  for (const [id, cwd] of [
    ["root", root],
    ["inside", `${root}/api`],
    ["neighbour", `${root}-api`],
  ]) {
    const [pi, claude] = [
      `.pi/agent/sessions/--${cwd.slice(1).replaceAll("/", "-")}--`,
      `.claude/projects/${cwd.replace(/\W/g, "-")}`,
    ];
    writeFiles(home, {
      [`${pi}/${id}.jsonl`]: sessionText([user("a"), answer("b")], { id: `pi-${id}` }).replace(
        '"/shop"',
        JSON.stringify(cwd),
      ),
      [`${claude}/${id}.jsonl`]: transcriptText(RUN, { sessionId: `claude-${id}`, cwd }),
      [`${claude}/empty.jsonl`]: "",
    });
  }
  const found = retreadJson(join(root, "api"), ["import"], { env }).map(({ sessionId }) => sessionId);
  assert.deepEqual(found.toSorted(), ["claude-inside", "claude-root", "pi-inside", "pi-root"]);
});

const crew = realData("pi-crew-run");

test("import without a path finds a crew's run", { skip: crew.skip }, () => {
  const project = scratchProject();
  cpSync(crew.path, project, { recursive: true });
  assert.equal(retreadJson(project, ["import"]).length, 1);
});

for (const [id, counts, tokens, sessions] of [
  ["937c6e6b-27e7-4edd-86f1-ad28f9731841", [28, 26, 3], [119, 1873, 836_558, 40_058], 1],
  ["ef958aa1-0e93-49f0-bb71-150f63befcd1", [17, 40, 0], [1308, 22_901, 728_660, 102_189], 3],
]) {
  const real = realData(`claude/${id}.jsonl`);
  test(`the real transcript ${id.slice(0, 8)} gives its known counts`, { skip: real.skip }, async (t) => {
    const manager = openManager(t);
    assert.deepEqual((await manager.importSession(real.path)).skipped, []);
    const { messages, usage } = await lastState(manager, id);
    const kinds = [({ role }) => role === "assistant", ({ role }) => role === "toolResult", ({ isError }) => isError];
    assert.deepEqual(
      kinds.map((isKind) => messages.filter(isKind).length),
      counts,
    );
    assert.deepEqual([usage.input, usage.output, usage.cacheRead, usage.cacheWrite], tokens);
    assert.deepEqual(
      [(await manager.listSessions()).length, (await manager.importSession(real.path)).added],
      [sessions, 0],
    );
  });
}
