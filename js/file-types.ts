export interface FileChange {
  /** From the workspace, with `/` between its names. */
  path: string;
  /** `modified` covers a change of mode or of a link's target too. */
  change: "added" | "modified" | "deleted";
}

/** A path that was left alone, and why. */
export interface SkippedPath {
  path: string;
  reason: string;
}

export interface RestoreOptions {
  /** Only these files and folders: absolute, or from the workspace. */
  paths?: string[] | undefined;
  /** Say what would change, and change nothing. */
  dryRun?: boolean | undefined;
}

export interface RestoreResult {
  /** The folder that changed. */
  workspace: string;
  written: string[];
  deleted: string[];
  skipped: SkippedPath[];
  /** `restore(undoId)` puts back exactly what this changed. Null in a dry run. */
  undoId: string | null;
}

export type DiffOptions = { paths?: string[] | undefined };
export type FileStat = FileChange & { added: number | null; removed: number | null };
export type FilesPatch = { patch: string; skipped: SkippedPath[] };
export type FilesWritten = RestoreResult;
export type RevertOptions = RestoreOptions & { to?: string | undefined };
export type SnapshotOptions = {
  message?: string | undefined;
  workspace?: string | undefined;
  branch?: string | undefined;
};
export type SnapshotResult = { checkpointId: string };
