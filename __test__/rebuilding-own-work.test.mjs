// The real pi does seeded work that nobody records, and a person adds lines before, between and after its turns. No revert
// may lose one of those in silence. SEED and RUNS choose other work, and more.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { preparePi } from "./support/pi.mjs";
import { bash, edit, importedRun, read, turn, write } from "./support/unrecorded.mjs";
import { repository } from "./support/workspace.mjs";

const lines = (name) => [1, 2, 3, 4, 5, 6].map((number) => `${name} <${number}>\n`).join("");
const FILES = { "a.js": lines("a"), "lib/b.js": lines("b"), "lib/c.js": lines("c") };
const TOOLS = {
  "tools/layout.sh": "find . -name '*.js' -exec sed -i 's/>$/>;/' {} +\n",
  "tools/rename.sh": "find . -name '*.js' -exec sed -i 's/<2>/<two>/' {} +\n",
};

const path = fc.constantFrom(...Object.keys(FILES), "new.js", "core/b.js");
const onFile = (file) => [
  `sed -i 's/<3>/<3> sed/' ${file}`,
  `perl -pi -e 's/<4>/<4> perl/' ${file}`,
  `echo more >> ${file}`,
  `cp ${file} saved && echo broken > ${file} && mv saved ${file}`,
  `node -e "fs.appendFileSync('${file}', 'node\\n')"`,
];
const command = fc.oneof(
  path.chain((file) => fc.constantFrom(...onFile(file))),
  fc.tuple(fc.constantFrom("mv", "git mv", "cp"), path, path).map((words) => words.join(" ")),
  fc.constantFrom("sh tools/layout.sh", "sh tools/rename.sh", "mv lib core", "mv core lib", "node --test"),
  fc.constantFrom("git status", "git diff", "git add -A && git commit -m work", "git stash; ls; git stash pop"),
);
const move = fc.oneof(
  { weight: 4, arbitrary: command.map((line) => [bash(line)]) },
  path.map((file) => [read(file)]),
  path.map((file) => [read(file), edit(file, "<1>", "<1> edit")]),
  path.map((file) => [edit(file, "<5>", "<5> edit")]),
  fc.constant([write("new.js", lines("new"))]),
);
const byHand = fc.subarray([0, 1, 2, 3]);
const turnOfWork = fc.array(move, { minLength: 2, maxLength: 5 }).map((moves) => moves.flat());
const works = fc.record({
  turns: fc.tuple(turnOfWork, turnOfWork),
  edits: fc.tuple(byHand, byHand, byHand),
  commits: fc.boolean(),
});

for (const [index, work] of fc
  .sample(works, { seed: Number(process.env.SEED ?? 7), numRuns: Number(process.env.RUNS ?? 6) })
  .entries()) {
  test(`a revert loses no line of the person's in silence, in run ${index}`, async (t) => {
    const project = repository(t, { ...FILES, ...TOOLS });
    project.sh("git config user.name t && git config user.email t@t");
    const addLines = (round) => {
      const files = project.sh("find . -name '*.js' | sort").trim().split("\n");
      for (const at of work.edits[round].filter((at) => files[at]))
        project.sh(`echo mine-${round}-${at} >> ${files[at]}`);
    };
    const ownLines = () => new Set(project.sh("grep -rh --exclude-dir=.git mine- .; true").match(/mine-\d-\d/g));
    addLines(0);
    const script = [turn("tidy", ...work.turns[0]), turn("more", ...work.turns[1])];
    const { json, run, work: goOn } = await importedRun(t, preparePi, project, script);
    // git keeps only seconds, and a scripted turn takes less.
    if (work.commits) project.sh("sleep 1 && git add -A && git commit -qm mine --allow-empty");
    addLines(1);
    await goOn("more", ["-c"]);
    addLines(2);
    const [before, steps] = [ownLines(), json("log")];
    const [first, second] = json("log", "--prompts").map((prompt) => prompt.index + 1);
    const results = steps.filter(({ summary }) => summary.endsWith("✓")).map((step) => step.index + 1);
    for (const range of [
      `${first}..${steps.length}`,
      `${second}..${steps.length}`,
      `${first}..${second - 1}`,
      ...results,
    ]) {
      const { stdout } = run("revert", range);
      const lost = [...before].filter((line) => !ownLines().has(line));
      const calls = work.turns.map((calls) => calls.map(({ name, args }) => args.command ?? `${name} ${args.path}`));
      if (!stdout.includes("this takes back")) {
        assert.deepEqual(lost, [], `revert ${range} of ${JSON.stringify({ ...work, turns: calls })}:\n${stdout}`);
      }
      if (stdout.includes("To go back")) json("restore", "--undo");
    }
  });
}
