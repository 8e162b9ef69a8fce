// The last state saved to each branch, held here and in Rust, so that a save sends only what changed.
import type { NativeTracker } from "../generated/addon.ts";
import { native } from "../native.ts";
import { explain } from "./copy.ts";
import { apply } from "./read-mirror.ts";
import type { Edit, Node } from "./tree.ts";
import { Walk } from "./walk.ts";

/** Of JSON text. The latest mirror is kept whatever its size. */
const BUDGET_BYTES = 96 * 2 ** 20;
const SMALLEST_MIRROR_BYTES = 16 * 2 ** 10;

interface Mirror<Note = unknown> {
  tree: Node;
  tracker: NativeTracker;
  bytes: number;
  note?: Note | undefined;
}

/** A `Note` is what the owner wants to remember of the state in a mirror. */
export class SaveMirrors<Note = never> {
  /** Least recently used first. */
  readonly #mirrors = new Map<string, Mirror<Note>>();
  #bytes = 0;

  /** Takes in the state as it is now. The tracker holds it for the save that follows. */
  capture(key: string, state: unknown, note?: Note): NativeTracker {
    // Out of the map while in use: a failure then drops it, and a getter that saves gets a mirror of its own.
    const mirror = this.#take(key) ?? newMirror<Note>();
    try {
      const { tree, patch } = walk(state, mirror);
      mirror.bytes = patch === undefined ? mirror.tracker.replace(JSON.stringify(tree)) : mirror.tracker.edit(patch);
      mirror.tree = tree;
    } catch (error) {
      mirror.tracker.release();
      throw error;
    }
    mirror.note = note;
    this.#keep(key, mirror);
    return mirror.tracker;
  }

  /** Makes the mirror hold the state that `tracker` does, and returns its tree, which the caller must copy at once. */
  moveTo(key: string, tracker: NativeTracker, note: Note): Node {
    const old = this.#take(key) ?? newMirror();
    const holder = [old.tree];
    for (const edit of JSON.parse(tracker.patchFrom(old.tracker)) as Edit[]) apply(holder, edit);
    old.tracker.release();
    this.#keep(key, { tree: holder[0]!, tracker, bytes: tracker.size(), note });
    return holder[0]!;
  }

  noteOf(key: string): Note | undefined {
    return this.#mirrors.get(key)?.note;
  }

  treeOf(key: string): Node {
    return this.#mirrors.get(key)?.tree ?? null;
  }

  clear(): void {
    this.#shrinkTo(0);
  }

  #keep(key: string, mirror: Mirror<Note>): void {
    this.#take(key)?.tracker.release();
    this.#shrinkTo(BUDGET_BYTES - weightOf(mirror));
    this.#mirrors.set(key, mirror);
    this.#bytes += weightOf(mirror);
  }

  #take(key: string): Mirror<Note> | undefined {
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
function newMirror<Note>(): Mirror<Note> {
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
