import type { PatchOp } from "./checkpoint-types.ts";
import type { FileChange, SkippedPath } from "./generated/types.ts";
import type { TimelineEntry } from "./generated/types.ts";

/** Runs a flow on from a state. */
export interface FlowEngine<State = never> {
  /** Its result becomes the scenario's `results`. A comparison reads the fields of {@link ScenarioResults} there. */
  executeFromState(state: State, options: ExecuteOptions): unknown;
}

export interface ExecuteOptions {
  /** The scenario's branch. On retread's own store, saves land there even if this is ignored. */
  branchName: string;
  dryRun: false;
  /** Where the branch point has files: a scratch copy of them. It is saved to the branch and removed after the run. */
  cwd?: string;
}

export interface ScenarioResults {
  success?: boolean;
  /** In milliseconds. */
  duration?: number;
  errors?: unknown[];
  filesCreated?: (string | { path: string })[];
  filesModified?: (string | { path: string })[];
  usage?: Partial<Usage>;
  [field: string]: unknown;
}

export interface Usage {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  cost: number;
}

export interface Alternatives {
  /** Added to the state's `decisions`. Any value but null and undefined counts: `false`, 0 and "" too. */
  alternativeDecision?: unknown;
  /** Merged into the state's `variables`. */
  alternativeInputs?: Record<string, unknown> | undefined;
  /** Applied last, anywhere in the state. */
  patch?: PatchOp[] | undefined;
}

export interface ScenarioOptions extends Alternatives {
  /** Default: the cursor's position. */
  fromPosition?: number | undefined;
}

export interface ScenarioSummary {
  id: string;
  name: string;
  status: "created" | "running" | "completed" | "failed";
  /** The position that it forks after. */
  branchPoint: number;
  createdAt: string;
}

export interface Scenario extends ScenarioSummary, Alternatives {
  sessionId: string;
  /** `whatif_` and the name. */
  branch: string;
  /** The checkpoint that it forks after. */
  checkpointId: string;
  originalDecision: TimelineEntry;
  results: ScenarioResults | null;
  startedAt?: string;
  completedAt?: string;
  /** The message that it failed with. */
  error?: string;
  /** With `autoCompare`: the original as `scenario1`, this as `scenario2`. */
  comparison?: ScenarioComparison;
  /** The model that `retread whatif --model` chose. */
  model?: string;
  /** What the real workspace has beside its saved files, and the scratch copy did not get. */
  leftOut?: SkippedPath[];
  /** Set if the real workspace changed during the run. Restoring `checkpointId` puts it back. */
  workspaceChanged?: { workspace: string; paths: string[]; checkpointId: string };
  /** What `retread whatif --check` found on the scenario's last files. */
  check?: ScenarioCheck;
  /** The same on the original's last files. */
  originalCheck?: ScenarioCheck;
}

export interface ScenarioCheck {
  command: string;
  passed: boolean;
  /** Null if it timed out. */
  exitCode: number | null;
  /** The end of what it printed. */
  output: string;
}

export interface ListComparison {
  onlyIn1: string[];
  onlyIn2: string[];
  inBoth: string[];
}

export interface Sides<T> {
  scenario1: T;
  scenario2: T;
}

/** What a side did not report is null. */
export interface ScenarioComparison extends Sides<{ id: string; name: string; decision: unknown }> {
  comparison: {
    filesCreated: ListComparison;
    filesModified: ListComparison;
    /** In milliseconds. `difference` is the second less the first. */
    duration: Sides<number | null> & { difference: number | null };
    success: Sides<boolean | null>;
    errors: Sides<number>;
    /** Counted from the branch point. */
    usage: Sides<Record<keyof Usage, number | null> | null>;
    /** The patch from the first side's last state to the second's. */
    state: PatchOp[];
    /** From the first side's last files to the second's, by content, where both have a snapshot. */
    files?: FileChange[];
    /** Where either side was checked. */
    checks?: Sides<ScenarioCheck | null>;
  };
}

/** What is left out comes from the config file. */
export interface WhatIfOptions {
  enabled?: boolean | undefined;
  maxScenarios?: number | undefined;
  autoCompare?: boolean | undefined;
}
