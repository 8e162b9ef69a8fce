// Importing a made-up history of Codex and of opencode, beside agentsview.
import assert from "node:assert/strict";
import { mkdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { THREAD, event, rollout, rolloutPath } from "../../__test__/support/codex-rollouts.mjs";
import { exported } from "../../__test__/support/opencode-sessions.mjs";
import { bin } from "../../__test__/support/processes.mjs";
import { scratchFolder, scratchProject, writeFiles } from "../../__test__/support/scratch.mjs";
import { bytes, median, ms, table, timedRun } from "../measure.mjs";
import { textMaker } from "../runs.mjs";

const SIZE = 1e6 * Number(process.env.RETREAD_TEST_MEGABYTES ?? 100);
const [TURNS, CALLS] = [10, 15];
const text = textMaker(3);
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
/** npm does not have it: `pip install agentsview`. */
const agentsview = process.env.RETREAD_TEST_AGENTSVIEW;

/** As Codex does, it writes a command's output twice. */
function codexHistory(home, cwd) {
  let [size, sessions] = [0, 0];
  while (size < SIZE) {
    const id = `${String(sessions++).padStart(8, "0")}${THREAD.slice(8)}`;
    const thread = rollout({ id, cwd, header: { base_instructions: { text: text(20_000) } } });
    for (let turn = 0; turn < TURNS; turn++) {
      thread.ask(text(200));
      for (let call = 0; call < CALLS; call++) {
        const [key, printed] = [`call_${turn}_${call}`, text(2000)];
        const item = { type: "CommandExecution", id: key, aggregated_output: printed, status: "completed" };
        thread.think(text(1000)).run(key, text(200)).spend().add(event("item_completed", { item }));
        thread.output(key, `Exit code: 0\nOutput:\n${printed}`);
      }
      thread.answer(text(900));
    }
    writeFiles(home, { [rolloutPath(id)]: thread.text() });
    size += statSync(join(home, rolloutPath(id))).size;
  }
  return { size, sessions };
}

const opencodeHistory = (generation) => (home, directory) => {
  mkdirSync(join(home, ".local/share/opencode"), { recursive: true });
  const file = join(home, ".local/share/opencode/opencode.db");
  const db = new Database(file);
  const [sessionTable, messageTable] = generation === 1 ? ["session", "message"] : ["session_v2", "session_message"];
  db.exec(`PRAGMA synchronous = OFF;
    CREATE TABLE ${sessionTable} (id PRIMARY KEY, project_id, directory, time_created INTEGER, time_updated INTEGER, title, parent_id, fork_session_id);
    CREATE TABLE project (id, worktree);
    CREATE TABLE ${messageTable} (id PRIMARY KEY, session_id, type, seq INTEGER, time_created INTEGER, time_updated INTEGER, data);
    CREATE INDEX by_session ON ${messageTable} (session_id, ${generation === 1 ? "time_created, id" : "seq"});
    CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_created INTEGER, time_updated INTEGER, data);
    CREATE INDEX by_message ON part (message_id, id);
    CREATE INDEX parts_by_session ON part (session_id)`);
  const insert = (name, ...values) => db.prepare(`INSERT INTO ${name} VALUES (${values.map(() => "?")})`).run(values);
  const addSession = db.transaction((id, first) => {
    const tool = () => ({ name: "bash", input: { command: text(200) }, output: text(2000) });
    const turn = () => [
      { prompt: text(200) },
      ...many(CALLS, () => ({ text: text(200), tools: [tool()] })),
      { text: text(900) },
    ];
    const steps = many(TURNS, turn)
      .flat()
      .map((step, index) => ({ ...step, second: first + index }));
    insert(sessionTable, id, "project", directory, 0, 0, null, null, null);
    for (const [index, { parts = [], ...rest }] of exported(generation, steps).messages.entries()) {
      const [info, key] = [rest.info ?? rest, `${id}_${index}`];
      insert(messageTable, key, id, info.type, index, info.time.created, 0, JSON.stringify(info));
      parts.forEach((part, place) => insert("part", `${key}_${place}`, key, id, 0, 0, JSON.stringify(part)));
    }
  });
  let sessions = 0;
  while (statSync(file).size < SIZE) addSession(`ses_${sessions}`, 1000 * sessions++);
  db.close();
  return { size: statSync(file).size, sessions };
};

const columns = ["", "History", "First import", "A second", "Goal", "Nothing changed", "agentsview"];
const row = table("`retread import`, with its search index, beyond Node's start", columns);
for (const [name, make] of [
  ["Codex", codexHistory],
  ["opencode 1", opencodeHistory(1)],
  ["opencode 2", opencodeHistory(2)],
]) {
  const [home, cwd] = [scratchFolder(), scratchProject()];
  const { size, sessions } = make(home, cwd);
  const env = { HOME: home, XDG_DATA_HOME: join(home, ".local/share"), AGENTSVIEW_NO_DAEMON: "1" };
  const run = (...words) => timedRun(words, { cwd, env });
  const anew = (folder, ...words) => (rmSync(join(home, folder), { recursive: true, force: true }), run(...words));
  const rounds = many(3, () => [
    run(process.execPath, "-e", "0"),
    anew(".local/share/retread", process.execPath, bin, "import"),
    run(process.execPath, bin, "import"),
    agentsview && anew(".agentsview", agentsview, "sync"),
  ]);
  const listed = JSON.parse(run(process.execPath, bin, "--json", "sessions").output);
  assert.equal(listed.filter(({ checkpoints }) => checkpoints === 1 + TURNS * (2 + 2 * CALLS)).length, sessions);
  if (agentsview) assert.match(rounds[0][3].output, new RegExp(`Database: ${sessions} sessions`));
  const of = (place, figure) => median(rounds.map((round) => round[place][figure]));
  const ours = (place, figure) => of(place, figure) - of(0, figure);
  const rate = (1000 * size) / ours(1, "clock");
  const both = (figureOf) => `${ms(figureOf("clock"))}, ${ms(figureOf("cpu"))} of CPU`;
  const [goal, peer] = [`100 MB${rate < 1e8 ? " (missed)" : ""}`, agentsview ? both((it) => of(3, it)) : ""];
  row(
    name,
    bytes(size),
    both((it) => ours(1, it)),
    bytes(rate),
    goal,
    ms(ours(2, "clock")),
    peer,
  );
}
