// The addon's what-if calls, and the life of a scratch copy around a flow engine's run.
import type { NativeRun } from "./generated/addon.ts";
import { warn } from "./listeners.ts";
import { decode } from "./values/wire.ts";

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
