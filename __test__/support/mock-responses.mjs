// Scripted Responses API model for tests with Codex CLI. No dependencies, loopback only.
//
//   const mock = await startMock(script);    // { port, baseUrl, requests, configToml, close }
//
// The model's name chooses the tools: gpt-5.5, the one configured, calls
// them directly; `-m gpt-6.3-astra` has only `exec`, which runs JavaScript that calls them ("code mode").
//
// Scripts are those of mock-model.mjs: [{ match, steps }]. The first rule whose `match` is a substring of the
// last prompt wins. The step is the number of replies after that prompt, so the server keeps no state and
// parallel runs can share it. A step may hold:
//   text, thinking, tools: [{ name, args }]   the reply (text is repeated `repeat` times)
//   chunk, delayMs                            characters per delta (default 16), pause per delta
//   status                                    answer with this HTTP error instead
// pi's `bash`, `write` and `edit` become the shell tool and `apply_patch` that the request offers. Other tools
// go as they are, with their `namespace` if they have one; a string as `args` makes a freeform call.
import { setTimeout as sleep } from "node:timers/promises";
import { demoScript, serveModel } from "./mock-model.mjs";

const textOf = (content) => (Array.isArray(content) ? content.map((p) => p.text ?? "").join("") : (content ?? ""));
const pieces = (text, size) => text.match(new RegExp(`.{1,${size}}`, "gsu")) ?? [];
const tokens = (value) => Math.ceil(JSON.stringify(value).length / 4);
const marked = (mark, text) => text.replace(/\n$/, "").replace(/^/gm, mark);

// Codex sends its own context as user messages too, in tags. A subagent's task is an `agent_message`.
const isPrompt = (item) => (item.role === "user" && !textOf(item.content).startsWith("<")) || isTask(item);
const isTask = (item) => item.type === "agent_message" && textOf(item.content).includes("NEW_TASK");
const isReply = (item) => item.role === "assistant" || item.type === "reasoning" || item.type?.endsWith("_call");
const isLaterCall = (item) => /^call_\d+_[1-9]/.test(item.call_id); // early versions put each result between a reply's calls

function pickStep(script, input) {
  const at = input.findLastIndex(isPrompt);
  const prompt = input[at]?.content?.map((p) => p.text ?? p.encrypted_content ?? "").join("") ?? "";
  const replies = input
    .slice(at + 1)
    .filter((item, i, after) => isReply(item) && !isReply(after[i - 1] ?? {}) && !isLaterCall(item));
  return script.find((r) => prompt.includes(r.match))?.steps[replies.length] ?? { text: "Done." };
}

// A patch replaces whole lines, so an edit is widened to the line of the script's `write` that holds it.
function hunk(script, path, { oldText, newText }) {
  const writes = script
    .flatMap((r) => r.steps)
    .flatMap((s) => s.tools ?? [])
    .filter((t) => t.name === "write" && t.args.path === path);
  const old = writes.flatMap((t) => t.args.content.split("\n")).find((line) => line.includes(oldText)) ?? oldText;
  return `@@\n${marked("-", old)}\n${marked(
    "+",
    old.replace(oldText, () => newText),
  )}`;
}

function translate(script, tool, offered) {
  const { name, args } = tool;
  const again = (name, args) => translate(script, { name, args }, offered);
  const patch = (body) => again("apply_patch", `*** Begin Patch\n${body}\n*** End Patch\n`);
  if (name === "write") return patch(`*** Add File: ${args.path}\n${marked("+", args.content)}`);
  if (name === "edit")
    return patch([`*** Update File: ${args.path}`, ...args.edits.map((e) => hunk(script, args.path, e))].join("\n"));
  if (name === "bash" && offered.has("shell")) return again("shell", { command: ["bash", "-lc", args.command] });
  if (name === "bash")
    return offered.has("shell_command") ? again("shell_command", args) : again("exec_command", { cmd: args.command });
  if (offered.has(name) || tool.namespace) return tool;
  if (offered.has("exec")) return { name: "exec", args: `text(await tools.${name}(${JSON.stringify(args)}));` };
  return name === "apply_patch" ? again("bash", { command: `apply_patch <<'EOF'\n${args}EOF\n` }) : tool;
}

