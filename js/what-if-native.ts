// The addon's what-if calls, and the life of a scratch copy around a flow engine's run.
import { warn } from "./listeners.ts";
import { decode } from "./values/wire.ts";

export interface WhatIfAddon {
  applyAlternatives(state: string, alternatives: string, original: string): string;
  compareLists(first: string, second: string): string;
}

/** More methods of the native timeline. */
export interface NativeWhatIf {
  forWhatIf(options: string): NativeWhatIf;
  session(): string;
  lend(id: string, state: string): void;
  createScenario(name: string, from: string | null, alternatives: string): string;
  scenario(key: string): string;
  scenarios(): string[];
  startScenario(id: string): NativeRun;
  autoCompare(id: string): string;
  comparedCheckpoints(first: string, second: string): string;
  compare(first: string, second: string): string;
}

export interface NativeRun {
  scenario(): string;
  hasFiles(): boolean;
  enterCopy(): Promise<string>;
  leaveCopy(): Promise<string>;
  complete(results: string): void;
  fail(message: string): void;
  abandon(): void;
}

const withCopies = new Set<NativeRun>();
const abandonAll = (): void => withCopies.forEach((run) => run.abandon());

/** The copy goes however `work` ends, `process.exit` included. */
export async function inScratchCopy(run: NativeRun, work: (cwd: string) => unknown): Promise<unknown> {
  if (withCopies.add(run).size === 1) process.on("exit", abandonAll);
  try {
    return await work(decode<string>(await run.enterCopy()));
  } finally {
    const warning = await run.leaveCopy().finally(() => {
      withCopies.delete(run);
      if (withCopies.size === 0) process.off("exit", abandonAll);
    });
    const message = decode<string | null>(warning);
    if (message) warn(new Error(message));
  }
}
