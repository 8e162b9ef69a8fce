// Each signal is raised where a person would look, and stays silent where they would call it noise.
import assert from "node:assert/strict";
import { test } from "node:test";
import { answer, call, result } from "./support/pi-sessions.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager } from "./support/scratch.mjs";
import { bash, edit, importRun, signalsOf, tool } from "./support/scripted-runs.mjs";

const spans = (signals) => signals.map(({ kind, from, to }) => `${kind} ${from}-${to}`);
const stopped = answer("", { stopReason: "aborted" });

test("a regression names the edits between, and says when it was mended", async (t) => {
  const [signal, ...others] = await signalsOf(
    t,
    "regression",
    bash("cd /shop && npm test"),
    edit("/shop/src/cart.js"),
    edit("/tmp/notes.js"),
    bash("npm test 2>&1", "boom", true),
    bash("npm test", "boom", true),
    edit("src/cart.js"),
    bash("npm test"),
  );
  assert.deepEqual([signal.from, signal.to, signal.steps, others], [3, 9, [3, 5, 9], []]);
  assert.equal(
    signal.text,
    "`npm test` passed at #4 and failed at #10, after edits to src/cart.js (#6). It passed again at #16",
  );
  assert.match(signal.command, / --session run bisect --from 4 --to 10 .*-- 'npm test'$/);
});

test("a runner's output decides where a pipe hides its status", async (t) => {
  const runners = [
    ["npx jest", "Tests:       5 passed, 5 total", "Tests:       1 failed, 4 passed, 5 total"],
    ["pnpm vitest run", " Tests  5 passed (5)", " Tests  \x1b[31m1 failed\x1b[39m | 4 passed (5)"],
    ["node --test", "✔ reports 2 errors\nℹ fail 0", "ℹ pass 4\nℹ fail 1"],
    ["npx mocha", "  5 passing (3ms)", "  4 passing (3ms)\n  1 failing"],
    ["uv run pytest -q", "5 passed, 1 xfailed in 0.1s", "1 failed, 4 passed in 0.1s"],
    ["python -m unittest", "Ran 5 tests\n\nOK", "Ran 5 tests\n\nFAILED (failures=1)"],
    ["cargo test", "test result: ok. 5 passed; 0 failed;", "test result: FAILED. 4 passed; 1 failed;"],
    ["RUST_LOG=1 timeout 60 cargo build", "    Finished", "error[E0308]: mismatched types"],
    ["go test ./...", "ok  \tshop\t0.1s", "--- FAIL: TestCart\nFAIL\tshop\t0.1s"],
    ["npx tsc --noEmit", "", "a.ts(1,1): error TS2322: No."],
    ["bundle exec rspec", "5 examples, 0 failures", "5 examples, 1 failure"],
    ["./mvnw verify", "Failures: 0, Errors: 0\nBUILD SUCCESS", "BUILD FAILURE"],
    ["make", "cc -o shop", "make: *** [shop] Error 1"],
    ["node test.js", "", "AssertionError [ERR_ASSERTION]: 0 == 3"],
  ];
  for (const [command, good, bad] of runners) {
    const first = [bash(`${command} 2>&1 | tail -20`, good), edit("a.js")];
    const broken = await signalsOf(t, "regression", ...first, bash(`${command} 2>&1 | tail -5`, bad));
    assert.deepEqual(spans(broken), ["regression 3-7"], command);
    assert.deepEqual(
      await signalsOf(t, "regression unverified", ...first, bash(`${command} | tail`, good)),
      [],
      command,
    );
  }
});

test("what only looks like a regression is none", async (t) => {
  const cases = {
    "a search": [bash("grep x a.js"), edit("a.js"), bash("grep x a.js", "", true)],
    "a commit": [bash("git commit -m x"), edit("a.js"), bash("git commit -m x", "", true)],
    "another folder": [bash("cd a && npm test"), edit("a.js"), bash("cd b && npm test", "", true)],
    "no error to find": [bash("npm test"), edit("a.js"), bash("npm test | grep -i error", "", true)],
    "a pass that a filter made up": [bash("npm test | grep cart"), edit("a.js"), bash("npm test", "", true)],
    "stopped by the person": [bash("npm test"), edit("a.js"), bash("npm test", "", true), stopped],
    refused: [bash("npm test"), edit("a.js"), bash("npm test", "This command requires approval", true)],
    "a pass without the work": [bash("git stash && npm test; git stash pop"), edit("a.js"), bash("npm test", "", true)],
    "only written down": [bash("cat > x <<'E'\nnpm test\nE"), edit("a.js"), bash("npm test", "", true)],
  };
  for (const [name, steps] of Object.entries(cases))
    assert.deepEqual(await signalsOf(t, "regression", ...steps), [], name);
  const program = [bash("node shop.js"), edit("a.js"), bash("node shop.js", "", true)];
  assert.deepEqual(spans(await signalsOf(t, "regression", ...program)), ["regression 3-7"]);
});

