import { checkObject, checkString, wrongArgument } from "../arguments.ts";
import { native } from "../native.ts";
import type { ArtifactDescriptor, TeamRunManifest, TeamTaskState } from "./run-types.ts";

/** A step of a pi-crew workflow, as far as it passes results on. */
export interface WorkflowStep {
  id?: string;
  role?: string;
  task?: string;
  /** Files under `shared/` that the step's worker is shown. */
  reads?: string[] | false;
  /** The file under `shared/` that takes its result. The default is `<task id>.md`. */
  output?: string | false;
}

/** What a task is told about one task that it depends on. */
export interface DependencyContextEntry {
  taskId: string;
  role: string;
  status: string;
  /** The result's first 24,000 characters. It is empty if the file is missing or outside the run's artifacts. */
  resultSummary: string;
  /** How many characters of the result the summary leaves out. */
  omittedChars?: number;
  resultPath?: string;
  /** The object that the extractor finds in the whole result. */
  structuredResults?: Record<string, unknown>;
  /** Relative to the manifest's `artifactsRoot`. */
  artifactsProduced?: string[];
  usage?: { inputTokens: number; outputTokens: number; durationMs: number };
}

/** All that a task inherits from the tasks before it. */
export interface DependencyOutputContext {
  dependencies: DependencyContextEntry[];
  /** Each `content` is cut as a `resultSummary` is. */
  sharedReads: { name: string; path: string; content: string; omittedChars?: number }[];
}

interface Addon {
  collectDependencyContext(manifest: string, tasks: string, task: string, step: string): string;
  renderDependencyContext(context: string): string;
  sharedPath(manifest: string, name: string): string;
  writeTaskSharedOutput(manifest: string, step: string, task: string): string;
  writeTaskInputs(manifest: string, taskId: string, context: string): string;
  aggregateTaskOutputs(tasks: string, manifest?: string): string;
}

const addon = native<Addon>;
const record = (name: string, given: unknown) => JSON.stringify(checkObject(name, given));

function taskList(tasks: unknown): string {
  if (!Array.isArray(tasks)) throw wrongArgument("tasks", "an array", tasks);
  return JSON.stringify(tasks);
}

/** A caller's own cut can split an emoji, and Rust's strings cannot hold the half. */
function mendText(_key: string, value: unknown): unknown {
  return typeof value === "string" ? (value as string & { toWellFormed(): string }).toWellFormed() : value;
}

/** The results of the tasks in `task.dependsOn`, and the shared files in `step.reads`. */
export function collectDependencyOutputContext(
  manifest: TeamRunManifest,
  tasks: readonly TeamTaskState[],
  task: TeamTaskState,
  step: WorkflowStep = {},
): DependencyOutputContext {
  const run = record("manifest", manifest);
  return JSON.parse(addon().collectDependencyContext(run, taskList(tasks), record("task", task), record("step", step)));
}

/** The context as text for a worker's prompt. It is empty if there is nothing to tell. */
export function renderDependencyOutputContext(context: DependencyOutputContext): string {
  return addon().renderDependencyContext(JSON.stringify(checkObject("context", context), mendText));
}

/** The path of `shared/<name>` among the run's artifacts. A name that leads elsewhere throws `UNSAFE_PATH`. */
export function sharedPath(manifest: TeamRunManifest, name: string): string {
  return addon().sharedPath(record("manifest", manifest), checkString("name", name));
}

/** Copies the task's result to `shared/`, unless there is none or `step.output` is false. */
export function writeTaskSharedOutput(
  manifest: TeamRunManifest,
  step: WorkflowStep,
  task: TeamTaskState,
): ArtifactDescriptor | undefined {
  const written = addon().writeTaskSharedOutput(
    record("manifest", manifest),
    record("step", step),
    record("task", task),
  );
  return JSON.parse(written) ?? undefined;
}

/** Records the context that a task was given, in `metadata/<task id>.inputs.json`. */
export function writeTaskInputsArtifact(
  manifest: TeamRunManifest,
  task: TeamTaskState,
  context: DependencyOutputContext,
): ArtifactDescriptor {
  const taskId = checkString("task.id", checkObject("task", task).id);
  return JSON.parse(addon().writeTaskInputs(record("manifest", manifest), taskId, record("context", context)));
}

/** Each task's status, files and result as text. With a manifest, only results inside the run are read. */
export function aggregateTaskOutputs(tasks: readonly TeamTaskState[], manifest?: TeamRunManifest): string {
  return addon().aggregateTaskOutputs(taskList(tasks), manifest && record("manifest", manifest));
}
