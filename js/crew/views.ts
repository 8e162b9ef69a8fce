export { allAgents, discoverAgents, setAgentOverride } from "./views/agents.ts";
export {
  agentToEntry,
  createAgentOverlayState,
  moveSelection,
  renderAgentOverlay,
  toggleExpand,
} from "./views/agent-overlay.ts";
export type * from "./views/agent-types.ts";
export { AgentDashboard, TranscriptViewer } from "./views/components.ts";
export { DurableTextViewer, DurableTranscriptViewer } from "./views/durable-viewers.ts";
export type * from "./views/transcript-types.ts";
export {
  formatTranscriptEvent,
  formatTranscriptText,
  parseTranscriptEntries,
  readRunTranscript,
  renderEntries,
  toggleEntry,
} from "./views/transcripts.ts";
