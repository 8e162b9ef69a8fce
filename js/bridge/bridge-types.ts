import type { StreamTotals } from "../generated/types.ts";
import type { CheckpointManager } from "../checkpoint-manager.ts";

/** The groups that {@link classifyEventChannel} sorts event types into. */
export type EventChannel = "worker:progress" | "worker:lifecycle" | "worker:stream" | "run:state" | "ui:invalidate";

/** The types that the bridge and pi-crew's log give. Any other string can be emitted too. */
export type RunEventType =
  | "task_started"
  | "task_completed"
  | "task_failed"
  | "task_cancelled"
  | "worker_status"
  | "mailbox_updated"
  | "effectiveness_changed"
  | "run_started"
  | "run_completed"
  | "run_failed"
  | "run_blocked"
  | "run_cancelled"
  | "run.cache_invalidated";

/** What travels on {@link runEventBus}. */
export interface RunEventPayload {
  type: RunEventType | (string & {});
  runId: string;
  taskId?: string | undefined;
  /** An ISO time. */
  timestamp?: string | undefined;
  /** For `worker_status`, a {@link StreamBridgeEvent}. */
  data?: unknown;
  /** `emit` fills it in from the type. */
  channel?: EventChannel;
  /** Its number in the run's log, if it was logged. */
  seq?: number | undefined;
}

/** A listener on {@link runEventBus}. What it throws reaches neither the emitter nor other listeners. */
export type RunEventCallback = (event: RunEventPayload) => void;

/** A line of a pi-crew run's `events.jsonl`. */
export interface LoggedTeamEvent {
  type: string;
  runId: string;
  taskId?: string;
  time?: string;
  data?: unknown;
  metadata?: { seq?: number };
}

/** What a worker passed to its `submit_result` tool. */
export interface SubmittedResult {
  summary: string;
  toolCallId: string;
  artifacts?: Record<string, string>;
  structuredData?: Record<string, unknown>;
}

/** One line of a worker's stream, cut down to what a display needs. */
export interface StreamBridgeEvent {
  runId: string;
  taskId: string;
  /** The line's `type`, or "". */
  eventType: string;
  /** When it was read, in epoch milliseconds. */
  timestamp: number;
  toolName?: string;
  /** The tool's arguments as JSON, at most 200 long. It ends in `...` if it was cut. */
  toolArgs?: string;
  intent?: string;
  /** Input and output tokens of the reply that the line belongs to. */
  tokens?: number;
  extractedToolData?: { submit_result?: SubmittedResult } & Record<string, unknown>;
  /** The next piece of a reply. Only {@link EventStreamBridge} sets this and the two below. */
  delta?: string;
  toolCallId?: string;
  isError?: boolean;
}

/** Emits an event as `worker_status`. */
export type StreamBridgeHandler = (event: StreamBridgeEvent) => void;

/** One task's hold on its run's handler. Calling it calls the handler. */
export interface StreamBridgeRegistration extends StreamBridgeHandler {
  /** The same for all of a run's registrations. */
  handler: StreamBridgeHandler;
  dispose: () => void;
}

/** The options of {@link EventStreamBridge}. */
export interface EventStreamBridgeOptions {
  runId: string;
  taskId: string;
  /** Saves each finished message as a checkpoint. `sessionId` defaults to the agent's own id for the run. */
  record?: { manager: CheckpointManager; sessionId?: string };
}

/** What a stream came to. */
export interface StreamSummary extends StreamTotals {
  /** The session that it was recorded in. */
  sessionId?: string;
}

/** The options of {@link RenderCoalescer}. */
export interface RenderCoalescerOptions {
  /** Hears, before a timed render, how many further requests it absorbed, if any. */
  onDrop?: (absorbed: number) => void;
}
