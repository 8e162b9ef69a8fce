import { useLayoutEffect, useState } from "preact/hooks";

/** A value outside the components, which those that `use` it follow. */
export function signal<T>(value: T) {
  const listeners = new Set<(value: T) => void>();
  return {
    get: () => value,
    set(next: T) {
      value = next;
      listeners.forEach((listener) => listener(next));
    },
    use() {
      const [, listener] = useState(value);
      useLayoutEffect(() => {
        listeners.add(listener);
        listener(value);
        return () => void listeners.delete(listener);
      }, []);
      return value;
    },
  };
}

/** One that outlasts a reload. */
export function keptSignal<T>(name: string, initial: T) {
  const inner = signal<T>(JSON.parse(sessionStorage.getItem(name) ?? "null") ?? initial);
  return { ...inner, set: (next: T) => (sessionStorage.setItem(name, JSON.stringify(next)), inner.set(next)) };
}
