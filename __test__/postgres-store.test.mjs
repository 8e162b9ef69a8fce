// The store's other tests once more, with every project's store on a server.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { after, test } from "node:test";
import { startPostgres } from "./support/postgres.mjs";
import { finished, packageRoot } from "./support/processes.mjs";

const FILES = [
  "checkpoints",
  "shared-history",
  "timeline",
  "replay",
  "questions",
  "files",
  "files-merge",
  "what-if",
  "bisect",
  "viewer-server",
];

const server = await startPostgres();
after(() => server.stop());

for (const name of FILES) {
  test(`${name}.test.mjs passes on PostgreSQL`, async () => {
    const env = { ...process.env, NODE_TEST_CONTEXT: undefined, RETREAD_TEST_DATABASE: server.url };
    const args = ["--test-reporter=tap", `__test__/${name}.test.mjs`];
    const { status, stdout, stderr } = await finished(spawn(process.execPath, args, { cwd: packageRoot, env }));
    assert.equal(status, 0, (stdout.match(/^ *not ok [^]*?^ *stack:/gm) ?? [stdout]).join("\n") + stderr);
    assert.match(stdout, /^# pass [1-9]/m);
  });
}
