export { CheckpointManager } from "./checkpoint-manager.ts";
export type * from "./checkpoint-types.ts";
export { RetreadError } from "./errors.ts";
export type {
  AgentConfig,
  AgentDiscoveryResult,
  BlamedLine,
  BranchInfo,
  ChangedFile,
  CheckpointEvent,
  ContextShare,
  ContextSource,
  CurrentPosition,
  DependencyContextEntry,
  DependencyOutputContext,
  DiffOptions,
  ErrorCode,
  CheckoutOptions,
  FileChange,
  FileGrade,
  FileGrades,
  FileStat,
  FilesPatch,
  FilesWritten,
  ImportResult,
  ListComparison,
  LogFilter,
  MailboxDirection,
  MailboxMessageStatus,
  MailboxValidationIssue,
  MailboxValidationReport,
  ModelContext,
  PricedUsage,
  PruneOptions,
  PruneResult,
  ReplayConfig,
  ReplayState,
  ResourceSource,
  RestoreOptions,
  RestoreResult,
  RevertOptions,
  RunSummary,
  RunTranscript,
  RunTurn,
  Scenario,
  ScenarioCheck,
  ScenarioComparison,
  SearchHit,
  SearchOptions,
  SessionFilter,
  SessionInfo,
  Signal,
  SignalKind,
  StatsGrouping,
  StatsRow,
  ExportOptions,
  ExportResult,
  ImportOptions,
  ImportSharedOptions,
  RemovedAt,
  RemovedSecret,
  ListedSession,
  StoreStatus,
  Sides,
  SkippedPath,
  SnapshotOptions,
  TimelineEntry,
  TranscriptEntry,
} from "./generated/types.ts";
export { ReplayEngine } from "./replay-engine.ts";
export type * from "./replay-types.ts";
export { TimelineManager } from "./timeline-manager.ts";
export type * from "./timeline-types.ts";
export { WhatIfAnalyzer } from "./what-if-analyzer.ts";
export type * from "./what-if-types.ts";
export * from "./bridge/index.ts";
export * from "./extract/index.ts";
export * from "./crew/mailbox.ts";
export * from "./crew/dependencies.ts";
export * from "./crew/views.ts";
