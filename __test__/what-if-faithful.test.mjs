// A fork is the same experiment: at every step of a real run, its first request is the one that the run sent there.
import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { prepareClaude, STREAM_ARGS } from "./support/claude.mjs";
import { laboratory } from "./support/experiments.mjs";
import { prepareRecordedPi } from "./support/pi-extension.mjs";
import { PI_VERSIONS } from "./support/real-agents.mjs";
import { writeFiles } from "./support/scratch.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const tool = (name, args) => ({ name, args });

function script(project) {
  const [a, b] = ["a.txt", "sub/b.txt"].map((name) => join(project, name));
  const first = [
    { thinking: "Where?", text: "Looking.", tools: [tool("read", { path: a }), tool("read", { path: b })] },
    { tools: [tool("bash", { command: "pwd; echo SECRET; echo two > a.txt" })] },
    { text: `Changed ${a}.` },
  ];
  const second = [{ tools: [tool("write", { path: join(project, "c.txt"), content: "c" })] }, { text: "Wrote it." }];
  return [
    { match: "[User]:", steps: [{ text: "A summary." }] },
    { match: "Continue.", steps: [] },
    { match: "first", steps: first },
    { match: "second", steps: second },
  ];
}

/** Forks before each reply, with no change, and gives its first request beside the real one. */
async function* forksBeforeEachReply({ project, json }, requests, real) {
  const copy = new RegExp(`/[\\w/.-]*/retread-scratch-\\w+/${basename(project)}`, "g");
  const { timeline } = await json(["show"]);
  const states = await Promise.all(
    timeline.map((_, index) => json(["state", String(index + 1), "--path", "/messages"])),
  );
  const replies = states.flatMap((messages, index) =>
    messages.length > states[index - 1]?.length && messages.at(-1).role === "assistant" ? [index] : [],
  );
  assert.equal(replies.length, real.length);
  for (const [number, index] of replies.entries()) {
    const asked = requests.length;
    const scenario = await json(["whatif", `at${index}`, "--from", String(index), "--replay-prompts"]);
    assert.deepEqual([scenario.status, scenario.error, scenario.notCarried], ["completed", undefined, undefined]);
    const sent = JSON.stringify({ ...requests[asked], reply: undefined });
    assert.equal(new RegExp(`.{80}${project}.{80}`).exec(sent)?.[0], undefined);
    const isMidTurn = states[index - 1].at(-1).role === "toolResult";
    yield { fork: JSON.parse(sent.replace(copy, project)), real: real[number], isMidTurn };
  }
}

const EDITOR = `export default (pi) => pi.on("turn_end", (_, { sessionManager }) => {
  const entry = sessionManager.getLeafEntry();
  if (JSON.stringify(entry.message?.content).includes("SECRET") && entry.message.role === "toolResult")
    return { entries: [{ type: "context_edit", targetId: entry.id, replacement: { content: "(removed)" } }] };
});`;

for (const version of PI_VERSIONS) {
  test(`pi ${version}: model, thinking, system prompt, images, compaction and edits`, async (t) => {
    const rules = [];
    const pi = await prepareRecordedPi(t, rules, version);
    const lab = laboratory(t, { "a.txt": "one\n", "sub/b.txt": "b\n", "AGENTS.md": "Be kind.\n" }, pi.env);
    rules.push(...script(lab.project));
    const [models, settings] = ["models", "settings"].map((name) =>
      JSON.parse(readFileSync(join(pi.home, `.pi/agent/${name}.json`))),
    );
    const able = { reasoning: true, input: ["text", "image"], compat: { supportsReasoningEffort: true } };
    models.providers.mock.models.push({ id: "deep", ...able }, { id: "deeper", ...able });
    const saved = JSON.stringify({ ...settings, compaction: { keepRecentTokens: 1 } });
    writeFiles(pi.home, {
      ".pi/agent/models.json": JSON.stringify(models),
      ".pi/agent/settings.json": saved,
      "editor.js": EDITOR,
    });

    const editor = version === "1.x" ? ["-e", join(pi.home, "editor.js")] : [];
    const open = pi.open(lab.project, [
      "--model",
      "mock/deep",
      "--thinking",
      "high",
      "--append-system-prompt",
      "APPENDED",
      ...editor,
    ]);
    await open.prompt(`first, in ${lab.project} `);
    await open.ask("set_model", { provider: "mock", modelId: "deeper" });
    await open.ask("set_thinking_level", { level: "low" });
    await open.prompt("second", { images: [{ type: "image", mimeType: "image/png", data: PIXEL }] });
    await open.ask("compact");
    await open.prompt("third");
    await open.quit();
    rmSync(join(pi.home, ".pi/agent/sessions"), { recursive: true });
    writeFiles(pi.home, { ".pi/agent/settings.json": saved });

    const real = pi.requests.filter(({ tools }) => tools?.length);
    const all = JSON.stringify(real);
    assert.ok(["APPENDED", PIXEL, '"high"', '"low"', '"deeper"', "A summary."].every((text) => all.includes(text)));
    assert.equal(all.includes("(removed)"), version === "1.x");
    for await (const { fork, real: wanted, isMidTurn } of forksBeforeEachReply(lab, pi.requests, real)) {
      if (isMidTurn) assert.deepEqual(fork.messages.pop().content, [{ type: "text", text: "Continue." }]);
      assert.deepEqual(fork, wanted);
    }
  });
}

