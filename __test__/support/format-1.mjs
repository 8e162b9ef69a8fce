// What fixtures/format-1.db holds. That file stands for users' stores, so neither it nor these values may change.
export const EXACT_VALUES = {
  b: undefined,
  a: [NaN, -0, -Infinity, 2n ** 70n, "\ud83d"],
  1: new Date(5),
  "\0key": /a/gi,
  map: new Map([[{ key: 1 }, new Set([1])]]),
  bytes: [Buffer.from([0, 255]), new Uint8Array([1])],
};

/** They use every kind of edit, a full copy along the way, and a patch of several frames. */
export const STATES = Array.from({ length: 40 }, (_, step) => ({
  window: Array.from({ length: 5 }, (_, index) => `line ${step + index} of a sliding window`),
  log: "año 😀 ".repeat(60 + step),
  map: Object.fromEntries([step, step + 1].map((id) => [`key${id}`, { id }])),
  churn: String(step % 10).repeat(step === 30 ? 300_000 : 900),
  exact: EXACT_VALUES,
}));

export const FILES = [{ "cart.js": "a - b\n", "bin/run": "#!/bin/sh\n" }, { "cart.js": "a + b\n" }];
export const UNSAVED_EDIT = "edited by hand\n";
