export { CheckpointManager } from "./checkpoint-manager.ts";
export type * from "./checkpoint-types.ts";
export { type ErrorCode, RetreadError } from "./errors.ts";
export { ReplayEngine } from "./replay-engine.ts";
export type * from "./replay-types.ts";
export { TimelineManager } from "./timeline-manager.ts";
export type * from "./timeline-types.ts";
export { WhatIfAnalyzer } from "./what-if-analyzer.ts";
export type * from "./what-if-types.ts";
