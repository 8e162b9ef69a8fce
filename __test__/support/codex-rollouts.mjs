// Codex's rollout files, made up line by line.
export const THREAD = "01a2d676-0000-7000-8000-000000000001";

const entry = (type, payload) => ({ type, payload });
export const event = (type, fields) => entry("event_msg", { type, ...fields });
const completed = (item) => event("item_completed", { item });

/** Builds a thread in the paginated format, or with `isLegacy` in the one before. */
export function rollout({ id = THREAD, cwd = "/shop", isLegacy = false, firstOrdinal = 0, header } = {}) {
  const lines = [entry("session_meta", { id, cwd, history_mode: isLegacy ? undefined : "paginated", ...header })];
  const total = { input_tokens: 0, cached_input_tokens: 0, output_tokens: 0 };
  let turn;
  const notes = () => !isLegacy && { internal_chat_message_metadata_passthrough: { turn_id: turn } };
  const add = (...more) => (lines.push(...more), self);
  const item = (payload) => add(entry("response_item", { ...payload, ...notes() }));
  const message = (role, type, text) => item({ type: "message", role, content: [{ type, text }] });
  const count = (last) => event("token_count", { info: { total_token_usage: { ...total }, last_token_usage: last } });
  const usage = { input_tokens: 100, cached_input_tokens: 60, output_tokens: 5 };
  const self = {
    add,
    item,
    get ordinal() {
      return firstOrdinal + lines.length;
    },
    start() {
      turn = `${id.slice(0, -4)}${self.ordinal}`;
      return add(event("task_started", { turn_id: turn }), entry("turn_context", { cwd, model: "gpt-5.5" }));
    },
    context: (text) => message("user", "input_text", text),
    ask(text) {
      self.start().context(text);
      if (!isLegacy) return add(completed({ type: "UserMessage", content: [{ type: "text", text }] }));
      return add(event("user_message", { message: text }), count(usage));
    },
    think: (sealed) => item({ type: "reasoning", summary: [], encrypted_content: sealed }),
    say: (text) => message("assistant", "output_text", text),
    run: (call_id, cmd) =>
      item({ type: "function_call", name: "exec_command", call_id, arguments: JSON.stringify({ cmd }) }),
    custom: (call_id, name, input) => item({ type: "custom_tool_call", name, call_id, input }),
    /** Ends a response: 40 tokens of input, 60 from the cache and 5 of output. */
    spend() {
      for (const name in usage) total[name] += usage[name];
      return add(isLegacy ? count(usage) : entry("token_usage_record", { model: "gpt-5.5", usage }), count(usage));
    },
    inner: (key, line, status = "completed") =>
      add(completed({ type: "CommandExecution", id: `exec-${key}`, command: ["sh", "-c", line], status })),
    changed: (call, changes) => add(completed({ type: "FileChange", id: call, changes, status: "completed" })),
    output: (call_id, output) => item({ type: "function_call_output", call_id, output }),
    answer: (text) => self.say(text).spend().add(event("task_complete")),
    compact: (summary) =>
      self
        .start()
        .spend()
        .add(entry("compacted", { message: summary }), event("task_complete")),
    text: () =>
      lines
        .map((line, index) => ({
          timestamp: new Date(1_750_000_000_000 + (firstOrdinal + index) * 1000),
          ordinal: isLegacy ? undefined : firstOrdinal + index,
          ...line,
        }))
        .map((line) => `${JSON.stringify(line)}\n`)
        .join(""),
  };
  return self;
}

/** Under a home. `ids` is the thread's, and after a rollback the file's own too. */
export const rolloutPath = (...ids) => `.codex/sessions/2025/06/15/rollout-2025-06-15T15-06-40-${ids.join("_")}.jsonl`;
