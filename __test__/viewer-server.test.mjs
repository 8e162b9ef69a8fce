// `retread ui` as a server: its address, its guards and the bounds on its answers.
import assert from "node:assert/strict";
import { once } from "node:events";
import { appendFileSync, chmodSync, existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { startViewer } from "./support/browser.mjs";
import { recordFlow } from "./support/flows.mjs";
import { call, result, sessionText, user } from "./support/pi-sessions.mjs";
import { retread } from "./support/processes.mjs";
import { openManager, scratchProject, storeOf } from "./support/scratch.mjs";

async function serve(t, project = scratchProject(), options) {
  const { address, stop } = await startViewer(project, options);
  t.after(stop);
  const { origin, searchParams } = new URL(address);
  const token = searchParams.get("token");
  async function send(path, { body, ...settings } = {}) {
    const [response] = await once(request(origin + path, settings).end(body), "response");
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }
  async function ask(name, values) {
    const { status, body } = await send(`/api/${name}?${new URLSearchParams({ token, branch: "main", ...values })}`);
    assert.equal(status, 200, body);
    return JSON.parse(body);
  }
  return { address, origin, token, send, ask, stop };
}

test("prints a loopback address with a new token each time, ends on Ctrl-C and creates no store", async (t) => {
  const project = scratchProject();
  const [first, second] = [await serve(t, project), await serve(t, project)];
  assert.match(first.address, /^http:\/\/127\.0\.0\.1:\d+\/\?token=[0-9a-f]{32}$/);
  assert.notEqual(first.token, second.token);
  assert.deepEqual((await first.ask("sessions")).sessions, []);
  assert.equal(await first.stop(), 0);
  assert.equal(existsSync(storeOf(project)), false);
});

test("--port is used, and a taken port or an unknown session is named", async (t) => {
  const holder = createServer().listen(0, "127.0.0.1");
  await once(holder, "listening");
  const port = String(holder.address().port);
  const refused = retread(scratchProject(), ["ui", "--no-open", "--port", port]);
  assert.equal(refused.status, 1);
  assert.match(refused.stderr, new RegExp(`Cannot listen on port ${port}.*--port`));
  await once(holder.close(), "close");
  assert.equal(
    (await serve(t, scratchProject(), { args: ["--no-open", "--port", port] })).origin,
    `http://127.0.0.1:${port}`,
  );
  assert.match(retread(scratchProject(), ["ui", "--no-open", "--session", "nope"]).stderr, /Session nope not found/);
});

test("serves nothing of the store without the token, to another Host or to another Origin", async (t) => {
  const project = scratchProject();
  const manager = await recordFlow(openManager(t, project));
  const { send, token, origin } = await serve(t, project);
  for (const path of ["/", "/api/sessions", "/api/events", "/api/step"]) {
    for (const query of ["", "?token=", `?token=${token.slice(1)}`, `?ticket=${token}`]) {
      assert.equal((await send(path + query)).status, 401, path + query);
    }
  }
  const path = `/api/sessions?token=${token}`;
  for (const headers of [
    { host: "example.test" },
    { host: "127.0.0.1.example.test" },
    { origin: "http://example.test" },
    { origin: "null" },
    { origin: "http://127.0.0.1:1" },
  ]) {
    assert.equal((await send(path, { headers })).status, 403, JSON.stringify(headers));
  }
  assert.match((await send(path, { headers: { origin } })).body, /"auth"/);

  const body = JSON.stringify({ session: "auth", branch: "main", step: 0, name: "made" });
  const post = (query, headers) =>
    send(`/api/branch${query}`, { method: "POST", body, headers: { "content-type": "application/json", ...headers } });
  assert.equal((await post("")).status, 401);
  assert.equal((await post(`?token=${token}`, { origin: "http://example.test" })).status, 403);
  await assert.rejects(manager.listCheckpoints("auth", { branch: "made" }), /not found/);
  assert.equal((await post(`?token=${token}`, { origin })).status, 200);
});

test("every answer carries a policy that allows only the page's own files", async (t) => {
  const { send, token } = await serve(t);
  for (const path of [`/?token=${token}`, "/", "/main.js", "/missing"]) {
    const policy = (await send(path)).headers["content-security-policy"];
    assert.match(policy, /^default-src 'none'; script-src 'self';/);
    assert.doesNotMatch(policy, /unsafe|\*|http/);
  }
});

test(
  "the browser gets an address that works once, and never the token",
  { skip: process.platform === "win32" && "needs a shell script" },
  async (t) => {
    const opener = '#!/bin/sh\nprintf %s "$1" > opening && mv opening opened\n';
    const project = scratchProject({ "bin/xdg-open": opener, "bin/open": opener });
    for (const name of ["xdg-open", "open"]) chmodSync(join(project, "bin", name), 0o755);
    const { send, token, origin } = await serve(t, project, {
      args: [],
      env: { PATH: join(project, "bin") + delimiter + process.env.PATH },
    });
    while (!existsSync(join(project, "opened"))) await setTimeout(20);
    const path = readFileSync(join(project, "opened"), "utf8").replace(origin, "");
    assert.ok(!path.includes(token));
    assert.equal((await send(path)).headers.location, `/?token=${token}`);
    assert.equal((await send(path)).status, 401);
  },
);

test("an answer holds a screenful, however large the state", async (t) => {
  const project = scratchProject();
  const messages = Array.from({ length: 5000 }, (_, index) => user(`message ${index}`));
  messages.push(call("c", "bash", { command: "cat log" }), result("c", "bash", "x".repeat(500_000)));
  await openManager(t, project).saveCheckpoint("big", { event: "FLOW_START", state: { messages } });
  const { ask } = await serve(t, project);
  for (const tab of ["conversation", "state"]) {
    const answer = await ask("step", { session: "big", step: 0, tab, folds: '{"/messages":[]}' });
    assert.ok(JSON.stringify(answer).length < 60_000, tab);
  }
  const { index, part, isCut } = (
    await ask("step", { session: "big", step: 0, tab: "conversation" })
  ).panel.messages.at(-1);
  assert.ok(isCut);
  assert.equal((await ask("message", { session: "big", step: 0, index, part })).blocks[0].result.text.length, 500_000);
});

test("the chart sums tokens and cost, follows a branch from its fork, and keeps a one-step peak", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  const usage = { input: 0, output: 0, cost: 0 };
  const save = (input, branch) => {
    Object.assign(usage, { input: usage.input + input, output: usage.output + 1, cost: usage.cost + 0.25 });
    return manager.saveCheckpoint("long", { event: "NODE_COMPLETE", state: { usage }, branch });
  };
  await Promise.all(Array.from({ length: 3000 }, (_, index) => save(index === 1234 ? 1000 : 10)));
  const { ask } = await serve(t, project);
  const readings = async (values) =>
    Object.values(Object.fromEntries(await ask("readings", { session: "long", ...values }))).slice(0, 3);
  const { heights } = (await ask("chart", { session: "long" })).series.find(({ name }) => name === "Context");
  assert.deepEqual([heights.length, heights.filter((height) => height === 1).length], [500, 1]);
  assert.deepEqual(await readings({ step: 1234 }), ["14,575", "1,000", "$308.75"]);

  retread(project, ["goto", "2"]);
  retread(project, ["branch", "side"]);
  Object.assign(usage, { input: 20, output: 2, cost: 0.5 });
  await save(70, "side");
  assert.deepEqual(await readings({ branch: "side", step: 2 }), ["93", "70", "$0.75"]);
  assert.equal((await ask("chart", { session: "long", branch: "side" })).series[1].heights.length, 3);
});

