import type { ErrorCode } from "./generated/types.ts";

/** Every error that retread throws. Branch on `code`, never on the wording. */
export class RetreadError extends Error {
  /** `retread/langgraph` has a copy of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== RetreadError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return value instanceof Error && value.name === "RetreadError";
  }

  override readonly name = "RetreadError";
  readonly code: ErrorCode;
  /** What can be done about it, where that is known. `message` ends with it too. */
  readonly hint: string | undefined;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown; hint?: string | null | undefined }) {
    super(options?.hint ? `${message}. ${options.hint}` : message, options);
    this.code = code;
    this.hint = options?.hint ?? undefined;
  }
}
