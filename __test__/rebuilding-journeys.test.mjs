// Seeded journeys through an unrecorded run of the real pi: the agent works, the person edits, goes back, tries another
// decision, adopts it, undoes that, and the agent carries on. SEED and RUNS choose other journeys, and more.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { preparePi } from "./support/pi.mjs";
import { finished, startRetread } from "./support/processes.mjs";
import { bash, edit, importedRun, read, turn, write } from "./support/unrecorded.mjs";
import { repository } from "./support/workspace.mjs";

const MOVES = 9;
const NAMES = ["a.js", "b.js", "c.js"];
// Each move has lines of its own, far enough from the others' for a merge.
const TEXT = Array.from({ length: 6 * (MOVES + 1) }, (_, line) => `<${line}>\n`).join("");
const KINDS = ["turn", "turn", "hand", "hand", "git", "git", "revert", "restore", "adopt", "adopt", "merge", "undo"];
const GIT = [
  "git add -A && git commit -qm work --allow-empty",
  "git commit -qam work --allow-empty",
  "git commit -qa --amend --allow-empty -m again",
  "git checkout -qB topic",
  "git stash -q && git stash pop -q || true",
];

const move = fc.record({
  kind: fc.constantFrom(...KINDS),
  file: fc.constantFrom(...NAMES),
  extra: fc.constantFrom("", "", "write", "script", "script first"),
  pick: fc.nat(99),
});
const journeys = fc.record({
  dirty: fc.subarray(NAMES),
  moves: fc.array(move, { minLength: MOVES, maxLength: MOVES }),
});

function work(prompt, place, { file, extra }) {
  const calls = [read(file), edit(file, `<${6 * place}>`, `<${6 * place}> agent-${place};`)];
  const extras = { write: [write(`new${place}.js`, "new\n")], script: [bash("node -p 1")] };
  return turn(prompt, ...(extra === "script first" ? extras.script : []), ...calls, ...(extras[extra] ?? []));
}

const options = { seed: Number(process.env.SEED ?? 3), numRuns: Number(process.env.RUNS ?? 3) };
for (const [index, { dirty, moves }] of fc.sample(journeys, options).entries()) {
  test(`each answer holds through journey ${index}`, async (t) => {
    const project = repository(t, Object.fromEntries(NAMES.map((name) => [name, TEXT])));
    const byHand = (file, place) => project.sh(`sed -i 's/<${6 * place + 3}>/& mine-${place};/' ${file}`);
    /** Each as [file, line, mark]. */
    const marks = (whose) =>
      NAMES.flatMap((file) =>
        project
          .read(file)
          .split("\n")
          .flatMap((text, at) => (text.includes(whose) ? [[file, at + 1, text.split(" ")[1]]] : [])),
      );
    dirty.forEach((file) => byHand(file, 0));
    const script = [work("tidy", 0, moves[0]), ...moves.map((it, at) => work(`job ${at + 1}.`, at + 1, it))];
    const { agent, json, root, run } = await importedRun(t, preparePi, project, script);
    const told = [`uncommitted: ${dirty}`];
    const say = (what) => `${what}\n${told.join("\n")}`;

    function rewrite(...words) {
      const before = marks("mine");
      const { stdout, stderr } = run(...words);
      told.push(`$ ${words.join(" ")}\n${stdout}${stderr}`);
      for (const [file, , mark] of before.filter(([file, , mark]) => !project.read(file).includes(mark))) {
        const isNamed = stdout.split("\n").some((line) => line.includes(file) && /\byou|its edits since/.test(line));
        assert.ok(isNamed || words.includes("--undo"), say(`${mark} went from ${file} in silence`));
      }
    }

    for (const [at, { kind, file, pick }] of moves.entries()) {
      const one = (steps) => steps[pick % steps.length].index + 1;
      told.push(`${at + 1}: ${kind} ${file}`);
      if (kind === "hand") byHand(file, at + 1);
      // git keeps only seconds.
      if (kind === "git")
        told.push(GIT[pick % GIT.length], project.sh(`sleep 1.1; ${GIT[pick % GIT.length]}; sleep 1.1`));
      if (kind === "turn") await agent.run(root, `job ${at + 1}.`, ["-c"]);
      if (kind === "revert") rewrite("revert", one(json("log").filter((it) => /^edit.*✓$/.test(it.summary))));
      if (kind === "restore") rewrite("restore", one(json("log")), "--files", "rebuilt");
      if (kind === "undo") rewrite("restore", "--undo");
      if (kind === "adopt" || kind === "merge") {
        const from = String(one(json("log", "--prompts")));
        const words = ["whatif", `w${at}`, "--from", from, "--decision", `job ${at + 1}.`, "--files", "rebuilt"];
        const { status, stderr } = await finished(startRetread(root, words, { env: agent.env }));
        assert.equal(status, 0, say(stderr));
        told.push(`from ${from}`);
        rewrite("restore", `whatif_w${at}`, ...(kind === "merge" ? ["--merge"] : []));
        json();
      }
    }

    // So that the last step has all that is on the disk.
    json("snapshot");
    const steps = json("log");
    json("goto", steps.length);
    told.push(run("log").stdout);
    for (const [file, line, mark] of marks("mine")) {
      const { isByPerson, isFromStart, isDisputed } = json("blame", `${file}:${line}`);
      assert.ok(isByPerson || isFromStart || isDisputed, say(`${mark} is put down to the agent`));
    }
    for (const [file, line, mark] of marks("agent")) {
      const blamed = json("blame", `${file}:${line}`);
      told.push(JSON.stringify(blamed));
      assert.ok(!blamed.isByPerson && !blamed.isFromStart, say(`${mark} is not put down to the agent`));
      const found = json("bisect", "--files", "rebuilt", "--", "sh", "-c", `! grep -q '${mark}' ${file}`);
      const { event, summary } = steps[found.index];
      const isBrought = event === "ROLLBACK" || event === "SNAPSHOT";
      assert.ok(
        isBrought || (found.index === blamed.index && summary.startsWith("edit")),
        say(`bisect for ${mark}: #${found.index + 1}`),
      );
    }
  });
}
