// The names of pi-crew's events: which channel carries each, and which lines of a run's log become one.
import type { EventChannel, LoggedTeamEvent, RunEventPayload, RunEventType } from "./bridge-types.ts";

const ENDINGS = ["started", "completed", "failed", "cancelled"];
const LIFECYCLE = ["task.", "task_", "run.", "run_"].flatMap((start) => ENDINGS.map((ending) => start + ending));

const on = (channel: EventChannel, types: string[]) => types.map((type) => [type, channel] as const);

const CHANNELS = new Map([
  ...on("worker:lifecycle", [...LIFECYCLE, "run_blocked", "task.needs_attention"]),
  ...on("worker:stream", ["stdout_chunk", "stderr_chunk", "stream"]),
  ...on("run:state", ["manifest.saved", "task.claimed", "task.unclaimed", "mailbox_updated"]),
  ...on("ui:invalidate", ["effectiveness_changed", "snapshot_stale", "run.cache_invalidated"]),
]);

const LOGGED_TYPES = new Map<string, RunEventType>([
  ["task.started", "task_started"],
  ["task.completed", "task_completed"],
  ["task.failed", "task_failed"],
  ["task.cancelled", "task_cancelled"],
  ["run.running", "run_started"],
  ["run.completed", "run_completed"],
  ["run.failed", "run_failed"],
  ["run.blocked", "run_blocked"],
  ["run.cancelled", "run_cancelled"],
  ["task.progress", "mailbox_updated"],
  ["mailbox.message", "mailbox_updated"],
  ["mailbox.message_queued", "mailbox_updated"],
  ["mailbox.message_delivered", "mailbox_updated"],
  ["run.effectiveness", "effectiveness_changed"],
  ["task.attention", "effectiveness_changed"],
]);

/** The channel that carries a type. An unknown one is `worker:progress`. */
export function classifyEventChannel(type: string): EventChannel {
  return CHANNELS.get(type) ?? "worker:progress";
}

/** The bus's type for a line of a run's log. `undefined` for one that the bus does not carry. */
export function teamEventToRunEventType(event: Pick<LoggedTeamEvent, "type">): RunEventType | undefined {
  return LOGGED_TYPES.get(event.type);
}

export function payloadOf(event: LoggedTeamEvent): RunEventPayload | undefined {
  const type = teamEventToRunEventType(event);
  const { runId, taskId, time: timestamp, data, metadata } = event;
  return type && { type, runId, taskId, timestamp, data, channel: classifyEventChannel(type), seq: metadata?.seq };
}
