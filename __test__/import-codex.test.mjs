import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { THREAD, event, rollout, rolloutPath } from "./support/codex-rollouts.mjs";
import { countsOf, expectedCounts, lastState, totalTokens } from "./support/counts.mjs";
import { retread, retreadJson } from "./support/processes.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager, scratchFolder, scratchProject, writeFiles } from "./support/scratch.mjs";
import { storyOf } from "./support/story.mjs";

const [SECOND, THIRD, FOURTH] = [2, 3, 4].map((last) => THREAD.slice(0, -1) + last);
const data = realData("codex");

/** A project, and a home in which Codex has the files that `make` gives for it. */
function withHome(make) {
  const [project, home] = [scratchProject(), scratchFolder()];
  writeFiles(home, make(project));
  const options = { env: { HOME: home } };
  return { project, home, options, json: (...args) => retreadJson(project, args, options) };
}
const summaries = async (manager, session, branch) =>
  (await manager.listCheckpoints(session, { branch })).slice(1).map(({ summary }) => summary);

for (const name of ["cart", "code-mode", "lifecycle", "v0.130", "v0.29"]) {
  test(`the real sessions of ${name} have the expected messages, and each token once`, data, async (t) => {
    const project = scratchProject();
    const manager = openManager(t, project);
    const { sessions } = JSON.parse(readFileSync(join(data.path, name, "expected.json")));
    for (const { file, id, parent, forkedFrom, inheritsOrdinalsBelow, nestedCalls = [], ...expected } of sessions) {
      assert.deepEqual((await manager.importSession(join(data.path, name, file))).skipped, []);
      const isRollback = inheritsOrdinalsBelow && !forkedFrom;
      const { messages } = await lastState(manager, id, isRollback ? "side-1" : "main");
      const isOwn = (message) => parent || !(forkedFrom || isRollback) || message.ownId > file.slice(-42, -6);
      const counts = countsOf(messages.filter(isOwn));
      assert.deepEqual(counts, { ...expectedCounts(expected), ...(parent && { prompts: [counts.prompts[0]] }) });
      assert.equal(messages.filter(({ isInner }) => isInner).length, 2 * nestedCalls.length);
    }
    const sum = (field) => sessions.reduce((total, { tokens }) => total + (tokens?.[field] ?? 0), 0);
    assert.deepEqual(totalTokens(project), {
      input: sum("input"),
      cachedInput: sum("cachedInput"),
      output: sum("output"),
    });
  });
}

test("a thread that Codex has compressed is found and read", () => {
  const { json } = withHome((cwd) => {
    const text = Buffer.from(rollout({ cwd }).ask("one").answer("Done").text());
    // A Zstandard frame whose one block is stored as it is.
    const frame = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0x38, 0, 0, 0]);
    frame.writeUIntLE((text.length << 3) | 1, 6, 3);
    return { [`${rolloutPath(THREAD)}.zst`]: Buffer.concat([frame, text]) };
  });
  assert.equal(json("import")[0].checkpoints, 3);
});

test("a project's threads are found unaided, archived ones too, and no other project's", () => {
  const { json } = withHome((cwd) => ({
    [rolloutPath(THREAD)]: rollout({ cwd }).ask("one").answer("Done").text(),
    [rolloutPath(SECOND).replace("sessions/2025/06/15", "archived_sessions")]: rollout({ id: SECOND, cwd })
      .ask("two")
      .answer("Done")
      .text(),
    [rolloutPath(THIRD)]: rollout({ id: THIRD }).ask("elsewhere").answer("Done").text(),
  }));
  json("import");
  const found = json("sessions").map(({ agent, title }) => `${agent} ${title}`);
  assert.deepEqual(found.toSorted(), ["codex one", "codex two"]);
});

