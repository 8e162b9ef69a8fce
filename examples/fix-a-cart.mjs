// Records an agent that fixes a shopping cart, then tries two other answers to its question. See it with `retread ui`.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CheckpointManager, TimelineManager, WhatIfAnalyzer } from "retread";
import { CartAgent, SHOP } from "./cart-agent.mjs";

const sessionId = "example-cart";
const shop = mkdtempSync(join(tmpdir(), "shop-"));
for (const [path, content] of Object.entries(SHOP)) writeFileSync(join(shop, path), content);

const checkpoints = new CheckpointManager();
await checkpoints.deleteSession(sessionId);
const agent = new CartAgent(checkpoints, sessionId);
const state = { messages: [], usage: { input: 0, output: 0, cost: 0 } };
await agent.save("FLOW_START", undefined, state, shop);
await agent.answer("The cart total is wrong. Find out why.", state, shop);
const question = state.messages.length;
await agent.answer("Round each line.", state, shop);

const timeline = new TimelineManager(checkpoints);
await timeline.buildTimeline(sessionId);
const whatIf = new WhatIfAnalyzer(timeline, agent);
for (const [name, alternativeDecision] of [
  ["floor", "Round down."],
  ["cents", "Count in cents."],
]) {
  const scenario = await whatIf.createScenario(name, { fromPosition: question, alternativeDecision });
  const { results } = await whatIf.runScenario(scenario.id);
  console.log(`${alternativeDecision} ${results.tests}`);
}
await checkpoints.close();
rmSync(shop, { recursive: true });
console.log(`To see the run: retread ui --session ${sessionId}`);
