import assert from "node:assert/strict";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agentsProject, crewProject, jsonLines, said } from "./support/crew-views.mjs";
import { CART_RUN, sessionText } from "./support/pi-sessions.mjs";
import { bin, retreadJson } from "./support/processes.mjs";
import { scratchProject, writeFiles } from "./support/scratch.mjs";
import { openTerminal } from "./support/terminal.mjs";

async function assertLeft(terminal, status) {
  const left = await terminal.exit();
  assert.deepEqual([left.status, left.isRestored], [status, true]);
  assert.ok(left.raw.lastIndexOf("\x1b[?2004l") > left.raw.lastIndexOf("\x1b[?2004h"));
}

test("the dashboard changes the config from a terminal", async (t) => {
  const { cwd, env, config } = agentsProject();
  const terminal = openTerminal(t, cwd, ["agents"], { env, columns: 60 });
  await terminal.waitFor(/❯.*scout.*fast\/one/);
  terminal.press("j \t\t\t\rbig\x1b[200~/two\x1b[201~\r");
  await terminal.waitFor(/\[Builtin 1\][^]*big\/two[^]*Saved writer/);
  terminal.press("q");
  await assertLeft(terminal, 0);
  assert.deepEqual(JSON.parse(readFileSync(config, "utf8")).agents.overrides, {
    critic: { disabled: true },
    writer: { model: "big/two" },
  });
});

test("the viewer goes into a worker, follows it, expands an entry and comes back", async (t) => {
  const { cwd, pathOf } = crewProject({ "01_plan": [said("Thinking")] });
  const terminal = openTerminal(t, cwd, ["transcript"], { columns: 200, rows: 12 });
  await terminal.waitFor(/❯.*01_plan: worker · completed/);
  terminal.press("\x1b[C");
  await terminal.waitFor(/team_1 › 01_plan[^]*❯.*Thinking/);
  appendFileSync(pathOf("01_plan"), jsonLines([said("Step one\nStep two")]));
  await terminal.waitFor(/2\/2 following[^]*❯.*Step one/);
  terminal.press("\r");
  await terminal.waitFor(/│ Step two/);
  terminal.press("h");
  await terminal.waitFor(/team_1 +1\/1/);
  terminal.press("q");
  await assertLeft(terminal, 0);
});

const signal = (name) => (_, cwd) => process.kill(Number(readFileSync(join(cwd, "pid"), "utf8")), name);
const key = (data) => (terminal) => terminal.press(data);
const WAYS_OUT = [
  ["q", key("q"), 0],
  ["Esc", key("\x1b"), 0],
  ["Ctrl-C", key("\x03"), 130],
  ["SIGTERM", signal("SIGTERM"), 143],
  ["SIGHUP", signal("SIGHUP"), 129],
];

for (const args of [["agents"], ["transcript", "run.jsonl"]]) {
  for (const [way, leave, status] of WAYS_OUT) {
    test(`${args[0]} gives the terminal back on ${way}`, async (t) => {
      const { cwd, env } = agentsProject();
      writeFiles(cwd, { "run.jsonl": sessionText(CART_RUN) });
      const program = ["sh", "-c", 'echo $$ > pid; exec "$@"', "sh", process.execPath, bin];
      const terminal = openTerminal(t, cwd, args, { env, program });
      await terminal.waitFor(/ quit/);
      leave(terminal, cwd);
      await assertLeft(terminal, status);
    });
  }
}

// The two views show an error and go on, so this takes the other user of the same screen.
test("an error gives the terminal back before it is printed", async (t) => {
  const cwd = scratchProject({ "run.jsonl": sessionText(CART_RUN) });
  retreadJson(cwd, ["import", "run.jsonl"]);
  const terminal = openTerminal(t, cwd, ["replay", "--speed", "0.001"]);
  await terminal.waitFor(/Quit/);
  retreadJson(cwd, ["rm", "pi-run"]);
  terminal.press("l");
  await assertLeft(terminal, 1);
  assert.match(terminal.text(), /error: /);
});

function threeSteps() {
  const cwd = scratchProject();
  for (const name of ["First", "Second", "Third"]) {
    writeFiles(cwd, { "a.txt": `${name} text\n` });
    retreadJson(cwd, ["snapshot", "-m", name]);
  }
  return { cwd, content: () => readFileSync(join(cwd, "a.txt"), "utf8") };
}

test("restore without a step previews the steps, and restores the one chosen or none", async (t) => {
  const { cwd, content } = threeSteps();
  const left = openTerminal(t, cwd, ["restore"]);
  await left.waitFor(/❯ #3 · Third[^]*What #3 did[^]*-Second text\s+\+Third text/);
  left.press("kq");
  await assertLeft(left, 0);
  assert.equal(content(), "Third text\n");

  const terminal = openTerminal(t, cwd, ["restore"], { rows: 16 });
  await terminal.waitFor(/❯ #3/);
  terminal.press("/nothing\r");
  await terminal.waitFor(/Nothing holds "nothing"/);
  terminal.press("/first\r\t");
  await terminal.waitFor(/❯ #1 · First[^]*back to #1[^]*-Third text\s+\+First text/);
  terminal.press("\r");
  await assertLeft(terminal, 0);
  assert.equal(content(), "First text\n");
});

test("the viewer numbers the steps, searches, and restores one after asking", async (t) => {
  const { cwd, content } = threeSteps();
  const terminal = openTerminal(t, cwd, ["transcript"]);
  await terminal.waitFor(/❯ +#3 .*Third[^]*r restore/);
  terminal.press("/ir\r");
  await terminal.waitFor(/❯ +#1 .*First/);
  terminal.press("nr");
  await terminal.waitFor(/Restore #3\?/);
  terminal.press("qNjr");
  await terminal.waitFor(/Restore #2\?/);
  terminal.press("\r");
  await assertLeft(terminal, 0);
  assert.equal(content(), "Second text\n");
});
