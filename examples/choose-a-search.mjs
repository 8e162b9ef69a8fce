// Records a run, goes back to its decision, runs two alternatives and compares the outcomes.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { CheckpointManager, TimelineManager, WhatIfAnalyzer } from "retread";
import { SearchFlow } from "./search-flow.mjs";

const sessionId = "example-search";
const checkpoints = new CheckpointManager();
const flow = new SearchFlow(checkpoints, sessionId);
await checkpoints.deleteSession(sessionId);
await flow.run();

const timeline = new TimelineManager(checkpoints);
const entries = await timeline.buildTimeline(sessionId);
const { checkpoint } = await timeline.jumpTo(entries.findIndex((entry) => entry.event === "DECISION"));
console.log(`Back at #${checkpoint.index + 1}. ${checkpoint.summary}`);

const whatIf = new WhatIfAnalyzer(timeline, flow);
for (const [name, alternativeDecision] of [
  ["bisect", "bisect the list"],
  ["hash", "use a hash set"],
]) {
  const scenario = await whatIf.createScenario(name, { alternativeDecision });
  const { results } = await whatIf.runScenario(scenario.id);
  console.log(`What if we ${alternativeDecision}? Tests: ${results.tests}`);
}
await checkpoints.close();

const bin = fileURLToPath(new URL("../bin/retread.js", import.meta.url));
for (const command of [["use", sessionId], ["show"], ["compare", "bisect", "hash"], ["compare", "original", "hash"]]) {
  console.log(`\n$ retread ${command.join(" ")}`);
  execFileSync(process.execPath, [bin, ...command], { stdio: "inherit" });
}
