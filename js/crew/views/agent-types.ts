import type { ResourceSource } from "../../generated/types.ts";

/** The options of {@link discoverAgents}. */
export interface AgentDiscoveryOptions {
  /** The folder of the built-in agents. Default: `agents/` in an installed pi-crew, if there is one. */
  builtinDir?: string;
}

/** A change to an agent's override. A field that is left out stays as it is, and `null` takes it away. */
export interface AgentOverrideChange {
  disabled?: boolean | null;
  /** `false` clears the model that the agent's file names. */
  model?: string | false | null;
}

/** An agent as {@link renderAgentOverlay} shows it. */
export interface AgentEntry {
  name: string;
  description: string;
  source: ResourceSource;
  model?: string | undefined;
  thinking?: string | undefined;
  loadMode?: string | undefined;
  contextMode?: string | undefined;
  disabled?: boolean | undefined;
  filePath: string;
}

/** The state of pi-crew's read-only agent overlay. The functions on it return new states. */
export interface AgentOverlayState {
  entries: AgentEntry[];
  selectedIndex: number;
  scrollOffset: number;
  /** Indices into `entries`. */
  expanded: Set<number>;
  maxVisible: number;
}
