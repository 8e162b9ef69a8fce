// Typed arrays and buffers, as their class's name and their bytes in base64.
import { types } from "node:util";

/** In base64 this is the limit of a state. Much more would not fit in a string. */
const MOST_BYTES = 192 * 2 ** 20;
const typedArray: object = Object.getPrototypeOf(Uint8Array.prototype);

function classOf(value: ArrayBufferView | ArrayBufferLike): string {
  if (Buffer.isBuffer(value)) return "Buffer";
  // The built-in getter, which a subclass cannot change.
  if (types.isTypedArray(value)) return Reflect.get(typedArray, Symbol.toStringTag, value) as string;
  if (types.isDataView(value)) return "DataView";
  return types.isSharedArrayBuffer(value) ? "SharedArrayBuffer" : "ArrayBuffer";
}

export function bytesOf(value: ArrayBufferView | ArrayBufferLike): [name: string, base64: string] {
  if (value.byteLength > MOST_BYTES) throw new RangeError(`Bytes are over the limit of ${MOST_BYTES / 2 ** 20} MB`);
  const bytes = ArrayBuffer.isView(value)
    ? Buffer.from(value.buffer, value.byteOffset, value.byteLength)
    : Buffer.from(value);
  return [classOf(value), bytes.toString("base64")];
}

export function reviveBytes(name: string, base64: string): unknown {
  if (name === "Buffer") return Buffer.from(base64, "base64");
  const buffer = new (name === "SharedArrayBuffer" ? SharedArrayBuffer : ArrayBuffer)(
    Buffer.byteLength(base64, "base64"),
  );
  Buffer.from(buffer).write(base64, "base64");
  if (name.endsWith("ArrayBuffer")) return buffer;
  const View = Reflect.get(globalThis, name) as (new (buffer: ArrayBufferLike) => unknown) | undefined;
  if (View === DataView || (View && Object.getPrototypeOf(View.prototype) === typedArray)) return new View(buffer);
  throw new TypeError(`The state holds a ${name}, which this version of Node does not have`);
}
