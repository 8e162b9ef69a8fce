// The last state saved to each branch, held here and in Rust, so that a save sends only what changed.
import { native } from "../native.ts";
import { explain } from "./copy.ts";
import type { Node } from "./tree.ts";
import { Walk } from "./walk.ts";

/** Of JSON text. The latest mirror is kept whatever its size. */
const BUDGET_BYTES = 96 * 2 ** 20;
const SMALLEST_MIRROR_BYTES = 16 * 2 ** 10;

export interface NativeTracker {
  edit(patch: string): number;
  release(): void;
}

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
      const { tree, patch } = walk(state, mirror.tree);
      mirror.bytes = Math.max(SMALLEST_MIRROR_BYTES, mirror.tracker.edit(patch));
      mirror.tree = tree;
    } catch (error) {
      mirror.tracker.release();
      throw error;
    }
    this.#take(key)?.tracker.release();
    this.#shrinkTo(BUDGET_BYTES - mirror.bytes);
    this.#mirrors.set(key, mirror);
    this.#bytes += mirror.bytes;
    return mirror.tracker;
  }

  clear(): void {
    this.#shrinkTo(0);
  }

  #take(key: string): Mirror | undefined {
    const mirror = this.#mirrors.get(key);
    this.#mirrors.delete(key);
    this.#bytes -= mirror?.bytes ?? 0;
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

/** Both halves start as null. */
function newMirror(): Mirror {
  const { NativeTracker } = native<{ NativeTracker: new () => NativeTracker }>();
  return { tree: null, tracker: new NativeTracker(), bytes: 0 };
}

function walk(state: unknown, old: Node): ReturnType<typeof Walk.run> {
  try {
    return Walk.run(state, old);
  } catch (failure) {
    return explain("The state", state, failure);
  }
}