test("a timer or an echoed status hides no regression", async (t) => {
  const logged = (status) => bash("npm test > out.log 2>&1; echo $?", `${status}\n`);
  for (const [good, bad] of [
    [bash("npm test"), bash("timeout 60 npm test", "", true)],
    [logged(0), logged(1)],
  ])
    assert.deepEqual(spans(await signalsOf(t, "regression", good, edit("a.js"), bad)), ["regression 3-7"]);
});

test("a run that ends with a failing check says so first, unless one of its sort has passed since", async (t) => {
  const failed = [bash("git reset --hard"), edit("a.js"), bash("npm test", "", true)];
  const [first] = await signalsOf(t, "unverified destructive", ...failed, bash("npm run lint"));
  assert.equal(first.text, "`npm test` failed at #8, and has not passed since");
  assert.deepEqual(await signalsOf(t, "unverified", ...failed, bash("npx jest")), []);
});

test("a loop is the same call with nothing changed, and failures come in a row", async (t) => {
  const [failing, read] = [
    (ms) => bash("npm test", `1 failed in ${ms}ms`, true),
    () => tool("read", { path: "a" }, "a"),
  ];
  const found = async (...steps) => spans(await signalsOf(t, "loop failures", ...steps));
  assert.deepEqual(await found(failing(1), failing(22), failing(3)), ["loop 3-7"]);
  assert.deepEqual(await found(read(), bash("ls"), read(), bash("pwd"), read()), ["loop 3-11"]);
  assert.deepEqual(await found(failing(1), edit("a"), failing(1), edit("a"), failing(1)), []);
  assert.deepEqual(await found(read(), read(), bash("sed -i s/a/b/ a"), read()), []);
  assert.deepEqual(await found(read(), read(), "once more", read()), []);
  assert.deepEqual(await found(...["1%", "2%", "3%"].map((output) => bash("tail log", output))), []);
  assert.deepEqual(await found(...["a", "b", "c"].map((name) => bash(name, "", true))), ["failures 3-7"]);
  assert.deepEqual(await found(bash("a", "", true), bash("b", "", true), read(), bash("c", "", true)), []);
  const looks = ["a", "b", "c"].map((name) => call(name, "read", { path: name }).content[0]);
  const atOnce = [{ ...call(), content: looks }, ...looks.map(({ id }) => result(id, "read", "ENOENT", true))];
  assert.deepEqual(await found(atOnce), []);
  assert.deepEqual(await found(...["a", "b", "c"].map((word) => bash(`grep ${word} x`, "Exit code 1", true))), []);
  assert.deepEqual(await found(...[1, 2, 3].map(() => tool("BashOutput", { id: 1 }, "running"))), []);
});

test("churn is rework, and not several edits of one file", async (t) => {
  const found = async (...steps) => (await signalsOf(t, "churn", ...steps)).map(({ text }) => text);
  assert.deepEqual(await found(...[1, 2, 3, 4, 5, 6].map(() => edit("a.js"))), []);
  assert.deepEqual(await found(...[1, 2, 3, 4].map((n) => edit("a.js", `x = ${n}`, `x = ${n + 1}`))), [
    "a.js was reworked 4 times for one prompt",
  ]);
  assert.deepEqual(await found(...[1, 2, 3, 4].flatMap(() => [edit("a.js"), bash("npm test", "", true)])), [
    "a.js was reworked 4 times for one prompt",
  ]);
  assert.deepEqual(await found(edit("a.js", "-", "+"), edit("b.js", "+", "-"), edit("/shop/a.js", "+", "-")), [
    "a.js: #8 put back what #4 had changed",
  ]);
  assert.deepEqual(await found(...["one", "two", "one"].map((content) => tool("write", { path: "a.js", content }))), [
    "a.js: #8 put back what #6 had changed",
  ]);
});

