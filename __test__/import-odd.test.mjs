// Transcripts that are easy to misread. The fixtures are synthetic.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { packageRoot, retread, retreadJson } from "./support/processes.mjs";
import { scratchProject } from "./support/scratch.mjs";

function imported(name) {
  const [project, folder] = [scratchProject(), join(packageRoot, "__test__/fixtures/odd-transcripts", name)];
  const file = join(
    folder,
    readdirSync(folder).find((entry) => entry.endsWith(".jsonl")),
  );
  const { status, stderr } = retread(project, ["import", file]);
  assert.deepEqual([status, stderr], [0, ""]);
  const ask = (...args) => retreadJson(project, args);
  const [{ timeline }, { messages, usage }] = [ask("show"), ask("state")];
  const summaries = (event) => timeline.filter((step) => step.event === event).map((step) => step.summary);
  const viewed = (...target) => ask("transcript", ...target).map(({ type, role, content }) => [type, role, content]);
  assert.deepEqual(
    viewed(file).filter(([type]) => type !== "system"),
    viewed().filter(([type]) => type !== "system"),
  );
  return { ask, messages, usage, prompts: summaries("DECISION"), answers: summaries("AGENT_COMPLETE") };
}

test("a prompt that is typed during a turn counts, and once", () => {
  for (const name of ["queued-prompt-lost", "absorbed-prompt-lost"])
    assert.equal(imported(name).prompts.length, 2, name);
});

test("a second compaction loses no turn", () => {
  const { prompts, usage } = imported("second-compact");
  assert.deepEqual([prompts, usage.output], [["first", "second", "third"], 15]);
});

test("replies that a gateway gave one id stay apart", () => {
  const { messages, usage } = imported("reused-message-id");
  assert.deepEqual([messages.filter(({ role }) => role === "assistant").length, usage.output], [3, 15]);
});

test("a shell command that names an earlier parent hides no turn", () => {
  const { ask, messages } = imported("bang-command-hides-turn");
  assert.deepEqual(
    [ask("branches").length, messages.map(({ role }) => role).filter((role) => role !== "custom")],
    [1, ["user", "assistant", "bashExecution"]],
  );
});

test("a workflow's subagents are sessions", () => {
  assert.equal(imported("workflow-subagents-missed").ask("sessions").length, 2);
});

test("an advisor's tokens count", () => {
  const { input, output } = imported("advisor-tokens").usage;
  assert.deepEqual([input, output], [60_004, 4600]);
});

test("a summary is what was said, not an editor's tag or a blank block", () => {
  const { ask, prompts } = imported("ide-tag-summary");
  assert.deepEqual([prompts, ask("sessions")[0].title], [["fix the total"], "fix the total"]);
  assert.deepEqual(imported("blank-first-block").answers, ["Three files changed."]);
});

test("a reply that is written again in full has its text once", () => {
  const texts = imported("doubled-snapshot")
    .messages.at(-1)
    .content.map((block) => JSON.stringify(block));
  assert.deepEqual(texts, [...new Set(texts)]);
});

test("oh-my-pi's title line names the session", () => {
  assert.equal(imported("omp-title-line").ask("sessions")[0].title, "Demo");
});
