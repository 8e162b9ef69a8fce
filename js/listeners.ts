/** Calls a user's function whose failure must not stop us or the host. The failure becomes a process warning. */
export function callSafely<T>(listener: (argument: T) => unknown, argument: T): void {
  try {
    const result = listener(argument);
    if (result instanceof Promise) result.catch(warn);
  } catch (thrown) {
    warn(thrown);
  }
}

export function warn(thrown: unknown): void {
  process.emitWarning(thrown instanceof Error ? thrown : new Error("A listener threw", { cause: thrown }));
}
