import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, rmSync, utimesSync, watch } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as crew from "retread";
import { bodies, line, note, scratchMailbox } from "./support/mailboxes.mjs";
import { finished, packageRoot, runScript, startScript } from "./support/processes.mjs";
import { writeFiles } from "./support/scratch.mjs";

const plainMailbox = `require(${JSON.stringify(join(packageRoot, "__test__", "support", "plain-mailbox.cjs"))})`;
const lockOf = (pid, age = 0) =>
  JSON.stringify({ kind: "file", pid, createdAt: new Date(Date.now() - age), token: "t" });
const deadPid = () => spawnSync(process.execPath, ["-e", ""]).pid;

test("8 processes appending and replying at once lose nothing, beside another program and dead locks", async () => {
  const { project, manifest, file } = scratchMailbox();
  crew.appendMailboxMessage(manifest, note("Opening"));
  writeFiles(file(), { "inbox.jsonl.flock": lockOf(deadPid()), "delivery.json.flock": lockOf(deadPid()) });
  const rounds = 20;
  const writers = [...Array(8).fill("retread"), plainMailbox];
  await Promise.all(
    writers.map((library, writer) =>
      runScript(
        project,
        `
    const [mailbox, manifest] = [${library}, ${JSON.stringify(manifest)}];
    for (let round = 0; round < ${rounds}; round++) {
      const body = "${writer}/" + round;
      const { id } = mailbox.appendMailboxMessage(manifest, { direction: "inbox", from: "api", to: "leader", body });
      mailbox.replyToMessage(manifest, id, { body: "Re " + body });
    }`,
      ),
    ),
  );

  const [, ...messages] = crew.readAllMailboxMessages(manifest);
  const sent = writers.flatMap((_, writer) => Array.from({ length: rounds }, (__, round) => `${writer}/${round}`));
  assert.deepEqual(bodies(messages).toSorted(), [...sent, ...sent.map((body) => `Re ${body}`)].toSorted());
  for (const { body, replyTo, replyContent } of messages)
    assert.equal(replyContent, replyTo ? undefined : `Re ${body}`);
  assert.deepEqual(crew.validateMailbox(manifest).issues, []);
  assert.deepEqual(readdirSync(file()), ["delivery.json", "inbox.jsonl", "outbox.jsonl"]);
});

test("a kill in the middle of a rewrite loses nothing and blocks nobody", async () => {
  const { project, manifest, file } = scratchMailbox();
  const ids = Array.from({ length: 2000 }, (_, index) => `old_${index}`);
  writeFiles(file(), { "inbox.jsonl": ids.map((id) => `${line(id, { body: "x".repeat(2000) })}\n`).join("") });
  for (let kills = 0, killsUnderLock = 0; killsUnderLock < 3; kills++) {
    assert.ok(kills < 100, "no kill ever hit a rewrite");
    const watcher = watch(file());
    const child = startScript(
      project,
      `
      for (let round = 0; ; round++) retread.updateMailboxMessageReply(${JSON.stringify(manifest)}, "old_7", "" + round);`,
    );
    await once(watcher, "change");
    watcher.close();
    await sleep(kills * 3);
    child.kill("SIGKILL");
    await finished(child);
    const wasUnderLock = existsSync(file("inbox.jsonl.flock"));
    if (wasUnderLock) killsUnderLock++;

    ids.push(crew.appendMailboxMessage(manifest, note("After the kill")).id);
    if (wasUnderLock) assert.doesNotMatch(readdirSync(file()).join(), /\.tmp/);
    assert.deepEqual(
      crew.readMailbox(manifest).map(({ id }) => id),
      ids,
    );
  }
  assert.deepEqual(
    crew.validateMailbox(manifest).issues.filter(({ level }) => level === "error"),
    [],
  );
});

test("an append waits for a live holder's lock, with the event loop free", async () => {
  const { manifest, file, text } = scratchMailbox();
  const lock = lockOf(process.ppid);
  writeFiles(file(), { "inbox.jsonl.flock": lock });
  const appended = crew.appendMailboxMessageAsync(manifest, note("Patient"));
  assert.equal(await Promise.race([appended, sleep(200, "waiting")]), "waiting");
  assert.deepEqual([text("inbox.jsonl.flock"), crew.readMailbox(manifest)], [lock, []]);
  rmSync(file("inbox.jsonl.flock"));
  await appended;
  assert.deepEqual(bodies(crew.readMailbox(manifest)), ["Patient"]);
});

test("a lock over 30 seconds old is taken over, also one with no content", () => {
  for (const lock of [lockOf(process.ppid, 31_000), ""]) {
    const { manifest, file } = scratchMailbox();
    writeFiles(file(), { "inbox.jsonl.flock": lock });
    if (lock === "") utimesSync(file("inbox.jsonl.flock"), 1, 1);
    crew.appendMailboxMessage(manifest, note("Through"));
    assert.equal(existsSync(file("inbox.jsonl.flock")), false);
  }
});
