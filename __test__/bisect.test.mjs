import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { isRunning, laboratory, pidIn, SESSION } from "./support/experiments.mjs";
import { finished, retread } from "./support/processes.mjs";
import { readTree } from "./support/trees.mjs";

/** #1 has no files. Each even checkpoint from 2 to 20 writes its number to `n`, and the odd ones change nothing. */
async function counting(t) {
  const lab = laboratory(t, { ".gitignore": "built\n", "sub/file": "" });
  await lab.manager.saveCheckpoint(SESSION, { event: "FLOW_START", state: {} });
  for (let number = 2; number <= 21; number++) await lab.save(`step ${number}`, number % 2 ? {} : { n: `${number}\n` });
  return lab;
}

const sh = (line) => ["--", "sh", "-c", line];

test("names the first failing step with its diff, trying both ends first and only steps that changed files", async (t) => {
  const { project, outside, save, json, run } = await counting(t);
  await save("build", { built: "20\n" });
  await json(["goto", "3"]);
  const before = readTree(project);
  const command = sh(
    `test -e built || cp n built; cat built >> ${outside}/tried; echo judged; test $(cat built) -lt 14`,
  );
  const { status, stdout } = await run(["bisect", ...command]);
  assert.equal(status, 0);
  assert.match(
    stdout,
    /^First failing checkpoint: #14 step 14\n[^]*Left out of the copy: built[^]*judged\n\nM n\n[^]*-.*12\n.*\+.*14\n$/,
  );
  assert.deepEqual(readFileSync(join(outside, "tried"), "utf8").trim().split("\n"), ["2", "20", "12", "16", "14"]);
  const found = await json(["bisect", "--from", "9", "--to", "15", ...command]);
  assert.deepEqual([found.index, found.summary, found.files], [13, "step 14", [{ path: "n", change: "modified" }]]);
  assert.deepEqual(readTree(project), before);
  assert.match(retread(join(project, "sub"), ["bisect", ...sh("test $(cat ../n) -lt 4")]).stdout, /checkpoint: #4 /);
});

test("names the step that broke it, not an undo that brought its files back", async (t) => {
  const { json } = await counting(t);
  for (const args of [["2"], ["--undo"]]) await json(["restore", ...args]);
  const found = await json(["bisect", "--from", "18", ...sh("test $(cat n) -lt 20")]);
  assert.equal(found.summary, "step 20");
});

test("passes over a half-done change, which fails in another way than the last step", async (t) => {
  const { json } = await counting(t);
  for (const halfDone of ["12", "10|12", "8|10|12"]) {
    const check = `case $(cat n) in ${halfDone}) echo got 55; exit 1;; 18|20) echo got 115; exit 1;; esac`;
    assert.equal((await json(["bisect", ...sh(check)])).summary, "step 18");
  }
});

test("status 125 skips, and a skip beside the answer is named", async (t) => {
  const { json, run } = await counting(t);
  const skipping = (steps) => sh(`case $(cat n) in ${steps}) exit 125;; esac; test $(cat n) -lt 16`);
  const found = await json(["bisect", ...skipping("2|12|20")]);
  assert.deepEqual([found.index, found.skippedIds], [15, []]);
  assert.match(
    (await run(["bisect", ...skipping("14")])).stdout,
    /checkpoint: #16 [^]*Skipped, and may be the cause: #14 /,
  );
});

test("says so when the ends do not differ, or there is nothing to try", async (t) => {
  const { run } = await counting(t);
  const refusals = [
    [sh("true"), /Both ends, #2 and #20, pass/],
    [sh("echo no compiler; false"), /no compiler[^]*Both ends, #2 and #20, fail/],
    [sh("test $(cat n) -gt 5"), /fails at #2 and passes at #20/],
    [sh("exit 125"), /skipped every step/],
    [["--from", "4", "--to", "5", ...sh("true")], /No step from #4 to #5 changed any file/],
    [["--from", "9", "--to", "5", ...sh("true")], /--from 9 comes after --to 5/],
    [["--to", "1", ...sh("true")], /no snapshot/],
    [["--", "./no-such-test"], /At #2: Cannot run/],
  ];
  for (const [args, message] of refusals) {
    const { status, stdout, stderr } = await run(["bisect", ...args]);
    assert.deepEqual([status, stdout], [1, ""]);
    assert.match(stderr, message);
  }
  assert.equal((await run(["bisect"])).status, 1);
});

test("Ctrl-C ends the try and removes its copy", async (t) => {
  const { outside, copies, start } = await counting(t);
  const child = start(["bisect", ...sh(`echo $$ > ${outside}/pid; exec sleep 600`)]);
  const [ended, pid] = [finished(child), await pidIn(join(outside, "pid"))];
  child.kill("SIGINT");
  assert.deepEqual([(await ended).status, isRunning(pid), copies()], [130, false, []]);
});

test("nothing that one try does is seen by the next", async (t) => {
  const dependencies = {
    "node_modules/a/index.js": "a\n",
    "node_modules/.cache/old": "old\n",
    "app/node_modules/b.js": "b\n",
  };
  const { outside, save, json, git } = laboratory(t, {
    ...dependencies,
    ".gitignore": "dist\n",
    "app/main.js": "main\n",
    "lib/x.js": "x\n",
  });
  git("init", "-q");
  git("add", ".gitignore");
  git("commit", "-qm", "first");
  for (let number = 1; number <= 9; number++) await save(`step ${number}`, { n: `${number}\n` });
  const look = `(find . -name .git -prune -o -type f ! -name n -print | sort | xargs grep ^; git log --all --format=%s) > ${outside}/saw-$(cat n)`;
  const litter = [
    "echo evil > app/main.js; mkdir dist; touch dist/out new node_modules/.cache/new; rm node_modules/.cache/old",
    "git -c user.name=x -c user.email=x@example.invalid commit -qm litter --allow-empty",
    `case $(cat n) in 1) echo A > node_modules/a/index.js;; 9) rm app/node_modules/b.js;; 5) rm -r lib; ln -s ${outside} lib;; esac`,
  ];
  assert.equal((await json(["bisect", ...sh(`${look}; ${litter.join("; ")}; test $(cat n) -lt 7`)])).index, 6);
  const [first, ...later] = [1, 9, 5, 7, 6].map((number) => readFileSync(join(outside, `saw-${number}`), "utf8"));
  assert.match(first, /main.js:main\n[^]*b.js:b\n[^]*old:old\n[^]*index.js:a\nfirst\n$/);
  assert.deepEqual(later, Array(4).fill(first));
});
