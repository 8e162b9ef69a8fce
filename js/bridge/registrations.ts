// The handler that a run's tasks share.
import type { StreamBridgeEvent, StreamBridgeHandler, StreamBridgeRegistration } from "./bridge-types.ts";
import { runEventBus } from "./bus.ts";

const bridgedRuns = new Map<string, { handler: StreamBridgeHandler; holders: Set<object> }>();

export function emitWorkerStatus(data: StreamBridgeEvent): void {
  runEventBus.emit({ type: "worker_status", runId: data.runId, taskId: data.taskId, data, channel: "worker:progress" });
}

/** Each task registers, and disposes when it ends. The run's handler falls silent when the last one has. */
export function registerStreamBridge(runId: string): StreamBridgeRegistration {
  const run = bridgedRuns.get(runId) ?? { handler: emitWhileOpen, holders: new Set() };
  const isOpen = () => bridgedRuns.get(runId) === run;
  function emitWhileOpen(event: StreamBridgeEvent): void {
    if (isOpen()) emitWorkerStatus(event);
  }
  function dispose(): void {
    run.holders.delete(dispose);
    if (run.holders.size === 0 && isOpen()) bridgedRuns.delete(runId);
  }
  run.holders.add(dispose);
  bridgedRuns.set(runId, run);
  return Object.assign((event: StreamBridgeEvent) => run.handler(event), { handler: run.handler, dispose });
}

/** Silences the run's handler at once, whoever still holds it. */
export function unregisterStreamBridge(runId: string): void {
  bridgedRuns.delete(runId);
}
