import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { prepareHistory } from "./support/history.mjs";
import { prepareRecordedPi } from "./support/pi-extension.mjs";
import { answer, call, CART_RUN, result, sessionText, user } from "./support/pi-sessions.mjs";
import { retread, retreadJson } from "./support/processes.mjs";
import { openManager, scratchProject, writeFiles } from "./support/scratch.mjs";

function imported(...runs) {
  const [history, project] = [prepareHistory(), scratchProject()];
  runs.forEach((messages, number) => history.pi(project, `s${number}`, messages));
  history.ask(project, "import");
  const places = (...args) => history.ask(project, "search", ...args).map((hit) => `${hit.sessionId}:${hit.index}`);
  return { places, run: (...args) => history.run(project, "search", ...args) };
}

test("a conversation is searched by its words, and not by its keys, ids, roles or images", () => {
  const image = { role: "user", content: [{ type: "image", data: "ErrorAAAA", mimeType: "image/png" }] };
  const { places } = imported([...CART_RUN, image, call("c4", "mcp__db__query", { where: { role: "an Error" } })]);
  assert.deepEqual([places("Error"), places("db__query"), places("expected 3")], [["s0:10"], ["s0:10"], ["s0:5"]]);
  for (const noise of ["toolResult", "assistant", "oldText", "c2", "image/png"])
    assert.deepEqual(places(noise), [], noise);
});

test("lower case matches any case, and a regular expression goes by the line", () => {
  const { places, run } = imported([user("Año NUEVO"), answer("first\r\naño nuevo\r\nlast"), user("AÑO\t(nuevo)")]);
  assert.deepEqual([places("año nuevo"), places("Año"), places("año\t(")], [["s0:2", "s0:1"], ["s0:1"], ["s0:3"]]);
  assert.deepEqual(places("--regex", "^año\\snuevo$"), ["s0:2", "s0:1"]);
  assert.deepEqual(places("--regex", "año\\W+nuevo\\S|absent"), ["s0:3"]);
  assert.match(run("--regex", "(nuevo").stderr, /^error: \(nuevo is not a regular expression: unclosed group\n$/);
  assert.match(run("").stderr, /is empty/);
});

test("pages go newest first, and together have every hit once", () => {
  const turns = (count) =>
    Array.from({ length: count }, (_, number) => user(`needle ${number} ${"hay ".repeat(3000)}`));
  const { places, run } = imported(...[3, 12, 1, 2, 2, 2, 3].map(turns));
  const all = places("needle");
  assert.deepEqual([all.length, all[0], all.at(-1)], [25, "s6:3", "s0:1"]);
  assert.deepEqual(
    [1, 2, 3, 4].flatMap((page) => places("needle", "--limit", "7", "--page", `${page}`)),
    all,
  );
  assert.match(run("needle").stdout, /There is more: add --page 2/);
  assert.doesNotMatch(run("needle", "--limit", "25").stdout, /There is more/);
  assert.equal(run("needle", "--page", "3").stdout, "There is no page 3\n");
  assert.deepEqual(places("needle", "--session", "s2"), ["s2:1"]);
});

test("the index finds what reading every message does, as a session grows and goes back", async (t) => {
  const word = fc.constantFrom("alpha", "Beta", "γάμμα", "日本語", 'a"b', "c\\d", "\n", "😀", "x".repeat(20_000));
  const texts = fc.array(
    fc.array(word, { minLength: 1, maxLength: 5 }).map((words) => words.join("")),
    { minLength: 4, maxLength: 40, size: "max" },
  );
  const needles = fc.array(fc.tuple(fc.nat(), fc.nat(12), fc.integer({ min: 1, max: 9 })), { minLength: 8 });
  await fc.assert(
    fc.asyncProperty(texts, needles, async (said, cuts) => {
      const project = scratchProject();
      const manager = openManager(t, project);
      const entries = said.map((text, index) => (index % 2 ? result(`c${index}`, "bash", text) : user(text)));
      const turn = said.length - 2;
      entries[turn] = { type: "message", parentId: "e1", message: entries[turn] };
      for (const length of [said.length >> 1, turn, said.length]) {
        writeFiles(project, {
          "run.jsonl": sessionText(entries.slice(0, length).map((it, at) => (it.role ? { ...it, timestamp: at } : it))),
        });
        await manager.importSession(join(project, "run.jsonl"));
        for (const [which, start, size] of cuts) {
          const letters = [...said[which % said.length].replace(/x{9,}/g, "xxxx")];
          const needle = letters
            .slice(start % letters.length)
            .slice(0, size)
            .join("");
          const count = (holds) => said.slice(0, length).filter(holds).length;
          const found = async (text, options) => (await manager.search(text, options)).length;
          assert.equal(
            await found(needle),
            count((text) => text.includes(needle)),
            needle,
          );
          const upper = needle.toUpperCase();
          assert.equal(
            await found(upper, { ignoreCase: true }),
            count((text) => text.toUpperCase().includes(upper)),
            upper,
          );
        }
      }
      await manager.close();
    }),
    { seed: 14, numRuns: 25, endOnFailure: true },
  );
});

test("the lines that a command adds to a file are found, and what a file tool wrote is found once", async (t) => {
  const steps = [
    { tools: [{ name: "bash", args: { command: "echo $((6 * 7)) apples >> list.txt" } }] },
    { tools: [{ name: "write", args: { path: "more.txt", content: "9 pears\n" } }] },
  ];
  const [pi, project] = [
    await prepareRecordedPi(t, [{ match: "shop", steps }]),
    scratchProject({ "list.txt": "3 plums\n" }),
  ];
  await pi.run(project, "shop");
  const found = (text) => retreadJson(project, ["search", text]).map(({ index, file }) => [index, file]);
  assert.deepEqual([found("42 apples"), found("9 pears"), found("3 plums")], [[[3, "list.txt"]], [[4, undefined]], []]);
  assert.match(retread(project, ["search", "42 apples"]).stdout, /list\.txt: 42 apples/);
});

test("in a program's own states the library finds keys too, and the command does not", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  await manager.saveCheckpoint("s", { event: "STEP", state: { isError: false } });
  await manager.saveCheckpoint("s", { event: "STEP", state: { isError: true, why: "TypeError 42" } });
  const paths = (hits) => hits.map(({ path }) => path);
  assert.deepEqual(paths(await manager.search("Error")), ["/isError", "/why"]);
  assert.deepEqual(paths(await manager.search("error")), []);
  assert.deepEqual(paths(await manager.search("error \\d+", { regex: true, ignoreCase: true })), ["/why"]);
  assert.deepEqual(paths(retreadJson(project, ["search", "error"])), ["/why"]);

  for (const content of ["one\n", "one\ntwo\n"]) {
    writeFiles(project, { "a.txt": content });
    await manager.saveCheckpoint("s", { event: "STEP", state: 0, workspace: project });
  }
  assert.deepEqual(
    retreadJson(project, ["search", "--regex", "one|two"]).map(({ index, file, matched }) => [index, file, matched]),
    [[3, "a.txt", "two"]],
  );
});

test("a hit is named as other commands take it", () => {
  const { run } = imported([
    user("start"),
    answer("needle left"),
    { type: "message", parentId: "e1", message: answer("needle kept") },
  ]);
  assert.deepEqual(run("needle").stdout.match(/^ {2}\S+ . needle \w+/gm), [
    "  side-1:3 ● needle left",
    "  #3 ● needle kept",
  ]);
});
