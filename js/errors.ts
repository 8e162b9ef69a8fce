/** The stable codes of {@link RetreadError}. */
export type ErrorCode =
  | "ALREADY_EXISTS"
  | "BINARY_MISSING"
  | "COMMAND_FAILED"
  | "CONFLICT"
  | "DEADLINE"
  | "DISABLED"
  | "DISK_FULL"
  | "INTERNAL"
  | "INVALID_ARGUMENT"
  | "INVALID_CONFIG"
  | "INVALID_PATCH"
  | "INVALID_POSITION"
  | "INVALID_SCHEMA"
  | "INVALID_STATE"
  | "INVALID_TRANSCRIPT"
  | "IO"
  | "LIMIT_EXCEEDED"
  | "NOT_FOUND"
  | "READ_ONLY"
  | "STORE_BUSY"
  | "STORE_CLOSED"
  | "STORE_CORRUPT"
  | "STORE_FOREIGN"
  | "STORE_TOO_NEW"
  | "UNSAFE_PATH"
  | "UNSTORABLE_VALUE";

/** Every error that retread throws. Branch on `code`, never on the wording. */
export class RetreadError extends Error {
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
