// LangChain's objects in a state. They are stored in LangChain's own JSON, so that its tools and ours read them.
import * as messages from "@langchain/core/messages";
import { DeltaSnapshot, type SerializerProtocol } from "@langchain/langgraph-checkpoint";
import { Form, reviveMarked, teach } from "../values/tags.ts";
import { Fields, isMarked, MARK, type Node, type Plain, put } from "../values/tree.ts";

type Members = Record<string, unknown>;
type MessageClass = new (fields: never) => object;

const ROLES = ["AI", "Chat", "Function", "Human", "System", "Tool"] as const;
const CLASSES = new Map<unknown, MessageClass>([
  ["RemoveMessage", messages.RemoveMessage],
  ...ROLES.flatMap((role) => [`${role}Message`, `${role}MessageChunk`] as const).map(
    (name) => [name, messages[name]] as const,
  ),
]);

const classOf = (id: unknown): MessageClass | undefined =>
  Array.isArray(id) && id.length === 3 && id[0] === "langchain_core" && id[1] === "messages"
    ? CLASSES.get(id[2])
    : undefined;

/** By constructor, and not by identity with ours: a program may hold two copies of LangChain. */
const ids = new WeakMap<object, string[] | null>();

function messageId(value: Members): string[] | null {
  if (value.lc_serializable !== true) return null;
  let id = ids.get(value.constructor);
  if (id === undefined) ids.set(value.constructor, (id = classOf(value.lc_id) ? (value.lc_id as string[]) : null));
  return id;
}

teach({ formOf, isSame });

/** A message's `toJSON` costs ten times the walk, and misses a field that was first set after its construction. */
function formOf(object: object): Form | undefined {
  const value = object as Members;
  const id = messageId(value);
  if (id) {
    const kwargs: Members = {};
    for (const key in value) {
      const field = value[key];
      if (field !== undefined && !isOfItsClass(key)) kwargs[key] = field;
    }
    return new Form({ lc: 1, type: "constructor", id, kwargs }, 0);
  }
  if (value.lg_name === "DeltaSnapshot") return new Form({ lc: 2, type: "delta_snapshot", value: value.value }, 0);
  if (value.lg_name !== "Send") return undefined;
  const { node, args, timeout } = value;
  return new Form({ node, args, ...(timeout !== undefined && { timeout }) }, 0);
}

/** In a flat list: an object's keys and members follow, an array's items do, that has ended, or nothing can match. */
const [OBJECT, ARRAY, END, OTHER] = [{}, {}, {}, {}];

/** Most of a save is finding that the earlier messages are as they were, and one flat list is quick to run along. */
function isSame(value: unknown, stored: Node): boolean {
  if (!(stored instanceof Fields) || typeof value !== "object" || value === null) return false;
  const id = messageId(value as Members);
  if (!id) return false;
  const flat = (stored.flat ??= flattenMessage(stored.toJSON()));
  if (flat[0] !== id[2] || flat[1] !== OBJECT) return false;
  let at = 2;
  for (const key in value) {
    const field = (value as Members)[key];
    if (key === flat[at]) at = matchEnd(field, flat, at + 1);
    else if (field !== undefined && !isOfItsClass(key)) return false;
    if (at < 0) return false;
  }
  return flat[at] === END;
}

/** Where in `flat` the value ends that starts at `at`, or -1 if it is another. */
function matchEnd(value: unknown, flat: unknown[], at: number): number {
  const expected = flat[at++];
  if (typeof value !== "object" || value === null) return Object.is(value, expected) ? at : -1;
  if (expected === ARRAY && Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) if ((at = matchEnd(value[index], flat, at)) < 0) return -1;
  } else if (expected === OBJECT && value.constructor === Object) {
    for (const key in value) {
      if (key !== flat[at] || (at = matchEnd((value as Members)[key], flat, at + 1)) < 0) return -1;
    }
  } else return -1;
  return flat[at] === END ? at + 1 : -1;
}

