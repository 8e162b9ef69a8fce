// Forks, shared lists of files and deltas: what one session's removal, a kill or damage does to the others.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { CheckpointManager, RetreadError } from "retread";
import {
  reply,
  result,
  said,
  SESSION,
  subagentText,
  text,
  transcriptText,
  use,
} from "./support/claude-transcripts.mjs";
import { canMount, cleanEnv, packageRoot, retreadJson, runScript, startScript } from "./support/processes.mjs";
import { onFileOnly, openManager, scratchFolder, scratchProject, storeOf, writeFiles } from "./support/scratch.mjs";

const FORK = "c1a0de00-0000-4000-8000-000000000002";
const RUN = [
  said("go"),
  reply("m1", use("t1", "Task", { prompt: "count" })),
  result("t1", "Three.", { toolUseResult: { agentId: "a1" } }),
];
const NOISE = randomBytes(900).toString("hex");
const version = (number) => `${NOISE.slice(0, 100 * number)} edit ${number} ${NOISE.slice(100 * number)}`;

/** A run with a subagent and a fork, each of the two with versions of one file. The store is closed. */
async function forkedRun(t) {
  const [project, transcripts] = [scratchProject({ same: "1", too: "2", as: "3", this: "4" }), scratchFolder()];
  const manager = openManager(t, project);
  writeFiles(transcripts, {
    "run.jsonl": transcriptText([...RUN, reply("m2", text("Only the original said this."))]),
    "agent-a1.jsonl": subagentText("a1", [said("count"), reply("s1", text("Three."))]),
  });
  await manager.importSession(join(transcripts, "run.jsonl"));
  writeFiles(transcripts, { "fork.jsonl": transcriptText([...RUN, reply("m3", text("Else."))], { sessionId: FORK }) });
  await manager.importSession(join(transcripts, "fork.jsonl"));
  for (const [number, session] of [SESSION, SESSION, FORK, FORK].entries()) {
    writeFiles(project, { file: version(number) });
    await manager.saveCheckpoint(session, { event: "STEP", state: number, workspace: project });
  }
  const listed = await manager.listCheckpoints(FORK);
  const states = await Promise.all(listed.map(({ checkpointId }) => manager.getStateAt(checkpointId)));
  await manager.close();
  return { project, transcripts, listed, states };
}

test("a fork keeps its steps, files and subagent when its parent goes, and then takes them along", async (t) => {
  const { project, listed, states } = await forkedRun(t);
  const fileOf = () => readFileSync(join(storeOf(project), "retread.db"));
  retreadJson(project, ["rm", SESSION]);
  const manager = openManager(t, project);
  assert.deepEqual(await manager.listCheckpoints(FORK), listed);
  assert.deepEqual(await Promise.all(listed.map(({ checkpointId }) => manager.getStateAt(checkpointId))), states);
  assert.equal(String(await manager.readFileAt(listed.at(-1).checkpointId, "file")), version(3));
  assert.equal((await manager.listCheckpoints(listed[3].linkedSession)).length, 3);
  assert.deepEqual(await manager.search("Only the original"), []);
  await manager.close();
  assert.equal(retreadJson(project, ["verify"]).ok, true);

  retreadJson(project, ["rm", FORK]);
  assert.deepEqual(retreadJson(project, ["verify"]), {
    ok: true,
    checkpoints: 0,
    fileContents: 0,
    hurt: [],
    problems: [],
  });
  if (!onFileOnly.skip) assert.ok(!fileOf().includes("Three."));
});

