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
    assert.doesNotMatch(policy, /unsafe|\*|data:|http/);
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
    const answer = await ask("step", { session: "big", tab, folds: '{"/messages":[0,1]}' });
    assert.ok(JSON.stringify(answer).length < 60_000, tab);
  }
  const { index, part, isCut } = (await ask("step", { session: "big" })).panel.messages.at(-1);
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
  assert.deepEqual(await readings({ branch: "side" }), ["93", "70", "$0.75"]);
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
    ["In the first snapshot", "Your own edits, before this prompt", "Completed node"],
  );
});