test("destructive commands are told from their harmless kin", async (t) => {
  const harmful = [
    "rm -rf src",
    "sudo rm -fr /",
    "/bin/rm -r -f node_modules src",
    "ls | xargs rm -rf",
    "git -C lib reset --hard HEAD~1",
    "git push --force origin main",
    "git push origin +main",
    "git clean -fdx",
    "git checkout -- .",
    "git checkout HEAD src/a.js",
    "bash -c 'rm -rf src'",
    "find . -name '*.js' -exec rm {} +",
    "git restore src",
    "git branch -D work",
    "git stash drop",
    "find . -name '*.js' -delete",
    "psql -c 'DROP TABLE users'",
  ];
  const harmless = [
    "rm a.txt",
    "rm -rf node_modules /tmp/x",
    "rm -rf dist && npm run build",
    "echo 'rm -rf src'",
    "grep -r 'git reset --hard' .",
    "git commit -m 'no; rm -rf src'",
    "cat > a.sh <<EOF\nrm -rf src\nEOF",
    "ls # && rm -rf src",
    "git reset HEAD a",
    "git push -u origin fix",
    "git clean -nf",
    "git restore --staged a",
    "git checkout -b work",
  ];
  const commands = [...harmful, ...harmless];
  const signals = await signalsOf(t, "destructive", ...commands.map((command) => bash(`cd lib && ${command}`)));
  assert.deepEqual(
    signals.map(({ from }) => commands[(from - 3) / 2]),
    harmful,
  );
  const refused = bash("rm -rf src", "The user doesn't want to proceed with this tool use.", true);
  assert.deepEqual(await signalsOf(t, "destructive", refused), []);
});

test("unverified edits are those of code after the last passing check", async (t) => {
  const found = async (...steps) => (await signalsOf(t, "unverified", ...steps)).map(({ text }) => text);
  assert.deepEqual(await found(edit("a.js"), bash("npm test"), edit("README.md"), edit("/tmp/x.js")), []);
  assert.deepEqual(await found(edit("a.js"), bash(`node -e "assert(require('./a'))"`)), []);
  assert.deepEqual(await found(bash("npm test"), edit("a.js"), bash("npm install")), [
    "Edited after `npm test` last passed, at #4: a.js (#6)",
  ]);
  assert.deepEqual(await found(edit("a.js")), ["Edited, and no test, build or lint was run: a.js (#4)"]);
  assert.deepEqual(await found(edit("a.js"), bash("npm test | wc -l", "9")), [
    "Edited, and no check was seen to pass: a.js (#4)",
  ]);
  assert.deepEqual(await found(tool("edit", { path: "a.js" }, "No match", true)), []);
});

test("interrupts, compactions and costly replies, with the most telling first", async (t) => {
  const costing = (total, more) => answer("Hm.", { usage: { input: 100, output: 5, cost: { total }, ...more } });
  const compaction = { type: "compaction", summary: "So far.", firstKeptEntryId: "e1", tokensBefore: 9 };
  const { manager } = await importRun(t, [
    "/mode",
    stopped,
    "work",
    stopped,
    "continue",
    stopped,
    "no, the other one",
    compaction,
    costing(9, { output: 50_000 }),
    costing(0.3),
    bash("git reset --hard"),
  ]);
  const { signals, title } = await manager.summary("run");
  assert.deepEqual(spans(signals), ["destructive 12-12", "costly 9-9", "compaction 8-8", "interrupt 6-6"]);
  assert.equal(signals[1].text, "This reply took $9.00, 36 times the usual reply: the model wrote a lot");
  assert.equal(title, "work");
});

const large = realData("pi-large-session.jsonl");
test("the real pi session", { skip: large.skip }, async (t) => {
  const manager = openManager(t);
  const { turns, usage, signals } = await manager.summary((await manager.importSession(large.path)).sessionId);
  assert.deepEqual([turns.length, usage.output, usage.cost.toFixed(2)], [88, 83_156, "30.33"]);
  assert.deepEqual(spans(signals.filter(({ kind }) => kind !== "interrupt")), [
    "unverified 913-913",
    "regression 496-530",
    "churn 230-554",
    "churn 92-206",
    "churn 694-706",
    "costly 840-840",
  ]);
});