test("any state can be shown, and the tree marks a change exactly when there is one", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  const value = fc.anything({
    maxDepth: 3,
    withDate: true,
    withMap: true,
    withSet: true,
    withBigInt: true,
    stringUnit: "binary",
  });
  const states = fc.sample(fc.oneof(value, fc.record({ messages: fc.array(value), usage: value })), {
    seed: 6,
    numRuns: 80,
  });
  const nested = (leaf) => Array.from({ length: 490 }).reduce((inner) => ({ inner }), leaf);
  states.push(nested(1), nested(2));
  const saved = await Promise.all(
    states.flatMap((state) => [state, state]).map((state) => manager.saveCheckpoint("any", { event: "X", state })),
  );
  const { ask } = await serve(t, project);
  assert.equal((await ask("chart", { session: "any" })).total, saved.length);
  for (const { index: step, parentId, checkpointId } of saved.slice(1)) {
    assert.equal((await ask("step", { session: "any", step, tab: "conversation" })).panel.tab, "conversation");
    const { rows } = (await ask("step", { session: "any", step, tab: "state" })).panel;
    assert.equal(
      rows.some(({ change }) => change),
      (await manager.diff(parentId, checkpointId)).length > 0,
      `step ${step}`,
    );
  }
});

test("blame credits the edits before a prompt to the person", async (t) => {
  const project = scratchProject({ "run.jsonl": sessionText([user("hello")], { id: "run" }), "a.txt": "first\n" });
  const manager = openManager(t, project);
  await manager.importSession(join(project, "run.jsonl"));
  for (const [event, line] of [
    ["SNAPSHOT", ""],
    ["DECISION", "mine\n"],
    ["NODE_COMPLETE", "the tool's\n"],
  ]) {
    appendFileSync(join(project, "a.txt"), line);
    await manager.saveCheckpoint("run", { event, state: {}, workspace: project });
  }
  const { ask } = await serve(t, project);
  const { stretches } = await ask("file", { session: "run", step: 99, path: "a.txt", blame: true });
  assert.deepEqual(
    stretches.map(({ origin }) => origin.summary),
    ["In the first snapshot", "Your own edits, before this step", "Completed node"],
  );
});

