import type { CheckpointEvent, CheckpointMetadata } from "./checkpoint-types.ts";

/** What a timeline needs of a checkpoint manager. `CheckpointManager` is one; so is any object with these methods. */
export interface CheckpointSource {
  listCheckpoints(sessionId: string, options: { limit: number }): Promise<ListedCheckpoint[]> | ListedCheckpoint[];
  loadCheckpoint(checkpointId: string): unknown;
  getStateAt(checkpointId: string): unknown;
}

export interface ListedCheckpoint extends CheckpointMetadata {
  checkpointId: string;
  createdAt?: string | undefined;
  /** Default: `main`. */
  branch?: string | undefined;
  /** Where a branch that the timeline does not know yet forks. Default: the last one listed on `main`. */
  parentId?: string | null | undefined;
}

export interface TimelineEntry {
  /** Its position, from 0. */
  index: number;
  checkpointId: string;
  timestamp: string;
  event: CheckpointEvent;
  phase?: string;
  /** One readable line. */
  summary: string;
  /** The branch that it was saved on. */
  branch: string;
  /** The session of the subagent or worker that this step started or heard from. */
  linkedSession?: string;
}

export interface CurrentPosition {
  /** -1 on an empty timeline. */
  index: number;
  checkpoint: TimelineEntry | undefined;
  total: number;
  isLatest: boolean;
  branch: string;
}

/** Where a move ended. */
export interface Arrival<State = unknown> {
  position: number;
  checkpoint: TimelineEntry;
  /** The caller's own copy. */
  state: State;
  atEnd?: undefined;
  atBeginning?: undefined;
}

export interface BranchInfo {
  name: string;
  isActive: boolean;
  /** Its own checkpoints, without its ancestors. */
  length: number;
  /** The position that it forks after. Null for `main`. */
  branchPoint: number | null;
  parent: string | null;
  createdAt?: string;
}

export interface BranchDetails {
  name: string;
  createdAt: string;
  /** The id of the checkpoint that it forks after. */
  branchPoint: string;
  branchPosition: number;
  parent: string;
  /** Its own entries. */
  timeline: TimelineEntry[];
}

export interface TimelineOptions {
  /** How many branches `createBranch` may make in a session. Default: the config file's, else no limit. */
  maxBranches?: number | undefined;
}
