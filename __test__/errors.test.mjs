// An error's code, cause and hint, in each front end.
import assert from "node:assert/strict";
import { test } from "node:test";
import { RetreadError } from "retread";
import { startViewer } from "./support/browser.mjs";
import { recordFlow, SESSION } from "./support/flows.mjs";
import { retread } from "./support/processes.mjs";
import { openManager, scratchProject } from "./support/scratch.mjs";
import { openTerminal } from "./support/terminal.mjs";

const [CAUSE, HINT] = ["Session nope not found", "`retread sessions` lists them"];

test("the library gives the hint apart and in the message, from a call and from the writer's thread", async (t) => {
  const project = scratchProject();
  const manager = await recordFlow(openManager(t, project));
  const failures = [
    [manager.history(SESSION, "nope"), "INVALID_ARGUMENT", /^Write it like/],
    [manager.saveCheckpoint("s", { event: "A", state: 1, workspace: "/" }), "UNSAFE_PATH", /^Use a project's folder$/],
  ];
  const check = ([call, code, hint]) =>
    assert.rejects(call, (error) => {
      assert.ok(error instanceof RetreadError);
      assert.deepEqual([error.code, error.cause], [code, undefined]);
      assert.match(error.hint, hint);
      return error.message.endsWith(`. ${error.hint}`);
    });
  await Promise.all(failures.map(check));
  await assert.rejects(manager.getStateAt("A: b"), { message: "Checkpoint A: b not found", hint: undefined });
});

test("a terminal shows the hint on its own line, and a pipe gets one line", async (t) => {
  const project = scratchProject();
  assert.equal(retread(project, ["use", "nope"]).stderr, `error: ${CAUSE}. ${HINT}\n`);
  const terminal = openTerminal(t, project, ["use", "nope"]);
  await terminal.exit();
  assert.deepEqual(terminal.text().split("\n", 2), [`error: ${CAUSE}`, `hint: ${HINT}`]);
});

test("the viewer's server answers with the error as JSON", async (t) => {
  const project = scratchProject();
  await recordFlow(openManager(t, project));
  const { address, stop } = await startViewer(project);
  t.after(stop);
  const response = await fetch(address.replace("/?", "/api/start?session=nope&"));
  assert.deepEqual([response.status, await response.json()], [404, { code: "NOT_FOUND", cause: CAUSE, hint: HINT }]);
});
