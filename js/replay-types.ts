import type { CheckpointEvent, PatchOp } from "./checkpoint-types.ts";
import type { Arrival, TimelineEntry } from "./timeline-types.ts";

/** Pauses a playing replay on a step that meets every condition given. */
export interface Breakpoint {
  event?: CheckpointEvent | undefined;
  /** A JSON pointer. The step must change something at or under it. */
  path?: string | undefined;
  when?: ((step: ReplayStep) => unknown) | undefined;
}

export interface ReplayConfig {
  /** 1 is a step every 500 ms. `Infinity` plays with no delay. */
  speed: number;
  /** Whether `startReplay` goes on to `play`. */
  autoPlay: boolean;
  pauseOnDecision: boolean;
  pauseOnError: boolean;
  /** `recorded` waits as long as the run did, up to 3 seconds a step, divided by the speed. */
  timing: "fixed" | "recorded";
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

export interface ReplayState {
  isPlaying: boolean;
  isPaused: boolean;
  /** The position that the replay stands on. */
  currentStep: number;
  totalSteps: number;
  startPosition?: number;
  endPosition?: number;
}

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
