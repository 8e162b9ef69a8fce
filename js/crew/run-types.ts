/** The descriptor of a file under a run's artifacts folder. */
export interface ArtifactDescriptor {
  kind: string;
  path: string;
  createdAt?: string;
  /** A task id, or the part of pi-crew that wrote the file. */
  producer?: string;
  sizeBytes?: number;
  /** SHA-256, in hexadecimal. */
  contentHash?: string;
  retention?: string;
}

/** A pi-crew run's `manifest.json`. Each function reads only the fields that it needs. */
export interface TeamRunManifest {
  runId: string;
  /** The run's state folder, `<crew>/state/runs/<runId>`. */
  stateRoot: string;
  /** `<crew>/artifacts/<runId>`. */
  artifactsRoot?: string;
  artifacts?: ArtifactDescriptor[];
  schemaVersion?: number;
  team?: string;
  workflow?: string;
  goal?: string;
  status?: string;
  workspaceMode?: string;
  createdAt?: string;
  updatedAt?: string;
  cwd?: string;
  tasksPath?: string;
  eventsPath?: string;
}

/** Where a crew's task stands. */
export type TeamTaskStatus =
  | "queued"
  | "running"
  | "waiting"
  | "completed"
  | "failed"
  | "cancelled"
  | "skipped"
  | "needs_attention";

/** The tokens that a crew's task used. */
export interface TeamTaskUsage {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
  cost?: number;
}

/** An entry of a run's `tasks.json`. */
export interface TeamTaskState {
  id: string;
  runId?: string;
  stepId?: string;
  role?: string;
  agent?: string;
  title?: string;
  status?: TeamTaskStatus;
  /** Step ids, or else task ids. */
  dependsOn?: string[];
  cwd?: string;
  startedAt?: string;
  finishedAt?: string;
  usage?: TeamTaskUsage;
  /** Of all the task's turns. It wins over `usage`, which in pi-crew 0.10 is the last turn's. */
  lifetimeUsage?: TeamTaskUsage;
  resultArtifact?: ArtifactDescriptor;
  logArtifact?: ArtifactDescriptor;
  transcriptArtifact?: ArtifactDescriptor;
  exitCode?: number | null;
  error?: string;
}
