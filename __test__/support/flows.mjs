// A small recorded flow, on our store and on a checkpoint manager of plain JavaScript.
import { openManager } from "./scratch.mjs";

export const SESSION = "auth";

const STEPS = [
  { event: "FLOW_START" },
  { event: "PHASE_START", phase: "analysis" },
  { event: "PHASE_COMPLETE", phase: "analysis" },
  { event: "DECISION", decision: "Use NextAuth" },
  { event: "NODE_COMPLETE", nodeId: "code" },
  { event: "ERROR", error: "2 tests failed" },
  { event: "AGENT_COMPLETE", agentId: "fixer" },
  { event: "PHASE_COMPLETE", phase: "review" },
];

export const stateAt = (step) => ({
  step,
  variables: { provider: step < 3 ? null : "nextauth" },
  filesCreated: ["auth.ts", "providers.ts", "callbacks.ts"].slice(0, Math.max(0, step - 3)),
  usage: { input: step * 100, output: step * 10, cost: step / 10 },
});

export async function recordFlow(manager, sessionId = SESSION) {
  for (const [step, metadata] of STEPS.entries()) {
    const createdAt = new Date(Date.UTC(2025, 0, 20, 15, 43, step * 11)).toISOString();
    await manager.saveCheckpoint(sessionId, { ...metadata, state: stateAt(step), createdAt });
  }
  return manager;
}

class PlainManager {
  saved = [];

  async saveCheckpoint(sessionId, { state, ...metadata }) {
    const checkpointId = `plain-${this.saved.length}`;
    this.saved.push({
      createdAt: new Date().toISOString(),
      ...metadata,
      sessionId,
      checkpointId,
      state: structuredClone(state),
    });
    return this.saved.at(-1);
  }

  async listCheckpoints(sessionId, { limit = 10 } = {}) {
    return this.saved.filter((checkpoint) => checkpoint.sessionId === sessionId).slice(0, limit);
  }

  async loadCheckpoint(id) {
    return this.saved.find((checkpoint) => checkpoint.checkpointId === id);
  }

  async getStateAt(id) {
    return structuredClone((await this.loadCheckpoint(id)).state);
  }
}

export const MANAGERS = { "our store": (t) => openManager(t), "a plain manager": () => new PlainManager() };