// Yields each output item with the event and the text that stream it.
function* items({ text = "", repeat = 1, thinking = "", tools = [] }, n) {
  const summary = [{ type: "summary_text", text: thinking }];
  const content = [{ type: "output_text", text: text.repeat(repeat) }];
  const phase = tools.length ? "commentary" : "final_answer";
  if (thinking)
    yield [
      { type: "reasoning", id: `rs_${n}`, summary, encrypted_content: "c2VhbGVk" },
      "reasoning_summary_text",
      thinking,
    ];
  if (text)
    yield [{ type: "message", id: `msg_${n}`, role: "assistant", phase, content }, "output_text", content[0].text];
  for (const [index, { name, namespace, args }] of tools.entries()) {
    const call = { call_id: `call_${n}_${index}`, name, namespace, status: "completed" };
    const body = JSON.stringify(args);
    if (typeof args === "string")
      yield [
        { type: "custom_tool_call", id: `ctc_${n}_${index}`, ...call, input: args },
        "custom_tool_call_input",
        args,
      ];
    else
      yield [
        { type: "function_call", id: `fc_${n}_${index}`, ...call, arguments: body },
        "function_call_arguments",
        body,
      ];
  }
}

async function reply(script, { input, tools = [] }, res) {
  const step = pickStep(script, input);
  if (step.status) {
    res.writeHead(step.status, { "content-type": "application/json" });
    return res.end(JSON.stringify({ error: { message: "scripted failure" } }));
  }
  res.writeHead(200, { "content-type": "text/event-stream" });
  const send = (type, fields) =>
    res.write(`event: response.${type}\ndata: ${JSON.stringify({ type: `response.${type}`, ...fields })}\n\n`);
  const offered = new Set(
    [...tools, ...input.flatMap((item) => item.tools ?? [])].flatMap((t) => t.tools ?? t).map((t) => t.name),
  );
  const calls = step.tools?.map((tool) => translate(script, tool, offered));
  const id = `resp_${input.length}_${tokens(input)}`;
  send("created", { response: { id } });
  let output = 0; // one delta counts as one output token
  let reasoning = 0;
  for (const [output_index, [item, event, text]] of [...items({ ...step, tools: calls }, input.length)].entries()) {
    const empty = {
      reasoning: { summary: [] },
      message: { content: [] },
      custom_tool_call: { input: "" },
      function_call: { arguments: "" },
    };
    send("output_item.added", { output_index, item: { ...item, ...empty[item.type] } });
    for (const delta of pieces(text, step.chunk ?? 16)) {
      if (res.destroyed) return;
      send(`${event}.delta`, { item_id: item.id, output_index, content_index: 0, summary_index: 0, delta });
      output++;
      if (item.type === "reasoning") reasoning++;
      if (step.delayMs) await sleep(step.delayMs);
    }
    if (item.type === "reasoning") send(`${event}.done`, { item_id: item.id, output_index, summary_index: 0, text });
    send("output_item.done", { output_index, item });
  }
  const sent = tokens(input);
  const cached = input.some(isReply) ? Math.floor(sent / 2) : 0; // as in the real API, a part of input_tokens
  const details = {
    input_tokens_details: { cached_tokens: cached },
    output_tokens_details: { reasoning_tokens: reasoning },
  };
  send("completed", {
    response: { id, usage: { input_tokens: sent, output_tokens: output, total_tokens: sent + output, ...details } },
  });
  res.end();
}

// Everything that would reach past the mock is turned off.
const config = (baseUrl) => `model = "gpt-5.5"
model_provider = "mock"
approval_policy = "never"
check_for_update_on_startup = false
web_search = "disabled"
analytics = { enabled = false }
feedback = { enabled = false }
otel = { metrics_exporter = "none" }

[features]
apps = false
plugins = false
remote_plugin = false
api_key_model_discovery = false
daemon_auto_start = false
daemon_updates = false

[model_providers.mock]
name = "mock"
base_url = "${baseUrl}"
env_key = "MOCK_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
`;

export async function startMock(script = demoScript) {
  const server = await serveModel((body, res) => reply(script, body, res));
  return { ...server, configToml: config(server.baseUrl) };
}
