// Lines as Claude Code writes them.
export const SESSION = "c1a0de00-0000-4000-8000-000000000001";

export const text = (words) => ({ type: "text", text: words });
export const use = (id, name, input) => ({ type: "tool_use", id, name, input });

export const said = (content, more) => ({ type: "user", message: { role: "user", content }, ...more });

/** One line of a reply. Each repeats the usage so far. */
export function reply(id, block, { output = 5, ...more } = {}) {
  const usage = { input_tokens: 10, output_tokens: output, cache_read_input_tokens: 2, cache_creation_input_tokens: 1 };
  return {
    type: "assistant",
    message: { id, role: "assistant", model: "claude-test", content: [block], usage },
    ...more,
  };
}

export function result(id, content, { isError, ...more } = {}) {
  return said([{ type: "tool_result", tool_use_id: id, content, is_error: isError }], more);
}

/** Line N, from 0, is `uN` and follows the one before it, unless it says otherwise. */
export function transcriptText(lines, { prefix = "u", ...common } = {}) {
  const complete = (line, index) => ({
    parentUuid: index === 0 ? null : `${prefix}${index - 1}`,
    isSidechain: false,
    cwd: "/shop",
    sessionId: SESSION,
    uuid: `${prefix}${index}`,
    timestamp: new Date(Date.UTC(2025, 5, 1, 12, 0, index)).toISOString(),
    ...common,
    ...line,
  });
  return lines.map((line, index) => `${JSON.stringify(complete(line, index))}\n`).join("");
}

export const subagentText = (agentId, lines) => transcriptText(lines, { prefix: agentId, isSidechain: true, agentId });
