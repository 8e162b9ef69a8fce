import type { Edit } from "./tree.ts";

/** A shorter string is sent whole. */
const SHORTEST_SPLICED = 256;
/** How much of a string's start is sought in the old one, to notice a log that dropped its oldest lines. */
const PROBE_LENGTH = 32;

/** The splices that turn `old` into `text`, or nothing if sending it whole is as good. */
export function spliceText(old: string, text: string): Edit[] | undefined {
  if (Math.min(old.length, text.length) < SHORTEST_SPLICED) return undefined;
  const shorter = Math.min(old.length, text.length);
  const head = commonLength(shorter, (from, to) => old.slice(from, to) === text.slice(from, to));
  const fromEnd = (whole: string, from: number, to: number): string =>
    whole.slice(whole.length - to, whole.length - from);
  const tail = commonLength(shorter - head, (from, to) => fromEnd(old, from, to) === fromEnd(text, from, to));
  if (head + tail >= shorter / 2) return [[[], head, old.length - head - tail, text.slice(head, text.length - tail)]];

  const start = text.slice(0, head + PROBE_LENGTH);
  const dropped = old.indexOf(start, 1);
  const kept = old.length - dropped;
  if (dropped < 0 || old.slice(dropped) !== text.slice(0, kept)) return undefined;
  return [
    [[], 0, dropped, ""],
    [[], kept, 0, text.slice(kept)],
  ];
}

/** Compares in ever smaller blocks, since the engine compares slices far faster than a loop does characters. */
function commonLength(limit: number, isSame: (from: number, to: number) => boolean): number {
  let length = 0;
  for (let block = 1 << 16; block > 0; block >>= 4) {
    while (length + block <= limit && isSame(length, length + block)) length += block;
  }
  return length;
}
