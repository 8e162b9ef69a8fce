/** Where an agent is defined. `project-pi` is `<repo>/.pi/agents/`. Discovery never gives `git`. */
export type ResourceSource = "project" | "project-pi" | "user" | "git" | "builtin";

/** An agent's file, with the user's override applied. */
export interface AgentConfig {
  name: string;
  description: string;
  source: ResourceSource;
  filePath: string;
  systemPrompt: string;
  /** The override's model, else the file's. */
  model?: string;
  /** `model`, else pi's default model. */
  resolvedModel?: string;
  /** Where `resolvedModel` comes from. With `session` there is none: a worker takes its leader's model. */
  modelSource?: "override" | "agent" | "settings" | "session";
  fallbackModels?: string[];
  thinking?: string;
  tools?: string[];
  defaultTools?: string[];
  extensions?: string[];
  skills?: string[];
  systemPromptMode?: "replace" | "append";
  inheritProjectContext?: boolean;
  inheritSkills?: boolean;
  memory?: "user" | "project" | "local";
  loadMode?: "essential" | "lean";
  contextMode?: "fresh" | "fork";
  maxTurns?: number;
  disabled?: boolean;
  routing?: {
    triggers?: string[];
    useWhen?: string[];
    avoidWhen?: string[];
    cost?: "free" | "cheap" | "expensive";
    category?: string;
  };
  /** The config file that has an override for this agent. */
  override?: { source: "config"; path: string };
}

/** Every agent found, by source. Disabled and shadowed ones are included. */
export interface AgentDiscoveryResult {
  builtin: AgentConfig[];
  user: AgentConfig[];
  project: AgentConfig[];
  projectPi?: AgentConfig[];
  /** Each file that could not be used, and why. */
  problems?: string[];
}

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
