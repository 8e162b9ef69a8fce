// Built-in objects keep their contents where no listing of fields reaches, and would come back as `{}`.

/** By prototype: the built-in class that it is or extends, or null. */
const builtIns = new WeakMap<object, string | null>();

/** The name of the built-in that `value` is, unless its fields are all there is to it. */
export function hiddenKindOf(value: object): string | null {
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === null || prototype === Object.prototype) return null;
  const name = builtInOf(prototype);
  if (name) return name;
  // Iterators, key objects and what comes from another realm have no global class, but they name themselves.
  const tag = Object.prototype.toString.call(value).slice("[object ".length, -1);
  return tag !== "Object" && Object.keys(value).length === 0 ? tag : null;
}

function builtInOf(prototype: object | null): string | null {
  // A class of one's own may extend EventTarget, and listeners are no contents.
  if (prototype === null || prototype === Object.prototype || prototype === EventTarget.prototype) return null;
  let name = builtIns.get(prototype);
  if (name === undefined) {
    name = globalClassOf(prototype) ?? builtInOf(Object.getPrototypeOf(prototype) as object | null);
    builtIns.set(prototype, name);
  }
  return name;
}

/** The globals that a program adds are enumerable, and the built-in classes are not. */
function globalClassOf(prototype: object): string | undefined {
  const name: unknown = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value?.name;
  if (typeof name !== "string" || Object.getOwnPropertyDescriptor(globalThis, name)?.enumerable !== false) return;
  return Reflect.get(globalThis, name)?.prototype === prototype ? name : undefined;
}
