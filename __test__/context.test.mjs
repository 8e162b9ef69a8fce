// `context N` has what the scripted model was really sent at that step.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { prepareClaude } from "./support/claude.mjs";
import { laboratory } from "./support/experiments.mjs";
import { prepareRecordedPi } from "./support/pi-extension.mjs";
import { answer } from "./support/pi-sessions.mjs";
import { PI_VERSIONS } from "./support/real-agents.mjs";
import { writeFiles } from "./support/scratch.mjs";
import { bash, importRun, tool } from "./support/scripted-runs.mjs";

/** Each text of the run has a mark, so that two shapes of one conversation can be compared. */
const marksIn = (messages) => JSON.stringify(messages).match(/MARK_[A-Z]+/g);
const echo = (word) => ({ tools: [{ name: "bash", args: { command: `echo MARK_""${word} # MARK_CALL` } }] });
const SCRIPT = [
  { match: "[User]:", steps: [{ text: "MARK_SUMMARY" }] },
  { match: "summary of the conversation", steps: [{ text: "<summary>MARK_SUMMARY</summary>" }] },
  { match: "MARK_ONE", steps: [echo("SECRET"), echo("B"), { text: "MARK_ANSWER" }] },
  { match: "MARK_TWO", steps: [echo("C"), { text: "MARK_AGAIN" }] },
  { match: "MARK_THREE", steps: [echo("D"), { text: "MARK_LAST" }] },
];
const EDITOR = `export default (pi) => pi.on("turn_end", (_, { sessionManager }) => {
  const { id, message } = sessionManager.getLeafEntry();
  if (message?.role === "toolResult" && JSON.stringify(message.content).includes("SECRET"))
    return { entries: [{ type: "context_edit", targetId: id, replacement: { content: "MARK_REMOVED" } }] };
});`;

async function assertSameAsSent({ json }, requests) {
  const contexts = new Map();
  for (const { index } of (await json(["log"])).reverse()) {
    if (contexts.size === requests.length) break;
    const context = await json(["context", String(index + 1)]);
    contexts.set(context.index, context);
  }
  const given = [...contexts.values()].reverse().map(({ messages }) => marksIn(messages));
  assert.deepEqual(
    given,
    requests.map(({ messages }) => marksIn(messages)),
  );
  assert.ok(given.at(-1).includes("MARK_SUMMARY") && !given.at(-1).includes("MARK_ONE"));
}

for (const version of PI_VERSIONS) {
  test(`pi ${version}, through an edit and a compaction`, async (t) => {
    const pi = await prepareRecordedPi(t, SCRIPT, version);
    const lab = laboratory(t, {}, pi.env);
    const settings = JSON.parse(readFileSync(join(pi.home, ".pi/agent/settings.json")));
    const saved = JSON.stringify({ ...settings, compaction: { keepRecentTokens: 1 } });
    writeFiles(pi.home, { ".pi/agent/settings.json": saved, "editor.js": EDITOR });
    const open = pi.open(lab.project, version === "1.x" ? ["-e", join(pi.home, "editor.js")] : []);
    await open.prompt("MARK_ONE");
    await open.prompt("MARK_TWO");
    await open.ask("compact");
    await open.prompt("MARK_THREE");
    await open.quit();
    const sent = pi.requests.filter(({ tools }) => tools?.length);
    assert.equal(JSON.stringify(sent).includes("MARK_REMOVED"), version === "1.x");
    await assertSameAsSent(lab, sent);
  });
}

test("Claude Code, through a resume and a compaction", async (t) => {
  const claude = await prepareClaude(t, SCRIPT);
  const lab = laboratory(t, {}, claude.env);
  await claude.run(lab.project, "MARK_ONE");
  await claude.run(lab.project, "MARK_TWO", ["-c"]);
  const beforeCompaction = claude.requests.length;
  await claude.run(lab.project, "/compact", ["-c"]);
  claude.requests.length = beforeCompaction;
  await claude.run(lab.project, "MARK_THREE", ["-c"]);
  await lab.json(["import"]);
  await assertSameAsSent(
    lab,
    claude.requests.filter(({ tools }) => tools?.length),
  );
});

test("shares add up to the provider's count, and a reply that broke off is not sent", async (t) => {
  const counted = (input, more) => answer("ok", { model: "claude-sonnet-4-0", usage: { input }, ...more });
  const { manager } = await importRun(t, [
    "look",
    counted(1001),
    counted(0, { stopReason: "aborted" }),
    tool("read", { path: "big" }, "x".repeat(24_000)),
    bash("ls", "y".repeat(8000)),
    counted(11_000),
    "later",
  ]);
  const steps = await manager.listCheckpoints("run");
  const { index, tokens, window, shares, messages, sources } = await manager.context(steps.at(-1).checkpointId);
  assert.deepEqual([index, tokens, window, messages.length], [8, 11_000, 200_000, 6]);
  assert.deepEqual(
    sources.map(({ index }) => index),
    [1, 2, 4, 5, 6, 7],
  );
  assert.deepEqual(
    shares.slice(0, 3).map(({ kind, share }) => [kind.split(",")[0], share.toFixed(2)]),
    [
      ["read results", "0.68"],
      ["bash results", "0.23"],
      ["system prompt", "0.09"],
    ],
  );
  await assert.rejects(manager.context(steps[1].checkpointId), { code: "NOT_FOUND", message: /No model had replied/ });
});
