// What src/server answers. Positions count from 0.

export type Mark = "decision" | "error";
export type Field = [label: string, text: string];

export interface Place {
  session: string;
  branch: string;
  /** `null` is the latest. */
  step: number | null;
}

export interface Sessions {
  project: string;
  sessions: { id: string; title: string | null; parent: string | null; checkpoints: string; updatedAt: string }[];
}

export interface Branch {
  name: string;
  parent: string | null;
  /** The positions of its own checkpoints. */
  start: number;
  end: number;
}

export interface Scenario {
  name: string;
  status: string;
  isFinished: boolean;
  fork: number;
  decision: string | null;
  command: string;
}

export interface ReplaySettings {
  speed: number;
  recorded: boolean;
  pauseOnDecision: boolean;
  pauseOnError: boolean;
}

export interface Run {
  total: number;
  /** Each after its parent. */
  branches: Branch[];
  scenarios: Scenario[];
  replay: ReplaySettings;
}

/** A checkpoint in a list. */
export interface Row {
  index: number;
  branch: string;
  event: string;
  summary: string;
  mark: Mark | null;
}

export type Marks = [index: number, mark: Mark][];

export interface Lane {
  label: string;
  session: string | null;
  first: number;
  last: number;
  duration: string;
  marks: Marks;
}

export interface Chart {
  total: number;
  marks: Marks;
  branchMarks: [branch: string, marks: Marks][];
  /** `heights` are from 0 to 1, evenly spread along the run. */
  series: { name: string; heights: number[] }[];
  lanes: Lane[];
}

export type Markdown = string | { tag: string; href?: string; start?: number; children: Markdown[] };

export interface DiffRow {
  sign: "@" | " " | "-" | "+";
  old: number | null;
  new: number | null;
  text: string;
}

export interface Diff {
  rows: DiffRow[];
  added: number;
  removed: number;
  /** Rows left out at the end. */
  omitted: number;
}

export interface ToolUse {
  type: "tool";
  name: string;
  subject: string;
  input: string | null;
  diff: Diff | null;
  result: { text: string; isError: boolean } | null;
}

export type Block =
  | { type: "text"; markdown: Markdown[] }
  | { type: "thinking" | "note" | "failure"; text: string }
  | ToolUse;

export interface Message {
  index: number;
  part: number;
  role: string;
  blocks: Block[];
  isCurrent: boolean;
  isCut: boolean;
}

export type Change = "added" | "inside-added" | "removed" | "changed";

/** Which of a node's children are shown. None closes it. */
export type Fold = [from: number, to: number];

export interface TreeNode {
  type: "node";
  pointer: string;
  depth: number;
  name: string;
  kind: string;
  text: string;
  before: string | null;
  change: Change | null;
  /** `null` for a node without children. */
  isOpen: boolean | null;
}

export type TreeRow = TreeNode | { type: "more"; pointer: string; depth: number; text: string; fold: Fold };

export interface FileRow {
  path: string;
  change: "added" | "modified" | "deleted" | null;
}

export interface FileList {
  hasSnapshot: boolean;
  changed: FileRow[];
  others: FileRow[];
  omitted: number;
}

export type Panel =
  | { tab: "conversation"; messages: Message[]; earlier: number }
  | { tab: "state"; rows: TreeRow[]; changes: string }
  | ({ tab: "files" } & FileList)
  | { tab: "compare" };

export type Tab = Panel["tab"];

export interface Step extends Row {
  time: string | null;
  elapsed: string | null;
  fields: Field[];
  linkedSession: string | null;
  /** How long a replay stays here, in milliseconds, and why it stops here. */
  delay: number;
  halt: "paused_on_decision" | "paused_on_error" | null;
  panel: Panel;
}

export interface History {
  value: string | null;
  total: number;
  /** The latest first. */
  changes: (Row & { value: string | null; isInEffect: boolean })[];
}

export type FileView =
  | { type: "diff"; diff: Diff }
  | { type: "blame"; stretches: { origin: Row; first: number; lines: string[] }[]; omitted: number }
  | { type: "note"; text: string };

export interface Found {
  hits: (Row & { session: string; path: string; excerpt: string })[];
  isCut: boolean;
}

export interface Side {
  branch: string;
  fork: number;
  end: number;
  decision: string;
  success: boolean | null;
  verdict: string;
}

export interface Comparison {
  sides: [Side, Side];
  figures: [label: string, first: string | null, second: string | null][];
  analysis: string[];
  state: [pointer: string, first: string | null, second: string | null][];
  omitted: number;
  files: FileRow[];
}

export interface Forked {
  branch: string;
  command: string;
}

export interface Answers {
  start: Place | null;
  sessions: Sessions;
  run: Run;
  rows: (Row & { gap: string | null })[];
  chart: Chart;
  readings: Field[];
  step: Step;
  message: Message;
  history: History;
  file: FileView;
  search: Found;
  comparison: Comparison;
  "compared-file": FileView;
}
