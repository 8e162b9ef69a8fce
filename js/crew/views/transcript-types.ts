import type { TeamRunManifest } from "../run-types.ts";
import type { AgentDiscoveryOptions } from "./agent-types.ts";

/** A message, a tool call with its result, or any other line of a transcript. */
export interface TranscriptEntry {
  /** Its index. */
  id: number;
  /** A `tool_result` is one whose call is not in the transcript. */
  type: "message" | "tool_call" | "tool_result" | "system";
  role?: string;
  toolName?: string;
  /** One line of at most 120 characters. */
  summary: string;
  content: string;
  expanded: boolean;
  /** Epoch milliseconds. */
  timestamp?: number;
  /** Where the subagent or worker that it started is recorded. */
  link?: { session: string } | { subagent: string } | { thread: string } | { task: string };
}

/** How much of a worker's transcript to read. */
export interface TranscriptReadOptions {
  /** All of it, in place of the tail. */
  full?: boolean | undefined;
  /** Default 256 KiB, and at least 1 KiB. */
  maxTailBytes?: number | undefined;
}

/** What {@link readRunTranscript} returns. */
export interface RunTranscript {
  /** `<runId>:<taskId>`. */
  title: string;
  path: string;
  lines: string[];
  bytesRead: number;
  size: number;
  /** Whether the start of the file was left out. */
  truncated: boolean;
}

/** The options of {@link DurableTranscriptViewer}. */
export interface DurableTranscriptOptions {
  maxTailBytes?: number | undefined;
  /** In place of {@link readRunTranscript}. Called on opening, on `f` and on each render. */
  readTranscript?: (manifest: TeamRunManifest, taskId?: string, options?: TranscriptReadOptions) => RunTranscript;
}

/** What {@link AgentDashboard} and {@link TranscriptViewer} share. */
export interface ViewComponentOptions {
  /** The project's folder. Default: the process's. */
  cwd?: string | undefined;
  /** Called once, when the person leaves with q, Esc or Ctrl-C. */
  done?: ((result: undefined) => void) | undefined;
  /** The most rows to draw, or a function asked on each render. Default 24. */
  height?: number | (() => number) | undefined;
  /** Default: true unless `NO_COLOR` is set. */
  color?: boolean | undefined;
}

/** The options of {@link AgentDashboard}. */
export interface AgentDashboardOptions extends ViewComponentOptions, AgentDiscoveryOptions {}

/** The options of {@link TranscriptViewer}. */
export interface TranscriptViewerOptions extends ViewComponentOptions {
  /** A crew's task id, a transcript file or a crew's run folder. Default: the stored session. */
  target?: string | undefined;
  /** A stored session, or the start of its id. Default: the one last used. */
  session?: string | undefined;
  /** The store's folder. */
  dir?: string | undefined;
  /** Called when the transcript has grown: pass pi's `() => tui.requestRender()`. */
  requestRender?: (() => void) | undefined;
}
