// Builds what agents print with `--mode json` and `stream-json`.

export const jsonLines = (events) => events.map((event) => `${JSON.stringify(event)}\n`).join("");

export function* piecesOf(whole, size) {
  for (let at = 0; at < whole.length; at += size) yield whole.slice(at, at + size);
}

/** pi 0.73 repeats the partial message twice in each update. pi 1.x sends the delta and the usage. */
function* updates(message, version, deltaSize) {
  for (const [contentIndex, block] of message.content.entries()) {
    const isText = block.type !== "toolCall";
    let sofar = "";
    for (const delta of piecesOf(
      isText ? (block.text ?? block.thinking) : JSON.stringify(block.arguments),
      deltaSize,
    )) {
      sofar += delta;
      const update = { type: isText ? "text_delta" : "toolcall_delta", contentIndex, delta };
      const growing = isText ? { ...block, text: sofar } : { ...block, arguments: {}, partialArgs: sofar };
      const partial = { ...message, content: [...message.content.slice(0, contentIndex), growing] };
      yield version === "0.73"
        ? { type: "message_update", assistantMessageEvent: { ...update, partial }, message: partial }
        : { type: "message_update", usage: message.usage, assistantMessageEvent: update };
    }
  }
}

/** The events of a pi run that has those messages. */
export function* piEvents(messages, { version = "0.73", id = "pi-run", cwd = "/shop", deltaSize = 16 } = {}) {
  yield { type: "session", version: 3, id, timestamp: "2025-06-01T12:00:00.000Z", cwd };
  yield { type: "agent_start" };
  for (const message of messages) {
    const { role, toolCallId, toolName, content, isError } = message;
    if (role === "toolResult") yield { type: "tool_execution_end", toolCallId, toolName, result: { content }, isError };
    yield { type: "message_start", message: role === "assistant" ? { ...message, content: [] } : message };
    if (role === "assistant") yield* updates(message, version, deltaSize);
    yield { type: "message_end", message };
    if (role !== "assistant") continue;
    for (const call of content.filter((block) => block.type === "toolCall")) {
      yield { type: "tool_execution_start", toolCallId: call.id, toolName: call.name, args: call.arguments };
    }
    yield { type: "turn_end", message };
  }
  yield { type: "agent_end", messages };
}

export const piStream = (messages, options) => jsonLines([...piEvents(messages, options)]);

const claudeLine = (type, message, parent = null) => ({
  type,
  message,
  parent_tool_use_id: parent,
  session_id: "claude-run",
});

export const claude = {
  init: { type: "system", subtype: "init", session_id: "claude-run", cwd: "/shop", model: "claude-x" },
  reply: (id, block, output, parent) => {
    const usage = {
      input_tokens: 100,
      output_tokens: output,
      cache_read_input_tokens: 7,
      cache_creation_input_tokens: 3,
    };
    return claudeLine("assistant", { id, role: "assistant", model: "claude-x", content: [block], usage }, parent);
  },
  toolResult: (id, content, parent) =>
    claudeLine("user", { role: "user", content: [{ type: "tool_result", tool_use_id: id, content }] }, parent),
  result: (more) => ({
    type: "result",
    subtype: "success",
    is_error: false,
    total_cost_usd: 0.5,
    session_id: "claude-run",
    ...more,
  }),
};
