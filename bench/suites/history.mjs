// Months of Claude Code history: importing, searching and pricing it, beside ripgrep, ccusage and agentsview.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { CheckpointManager } from "../../index.js";
import { bin } from "../../__test__/support/processes.mjs";
import { realData } from "../../__test__/support/real-data.mjs";
import { scratchFolder, storeEnv } from "../../__test__/support/scratch.mjs";
import { bytes, contest, median, ms, table, time, timedRun, times } from "../measure.mjs";

const MEGABYTES = process.env.RETREAD_TEST_MEGABYTES ?? "1000";
const [RARE, COMMON] = ["quartz heron migration", "run the tests again"];
const beside = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const platform = `${process.platform}-${process.arch}`;
const ripgrep = beside(`node_modules/@vscode/ripgrep-${platform}/bin/rg`);
const ccusage = beside(`node_modules/@ccusage/ccusage-${platform}/bin/ccusage`);
/** npm does not have it: `pip install agentsview`. */
const agentsview = process.env.RETREAD_TEST_AGENTSVIEW;

const sources = realData("claude");
if (sources.skip) {
  console.log(`\nThe history suite is left out. ${sources.skip}`);
  process.exit();
}
const home = scratchFolder();
const transcripts = join(home, ".claude/projects");
const truth = JSON.parse(execFileSync(process.execPath, [beside("make-history.mjs"), home, MEGABYTES, sources.path]));
const env = { PATH: process.env.PATH, HOME: home, ...storeEnv, TZ: "UTC", AGENTSVIEW_NO_DAEMON: "1" };
const [ourData, theirData] = [join(storeEnv.XDG_DATA_HOME, "retread"), join(home, ".agentsview")];
// Its own launcher does this, and then adds Node's start to its time.
chmodSync(ccusage, 0o755);

const run = (...words) => timedRun(words, { cwd: home, env });
const retread = (...words) => run(process.execPath, bin, ...words, "--all-projects");
const sizeOf = (folder) =>
  readdirSync(folder, { recursive: true }).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
const row = table(`${bytes(truth.bytes)} of history in ${truth.sessions} sessions; retread beyond Node's start`, [
  "",
  "retread",
  "Its CPU",
  "Peer",
  "Peer's time",
  "Peer's CPU",
  "Gain",
  "Goal",
]);

/** The contenders take turns. `goal` is milliseconds, or a gain as text. */
function compare(name, rounds, ours, goal, peer, theirs) {
  const all = Array.from({ length: rounds }, () => [run(process.execPath, "-e", "0"), ours(), theirs?.()]);
  const of = (place, figure) => median(all.map((round) => round[place][figure]));
  const [clock, cpu] = ["clock", "cpu"].map((figure) => of(1, figure) - of(0, figure));
  const gain = theirs && of(2, "clock") / clock;
  const [wanted, isMet] = typeof goal === "number" ? [ms(goal), clock <= goal] : [goal, gain >= parseFloat(goal)];
  const others = theirs ? [peer, ms(of(2, "clock")), ms(of(2, "cpu")), times(gain)] : ["", "", "", ""];
  row(name, ms(clock), ms(cpu), ...others, goal ? `${wanted}${isMet ? "" : " (missed)"}` : "");
}

const anew = (folder, work) => () => (rmSync(folder, { recursive: true, force: true }), work());
const sync = agentsview && (() => run(agentsview, "sync"));
compare(
  "First import",
  1,
  anew(ourData, () => retread("import")),
  2000,
  "agentsview",
  sync && anew(theirData, sync),
);
await sleep(100);
compare("Import, nothing changed", 7, () => retread("import"), 50, "agentsview", sync);

for (const [name, phrase, ...options] of [
  ["A rare phrase", RARE],
  ["A common phrase, first page", COMMON],
  ["A regular expression", "quartz \\w+ migration", "--regex"],
]) {
  const theirs = () => run(ripgrep, "--ignore-case", "--only-matching", phrase, transcripts);
  compare(name, 7, () => retread("search", phrase, ...options), "2x", "ripgrep", theirs);
}
compare(
  "Three letters that occur nowhere",
  3,
  () => retread("search", "z^q"),
  null,
  "ripgrep",
  () => run("sh", "-c", '"$@"; [ $? -lt 2 ]', "sh", ripgrep, "--ignore-case", "--fixed-strings", "z^q", transcripts),
);

const daily = () => run(ccusage, "claude", "daily", "--offline", "--json");
const byDay = () => retread("stats", "--by", "day", "--json");
compare("Cost by day", 5, byDay, "20x", "ccusage", daily);
if (agentsview) {
  const theirs = () => run(agentsview, "usage", "daily", "--all", "--offline", "--no-sync", "--json");
  compare("Cost by day", 3, byDay, "2x", "agentsview", theirs);
}
compare(
  "Listing the sessions",
  5,
  () => retread("sessions"),
  "2x",
  "ccusage",
  () => run(ccusage, "claude", "session", "--offline"),
);
const size = sizeOf(ourData);
const goal = truth.bytes * 0.3;
const theirSize = agentsview && sizeOf(theirData);
const others = agentsview ? ["agentsview", bytes(theirSize), "", times(theirSize / size)] : ["", "", "", ""];
row("Disk, with the index", bytes(size), "", ...others, `${bytes(goal)}${size <= goal ? "" : " (missed)"}`);

// What was timed must also be right.
for (const [phrase, { places }] of Object.entries(truth.planted)) {
  assert.equal(JSON.parse(retread("search", phrase, "--json").output).length, places, phrase);
}
const days = JSON.parse(byDay().output);
const total = (field) => days.reduce((sum, { usage }) => sum + usage[field], 0);
assert.deepEqual(["input", "output", "cacheWrite", "cacheRead"].map(total), Object.values(truth.tokens));

const manager = new CheckpointManager({ dir: scratchFolder() });
const imported = await time(() => manager.importHistory({ paths: [transcripts] }));
const [again, rare, common] = await contest(
  5,
  () => time(() => manager.importHistory({ paths: [transcripts] })),
  () => time(() => manager.search(RARE)),
  () => time(() => manager.search(COMMON, { limit: 20, newestFirst: true })),
);
await manager.close();
const columns = ["First import", "Nothing changed", "A rare phrase", "A common phrase, first page"];
table("The same through the library, all in one store", columns)(...[imported, again, rare, common].map(ms));
const cost = JSON.parse(daily().output).totals.totalCost;
console.log(`\nIt cost $${total("cost").toFixed(2)} by retread, and $${cost.toFixed(2)} by ccusage.`);
if (!agentsview) console.log("agentsview is left out: set RETREAD_TEST_AGENTSVIEW to its program.");
