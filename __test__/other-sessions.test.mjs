// A second session works in the project between two turns of the first.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startViewer } from "./support/browser.mjs";
import { connect } from "./support/mcp.mjs";
import { preparePi } from "./support/pi.mjs";
import { bash, edit, importedRun, read, transcriptIn, turn, write } from "./support/unrecorded.mjs";
import { repository } from "./support/workspace.mjs";

const FILES = { "a.js": "one\ntwo\n", "b.js": "one\ntwo\n", "check.sh": "! grep -q broken b.js\n" };
const WAYS = {
  "an edit": [[read("b.js"), edit("b.js", "one", "broken")], /edit b\.js/],
  "a script": [[bash(`node -e "f = 'b' + '.js'; fs.writeFileSync(f, 'broken\\\\ntwo\\\\n')"`), read("b.js")], /bash/],
};

for (const [way, [calls, summary]] of Object.entries(WAYS)) {
  test(`what another session did by ${way} is not the person's, though it was not imported`, async (t) => {
    const check = bash("sh check.sh");
    const script = [
      turn("tidy", read("b.js"), check),
      turn("aside", ...calls),
      turn("onward", read("b.js"), check),
      turn("end", write("c.js", "c\n")),
    ];
    const { agent, json, root, run, sh } = await importedRun(t, preparePi, repository(t, FILES), script);
    const [{ sessionId }, first] = [json("summary"), transcriptIn(agent.home)];
    await agent.run(root, "aside");
    sh("echo mine >> b.js");
    await agent.run(root, "onward", ["--session", first]);
    const [broken, untouched, mine] = json("blame", "b.js");
    const other = json("sessions").find((session) => session.sessionId !== sessionId).sessionId;
    const { checkpointId, index } = json("--session", other, "log").findLast((step) => summary.test(step.summary));
    assert.deepEqual([broken.sourceSession, broken.sourceId, broken.isByPerson], [other, checkpointId, false]);
    assert.deepEqual([untouched.isFromStart, mine.isByPerson, mine.sourceSession], [true, true, undefined]);
    assert.equal(json("summary").sessionId, sessionId);

    // Its own transcript does not show the file before the script.
    const isDisputed = way === "a script";
    assert.equal(broken.isDisputed ?? false, isDisputed);

    const bisect = ["bisect", "--files", "rebuilt", "--", "sh", "check.sh"];
    const found = json(...bisect);
    assert.deepEqual(found.otherEdits, [{ path: "b.js", sessionId: other, checkpointId, index, isDisputed }]);
    for (const { stdout } of [run(...bisect), run("diff", found.index + 1)]) {
      assert.ok(stdout.includes(`by session ${other.slice(0, 13)}: b.js (its #${index + 1}`), stdout);
      assert.doesNotMatch(stdout, /your own|by you/);
    }
    assert.ok(run("summary").stdout.includes(`session ${other.slice(0, 13)}, before`));
    const notes = run("restore", 2, "--files", "rebuilt", "--dry-run").stdout;
    assert.ok(notes.includes(`takes back what session ${other.slice(0, 13)} did at its #${index + 1}`), notes);

    const { ask } = await connect(t, root, agent.env);
    assert.ok((await ask("blame", { session: sessionId, path: "b.js" })).includes(`session ${other} #${index + 1}`));
    const { address, stop } = await startViewer(root, { env: agent.env });
    t.after(stop);
    const query = new URLSearchParams({ session: sessionId, branch: "main", step: 99, path: "b.js", blame: true });
    const { stretches } = await (await fetch(`${address.replace("/?", "/api/file?")}&${query}`)).json();
    assert.ok(stretches[0].origin.summary.includes(`Session ${other.slice(0, 13)}`));
  });
}

test("an answer about an older session says that the agent has run again, and a restore names that run", async (t) => {
  const script = [turn("tidy", read("b.js"), edit("b.js", "two", "2")), turn("aside", ...WAYS["an edit"][0])];
  const { agent, json, root, run } = await importedRun(t, preparePi, repository(t, FILES), script);
  const { sessionId } = json("summary");
  const offered = (...words) => run(...words).stderr.match(/a newer session here.*: retread use (\S+)/)?.[1];
  assert.equal(offered("blame", "b.js"), undefined);
  await agent.run(root, "aside");
  const { notes } = JSON.parse(run("--json", "restore", 2, "--files", "rebuilt").stdout);
  const newer = offered("log");
  assert.deepEqual(
    notes.map(({ reason }) => reason).filter((reason) => reason.startsWith("this takes back")),
    [`this takes back what session ${newer.slice(0, 13)} did at its #6, and any edits of yours since the last step`],
  );
  assert.deepEqual([offered("blame", "b.js"), offered("--session", sessionId, "log")], [newer, undefined]);
  for (const session of [newer, sessionId]) {
    json("use", session);
    assert.equal(offered("log"), undefined);
  }
});

test("work that a later turn first shows is the other session's that did it", async (t) => {
  const script = [
    turn("tidy", read("a.js")),
    turn("aside", ...WAYS["an edit"][0]),
    turn("onward", read("b.js"), edit("b.js", "two", "2")),
  ];
  const { agent, json, root } = await importedRun(t, preparePi, repository(t, FILES), script);
  const first = transcriptIn(agent.home);
  await agent.run(root, "aside");
  await agent.run(root, "onward", ["--session", first]);
  const { sourceSession, sourceId } = json("blame", "b.js:1");
  assert.match(
    json("--session", sourceSession, "log").find((it) => it.checkpointId === sourceId).summary,
    /edit b\.js/,
  );
});

test("bisect names the other session where a later formatter takes the blame", async (t) => {
  const format = bash(`node -e "for (f of ['a', 'b']) fs.appendFileSync(f + '.js', ';')"`);
  const script = [turn("tidy", read("b.js")), turn("aside", ...WAYS["an edit"][0]), turn("onward", format)];
  const { agent, json, root, run } = await importedRun(t, preparePi, repository(t, FILES), script);
  const first = transcriptIn(agent.home);
  await agent.run(root, "aside");
  await agent.run(root, "onward", ["--session", first]);
  const { otherEdits } = json("bisect", "--files", "rebuilt", "--", "sh", "check.sh");
  assert.deepEqual(
    otherEdits.map((it) => [it.path, it.isDisputed]),
    [["b.js", false]],
  );
  // Nothing explains the other file.
  assert.match(run("bisect", "--files", "rebuilt", "--", "sh", "check.sh").stdout, /or you did\n.*by session/);
});
