import { withoutUndefined } from "./values/wire.ts";

export const METADATA_KEYS = [
  "event",
  "phase",
  "nodeId",
  "agentId",
  "reason",
  "decision",
  "error",
  "targetId",
  "summary",
];

/** The metadata of an object that may hold anything else too, such as a state. */
export function metadataOf(checkpoint: object): object {
  const metadata = Object.fromEntries(METADATA_KEYS.map((key) => [key, Reflect.get(checkpoint, key)]));
  return withoutUndefined({ ...metadata, event: String(metadata.event ?? "") });
}