test("what was rolled back is a side branch, and a fork shares its parent's steps", async (t) => {
  const { project, options, json } = withHome((cwd) => {
    const first = rollout({ cwd }).ask("one").answer("1");
    const after = (id, from, header) =>
      rollout({ id, cwd, firstOrdinal: from, header: { ...header, history_base: base(from) } });
    const base = (end) => ({ thread_id: THREAD, end_ordinal_exclusive: end });
    const early = first.ordinal;
    const late = first.ask("two").answer("2").ordinal;
    return {
      [rolloutPath(THREAD)]: first.ask("three").answer("3").text(),
      [rolloutPath(THREAD, SECOND)]: after(THREAD, late).ask("four").answer("4").text(),
      [rolloutPath(THREAD, THIRD)]: after(THREAD, early).ask("five").answer("5").text(),
      [rolloutPath(FOURTH)]: after(FOURTH, late, { forked_from_id: THREAD }).ask("six").answer("6").text(),
    };
  });
  json("import");
  const manager = openManager(t, project);
  const lines = await Promise.all(["main", "side-1", "side-2"].map((branch) => summaries(manager, THREAD, branch)));
  assert.deepEqual(lines.map(String), ["one,1,five,5", "one,1,two,2,four,4", "one,1,two,2,three,3"]);
  assert.equal(String(await summaries(manager, FOURTH)), "one,1,two,2,six,6");
  assert.deepEqual(totalTokens(project, options), { input: 600, cachedInput: 360, output: 30 });
});

test("a fork whose parent's file is gone keeps its own steps, and says so", async (t) => {
  const header = { history_base: { thread_id: SECOND, end_ordinal_exclusive: 9 } };
  const { home } = withHome(() => ({ [rolloutPath(THREAD)]: rollout({ header }).ask("go").answer("Done").text() }));
  const { checkpoints, skipped } = await openManager(t).importSession(join(home, rolloutPath(THREAD)));
  assert.deepEqual([checkpoints, skipped.length], [3, 1]);
  assert.match(skipped[0].reason, new RegExp(`${SECOND}, which is gone`));
});

test("a script's commands are steps, which the model never saw", async (t) => {
  const { project, json } = withHome((cwd) => ({
    [rolloutPath(THREAD)]: rollout({ cwd })
      .ask("<my_tag>typed</my_tag>")
      .custom("c", "exec", "…")
      .spend()
      .changed("exec-1", { [join(cwd, "a.txt")]: { type: "add", content: "a\n" } })
      .inner(2, "exit 3", "failed")
      .output("c", "Script completed\nOutput:\nExit code: 1")
      .answer("Done")
      .text(),
  }));
  json("import");
  assert.deepEqual(
    (await storyOf(t, project, THREAD)).map((step) => step.replace(" [a.txt]", "")),
    [
      "<my_tag>typed</my_tag>",
      "exec",
      "apply_patch a.txt",
      "apply_patch a.txt ✓",
      "exec_command: exit 3",
      "exec_command: exit 3 failed",
      "exec ✓",
      "Done",
    ],
  );
  assert.deepEqual(
    json("context", "9").messages.map(({ role }) => role),
    ["user", "assistant", "toolResult"],
  );
});

test("a damaged line is named, an unknown one ignored, and an unknown format refused", async (t) => {
  const whole = rollout().ask("go").add({ type: "news", payload: {} }, event("news")).answer("Done").text();
  const folder = scratchFolder();
  writeFiles(folder, {
    "damaged.jsonl": whole.replace("\n", '\n{"timestamp":\n'),
    "future.jsonl": whole.replace('"paginated"', '"sharded"'),
  });
  const manager = openManager(t);
  await assert.rejects(manager.importSession(join(folder, "future.jsonl")), /format "sharded"/);
  const { checkpoints, skipped } = await manager.importSession(join(folder, "damaged.jsonl"));
  assert.deepEqual([checkpoints, skipped.map(({ line }) => line)], [3, [2]]);
});

test("init adds to the person's hooks, and --remove leaves just theirs", () => {
  const own = { hooks: { Stop: [{ hooks: [{ type: "command", command: "make lint" }] }] } };
  const text = `${JSON.stringify(own, null, 4)}\n`;
  const project = scratchProject({ ".codex/hooks.json": text });
  const file = join(project, ".codex/hooks.json");
  assert.match(retread(project, ["init", "codex"]).stdout, /two questions/);
  const [theirs, ours] = JSON.parse(readFileSync(file)).hooks.Stop;
  assert.deepEqual([theirs, ours.hooks[0].command.endsWith(" hook codex")], [own.hooks.Stop[0], true]);
  assert.deepEqual(retreadJson(project, ["init", "codex"]).changed, []);
  retread(project, ["init", "codex", "--remove"]);
  assert.equal(readFileSync(file, "utf8"), text);
  rmSync(file);
  assert.deepEqual(retreadJson(project, ["status"]).skippedHooks, []);
});
