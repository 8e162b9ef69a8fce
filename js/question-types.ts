export interface ValueChange {
  checkpointId: string;
  index: number;
  /** Undefined where it was removed. Past the first few megabytes, a value is fetched when it is read. */
  readonly value: unknown;
}

export interface SearchHit {
  sessionId: string;
  checkpointId: string;
  branch: string;
  index: number;
  /** The JSON pointer of the value, or of the field whose key holds the text. */
  path: string;
  /** The text with some of what surrounds it, on one line. */
  excerpt: string;
}

export interface BlamedLine {
  /** From 1. */
  line: number;
  text: string;
  checkpointId: string;
  index: number;
  /** The line was already there in the first snapshot, so that step may not have written it. */
  isFromStart: boolean;
}
