import { inspect } from "node:util";
import { RetreadError } from "./errors.ts";

export function wrongArgument(name: string, expected: string, given: unknown): RetreadError {
  const shown = inspect(given, { depth: 0, maxStringLength: 60, maxArrayLength: 3, breakLength: Infinity });
  return new RetreadError("INVALID_ARGUMENT", `${name} must be ${expected}, not ${shown}`);
}

export function checkString(name: string, given: unknown): string {
  if (typeof given !== "string") throw wrongArgument(name, "a string", given);
  return given;
}

export function checkFunction(name: string, given: unknown): void {
  if (typeof given !== "function") throw wrongArgument(name, "a function", given);
}

/** With `known`, a key outside it is refused: a misspelt option must not be dropped in silence. */
export function checkObject<T>(name: string, given: T, known?: readonly string[]): T & object {
  if (typeof given !== "object" || given === null || Array.isArray(given))
    throw wrongArgument(name, "an object", given);
  const unknown = known && Object.keys(given).find((key) => !known.includes(key));
  if (known && unknown !== undefined) {
    throw new RetreadError("INVALID_ARGUMENT", `${name} has no key "${unknown}"`, {
      hint: `Its keys are ${known.join(", ")}`,
    });
  }
  return given;
}