/** Claude Code moves its cache marks, writes a lone text in either of two ways, and joins texts with a newline. */
function plain({ model, system, thinking, output_config: effort, messages }) {
  const blocks = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : content);
  const unmarked = (content) =>
    blocks(content).map((block) => ({ ...block, text: block.text?.trimEnd(), cache_control: undefined }));
  // Those that it makes anew for a prompt go no further back than the fork.
  const isReminder = ({ text }) => Number(text?.startsWith("<system-reminder>") ?? false);
  const remindersFirst = (a, b) => isReminder(b) - isReminder(a);
  const ownFolders = /\/[\w/.-]*\/(memory|images)/g;
  const told = messages.map((message) => ({ ...message, content: unmarked(message.content).toSorted(remindersFirst) }));
  return JSON.parse(
    JSON.stringify({
      model,
      thinking: thinking?.type,
      effort,
      system: unmarked(system).slice(1),
      messages: told,
    }).replace(ownFolders, "$1"),
  );
}

test("Claude Code: model, effort, system prompt, images, reminders and compaction", async (t) => {
  const rules = [];
  const claude = await prepareClaude(t, rules);
  const files = { "a.txt": "one\n", "sub/b.txt": "b\n", "CLAUDE.md": "Be kind.\n", "sub/CLAUDE.md": "Be brief.\n" };
  const allowed = JSON.stringify({ permissions: { allow: ["Bash"] } });
  const lab = laboratory(t, { ...files, ".claude/settings.local.json": allowed }, claude.env);
  rules.push(...script(lab.project));
  const recorded = ["--append-system-prompt", "APPENDED"];
  await lab.json(["init", "claude"]);
  await claude.run(lab.project, "first @a.txt", [...recorded, "--effort", "low"]);
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: PIXEL } };
  const prompt = { type: "user", message: { role: "user", content: [image, { type: "text", text: "second" }] } };
  await claude.run(lab.project, JSON.stringify(prompt), [
    ...recorded,
    ...STREAM_ARGS,
    "--input-format",
    "stream-json",
    "-c",
    "--effort",
    "high",
  ]);
  await claude.run(lab.project, "third", [...recorded, "-c", "--model", "sonnet"]);
  const beforeCompaction = claude.requests.length;
  await claude.run(lab.project, "/compact", [...recorded, "-c"]);
  claude.requests.length = beforeCompaction;
  await claude.run(lab.project, "fourth", [...recorded, "-c"]);
  rmSync(join(claude.env.CLAUDE_CONFIG_DIR, "projects"), { recursive: true });

  const real = claude.requests.filter(({ tools }) => tools?.length);
  assert.ok(
    ["APPENDED", PIXEL, "Be brief.", "sonnet", "being continued"].every((text) => JSON.stringify(real).includes(text)),
  );
  for await (const { fork, real: wanted, isMidTurn } of forksBeforeEachReply(lab, claude.requests, real)) {
    const sent = plain(fork);
    if (isMidTurn) assert.equal(sent.messages.findLast(({ role }) => role === "user").content.pop().text, "Continue.");
    assert.deepEqual(sent, plain(wanted));
  }
});
