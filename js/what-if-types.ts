import type { Checkpoint, PatchOp } from "./checkpoint-types.ts";
import type { FileChange, Scenario, ScenarioCheck, SkippedPath } from "./generated/types.ts";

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

export type ScenarioSummary = Pick<Scenario, "id" | "name" | "status" | "branchPoint" | "createdAt">;

/** What is left out comes from the config file. */
export interface WhatIfOptions {
  enabled?: boolean | undefined;
  maxScenarios?: number | undefined;
  autoCompare?: boolean | undefined;
}

/** A line for the shell, or a program and its arguments. */
export type Command = string | readonly string[];

export interface ProgramOptions {
  /** Ends each run of a program that takes longer, which counts as failed. */
  timeoutMs?: number | undefined;
  /** Do not make the real workspace read-only to what runs in the copy. */
  writableWorkspace?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/** The options of `retread whatif`. */
export interface WhatIfRunOptions extends ProgramOptions {
  /** Default: the cursor's position. */
  fromPosition?: number | undefined;
  /** Several run side by side, as `NAME-1`, `NAME-2` and so on. */
  decisions?: unknown[] | undefined;
  inputs?: Record<string, unknown> | undefined;
  /** Without one, the session's own agent is forked. */
  command?: Command | undefined;
  check?: Command | undefined;
  model?: string | undefined;
  repeat?: number | undefined;
  replayPrompts?: boolean | undefined;
  allow?: string[] | undefined;
  files?: "current" | "rebuilt" | undefined;
}

export interface BisectOptions extends ProgramOptions {
  /** A position whose files pass. Default: the first with files. */
  from?: number | undefined;
  /** A position whose files fail. Default: the latest. */
  to?: number | undefined;
  /** Lets it try steps that have no snapshot, on files rebuilt from the transcript. */
  files?: "rebuilt" | undefined;
}

/** The first checkpoint whose files fail. */
export interface BisectResult extends Checkpoint {
  lastPassingId: string;
  /** Steps between the two that the command skipped. Any of them may be the real cause. */
  skippedIds: string[];
  /** From the last files that pass to these. */
  files: FileChange[];
  leftOut: SkippedPath[];
  check: ScenarioCheck;
}
