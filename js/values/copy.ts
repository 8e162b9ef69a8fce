// Private copies of a user's values: one quick way that only says "no", and one careful way that says where.
import { inspect } from "node:util";
import { RetreadError } from "../errors.ts";
import { Form, isJsonNumber, isOrdinary, reduce, refuseHidden, Unstorable } from "./tags.ts";
import { escapeKey, isMarked, type Node, type Plain, put } from "./tree.ts";

const MAX_DEPTH = 500;
const MAX_BYTES = 256 * 2 ** 20;
/** What a list or object counts for, so that a state of shared empty ones is refused before it fills the heap. */
const CONTAINER_BYTES = 16;
/** A cycle goes on for ever, so looking for one can wait until the copy is unusually deep. */
const USUAL_DEPTH = 12;

const { hasOwnProperty } = Object.prototype;

class TooLarge extends RetreadError {
  constructor() {
    super("LIMIT_EXCEEDED", `The state is over the limit of ${MAX_BYTES / 2 ** 20} MB`);
  }
}

export class Copier {
  /** Roughly the JSON bytes copied so far. */
  bytes = 0;
  readonly #ancestors: unknown[] = [];

  /** `depth` counts the lists and objects around the value. */
  copy(value: unknown, depth: number): Node {
    if (typeof value === "string") {
      this.bytes += value.length;
      return value;
    }
    if (value === null || typeof value === "boolean" || (typeof value === "number" && isJsonNumber(value)))
      return value;
    if (depth < USUAL_DEPTH) return this.#container(value, depth);
    if (this.#ancestors.includes(value)) throw new Unstorable("a cycle");
    this.#ancestors.push(value);
    const node = this.#container(value, depth);
    this.#ancestors.pop();
    return node;
  }

  /** Copies what `reduce` made of a value. */
  copyReduced(reduced: ReturnType<typeof reduce>, depth: number): Node {
    if (reduced instanceof Form) return this.#object(reduced.members, depth - reduced.addedLevels, true);
    return this.copy(reduced, depth);
  }

  checkSize(): void {
    if (this.bytes > MAX_BYTES) throw new TooLarge();
  }

  #container(value: unknown, depth: number): Node {
    if (Array.isArray(value)) return this.#array(value, depth);
    if (typeof value === "object" && isOrdinary(value!)) return this.#object(value, depth, false);
    return this.copyReduced(reduce(value), depth);
  }

  protected enter(depth: number, bytes: number): void {
    if (depth >= MAX_DEPTH) throw new Unstorable("too deep");
    this.bytes += bytes;
    this.checkSize();
  }

  #array(items: unknown[], depth: number): Node[] {
    const { length } = items;
    this.enter(depth, CONTAINER_BYTES + 2 * length);
    const copy: Node[] = [];
    for (let index = 0; index < length; index++) copy.push(this.copy(items[index], depth + 1));
    return copy;
  }

  #object(members: Record<string, unknown>, depth: number, areKeysFinal: boolean): Plain {
    this.enter(depth, CONTAINER_BYTES);
    const copy: Plain = {};
    const { bytes } = this;
    for (const key in members) {
      if (!hasOwnProperty.call(members, key)) continue;
      this.bytes += key.length + 4;
      put(copy, areKeysFinal ? key : escapeKey(key), this.copy(members[key], depth + 1));
    }
    // An iterator passes for an ordinary object, but has no fields.
    if (this.bytes === bytes) refuseHidden(members);
    return copy;
  }
}

interface Fault {
  path: string;
  value: unknown;
  thrown: unknown;
}

/** Walks slowly, keeping the path, and lets `onFault` throw or give a stand-in for what cannot be stored. */
function copyCarefully(root: unknown, onFault: (fault: Fault) => Node): Node {
  const ancestors = new Set<unknown>();
  const visit = (read: () => unknown, path: string, depth: number): Node => {
    let value: unknown;
    let reduced: ReturnType<typeof reduce>;
    try {
      value = read();
      if (ancestors.has(value)) throw new Unstorable("a cycle");
      reduced = reduce(value);
      if (typeof reduced !== "object" || reduced === null) return reduced;
      if (reduced instanceof Form) depth -= reduced.addedLevels;
      if (depth >= MAX_DEPTH) throw new RangeError(`The state is nested deeper than the limit of ${MAX_DEPTH} levels`);
    } catch (thrown) {
      return onFault({ path, value, thrown });
    }
    const members = (reduced instanceof Form ? reduced.members : reduced) as Record<string, unknown>;
    const child = (key: string): Node => visit(() => members[key], path + pathStep(key), depth + 1);
    ancestors.add(value);
    const node = Array.isArray(reduced)
      ? Array.from(reduced.keys(), (index) => child(String(index)))
      : Object.fromEntries(Object.keys(members).map((key) => [key, child(key)]));
    ancestors.delete(value);
    return node;
  };
  return visit(() => root, "", 0);
}

function pathStep(key: string): string {
  return isMarked(key) ? `/<${key.slice(1)}>` : `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

/** Finds why a quick walk of `value` failed, and throws that. */
export function explain(subject: string, value: unknown, failure: unknown): never {
  if (failure instanceof TooLarge) throw failure;
  const refuse = ({ path, thrown }: Omit<Fault, "value">): never => {
    const place = path.length > 200 ? `${path.slice(0, 200)}…` : path || "its root";
    const reason = thrown instanceof Error ? thrown.message : String(thrown);
    if (thrown instanceof RangeError) throw new RetreadError("LIMIT_EXCEEDED", `${reason}, at ${place}`);
    const message =
      thrown instanceof Unstorable
        ? `${subject} holds ${reason} at ${place}, which cannot be stored. Leave it out, or give its owner a toJSON()`
        : `${subject} cannot be stored: reading ${place} threw "${reason}"`;
    throw new RetreadError("UNSTORABLE_VALUE", message, thrown instanceof Unstorable ? undefined : { cause: thrown });
  };
  copyCarefully(value, refuse);
  return refuse({ path: "", thrown: failure });
}

/** A copy in which what cannot be stored is a short description of itself. */
export function copyLoosely(value: unknown, failure: unknown): Node {
  if (failure instanceof TooLarge) throw failure;
  return copyCarefully(value, (fault) => inspect(fault.value, { depth: -1 }));
}
