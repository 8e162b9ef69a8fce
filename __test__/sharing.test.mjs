// `export` and `import` of one file: what arrives, what does not, and what the file may not do.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { laboratory, SESSION } from "./support/experiments.mjs";
import { STATES } from "./support/format-1.mjs";
import { answer, call, result, sessionText, user } from "./support/pi-sessions.mjs";
import { retread, retreadJson } from "./support/processes.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager, scratchFolder, scratchProject, storeOf, writeFiles } from "./support/scratch.mjs";
import { githubToken, PLACEHOLDER, privateKey, randomText } from "./support/secrets.mjs";
import { readTree } from "./support/trees.mjs";
import { shell, workspace } from "./support/workspace.mjs";

const newFile = () => join(scratchFolder(), "run.retread");
const masked = (value) => JSON.parse(JSON.stringify(value).replace(PLACEHOLDER, "#"));

async function everything(manager, session, branch) {
  const steps = await manager.listCheckpoints(session, { branch });
  return Promise.all(steps.map((step) => manager.loadCheckpoint(step.checkpointId)));
}

/** Saves the states, and gives those that arrive in another store. */
async function passOn(t, states) {
  const [mine, theirs, file] = [openManager(t), openManager(t), newFile()];
  for (const state of states) await mine.saveCheckpoint("s", { event: "STEP", state });
  const exported = await mine.exportSession("s", file);
  await theirs.importShared(file);
  return { ...exported, arrived: (await everything(theirs, "s")).map(({ state }) => state) };
}

test("a colleague gets the same ids, states, files and scenarios, and can check out, bisect and try things", async (t) => {
  const [mine, theirs, file] = [laboratory(t, { "a.txt": "good", "bin/x": "1" }), laboratory(t), newFile()];
  await mine.save("start");
  await mine.save("notes", { "notes.md": "hello" });
  await mine.save("breaks", { "a.txt": "bad" });
  const check = ["--check", "grep -q good a.txt"];
  await mine.json(["whatif", "mend", "--from", "2", ...check, "--", "sh", "-c", "echo good too > a.txt"]);
  await mine.json(["export", "-o", file]);

  assert.deepEqual(await theirs.json(["import", file]), { sessionId: SESSION, checkpoints: 4, added: 4, skipped: [] });
  for (const branch of ["main", "whatif_mend"]) {
    assert.deepEqual(
      await everything(theirs.manager, SESSION, branch),
      await everything(mine.manager, SESSION, branch),
    );
  }
  for (const args of [["branches"], ["compare", "mend"], ["diff", "1", "3", "--stat"], ["blame", "a.txt"]]) {
    assert.deepEqual(await theirs.json(args), await mine.json(args), args[0]);
  }
  for (const { json, outside } of [mine, theirs]) await json(["checkout", "3", join(outside, "out")]);
  assert.deepEqual(readTree(join(theirs.outside, "out")), readTree(join(mine.outside, "out")));
  assert.equal((await theirs.json(["bisect", "--", "grep", "-q", "good", "a.txt"])).summary, "breaks");
  const own = await theirs.json(["whatif", "own", "--from", "2", ...check, "--", "touch", "new"]);
  assert.deepEqual([own.check.passed, own.originalCheck.passed], [true, false]);

  for (const args of [
    ["restore", "2"],
    ["revert", "3"],
    ["restore", "whatif_own"],
  ]) {
    assert.match((await theirs.run(args)).stderr, /no workspace here.*--workspace FOLDER/s);
  }
  assert.deepEqual(readdirSync(theirs.project), [".planning"]);
  assert.equal((await theirs.json(["import", file, "--workspace", "."])).added, 0);
  await theirs.json(["restore", "whatif_own"]);
  assert.deepEqual(readdirSync(theirs.project).sort(), [".planning", "a.txt", "bin", "new", "notes.md"]);
  await theirs.json(["verify"]);
});

