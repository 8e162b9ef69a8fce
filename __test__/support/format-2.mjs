// What fixtures/format-2.db holds, beside format 1's states. Neither that file nor these values may change.
const LINES = Array.from({ length: 2000 }, (_, line) => `line ${line} holds ${(line * 7919) % 10_007}\n`);

/** Each is stored as a change to the one before. */
export const VERSIONS = [5, 900, 1999].map((edited) => LINES.with(edited, "edited\n").join(""));
export const OWN = { weights: new Float32Array([0.5, -1]), at: new Date(9) };
