// The addon's side of the crew's views, and the conversions that they share.
import { wrongArgument } from "../../arguments.ts";
import { native } from "../../native.ts";

export interface NativePager {
  show(lines: string[]): void;
  rewind(isFollowing: boolean): void;
  input(data: string): string;
  render(title: string, hasExtent: boolean, width: number): string;
}

export interface NativeView {
  render(width: number, height: number, color: boolean): string[];
  input(data: string): boolean;
  refresh(): boolean;
  close(): void;
}

export const views = native<{
  discoverAgents(cwd: string, builtinDir: string | undefined, packageRoot: string): string;
  agentsInUse(candidates: string): string;
  setAgentOverride(name: string, change: string): void;
  agentOverlayOrder(entries: string): string;
  moveAgentSelection(selection: string, step: number, count: number): string;
  renderAgentOverlay(state: string, width: number): string[];
  parseTranscriptEntries(lines: readonly string[]): [entries: string, ...contents: string[]];
  renderTranscriptEntries(entries: string, width: number): string;
  formatTranscriptEvent(event: string): string;
  formatTranscriptText(jsonl: string): string;
  readRunTranscript(manifest: string, taskId: string | undefined, extent: string): string;
  runTranscriptStamp(manifest: string, taskId: string | undefined): string;
  NativePager: new () => NativePager;
  NativeView: new (opening: string) => NativeView;
}>;

/** A terminal reports its size in 16 bits. */
const MOST_CELLS = 0xffff;

/** A width or a height as a whole number. */
export function cells(name: string, given: number): number {
  if (typeof given !== "number" || Number.isNaN(given)) throw wrongArgument(name, "a number", given);
  return Math.min(Math.max(Math.floor(given), 0), MOST_CELLS);
}

/** The items at the indices that the addon chose. */
export function picked<T>(items: readonly T[], indices: string): T[] {
  return (JSON.parse(indices) as number[]).map((index) => items[index]!);
}

/** Lines with a colour's name each, coloured by pi's theme if one is given. */
export function themed(lines: string, theme: unknown): string[] {
  const { fg } = (theme ?? {}) as { fg?: unknown };
  const paint = (tone: string, text: string) =>
    typeof fg === "function" ? (fg.call(theme, tone, text) as string) : text;
  return (JSON.parse(lines) as [string | null, string][]).map(([tone, text]) => (tone ? paint(tone, text) : text));
}