test("a flipped byte in shared history gives the right answer or a named error", onFileOnly, async (t) => {
  const { project, listed, states } = await forkedRun(t);
  retreadJson(project, ["rm", SESSION]);
  const [dir, codes] = [storeOf(project), new Set()];
  const bytes = readFileSync(join(dir, "retread.db"));
  const refused = (error) => {
    assert.ok(error instanceof RetreadError && error.code !== "INTERNAL", error);
    codes.add(error.code);
  };
  const used = [...bytes.keys()].filter((at) => bytes[at] !== 0);
  for (const at of used.filter((_, place) => place % 23 === 0)) {
    writeFileSync(join(dir, "retread.db"), Object.assign(Buffer.from(bytes), { [at]: bytes[at] ^ (1 << (at % 8)) }));
    const manager = new CheckpointManager({ dir });
    for (const index of [2, 4]) {
      const expected = { ...listed[index], state: states[index] };
      await manager.loadCheckpoint(expected.checkpointId).then((loaded) => assert.deepEqual(loaded, expected), refused);
    }
    const read = manager.readFileAt(listed.at(-1).checkpointId, "file");
    await read.then((file) => assert.equal(String(file), version(3)), refused);
    await manager.close();
  }
  assert.ok(codes.has("STORE_CORRUPT"));
});

test("a kill while removing leaves the others whole, and gc finishes the work", onFileOnly, async (t) => {
  const many = (name) =>
    Object.fromEntries(Array.from({ length: 700 }, (_, index) => [`f${index}`, `${index % 3 ? "" : name}${index}`]));
  const project = scratchProject();
  const manager = openManager(t, project);
  for (const session of ["first", "second"]) {
    writeFiles(project, many(session));
    await manager.saveCheckpoint(session, { event: "STEP", state: 1, workspace: project });
  }
  await manager.close();
  const copyOfStore = () => {
    const dir = scratchFolder();
    cpSync(manager.dir, dir, { recursive: true });
    return dir;
  };
  const script = `const manager = new retread.CheckpointManager({ dir: "." }); console.log(); const start = Date.now();
    await manager.deleteSession("first"); console.log(Date.now() - start);`;
  const millis = Number(await runScript(copyOfStore(), script));
  for (let part = 0; part <= 10; part++) {
    const dir = copyOfStore();
    const child = startScript(dir, script);
    const closed = once(child, "close");
    await once(child.stdout, "data");
    await sleep((millis * part) / 10);
    child.kill("SIGKILL");
    await closed;
    const run = (command) => retreadJson(dir, ["--dir", ".", command]);
    assert.equal(run("verify").ok, true);
    run("gc");
    const { ok, fileContents } = run("verify");
    assert.deepEqual([ok, fileContents], [true, run("sessions").length === 2 ? 934 : 700]);
  }
});

test(
  "a full disk refuses a file's next version, and keeps those before",
  { skip: onFileOnly.skip || !canMount() },
  () => {
    const project = scratchProject({ "work/file": "", "small/.keep": "" });
    const script = `const fs = require("fs"), { randomBytes } = require("crypto");
    const manager = new (require(${JSON.stringify(packageRoot)}).CheckpointManager)({ dir: "small/store" });
    const saved = [];
    const grow = async (session, bytes) => {
      fs.appendFileSync("work/file", randomBytes(bytes));
      const { checkpointId } = await manager.saveCheckpoint(session, { event: "STEP", state: 1, workspace: "work" });
      saved.push([checkpointId, fs.readFileSync("work/file")]);
    };
    (async () => {
      await grow("a", 600_000).then(() => grow("a", 100));
      const { bavail, bsize } = fs.statfsSync("small");
      fs.writeFileSync("small/filler", Buffer.alloc(bavail * bsize - 50_000));
      await grow("b", 400_000).catch((error) => console.log(error.code));
      fs.rmSync("small/filler");
      await grow("b", 100);
      for (const [id, content] of saved) console.log(content.equals(await manager.readFileAt(id, "file")));
    })();`;
    const shell = 'mount -t tmpfs -o size=4m small small && exec "$0" -e "$1"';
    const options = { cwd: project, env: cleanEnv(project), encoding: "utf8" };
    assert.equal(
      execFileSync("unshare", ["-rm", "sh", "-c", shell, process.execPath, script], options),
      "DISK_FULL\ntrue\ntrue\ntrue\n",
    );
  },
);
