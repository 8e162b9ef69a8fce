import { checkObject } from "../arguments.ts";
import { RetreadError } from "../errors.ts";
import { native } from "../native.ts";

/** What a worker's final output is written in. */
export type OutputFormat = "json" | "markdown" | "text";

/** A task packet's `outputSchema`. It names its format as `format` or as `type`. */
export type TaskOutputSchema = ({ format: OutputFormat } | { type: OutputFormat }) & {
  /** JSON Schema, which a TypeBox object is, or JTD. It counts only for the format `json`. */
  schema?: unknown;
  description?: string;
  example?: string;
};

// JSON would drop a function, and what was left of a Zod schema would accept anything.
function refuseFunction(key: string, value: unknown): unknown {
  if (typeof value !== "function") return value;
  throw new TypeError(`${key || "it"} is a function. Convert the schema to JSON Schema first`);
}

export function schemaText(schema: unknown): string {
  try {
    return JSON.stringify(schema ?? null, refuseFunction);
  } catch (cause) {
    throw new RetreadError("INVALID_SCHEMA", `Invalid schema: ${(cause as Error).message}`, { cause });
  }
}

/** The part of a worker's prompt that asks for this output. It goes just before the prompt's `Task:`. */
export function renderOutputSchemaBlock(outputSchema: TaskOutputSchema): string {
  const text = schemaText(checkObject("outputSchema", outputSchema));
  return native().renderOutputSchemaBlock(text);
}
