// The last state saved to each branch, held here and in Rust, so that a save sends only what changed.
import type { NativeTracker } from "../generated/addon.ts";
import { native } from "../native.ts";
import { explain } from "./copy.ts";
import type { Node } from "./tree.ts";
import { Walk } from "./walk.ts";

/** Of JSON text. The latest mirror is kept whatever its size. */
const BUDGET_BYTES = 96 * 2 ** 20;
const SMALLEST_MIRROR_BYTES = 16 * 2 ** 10;

interface Mirror {
  tree: Node;
  tracker: NativeTracker;
  bytes: number;
}

export class SaveMirrors {
  /** Least recently used first. */
  readonly #mirrors = new Map<string, Mirror>();
  #bytes = 0;

  /** Takes in the state as it is now. The tracker holds it for the save that follows. */
  capture(key: string, state: unknown): NativeTracker {
    // Out of the map while in use: a failure then drops it, and a getter that saves gets a mirror of its own.
    const mirror = this.#take(key) ?? newMirror();
    try {
      const { tree, patch } = walk(state, mirror);
      mirror.bytes = patch === undefined ? mirror.tracker.replace(JSON.stringify(tree)) : mirror.tracker.edit(patch);
      mirror.tree = tree;
    } catch (error) {
      mirror.tracker.release();
      throw error;
    }
    this.#take(key)?.tracker.release();
    this.#shrinkTo(BUDGET_BYTES - weightOf(mirror));
    this.#mirrors.set(key, mirror);
    this.#bytes += weightOf(mirror);
    return mirror.tracker;
  }

  clear(): void {
    this.#shrinkTo(0);
  }

  #take(key: string): Mirror | undefined {
    const mirror = this.#mirrors.get(key);
    this.#mirrors.delete(key);
    if (mirror) this.#bytes -= weightOf(mirror);
    return mirror;
  }

  #shrinkTo(bytes: number): void {
    if (this.#bytes <= bytes) return;
    for (const key of this.#mirrors.keys()) {
      this.#take(key)?.tracker.release();
      if (this.#bytes <= bytes) return;
    }
  }
}

const weightOf = ({ bytes }: Mirror): number => Math.max(bytes, SMALLEST_MIRROR_BYTES);

/** Both halves start as null. */
function newMirror(): Mirror {
  const { NativeTracker } = native();
  return { tree: null, tracker: new NativeTracker(), bytes: 0 };
}

function walk(state: unknown, { tree, bytes }: Mirror): ReturnType<typeof Walk.run> {
  try {
    return Walk.run(state, tree, bytes);
  } catch (failure) {
    return explain("The state", state, failure);
  }
}