test("the preview of a step with no exact file offers the likely ones", async (t) => {
  const project = scratchProject({ "a.txt": "later\n" });
  const messages = [user("go"), call("c", "bash", { command: "echo first > a.txt" }), result("c", "bash", "")];
  appendFileSync(join(project, "run.jsonl"), sessionText(messages, { id: "run", cwd: project }));
  assert.equal(retread(project, ["import", "run.jsonl"]).status, 0);
  const { ask } = await serve(t, project);
  const act = { session: "run", checkpoint: "4", verb: "restore" };
  const { isEmpty, hasLikelyFiles } = await ask("preview", act);
  assert.deepEqual([isEmpty, hasLikelyFiles], [true, true]);
  assert.match((await ask("preview", { ...act, likely: true })).report, /would write .*a\.txt/);
});

test("without --control nothing but branches and scenarios is written, and a preview writes nothing", async (t) => {
  const project = scratchProject({ "a.txt": "one\n" });
  const manager = openManager(t, project);
  const { checkpointId } = await manager.saveCheckpoint("run", { event: "X", state: {}, workspace: project });
  appendFileSync(join(project, "a.txt"), "two\n");
  const { ask, send, token } = await serve(t, project);
  const post = (name, values) =>
    send(`/api/${name}?token=${token}`, {
      method: "POST",
      body: JSON.stringify({ session: "run", ...values }),
      headers: { "content-type": "application/json" },
    });
  const act = { session: "run", checkpoint: checkpointId, verb: "restore" };
  assert.match((await ask("preview", act)).report, /would write .*a\.txt/);
  assert.equal((await post("scenario", { branch: "main", step: 0, name: "s" })).status, 200);
  for (const name of ["change-files", "run-scenario", "cancel-scenario"]) {
    assert.match((await post(name, { ...act, name: "s" })).body, /--control/);
  }
  assert.equal(readFileSync(join(project, "a.txt"), "utf8"), "one\ntwo\n");
  assert.equal((await manager.listCheckpoints("run")).length, 1);
  assert.equal((await send(`/api/sessions?token=${token}&project=${encodeURIComponent(project)}`)).status, 404);
});

test("with --control the page still cannot name a program or a check", async (t) => {
  const project = scratchProject();
  await openManager(t, project).saveCheckpoint("run", { event: "X", state: {}, workspace: project });
  retread(project, ["whatif", "s"]);
  const { send, token } = await serve(t, project, { args: ["--no-open", "--control"] });
  const body = JSON.stringify({ session: "run", name: "s", given: "true", check: "true" });
  const headers = { "content-type": "application/json" };
  assert.match((await send(`/api/run-scenario?token=${token}`, { method: "POST", body, headers })).body, /no program/);
  assert.match(retread(project, ["ui", "--check", "true"]).stderr, /--control/);
});

test("the tree shows every change, or counts it, whatever the reader has unfolded", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  const list = Array.from({ length: 300 }, (_, index) => index);
  const keys = Object.fromEntries(list.map((index) => [`k${index}`, 0]));
  const text = "same start, ".repeat(50);
  for (const state of [
    { list, keys, gone: ["a", "b"], many: list, text: `${text}old` },
    { list: [...list, "new"], keys: { ...keys, k5: 1, k250: 2 }, gone: [], many: [], text: `${text}new` },
  ]) {
    await manager.saveCheckpoint("run", { event: "X", state });
  }
  const { ask } = await serve(t, project);
  const { rows } = (await ask("step", { session: "run", step: 1, tab: "state", folds: '{"/list":[[0,50]]}' })).panel;
  const changed = Object.fromEntries(rows.map(({ pointer, change }) => [pointer, change]));
  assert.deepEqual(
    ["/list/0", "/list/300", "/keys/k5", "/keys/k250", "/gone/0", "/gone/1"].map((pointer) => changed[pointer]),
    [null, "added", "changed", "changed", "removed", "removed"],
  );
  assert.equal(rows.findLast(({ pointer }) => pointer === "/many").text, "… 250 more, with 250 changes");
  assert.match(`${rows.at(-1).before} ${rows.at(-1).text}`, /^"….{16}old" "….{16}new"$/);
  const history = async (pointer) => (await ask("history", { session: "run", step: 1, pointer })).changes[0].value;
  assert.deepEqual([await history("/list"), await history("/keys")], ['300: "new"', "k5 (and 1 more): 1"]);
});

test("a lane is an agent's, whatever its nodes, and lanes that are left out are counted", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  const agents = ["coder", "coder", ...Array.from({ length: 204 }, (_, index) => `agent ${index}`)];
  await Promise.all(
    agents.map((agentId, node) =>
      manager.saveCheckpoint("run", { event: "X", agentId, nodeId: `n${node}`, state: {} }),
    ),
  );
  const { lanes, omittedLanes } = await (await serve(t, project)).ask("chart", { session: "run" });
  assert.deepEqual([lanes[0].label, lanes[0].last, lanes.length, omittedLanes], ["coder", 1, 200, 5]);
});
