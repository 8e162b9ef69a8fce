// Rebuilt files of real transcripts: one sight of a whole file is hidden at a time, and then asked for.
// RETREAD_BENCH_PYTHON names a Python that has claude-file-recovery 0.2, and RETREAD_BENCH_TRANSCRIPTS more transcripts.
import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { CheckpointManager } from "../../dist/index.js";
import { readJsonLines, realData } from "../../__test__/support/real-data.mjs";
import { scratchFolder } from "../../__test__/support/scratch.mjs";
import { bytes, median, ms, table, time } from "../measure.mjs";

const { RETREAD_BENCH_PYTHON: python, RETREAD_BENCH_TRANSCRIPTS: more } = process.env;
const given = ["pi-large-session.jsonl", "claude/937c6e6b-27e7-4edd-86f1-ad28f9731841.jsonl"].map(realData);
given.filter(({ skip }) => skip).forEach(({ skip }) => console.log(skip));
const transcripts = given.filter(({ skip }) => !skip).map(({ path }) => path);
transcripts.push(...(more ? readdirSync(more).map((name) => join(more, name)) : []));

const PEER = `import json, sys, pathlib
from claude_file_recovery.core.scanner import scan_session
from claude_file_recovery.core.reconstructor import reconstruct_file_at
before = [op for op in scan_session(pathlib.Path(sys.argv[1])) if op.file_path == sys.argv[2] and op.timestamp < sys.argv[3]]
print(json.dumps(reconstruct_file_at(before, len(before) - 1) if before else None))`;

const blocksOf = (line) => (Array.isArray(line.message?.content) ? line.message.content : []);

/** Each line that shows a whole file, with what it shows and the same line without that. */
function* sights(lines) {
  const calls = new Map(lines.flatMap(blocksOf).map((block) => [block.id, block.arguments ?? block.input]));
  for (const [index, line] of lines.entries()) {
    const { message, toolUseResult: { file, originalFile, originalFileContents, ...rest } = {} } = line;
    const [first] = blocksOf(line);
    const call = message?.toolCallId ?? first?.tool_use_id;
    const { path, file_path, offset, limit } = (call && calls.get(call)) ?? {};
    const sight = (content, hidden) => ({
      index,
      call,
      path: path ?? file_path,
      content,
      hidden: { ...line, ...hidden },
    });
    if (
      message?.toolName === "read" &&
      !message.isError &&
      !offset &&
      !limit &&
      !/Use offset=\d+.*$/.test(first.text)
    ) {
      yield sight(first.text, { message: { ...message, isError: true, content: [] } });
    } else if (file?.startLine === 1 && file.numLines === file.totalLines) {
      const failed = { ...first, is_error: true, content: "" };
      yield sight(file.content, { toolUseResult: undefined, message: { ...message, content: [failed] } });
    } else if (originalFile || originalFileContents) {
      yield sight(originalFile || originalFileContents, { toolUseResult: rest });
    }
  }
}

async function withImport(file, work) {
  const manager = new CheckpointManager({ dir: scratchFolder(), durability: "normal" });
  const steps = await manager.listCheckpoints((await manager.importSession(file)).sessionId);
  return work(manager, steps).finally(() => manager.close());
}

const hiding = table("One sight hidden at a time", [
  "",
  "Sights",
  "Right",
  "Wrong, marked",
  "Wrong, unmarked",
  "No answer",
]);
for (const transcript of transcripts) {
  const lines = readJsonLines(transcript);
  const cwd = lines.find((line) => line.cwd).cwd;
  const [ours, theirs] = [0, 1].map(() => ({ right: 0, marked: 0, unmarked: 0, none: 0 }));
  const file = join(scratchFolder(), basename(transcript));
  for (const { index, call, path, content, hidden } of sights(lines)) {
    if (/^[/~]/.test(path) && !path.startsWith(cwd)) continue;
    writeFileSync(file, lines.map((line, at) => `${JSON.stringify(at === index ? hidden : line)}\n`).join(""));
    const judge = (answer, isMarked) =>
      (answer ?? null) === null ? "none" : answer === content ? "right" : isMarked ? "marked" : "unmarked";
    await withImport(file, async (manager, steps) => {
      const { messages } = await manager.getStateAt(steps.at(-1).checkpointId);
      // The first checkpoint has no message, so this is the one before the result.
      const before = steps[messages.findIndex(({ toolCallId }) => toolCallId === call)];
      const found = await manager.fileAt(before.checkpointId, path).catch(() => ({}));
      ours[judge(found.content, found.grade !== "exact")]++;
    });
    if (python && hidden.sessionId) {
      const asked = lines.find((line) => blocksOf(line).some(({ id }) => id === call)).timestamp;
      theirs[judge(JSON.parse(execFileSync(python, ["-c", PEER, file, path, asked])), false)]++;
    }
  }
  for (const [name, counts] of Object.entries({ retread: ours, "claude-file-recovery": theirs })) {
    const [all, label] = [
      Object.values(counts).reduce((a, b) => a + b),
      `${basename(transcript).slice(0, 16)}, ${name}`,
    ];
    const right = `${counts.right} (${Math.round((100 * counts.right) / all)}%)`;
    if (all > 0) hiding(label, all, right, counts.marked, counts.unmarked, counts.none);
  }
}

const columns = ["", "Edits and writes", "Exact", "Likely", "Not known whole", "First answer", "Next", "Kept"];
const whole = table("With nothing hidden", columns);
for (const transcript of transcripts) {
  const [counts, firsts, nexts] = [{ exact: 0, likely: 0, unknown: 0 }, [], []];
  let kept;
  for (let round = 0; round < 5; round++) {
    await withImport(transcript, async (manager, steps) => {
      const ask = () => manager.diffFiles(steps[0].checkpointId, steps.at(-1).checkpointId);
      const size = async () => (await manager.status()).bytes;
      const before = await size();
      firsts.push(await time(ask));
      nexts.push(await time(ask));
      const writes = steps.filter(({ summary }) => round === 0 && /^(edit|multiedit|write) .*✓$/i.test(summary));
      for (const { parentId, checkpointId } of writes) {
        const [change] = await manager.diffFiles(parentId, checkpointId);
        if (change) counts[change.grade]++;
      }
      kept = (await size()) - before;
    });
  }
  const all = Object.values(counts);
  const label = basename(transcript).slice(0, 16);
  whole(label, all[0] + all[1] + all[2], ...all, ms(median(firsts)), ms(median(nexts)), bytes(kept));
}
