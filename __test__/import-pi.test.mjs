import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TimelineManager } from "retread";
import { answer, CART_RUN, sessionText, user } from "./support/pi-sessions.mjs";
import { readJsonLines, realData } from "./support/real-data.mjs";
import { folderBytes, openManager, scratchProject } from "./support/scratch.mjs";

const importText = (manager, text) => manager.importSession(join(scratchProject({ "run.jsonl": text }), "run.jsonl"));
const lastState = async (manager, branch, id = "pi-run") =>
  manager.getStateAt((await manager.listCheckpoints(id, { branch })).at(-1).checkpointId);
const texts = async (manager, branch) =>
  (await lastState(manager, branch)).messages.map((message) => message.summary ?? message.content[0].text);

for (const version of [1, 2, 3]) {
  test(`format ${version} gives one checkpoint a message`, async (t) => {
    const manager = openManager(t);
    const entries = [
      ...CART_RUN,
      answer("", { stopReason: "aborted" }),
      answer("", { stopReason: "error", errorMessage: "Overloaded", model: "m2" }),
    ];
    assert.deepEqual(await importText(manager, sessionText(entries, { version })), {
      sessionId: "pi-run",
      checkpoints: 11,
      added: 11,
      skipped: [],
    });
    const checkpoints = await manager.listCheckpoints("pi-run");
    assert.deepEqual(
      checkpoints.slice(1).map(({ event, summary }) => `${event} ${summary}`),
      [
        "DECISION add a cart",
        "NODE_COMPLETE write src/cart.ts",
        "NODE_COMPLETE write src/cart.ts ✓",
        "NODE_COMPLETE bash: npm test",
        "ERROR bash: npm test failed: 1 failed expected 3",
        "NODE_COMPLETE edit src/cart.ts",
        "NODE_COMPLETE edit src/cart.ts ✓",
        "AGENT_COMPLETE The cart adds up.",
        "INTERRUPT Aborted",
        "ERROR Model error: Overloaded",
      ],
    );
    assert.equal(checkpoints[3].createdAt, "2025-06-01T12:00:03.000Z");
    assert.deepEqual(await lastState(manager), {
      cwd: "/shop",
      model: "m2",
      messages: entries,
      usage: { input: 60, output: 30, cacheRead: 12, cacheWrite: 6, cost: 1.5 },
      filesCreated: ["/shop/src/cart.ts"],
      filesModified: ["/shop/src/cart.ts"],
    });
  });
}

test("side branches become branches, and a compaction removes nothing", async (t) => {
  const manager = openManager(t);
  await importText(
    manager,
    sessionText([
      user("a"),
      answer("b"),
      user("abandoned"),
      answer("c"),
      { type: "model_change", parentId: "e2", modelId: "m9" },
      { type: "compaction", summary: "so far", firstKeptEntryId: "e2", tokensBefore: 900 },
      user("kept"),
    ]),
  );
  assert.deepEqual(
    [await texts(manager), await texts(manager, "side-1")],
    [
      ["a", "b", "so far", "kept"],
      ["a", "b", "abandoned", "c"],
    ],
  );
  const { messages, model } = await lastState(manager);
  assert.deepEqual([messages[2], model], [{ role: "compactionSummary", summary: "so far", tokensBefore: 900 }, "m9"]);
});

test("importing again adds only what is missing, and main keeps its line", async (t) => {
  const [manager, entries] = [openManager(t), [user("a"), answer("b"), user("a"), answer("b")]];
  const added = async (lines) => (await importText(manager, sessionText(lines))).added;
  assert.deepEqual([await added(entries.slice(0, 2)), await added(entries), await added(entries)], [3, 2, 0]);
  const rewound = [...entries, { type: "message", parentId: "e2", message: user("instead") }];
  assert.deepEqual([await added(rewound), await added([...rewound, answer("d")])], [1, 1]);
  assert.deepEqual(
    [await texts(manager), await texts(manager, "side-1")],
    [
      ["a", "b", "a", "b"],
      ["a", "b", "instead", "d"],
    ],
  );
});

test("a branched session starts with its first message, not when it was branched", async (t) => {
  const [manager, text] = [openManager(t), sessionText([user("a"), answer("b")])];
  await importText(manager, text.replace("T12:00:00", "T14:00:00"));
  const times = (await manager.listCheckpoints("pi-run")).map(({ createdAt }) => createdAt.slice(11, 19));
  assert.deepEqual(times, ["12:00:01", "12:00:01", "12:00:02"]);
});

test("bad lines are skipped by number without cutting the history", async (t) => {
  const manager = openManager(t);
  const lines = sessionText([
    user("a"),
    answer("lost"),
    user("\ud83d"),
    { type: "message", message: 5 },
    answer("b"),
    user("torn"),
  ]).split("\n");
  lines[2] = lines[2].slice(0, 40);
  const { skipped } = await importText(manager, lines.join("\n").slice(0, -20));
  assert.deepEqual(
    [skipped.map(({ line }) => line), await texts(manager)],
    [
      [3, 5, 7],
      ["a", "\ud83d", "b"],
    ],
  );
});

test("a session whose header is damaged takes its id from its file's name", async (t) => {
  const [manager, name] = [openManager(t), "2025-06-01T12-00-00-000Z_pi-run.jsonl"];
  const { skipped } = await manager.importSession(
    join(scratchProject({ [name]: sessionText(CART_RUN).slice(9) }), name),
  );
  assert.deepEqual([skipped.map(({ line }) => line), (await lastState(manager)).messages], [[1], CART_RUN]);
});

test("a BOM, CRLF, blank lines, repeated entries and no final newline change nothing", async (t) => {
  const clean = sessionText(CART_RUN);
  const repeated = sessionText(CART_RUN.slice(0, 1)) + clean;
  for (const text of [
    `\ufeff${clean}`,
    clean.replaceAll("\n", "\r\n"),
    `\n${clean.replaceAll("\n", "\n \n")}`,
    clean.trimEnd(),
    repeated,
  ]) {
    const manager = openManager(t);
    assert.deepEqual([(await importText(manager, text)).skipped, (await lastState(manager)).messages], [[], CART_RUN]);
  }
});

test("what is no transcript is refused by name and leaves nothing", async (t) => {
  const manager = openManager(t);
  for (const content of ["", "# Notes\n", '{"name":"package"}\n', Buffer.from([0xff, 0xfe, 0, 1])]) {
    await assert.rejects(importText(manager, content), {
      code: "INVALID_TRANSCRIPT",
      message: /run\.jsonl is not an agent's transcript/,
    });
  }
  await assert.rejects(manager.importSession("missing.jsonl"), { code: "NOT_FOUND", message: /missing\.jsonl/ });
  assert.equal(existsSync(manager.dir), false);
});

const large = realData("pi-large-session.jsonl");

test("a real session of 914 messages comes back verbatim from under 1 MB", { skip: large.skip }, async (t) => {
  const manager = openManager(t);
  const { sessionId, checkpoints } = await manager.importSession(large.path);
  const messages = readJsonLines(large.path).flatMap((entry) => entry.message ?? []);
  const timeline = new TimelineManager(manager);
  await timeline.buildTimeline(sessionId);
  for (const position of [500, 3, 914])
    assert.deepEqual((await timeline.jumpTo(position)).state.messages, messages.slice(0, position));
  const { usage } = await lastState(manager, "main", sessionId);
  assert.deepEqual([checkpoints, usage.output, usage.cost.toFixed(2)], [915, 83_156, "30.33"]);
  await manager.close();
  assert.ok(folderBytes(manager.dir) < 1e6);
});