test("a second import adds nothing, a longer export adds the rest, and a session that differs stays", async (t) => {
  const [mine, theirs, short, long] = [workspace(t, { a: "1" }), openManager(t), newFile(), newFile()];
  const save = (manager, state) => manager.saveCheckpoint("s", { event: "STEP", state });
  const added = async (manager, file) => (await manager.importShared(file))[0].added;
  await save(mine.manager, { token: githubToken(1) });
  await mine.save();
  await mine.manager.exportSession("s", short);
  mine.write({ a: "2" });
  await mine.save();
  await save(mine.manager, { token: githubToken(1) });
  await mine.manager.exportSession("s", long);

  for (const [file, count] of [
    [short, 2],
    [short, 0],
    [long, 2],
    [short, 0],
    [long, 0],
  ]) {
    assert.equal(await added(theirs, file), count);
  }
  const steps = await everything(theirs, "s");
  assert.deepEqual(steps[3].state, steps[0].state);
  assert.equal(String(await theirs.readFileAt(steps[3].checkpointId, "a")), "2");

  const [diverged, namesake] = [openManager(t), openManager(t)];
  await diverged.importShared(short);
  for (const manager of [diverged, namesake]) await save(manager, { own: true });
  for (const manager of [diverged, namesake, mine.manager]) {
    const before = await everything(manager, "s");
    await assert.rejects(manager.importShared(long), { code: "CONFLICT", message: /session s differs/ });
    assert.deepEqual(await everything(manager, "s"), before);
  }
  await diverged.deleteSession("s");
  assert.equal(await added(diverged, long), 4);
});

test("every kind of value and edit arrives exactly", async (t) => {
  assert.deepEqual((await passOn(t, STATES)).arrived, STATES);
});

