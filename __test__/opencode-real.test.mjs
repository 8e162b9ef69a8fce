// The real opencode writes the database and the snapshots.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { until } from "./support/experiments.mjs";
import { prepareOpencode } from "./support/opencode.mjs";
import { retreadJson } from "./support/processes.mjs";
import { scratchFolder, writeFiles } from "./support/scratch.mjs";

for (const generation of [1, 2]) {
  test(`opencode ${generation}: a run is imported while it works, and can be bisected and restored`, async (t) => {
    const [project, signals] = [scratchFolder(), scratchFolder()];
    const shell = (command) => ({
      tools: [{ name: generation === 1 ? "bash" : "shell", args: { command, description: "Run" } }],
    });
    const steps = [
      shell("echo new > new.txt"),
      shell(`echo bad > a.txt; touch ${signals}/waiting; until [ -e ${signals}/go ]; do sleep 0.1; done`),
      { text: "Done." },
    ];
    const opencode = await prepareOpencode(t, [{ match: "work", steps }], generation);
    writeFiles(project, { "a.txt": "good\n", "kept/b.txt": "b\n" });
    const commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm start";
    execFileSync("sh", ["-c", commit], { cwd: project, env: opencode.env });
    const json = (...args) => retreadJson(project, args, { env: opencode.env });
    const events = () => json("show").timeline.map(({ event }) => event);

    const running = opencode.run(project, "work");
    await until(() => existsSync(join(signals, "waiting")));
    json("import");
    assert.deepEqual(events().slice(0, 4), ["FLOW_START", "DECISION", "NODE_COMPLETE", "NODE_COMPLETE"]);
    writeFiles(signals, { go: "" });
    const { status, stderr } = await running;
    assert.equal(status, 0, stderr);

    json("import");
    assert.deepEqual([events().length, json("branches").length], [7, 1]);
    assert.deepEqual(json("cat", "4", "new.txt"), { content: "new\n", encoding: "utf8", grade: "recorded" });
    assert.equal(json("bisect", "--", "grep", "-q", "good", "a.txt").index, 5);
    assert.equal(json("whatif", "w", "--from", "4", "--", "test", "-e", "new.txt").status, "completed");
    json("restore", "1");
    assert.deepEqual(
      [readFileSync(join(project, "a.txt"), "utf8"), existsSync(join(project, "new.txt"))],
      ["good\n", false],
    );
    assert.ok(existsSync(join(project, "kept/b.txt")));
  });
}
