// Import, the command line and questions, on a usual session and on very long ones.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { sessionText } from "../../__test__/support/pi-sessions.mjs";
import { cleanEnv, retread as command } from "../../__test__/support/processes.mjs";
import { folderBytes, scratchProject, storeOf } from "../../__test__/support/scratch.mjs";
import retread from "../../index.js";
import { bytes, contest, ms, table, time } from "../measure.mjs";
import { longSession, madeUpMessages } from "../runs.mjs";

async function measure(messages) {
  const project = scratchProject({ "run.jsonl": sessionText(messages) });
  const [path, figures] = [join(project, "run.jsonl"), {}];
  const rounds = messages.length > 20_000 ? 3 : 5;
  /** Each call gets a manager that has read nothing yet. */
  const cold =
    (work, dir = () => storeOf(project)) =>
    async () => {
      const manager = new retread.CheckpointManager({ dir: dir() });
      return time(() => work(manager)).finally(() => manager.close());
    };
  const library = async (name, work) => (figures[name] = ms((await contest(rounds, cold(work)))[0]));
  const byCommand = async (...args) => {
    const run = () => time(() => assert.equal(command(project, args).status, 0));
    const [ours, bare] = await contest(2 * rounds + 1, run, () =>
      time(() => spawnSync(process.execPath, ["-e", "0"], { env: cleanEnv(project) })),
    );
    figures[`\`retread ${args.join(" ")}\`, beyond \`node -e 0\``] = ms(ours - bare);
  };

  const [importing] = await contest(
    rounds,
    cold(
      (manager) => manager.importSession(path),
      () => storeOf(scratchProject()),
    ),
  );
  figures.Import = `${ms(importing)}, ${bytes((statSync(path).size / importing) * 1000)} a second`;
  command(project, ["import", path]);
  figures["On disk"] = `${bytes(folderBytes(storeOf(project)))} of ${bytes(statSync(path).size)}`;
  await library("Import again", (manager) => manager.importSession(path));
  await library("`buildTimeline`", (manager) => new retread.TimelineManager(manager).buildTimeline("pi-run"));
  await library("`history` of /usage/cost", (manager) => manager.history("pi-run", "/usage/cost"));
  await library("`history` of /messages/500/role", (manager) => manager.history("pi-run", "/messages/500/role"));
  await library("`search`", (manager) => manager.search("file42.ts"));
  for (const args of [
    ["summary"],
    ["context"],
    ["show"],
    ["show", "457"],
    ["diff"],
    ["blame", "/usage/cost"],
    ["search", "file42.ts"],
    ["verify"],
  ])
    await byCommand(...args);
  return figures;
}

const runs = [longSession().messages, madeUpMessages(10_000), madeUpMessages(100_000)];
const results = [];
for (const messages of runs) results.push(await measure(messages));
const row = table("Long runs, with nothing cached", [
  "Messages",
  ...runs.map(({ length }) => length.toLocaleString("en")),
]);
for (const name of Object.keys(results[0])) row(name, ...results.map((figures) => figures[name]));
