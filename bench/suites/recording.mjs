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
  const TURNS = 30;
  const columns = ["Transcript", "Starting Node", "Added before a tool", "After it", "At the end of a turn", "Goal"];
  const row = table(`Claude Code's hook in a tree of ${FILES} files, medians`, columns);
  for (const history of [50, 7000]) {
    const turn = (number) => [
      ...claudeTurn(number),
      claude.reply(`a${number}`, claude.text("Done")),
      claude.said("more"),
    ];
    const all = [
      ...claudeLines(history),
      ...Array.from({ length: TURNS }, (_, number) => turn(history + number)).flat(),
    ];
    const [folder, lines] = [scratchProject(), claude.transcriptText(all).split(/(?<=\n)/)];
    const path = join(folder, "run.jsonl");
    const write = (count) => appendFileSync(path, lines.splice(0, count).join(""));
    const dir = storeOf(folder);
    const hook = (name, fields) => {
      const input = JSON.stringify({
        session_id: claude.SESSION,
        transcript_path: path,
        hook_event_name: name,
        ...fields,
      });
      return time(() => assert.equal(retread(root, ["--dir", dir, "hook"], { input }).stdout, ""));
    };
    write(1 + 3 * history);
    await hook("SessionStart", { source: "resume" });
    const [starts, before, after, stops] = [[], [], [], []];
    for (let number = history; number < history + TURNS; number++) {
      starts.push(await time(() => spawnSync(process.execPath, ["-e", "0"], { env: cleanEnv(root) })));
      write(2);
      before.push(await hook("PreToolUse", { tool_use_id: `t${number}` }));
      writeFileSync(join(root, "edited.txt"), `${number}`);
      after.push(await hook("PostToolUse", { tool_use_id: `t${number}` }));
      write(2);
      stops.push(await hook("Stop"));
      write(1);
    }
    assert.equal(retreadJson(folder, ["sessions"])[0].checkpoints, 1 + 2 * history + 4 * TURNS);
    const added = [before, after, stops].map((times) => median(times) - median(starts));
    row(bytes(statSync(path).size), ms(median(starts)), ...added.map(ms), verdict("15 ms", Math.max(...added) <= 15));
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