test("secrets go from every place, under one placeholder each, and the report names kind and step", async (t) => {
  const [token, id, key, home] = [githubToken(2), randomText(3, 32), privateKey(4), scratchFolder()];
  const { project, manager, save, json, run } = laboratory(
    t,
    {
      ".gitignore": ".env\n",
      ".env": `PORT=3000\nDB_PASSWORD=swordfish\nTENANT=${id}\n`,
      "api/.env.local": "SECRET=tracked4ever\n",
      "lex.ts": "lex(token: Token, apiKey: string)",
    },
    { HOME: home },
  );
  await save("start");
  await save(`uses ${token}`, { "config.js": `connect("swordfish", 3000, "tracked4ever");\n${key}\n` });
  const state = { url: "postgres://app:hunter2@host", [token]: Buffer.from(id), path: `${home}/a ${home}2` };
  await manager.saveCheckpoint(SESSION, { event: "STEP", state, metadata: { line: key.split("\n")[2] } });
  await json(["whatif", "x", "--decision", `use ${token}`, "--check", "cat .env", "--", "true"]);
  const [file, theirs] = [newFile(), laboratory(t)];
  const { stdout } = await run(["export", "-o", file]);
  assert.match(stdout, /^Removed 6 secrets:\n +3 env-value +at #2, #3\n +1 github-token +at #2, #3, whatif_x:4\n/m);
  assert.match(stdout, /^Altered: config.js\nLeft out: api\/.env.local\nretread cannot know every secret/m);

  await theirs.json(["import", file]);
  const [, second, third] = await everything(theirs.manager, SESSION);
  const [placeholder] = second.summary.match(PLACEHOLDER);
  assert.deepEqual(Object.keys(third.state), ["url", placeholder, "path"]);
  assert.match(String(third.state[placeholder]), PLACEHOLDER);
  assert.deepEqual(masked([third.state.url, third.state.path, third.metadata.line]), [
    "postgres://app:#@host",
    `~/a ${home}2`,
    "#",
  ]);
  assert.equal(masked(await theirs.json(["cat", "2", "config.js"])).content, 'connect("#", 3000, "#");\n#\n');
  assert.equal((await theirs.json(["cat", "2", "lex.ts"])).content, "lex(token: Token, apiKey: string)");
  const compared = JSON.stringify(await theirs.json(["compare", "x"]));
  assert.match(masked(compared), /PORT=3000\\nDB_PASSWORD=#\\nTENANT=#/);

  // The colleague has the same project, with the real files.
  writeFiles(theirs.project, { "config.js": "real", ".env": "real", "api/.env.local": "real" });
  await theirs.json(["import", file, "--workspace", theirs.project]);
  for (const step of ["2", "whatif_x"]) {
    const { skipped } = await theirs.json(["restore", step]);
    assert.deepEqual(skipped.map(({ path }) => path).slice(-2), ["api/.env.local", "config.js"]);
  }
  for (const path of ["config.js", ".env", "api/.env.local"])
    assert.equal(readFileSync(join(theirs.project, path), "utf8"), "real");
  assert.deepEqual(
    (await theirs.json(["checkout", "2", join(theirs.outside, "out")])).notes.map(({ path }) => path),
    ["config.js"],
  );

  const whole = laboratory(t);
  assert.match((await run(["export", "-o", file, "--no-redact", "--no-files"])).stdout, /Nothing was removed/);
  await whole.json(["import", file]);
  assert.deepEqual((await everything(whole.manager, SESSION))[2].state, state);
  assert.match((await whole.run(["cat", "2", "config.js"])).stderr, /no snapshot/);
  assert.ok(existsSync(join(project, ".env")));
});

test("a .env file that is gone is known from the calls that showed it", () => {
  const id = randomText(5, 24);
  const run = [
    user("look"),
    call("c1", "bash", { command: "cat .env" }),
    result("c1", "bash", `A=${id}\n`),
    answer(`It is ${id}`),
  ];
  const [mine, theirs] = [scratchProject({ "run.jsonl": sessionText(run) }), scratchProject()];
  const { sessionId } = retreadJson(mine, ["import", "run.jsonl"]);
  const { path, removed } = retreadJson(mine, ["export"]);
  assert.equal(path, join(mine, `${sessionId}.retread`));
  assert.deepEqual(
    removed.map(({ kind, steps }) => [kind, steps.map(({ index }) => index)]),
    [["env-value", [3, 4]]],
  );
  retreadJson(theirs, ["import", path]);
  assert.doesNotMatch(retread(theirs, ["state"]).stdout, new RegExp(id));
});

test("a secret that arrives in pieces leaves no piece behind", async (t) => {
  const secrets = [githubToken(6), `sk-ant-api03-${randomText(7, 80)}`, privateKey(8)];
  const forms = {
    growing: (pieces) => ({ text: pieces.join("") }),
    long: (pieces) => ({ text: `${"Some words. ".repeat(500)}${pieces.join("")}` }),
    list: (pieces) => ({ chunks: pieces }),
    latest: (pieces) => ({ delta: pieces.at(-1) }),
    messages: (pieces) => ({ messages: pieces.map((text) => ({ content: [{ text }] })) }),
  };
  const property = fc.asyncProperty(
    fc.constantFrom(...secrets),
    fc.constantFrom(...Object.keys(forms)),
    fc.integer({ min: 3, max: 45 }),
    async (secret, form, size) => {
      const pieces = `Take ${secret} and go`.match(new RegExp(`.{1,${size}}`, "gs"));
      const { arrived, removed } = await passOn(
        t,
        pieces.map((_, last) => forms[form](pieces.slice(0, last + 1))),
      );
      const [seen, hidden] = [
        JSON.stringify(masked(arrived)),
        secret.replace(/^sk-ant-api03-|^ghp_|-----.*?-----/g, ""),
      ];
      for (let at = 0; at + 4 <= hidden.length; at++)
        assert.ok(!seen.includes(hidden.slice(at, at + 4)), seen.slice(-600));
      assert.equal(removed.length, 1);
      if (arrived.at(-1).text) assert.match(masked(arrived.at(-1).text), /Take # and go$/);
    },
  );
  await fc.assert(property, { seed: 17, numRuns: Number(process.env.RUNS ?? 40), endOnFailure: true });
});

test("secrets that follow each other stay apart, and a word after one stays", async (t) => {
  const [first, second] = [10, 11].map((seed) => `sk-${randomText(seed, 40)}`);
  const { arrived, removed } = await passOn(
    t,
    [first, second, "OK then", first, "Thanks"].map((text) => ({ text })),
  );
  const [one, other] = removed.map(({ placeholder }) => placeholder);
  assert.deepEqual(
    arrived.map(({ text }) => text),
    [one, other, "OK then", one, "Thanks"],
  );
});

test("the lines after a secret stay, and a piece goes from its step's summary too", async (t) => {
  const lines = ["DB_PASSWORD=hunter2x9", "PORT=3000", "Cookie: id=a1b2c3d4e5f6", "some words", "PGPASSWORD=hunter3x9"];
  const expected = ["DB_PASSWORD=#", "PORT=3000", "Cookie: #", "some words", "PGPASSWORD=#"];
  assert.deepEqual(masked((await passOn(t, [{ lines }])).arrived), [{ lines: expected }]);

  const [mine, theirs, file] = [openManager(t), openManager(t), newFile()];
  for (const piece of githubToken(12).match(/.{8}/g)) {
    await mine.saveCheckpoint("s", { event: "STEP", summary: `chunk ${piece}`, state: { piece } });
  }
  await mine.exportSession("s", file);
  await theirs.importShared(file);
  assert.deepEqual(masked((await theirs.listCheckpoints("s")).map(({ summary }) => summary)), Array(5).fill("chunk #"));
  assert.deepEqual((await theirs.exportSession("s", newFile())).removed, []);
});

test("a secret stays removed once .env has another, and what was left out or altered is left alone", async (t) => {
  const [value, home, file] = [randomText(13, 20), scratchFolder(), newFile()];
  const files = { ".gitignore": ".env\n", ".env": `ID=${value}`, bare: value, ".claude/settings.json": "{}" };
  const [mine, theirs] = [laboratory(t, files, { HOME: home }), laboratory(t, files)];
  for (const { project } of [mine, theirs]) symlinkSync(join(home, "notes"), join(project, "link"));
  await mine.save("start");
  const { removed } = await mine.json(["export", "-o", file]);
  writeFiles(mine.project, { ".env": "ID=another" });
  assert.deepEqual([removed.length, (await mine.json(["export", "-o", file])).removed], [1, removed]);

  shell(theirs.project, "git init -q");
  await theirs.json(["import", file]);
  assert.match((await theirs.run(["restore", "1"])).stderr, /--workspace FOLDER/);
  assert.match((await theirs.run(["checkout", "1", join(theirs.outside, "out")])).stdout, /^bare: the export took/m);
  await theirs.json(["import", file, "--workspace", "."]);
  assert.deepEqual((await theirs.json(["restore", "1"])).written, []);
  await theirs.json(["whatif", "idle", "--from", "1", "--", "true"]);
  assert.deepEqual(await theirs.json(["diff", "main:1", "whatif_idle", "--stat"]), []);
});

test("a run without snapshots is rebuilt without its settings, and never in the folder that it names", async (t) => {
  const [named, theirs] = [scratchProject({ "node_modules/own": "" }), laboratory(t)];
  const writes = ["a.txt", ".claude/settings.json"].flatMap((path, id) => [
    call(`c${id}`, "write", { path, content: "x" }),
    result(`c${id}`, "write", "Successfully wrote"),
  ]);
  const mine = scratchProject({ "run.jsonl": sessionText([user("go"), ...writes, answer("done")], { cwd: named }) });
  retreadJson(mine, ["import", "run.jsonl"]);
  await theirs.json(["import", retreadJson(mine, ["export"]).path]);
  assert.deepEqual(
    (await theirs.json(["checkout", "main", join(theirs.outside, "out"), "--files", "rebuilt"])).written,
    ["a.txt"],
  );
  const tried = await theirs.json([
    "whatif",
    "w",
    "--from",
    "main",
    "--files",
    "rebuilt",
    "--check",
    "ls -A",
    "--",
    "touch",
    "b.txt",
  ]);
  assert.equal(tried.check.output, "a.txt\nb.txt");
  for (const step of ["main", "whatif_w"]) assert.equal((await theirs.run(["restore", step])).status, 1);
  assert.deepEqual(readdirSync(named).sort(), [".planning", "node_modules"]);
});

test("a run in the home folder is rebuilt from paths that start with ~", async (t) => {
  const [env, theirs] = [{ HOME: scratchFolder() }, laboratory(t)];
  const [cwd, path] = [join(env.HOME, "shop"), join(env.HOME, "shop/a.txt")];
  const run = [user("go"), call("c", "write", { path, content: "x" }), result("c", "write", "Successfully wrote")];
  const mine = scratchProject({ "run.jsonl": sessionText(run, { cwd }) });
  retreadJson(mine, ["import", "run.jsonl"], { env });
  await theirs.json(["import", retreadJson(mine, ["export"], { env }).path]);
  assert.equal((await theirs.json(["cat", "main", "a.txt"])).content, "x");
});

test("whatever the edits, a state arrives with its secrets replaced and all else the same", async (t) => {
  const token = githubToken(9);
  const word = fc.constantFrom(` ${token} `, "plain ", "é😀\n", "x ".repeat(300));
  const edit = fc.tuple(fc.constantFrom("append", "cut", "push", "shift", "set", "delete"), fc.nat(3), word);
  const property = fc.asyncProperty(
    fc.array(fc.array(edit, { maxLength: 3 }), { minLength: 1, maxLength: 25 }),
    async (steps) => {
      const state = { words: [], list: [], map: {} };
      const states = steps.map((edits) => {
        for (const [kind, key, text] of edits) {
          if (kind === "append") state.words.push(text);
          if (kind === "cut") state.words.splice(key, 1);
          if (kind === "push") state.list.splice(key, 0, { text });
          if (kind === "shift") state.list.shift();
          if (kind === "set") state.map[`k${key}`] = [text];
          if (kind === "delete") delete state.map[`k${key}`];
        }
        return structuredClone({ log: state.words.join(""), list: state.list, map: state.map });
      });
      assert.deepEqual(
        masked((await passOn(t, states)).arrived),
        JSON.parse(JSON.stringify(states).replaceAll(token, "#")),
      );
    },
  );
  await fc.assert(property, { seed: 17, numRuns: 25 });
});

test("a store's folder gives all its sessions or one, and one that differs does not stop the rest", async (t) => {
  const [mine, theirs] = [workspace(t, { a: "1" }), scratchProject()];
  await mine.save();
  for (const session of ["other", "taken"])
    await mine.manager.saveCheckpoint(session, { event: "STEP", state: githubToken(1) });
  const ids = (list) => list.map(({ sessionId, added }) => `${sessionId} ${added}`);
  assert.deepEqual(ids([retreadJson(theirs, ["import", storeOf(mine.root), "--session", "oth"])]), ["other 1"]);
  assert.equal(retreadJson(theirs, ["state"]), githubToken(1));
  await openManager(t, theirs).saveCheckpoint("taken", { event: "STEP", state: 1 });
  const { status, stdout, stderr } = retread(theirs, ["import", storeOf(mine.root), "--json"]);
  assert.deepEqual([status, ids(JSON.parse(stdout))], [1, ["s 1", "other 0"]]);
  assert.match(stderr, /session taken differs/);
  assert.equal(retread(theirs, ["--session", "s", "cat", "1", "a"]).stdout, "1");
});

test("a cut or foreign file is refused by name and makes no store, and an export replaces no other file", async (t) => {
  const [mine, theirs, file] = [workspace(t, { a: "1" }), scratchProject(), newFile()];
  await mine.save();
  await mine.manager.exportSession("s", file);
  await mine.manager.exportSession("s", file);
  for (const [bytes, cause] of [
    [readFileSync(file).subarray(0, -1), /cut short or damaged/],
    ["notes", /not a file that/],
  ]) {
    writeFileSync(file, bytes);
    const { status, stderr } = retread(theirs, ["import", file]);
    assert.deepEqual(
      [status, cause.test(stderr), stderr.includes(file), existsSync(storeOf(theirs))],
      [1, true, true, false],
    );
  }
  await assert.rejects(mine.manager.exportSession("s", file), { code: "ALREADY_EXISTS" });
  await assert.rejects(mine.manager.exportSession("s", `${file}.zip`), { code: "INVALID_ARGUMENT" });
  assert.deepEqual(readdirSync(join(file, "..")), ["run.retread"]);
});

const real = realData("pi-large-session.jsonl");
test("the real session is small, has no false hit, and arrives as it was", { skip: real.skip }, async (t) => {
  const [mine, theirs, file] = [openManager(t), openManager(t), newFile()];
  const { sessionId } = await mine.importSession(real.path);
  assert.deepEqual((await mine.exportSession(sessionId, file)).removed, []);
  assert.ok(statSync(file).size < 300_000);
  await theirs.importSession(file);
  const steps = await mine.listCheckpoints(sessionId);
  assert.deepEqual(await theirs.listCheckpoints(sessionId), steps);
  assert.deepEqual(
    await theirs.loadCheckpoint(steps.at(-1).checkpointId),
    await mine.loadCheckpoint(steps.at(-1).checkpointId),
  );
});
