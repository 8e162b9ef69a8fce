import type { CheckpointEvent } from "./generated/types.ts";

/** What a saver says about a checkpoint. Summaries are made from it. */
export interface CheckpointMetadata {
  event: CheckpointEvent;
  phase?: string | undefined;
  nodeId?: string | undefined;
  agentId?: string | undefined;
  reason?: unknown;
  decision?: unknown;
  error?: unknown;
  /** The checkpoint that a ROLLBACK went back to. */
  targetId?: string | undefined;
  /** Shown in place of the summary that retread would make. */
  summary?: string | undefined;
  /** The caller's own, kept exactly and given back in listings, without the cost of loading the state. */
  metadata?: Record<string, unknown> | undefined;
}

export interface CheckpointInput<State = unknown> extends CheckpointMetadata {
  /** Captured before `saveCheckpoint` returns, so it is safe to change straight away. */
  state: State;
  /** Default: now. It is only shown: order comes from parentage. */
  createdAt?: string | Date | number | undefined;
  /** Default: the running scenario's branch, else `$RETREAD_BRANCH` for `$RETREAD_SESSION`, else `main`. */
  branch?: string | undefined;
  /** A folder to snapshot with the checkpoint. Await the save before changing it. Default: the parent's files. */
  workspace?: string | undefined;
}

export interface Checkpoint extends CheckpointMetadata {
  checkpointId: string;
  sessionId: string;
  parentId: string | null;
  /** The branch that it was saved on. */
  branch: string;
  /** Its position, from 0, on every timeline that holds it. */
  index: number;
  /** An ISO time. */
  createdAt: string;
  /** The session of the subagent or worker that this step started or heard from. */
  linkedSession?: string;
  /** All of them, where there are several. */
  linkedSessions?: string[];
}

export interface CheckpointManagerOptions {
  /** Default: `$RETREAD_DIR`, else the project's own, outside it. `status()` says where. */
  dir?: string | undefined;
  /**
   * A PostgreSQL database as the store: `postgres://user:password@host/name`. `dir` then holds only what belongs to
   * this host. Default: `$RETREAD_URL`, else SQLite.
   */
  url?: string | undefined;
  /** With `full`, the default, a resolved save survives a power cut. With `normal` it survives the process. */
  durability?: "full" | "normal" | undefined;
  /** With `false`, a save resolves to null and writes nothing. Default: the config file's, else `true`. */
  enabled?: boolean | undefined;
}

export interface ListOptions {
  /** Default: `main`. */
  branch?: string | undefined;
  offset?: number | undefined;
  limit?: number | undefined;
}

export interface ValueChange {
  checkpointId: string;
  index: number;
  /** Undefined where it was removed. Past the first few megabytes, a value is fetched when it is read. */
  readonly value: unknown;
}

/** One operation of a JSON Patch (RFC 6902). */
export type PatchOp =
  | { op: "add" | "replace" | "test"; path: string; value: unknown }
  | { op: "remove"; path: string }
  | { op: "move" | "copy"; path: string; from: string };
