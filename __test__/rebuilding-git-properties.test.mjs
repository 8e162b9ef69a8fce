// The real pi and a person both use git in seeded ways, and nobody records it. Each step's files are compared with what
// was on the disk. SEED and RUNS choose other work, and more.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { preparePi } from "./support/pi.mjs";
import { scratchFolder } from "./support/scratch.mjs";
import { bash, edit, importedRun, read, write } from "./support/unrecorded.mjs";
import { repository, shell } from "./support/workspace.mjs";

const NAMES = ["a.js", "b.js"];
const [TURNS, MOVES] = [3, 3];
// Each move has a line of its own, far enough from the others' for a merge.
const TEXT = Array.from({ length: 60 }, (_, line) => `<${line}>\n`).join("");
const PULL = "git pull --rebase origin main";
const BY_EITHER = [
  "git commit -am work",
  "git add -A && git commit -m work",
  "git checkout -B topic",
  `git stash && ${PULL} && git stash pop`,
  `${PULL} --autostash`,
];
// git's log does not tell what kind of reset a person made, so only the agent resets.
const BY_AGENT = [...BY_EITHER, "git reset HEAD~", "git reset --hard HEAD~"];

const file = fc.constantFrom(...NAMES);
const change = (path, line) => [read(path), edit(path, `<${line}>`, `<${line}> agent`)];
/** Each gives the calls, for the line that it may change. */
const byAgent = fc.oneof(
  { weight: 3, arbitrary: file.map((path) => (line) => change(path, line)) },
  fc.constant(() => [write("new.js", "new\n")]),
  { weight: 3, arbitrary: fc.constantFrom(...BY_AGENT).map((command) => () => [bash(command)]) },
  file.map((path) => () => [bash(`git checkout -- ${path}`)]),
  file.map((path) => (line) => [
    bash("git stash"),
    ...change(path, line),
    bash("git commit -am fix"),
    bash("git stash pop"),
  ]),
  fc.constant(() => [bash("git stash -q"), bash("node --test"), bash("git stash pop -q")]),
);
const turn = fc.record({
  moves: fc.array(byAgent, { minLength: MOVES, maxLength: MOVES }),
  byTeam: file,
  byPerson: fc.array(fc.constantFrom(...BY_EITHER, ...NAMES, ...NAMES), { maxLength: 2 }),
});

const options = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 3) };
for (const [index, turns] of fc.sample(fc.tuple(...Array(TURNS).fill(turn)), options).entries()) {
  test(`git moves no work to another step, in run ${index}`, async (t) => {
    const [project, team] = [repository(t, Object.fromEntries(NAMES.map((name) => [name, TEXT]))), scratchFolder()];
    project.sh(`git config user.name t && git config user.email t@t && git remote add origin ${team}`);
    project.sh(`git commit -qm second --allow-empty && git clone -q . ${team} && sleep 1`);
    // The person's own lines cannot always be dated.
    const plain = (text) => text?.replaceAll(" mine", "");
    const [paths, truths, told] = [[...NAMES, "new.js"], [], []];
    const meanwhile = () =>
      truths.push(paths.map((path) => (existsSync(join(project.root, path)) ? plain(project.read(path)) : undefined)));
    const script = turns.map(({ moves }, nth) => {
      const calls = moves.flatMap((move, at) => move(18 * nth + 3 * at));
      const steps = [...calls.map((call) => ({ tools: [call] })), { text: "Done." }];
      return { match: nth ? `job ${nth}` : "tidy", steps: steps.map((step) => ({ ...step, meanwhile })) };
    });
    const { json, manager, work } = await importedRun(t, preparePi, project, script);
    for (const [nth, { byTeam, byPerson }] of [...turns.entries()].slice(1)) {
      shell(team, `sed -i 's/<${18 * nth + 9}>/& team/' ${byTeam} && git commit -qam team`);
      const line = (move, at) =>
        NAMES.includes(move) ? `sed -i 's/<${18 * nth + 12 + 3 * at}>/& mine/' ${move}` : move;
      // git keeps only seconds, and a scripted turn takes less.
      told.push(`before job ${nth}: ${byPerson.join("; ")}`);
      project.sh(["sleep 1", ...byPerson.map(line), "sleep 1"].join("\n"));
      await work(`job ${nth}`, ["-c"]);
    }
    // The model is asked after each prompt and each result.
    const steps = json("log").filter((step, at, all) => at > 0 && at % 2 === 1 && at < all.length - 1);
    assert.equal(steps.length, truths.length);
    const wrong = [];
    for (const [at, { checkpointId, index: position }] of steps.entries()) {
      for (const [column, path] of paths.entries()) {
        const { content, grade } = await manager
          .fileAt(checkpointId, path)
          .catch(({ message }) => ({ grade: message }));
        const marks = (text) => text?.match(/<\d+> \w+|^new/g)?.join() ?? "-";
        if (!grade.includes("unknown") && plain(content) !== truths[at][column]) {
          wrong.push(`#${position + 1} ${path}: ${marks(plain(content))} for ${marks(truths[at][column])}`);
        }
      }
    }
    const calls = steps.map((step) => `${step.index + 1} ${step.summary}`);
    assert.ok(wrong.length === 0, [...wrong, ...told, ...calls].join("\n"));
  });
}
