// The events of one chunk, from the flat array that `Batch` in src/node/bridge.rs writes.
import type { StreamBridgeEvent } from "./bridge-types.ts";
import { emitWorkerStatus } from "./registrations.ts";
import { bridgeEventFromJsonEvent, countTokens } from "./stream-events.ts";

type Details = Record<string, unknown>;

const ITEMS_PER_EVENT = 4;

export function emitBatch(runId: string, taskId: string, batch: string): void {
  const items: unknown[] = JSON.parse(batch);
  const timestamp = Date.now();
  let eventType = "";
  for (let at = 0; at < items.length; at += ITEMS_PER_EVENT) {
    const head = items[at] as string | 0 | Details;
    const tokens = countTokens(items[at + 1], items[at + 2]);
    const delta = items[at + 3];
    if (typeof head === "string") eventType = head;
    if (typeof head === "object") {
      emitWorkerStatus(withDetails(bridgeEventFromJsonEvent(runId, taskId, head)!, head, { timestamp, tokens, delta }));
    } else if (typeof delta === "string") {
      // Whole literals: adding fields one by one is slower, and each garbage collection would deoptimise this loop.
      if (tokens) emitWorkerStatus({ runId, taskId, eventType, timestamp, tokens, delta });
      else emitWorkerStatus({ runId, taskId, eventType, timestamp, delta });
    } else {
      if (tokens) emitWorkerStatus({ runId, taskId, eventType, timestamp, tokens });
      else emitWorkerStatus({ runId, taskId, eventType, timestamp });
    }
  }
}

function withDetails(
  event: StreamBridgeEvent,
  { toolCallId, isError }: Details,
  { timestamp, tokens, delta }: { timestamp: number; tokens: number; delta: unknown },
): StreamBridgeEvent {
  event.timestamp = timestamp;
  if (tokens) event.tokens = tokens;
  if (typeof delta === "string") event.delta = delta;
  if (typeof toolCallId === "string") event.toolCallId = toolCallId;
  if (typeof isError === "boolean") event.isError = isError;
  return event;
}
