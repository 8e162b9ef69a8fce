import type { PatchOp } from "./checkpoint-types.ts";
import type { CheckpointEvent, ReplayConfig, TimelineEntry } from "./generated/types.ts";
import type { Arrival } from "./timeline-types.ts";

/** Pauses a playing replay on a step that meets every condition given. */
export interface Breakpoint {
  event?: CheckpointEvent | undefined;
  /** A JSON pointer. The step must change something at or under it. */
  path?: string | undefined;
  when?: ((step: ReplayStep) => unknown) | undefined;
}

/** What is left out comes from the config file. */
export type ReplayOptions = { [Key in keyof ReplayConfig]?: ReplayConfig[Key] | undefined } & {
  breakpoints?: Breakpoint[] | undefined;
};

/** Other options given here replace the engine's. */
export type ReplayRange = ReplayOptions & {
  /** Default: 0. */
  from?: number | undefined;
  /** Default, and at most: the last position. */
  to?: number | undefined;
};

export interface ReplayStep {
  /** The position arrived at. */
  step: number;
  total: number;
  checkpoint: TimelineEntry;
  /** The patch from the position left. */
  readonly changes: PatchOp[];
  /** Built only if it is read. */
  readonly state: unknown;
}

export type ReplayArrival = Arrival & { readonly changes: PatchOp[] };

export interface ReplayEvents {
  replay_started: { position: number };
  replay_complete: { steps: number };
  step: ReplayStep;
  step_back: ReplayStep;
  paused: { step: number };
  paused_on_decision: ReplayArrival;
  paused_on_error: ReplayArrival;
  paused_on_breakpoint: ReplayArrival & { breakpoint: Breakpoint };
  resumed: { step: number };
  stopped: { step: number };
  speed_changed: { speed: number };
}
