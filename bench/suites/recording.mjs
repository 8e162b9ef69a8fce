// What recording costs an agent: a tool call of the real pi, a call of Claude Code's hook, and an import.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { appendFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CheckpointManager } from "../../index.js";
import * as claude from "../../__test__/support/claude-transcripts.mjs";
import { EXTENSION, prepareRecordedPi } from "../../__test__/support/pi-extension.mjs";
import { sessionText } from "../../__test__/support/pi-sessions.mjs";
import { cleanEnv, retread, retreadJson } from "../../__test__/support/processes.mjs";
import { scratchProject, storeOf } from "../../__test__/support/scratch.mjs";
import { bytes, contest, median, ms, table, time } from "../measure.mjs";
import { madeUpMessages, textMaker } from "../runs.mjs";
import { realTree } from "../tree.mjs";

const FILES = 5000;
const CALLS = 40;
const { root } = realTree(FILES);
const verdict = (goal, isMet) => `${goal}${isMet ? "" : " (missed)"}`;

/** The scripted model answers at once, so no snapshot hides behind its thinking. */
async function piToolCalls() {
  const steps = Array.from({ length: CALLS }, (_, step) => ({
    tools: [{ name: "write", args: { path: "edited.txt", content: `${step}` } }],
  }));
  const cleanUps = [];
  const pi = await prepareRecordedPi({ after: (cleanUp) => cleanUps.push(cleanUp) }, [{ match: "work", steps }]);
  const env = { RETREAD_DIR: storeOf(scratchProject()) };
  const perCall = (args) => async () => {
    const { stdout, stderr } = await pi.run(root, "work", { args, env });
    const { messages } = JSON.parse(stdout.split("\n").findLast((line) => line.startsWith('{"type":"agent_end"')));
    const ends = messages.filter(({ role }) => role === "toolResult").map(({ timestamp }) => timestamp);
    assert.deepEqual([ends.length, stderr], [CALLS, ""]);
    return (ends.at(-1) - ends[0]) / (CALLS - 1);
  };
  const [plain, recorded] = await contest(5, perCall([]), perCall(EXTENSION));
  assert.ok(retreadJson(root, ["sessions"], { env }).every(({ checkpoints }) => checkpoints > 2 * CALLS));
  await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
  const row = table(`A pi turn that writes one file, in a tree of ${FILES} files`, [
    "Plain",
    "Recorded",
    "Added",
    "Goal",
  ]);
  row(ms(plain), ms(recorded), ms(recorded - plain), verdict("15 ms", recorded - plain < 15));
}

const text = textMaker(2);

function claudeTurn(turn) {
  const call = claude.use(`t${turn}`, "Edit", {
    file_path: `/shop/file${turn % 97}.ts`,
    old_string: text(200),
    new_string: text(300),
  });
  return [
    claude.reply(`m${turn}`, claude.text(text(200))),
    claude.reply(`m${turn}`, call),
    claude.result(call.id, text(1000)),
  ];
}

const claudeLines = (turns) => [
  claude.said("work"),
  ...Array.from({ length: turns }, (_, turn) => claudeTurn(turn)).flat(),
];

async function hookCalls() {
  const row = table(`Claude Code's hook in a tree of ${FILES} files`, [
    "Transcript",
    "Around a tool, mean",
    "At the end of a turn",
    "Starting Node alone",
  ]);
  for (const turns of [50, 5000]) {
    const [folder, lines] = [scratchProject(), claude.transcriptText(claudeLines(turns + 20)).split(/(?<=\n)/)];
    const path = join(folder, "run.jsonl");
    const hook = (name, fields) =>
      time(() => {
        const input = JSON.stringify({
          session_id: claude.SESSION,
          transcript_path: path,
          hook_event_name: name,
          ...fields,
        });
        retread(root, ["--dir", storeOf(folder), "hook"], { input });
      });
    writeFileSync(path, lines.splice(0, 1 + 3 * turns).join(""));
    await hook("SessionStart");
    let total = 0;
    const starts = [];
    for (let turn = turns; turn < turns + 20; turn++) {
      writeFileSync(join(root, "edited.txt"), `${turn}`);
      total += await hook("PostToolUse", { tool_use_id: `t${turn}` });
      appendFileSync(path, lines.splice(0, 3).join(""));
      starts.push(await time(() => spawnSync(process.execPath, ["-e", ""], { env: cleanEnv(root) })));
    }
    const stop = await hook("Stop");
    assert.equal(retreadJson(folder, ["sessions"])[0].checkpoints, 2 + 2 * (turns + 20));
    row(bytes(statSync(path).size), ms(total / 20), ms(stop), ms(median(starts)));
  }
}

async function imports() {
  const row = table("Importing a made-up transcript", ["Agent", "Size", "Time", "A second", "Goal"]);
  for (const [agent, content] of [
    ["pi", sessionText(madeUpMessages(30_000))],
    ["Claude Code", claude.transcriptText(claudeLines(12_000))],
  ]) {
    const path = join(scratchProject({ "run.jsonl": content }), "run.jsonl");
    const [taken] = await contest(3, async () => {
      const manager = new CheckpointManager({ dir: storeOf(scratchProject()) });
      return time(() => manager.importSession(path)).finally(() => manager.close());
    });
    const speed = (content.length / taken) * 1000;
    row(agent, bytes(content.length), ms(taken), bytes(speed), verdict("50 MB", speed >= 50e6));
  }
}

await piToolCalls();
await hookCalls();
await imports();
