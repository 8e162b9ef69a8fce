// Builds pi session files.

const usage = { input: 10, output: 5, cacheRead: 2, cacheWrite: 1, cost: { total: 0.25 } };

export const user = (text) => ({ role: "user", content: [{ type: "text", text }] });
export const answer = (text, more) => ({
  role: "assistant",
  content: [{ type: "text", text }],
  model: "m1",
  usage,
  stopReason: "stop",
  ...more,
});
export const call = (id, name, args) => ({
  ...answer(""),
  content: [{ type: "toolCall", id, name, arguments: args }],
  stopReason: "toolUse",
});
export const result = (toolCallId, toolName, text, isError = false) => ({
  role: "toolResult",
  toolCallId,
  toolName,
  content: [{ type: "text", text }],
  isError,
});

/** Each entry follows the one before unless it has a `parentId`. A bare message stands for its entry. Ids are e1, e2… */
export function sessionText(entries, { id = "pi-run", version = 3, cwd = "/shop" } = {}) {
  const time = (second) => new Date(Date.UTC(2025, 5, 1, 12, 0, second)).toISOString();
  const lines = entries.map((entry, index) => ({
    ...(entry.role && { type: "message" }),
    ...(version > 1 && { id: `e${index + 1}`, parentId: index ? `e${index}` : null }),
    timestamp: time(index + 1),
    ...(entry.role ? { message: entry } : entry),
  }));
  const header = { type: "session", ...(version > 1 && { version }), id, timestamp: time(0), cwd };
  return [header, ...lines].map((line) => `${JSON.stringify(line)}\n`).join("");
}

export const CART_RUN = [
  user("add a cart"),
  call("c1", "write", { path: "/shop/src/cart.ts", content: "a - b\n" }),
  result("c1", "write", "Wrote it"),
  call("c2", "bash", { command: "npm test" }),
  result("c2", "bash", "1 failed\nexpected 3", true),
  call("c3", "edit", { path: "/shop/src/cart.ts", edits: [{ oldText: "a - b", newText: "a + b" }] }),
  result("c3", "edit", "Replaced"),
  answer("The cart adds up."),
];
