// What src/server answers, and names for some of its parts. Positions count from 0.
import type { Chart, TreeRow } from "./generated/types.ts";

export type * from "./generated/types.ts";

export type Marks = Chart["marks"];
export type TreeNode = Extract<TreeRow, { type: "node" }>;
/** By pointer: null to close a node, or the ranges of children to show beside those that the server picks. */
export type Folds = Record<string, [number, number][] | null>;

/** The positions of the steps of each kind, in order, once they are known. */
export type Stops = Record<"prompt" | "error" | "signal" | "edit", number[] | undefined>;

/** A checkpoint, as the server is asked about it. */
export interface At {
  session: string;
  branch: string;
  step: number;
}