/** The name of its class, then its fields. */
function flattenMessage({ lc, type, id, kwargs, ...more }: Plain): unknown[] {
  const isMessage = lc === 1 && type === "constructor" && classOf(id) && Object.keys(more).length === 0;
  return isMessage && kwargs ? flatten(kwargs, [(id as string[])[2]]) : [OTHER];
}

function flatten(node: Node, flat: unknown[]): unknown[] {
  if (typeof node !== "object" || node === null) flat.push(node);
  else if (Array.isArray(node)) {
    flat.push(ARRAY);
    for (const item of node) flatten(item, flat);
    flat.push(END);
  } else {
    const members = node instanceof Fields ? node.toJSON() : node;
    const keys = Object.keys(members);
    if (keys.some(isMarked)) flat.push(keys[0] === `${MARK}undefined` ? undefined : OTHER);
    else {
      flat.push(OBJECT);
      for (const key of keys) {
        flat.push(key);
        flatten(members[key]!, flat);
      }
      flat.push(END);
    }
  }
  return flat;
}

function isOfItsClass(key: string): boolean {
  return (
    key === "lc_serializable" ||
    key === "lc_kwargs" ||
    key === "lc_namespace" ||
    key === "type" ||
    key === "lc_direct_tool_output"
  );
}

/** The caller's own copy of a stored value. It is taken before this returns. */
export async function thaw<T>(node: Node, serde: SerializerProtocol): Promise<T> {
  const unloaded: string[] = [];
  const copy = new Thaw((stored) => unloaded.push(JSON.stringify(stored))).copy(node);
  if (unloaded.length === 0) return copy as T;
  const same = JSON.parse(JSON.stringify(node)) as Node;
  const loaded = await Promise.all(unloaded.map((json) => serde.loadsTyped("json", json)));
  return new Thaw(() => loaded.shift()).copy(same) as T;
}

class Thaw {
  /** For the objects that only LangChain's loader can make. */
  readonly #load: (stored: Node) => unknown;
  /** What a message holds may come from a model or a tool, and must not choose a class to load. */
  #messageDepth = 0;

  constructor(load: (stored: Node) => unknown) {
    this.#load = load;
  }

  copy(node: Node): unknown {
    if (typeof node !== "object" || node === null) return node;
    if (Array.isArray(node)) {
      const items: unknown[] = node.slice();
      for (let index = 0; index < node.length; index++) {
        if (typeof node[index] === "object") items[index] = this.copy(node[index]!);
      }
      return items;
    }
    const keys = node instanceof Fields ? node.keys : Object.keys(node);
    const copy: Members = {};
    let hasMarkedKey = false;
    for (let index = 0; index < keys.length; index++) {
      const key = keys[index]!;
      let value: unknown = node instanceof Fields ? node.values[index] : node[key];
      if (typeof value === "object") {
        const step = key === "kwargs" && classOf(copy.id) ? 1 : 0;
        this.#messageDepth += step;
        value = this.copy(value as Node);
        this.#messageDepth -= step;
      }
      put(copy, key, value);
      hasMarkedKey ||= isMarked(key);
    }
    if (hasMarkedKey) return reviveMarked(copy);
    if (copy.lc === 2 && copy.type === "delta_snapshot") return new DeltaSnapshot(copy.value);
    if (copy.lc !== 1 || copy.type !== "constructor" || !Array.isArray(copy.id)) return copy;
    const Message = classOf(copy.id);
    if (Message && typeof copy.kwargs === "object" && copy.kwargs) return construct(Message, copy.kwargs as Members);
    return this.#messageDepth === 0 ? this.#load(node) : copy;
  }
}

function construct(Message: MessageClass, kwargs: Members): object {
  const message = new Message(kwargs as never) as Members;
  // A constructor passes over the fields that it does not know, and a chunk's drops some that it does.
  for (const key in kwargs) {
    if (kwargs[key] !== undefined && message[key] !== kwargs[key] && (!(key in message) || Object.hasOwn(message, key)))
      message[key] = kwargs[key];
  }
  return message;
}
