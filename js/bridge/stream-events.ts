// A parsed line of a worker's stream, as the event that a display needs.
import type { StreamBridgeEvent, SubmittedResult } from "./bridge-types.ts";

type Fields = Record<string, unknown>;

const LONGEST_ARGS = 200;
const CUT_MARK = "...";

const isObject = (value: unknown): value is Fields => typeof value === "object" && value !== null;
const isRecord = (value: unknown): value is Fields => isObject(value) && !Array.isArray(value);

/** The event for one parsed line of a worker's stream. Null for a value that is no object. */
export function bridgeEventFromJsonEvent(runId: string, taskId: string, raw: unknown): StreamBridgeEvent | null {
  if (!isObject(raw)) return null;
  const { type, toolName, args, intent, toolCallId, message } = raw;
  const event: StreamBridgeEvent = {
    runId,
    taskId,
    eventType: typeof type === "string" ? type : "",
    timestamp: Date.now(),
  };
  if (typeof toolName === "string") event.toolName = toolName;
  const toolArgs = isObject(args) ? previewArguments(args) : undefined;
  if (toolArgs !== undefined) event.toolArgs = toolArgs;
  if (typeof intent === "string") event.intent = intent;
  const usage = raw.usage ?? (isObject(message) ? message.usage : undefined);
  const tokens = isObject(usage) && countTokens(usage.input, usage.output);
  if (tokens) event.tokens = tokens;
  const submitted = toolName === "submit_result" && isRecord(args) && submittedResult(args, toolCallId);
  if (submitted) event.extractedToolData = { submit_result: submitted };
  return event;
}

export function countTokens(input: unknown, output: unknown): number {
  return (typeof input === "number" ? input : 0) + (typeof output === "number" ? output : 0);
}

export function splitsPair(text: string, at: number): boolean {
  const before = text.charCodeAt(at - 1);
  return before >= 0xd800 && before <= 0xdbff;
}

/** Nothing for arguments that JSON cannot hold, such as a cycle. */
function previewArguments(args: Fields): string | undefined {
  try {
    const json = JSON.stringify(args);
    if (json.length <= LONGEST_ARGS) return json;
    const cut = LONGEST_ARGS - CUT_MARK.length;
    // Joining copies, where a slice would keep a whole written file alive for as long as the event.
    return [json.slice(0, splitsPair(json, cut) ? cut - 1 : cut), CUT_MARK].join("");
  } catch {
    return undefined;
  }
}

function submittedResult({ summary, artifacts, structuredData }: Fields, id: unknown): SubmittedResult | undefined {
  if (typeof summary !== "string" || !summary) return undefined;
  const result: SubmittedResult = { summary, toolCallId: typeof id === "string" ? id : "" };
  if (isRecord(artifacts) && Object.values(artifacts).every((path) => typeof path === "string")) {
    result.artifacts = artifacts as Record<string, string>;
  }
  if (isRecord(structuredData)) result.structuredData = structuredData;
  return result;
}
