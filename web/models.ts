// What src/server answers, and names for some of its parts. Positions count from 0.
import type { Block, Chart, Panel, Step, TreeRow } from "./generated/types.ts";

export type * from "./generated/types.ts";

export type Field = Step["fields"][number];
export type Marks = Chart["marks"];
export type Tab = Panel["tab"];
export type ToolUse = Extract<Block, { type: "tool" }>;
export type TreeNode = Extract<TreeRow, { type: "node" }>;
/** Which of a node's children are shown. None closes it. */
export type Fold = Extract<TreeRow, { type: "more" }>["fold"];

/** A checkpoint, as the server is asked about it. */
export interface At {
  session: string;
  branch: string;
  step: number;
}
