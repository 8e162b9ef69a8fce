// Messages that a program saves in another library's shape read as the same conversation.
import assert from "node:assert/strict";
import { test } from "node:test";
import { retread } from "./support/processes.mjs";
import { openManager, scratchProject } from "./support/scratch.mjs";

const [model, command] = ["claude-sonnet-4-0", { command: "rm -rf src" }];
const langChain = (name, kwargs) => ({ lc: 1, type: "constructor", id: ["langchain_core", "messages", name], kwargs });
const ai = {
  content: [{ type: "tool_use", id: "c", name: "shell", input: "" }],
  tool_calls: [{ id: "c", name: "shell", args: command }],
  usage_metadata: { input_tokens: 30, output_tokens: 5, input_token_details: { cache_read: 20 } },
  response_metadata: { model_name: model },
};
const failed = { content: "denied", tool_call_id: "c", status: "error" };
const SHAPES = {
  OpenAI: [
    { role: "user", content: "clean up" },
    {
      role: "assistant",
      model,
      content: null,
      tool_calls: [{ id: "c", type: "function", function: { name: "shell", arguments: JSON.stringify(command) } }],
      usage: { prompt_tokens: 30, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 20 } },
    },
    { role: "tool", tool_call_id: "c", content: "denied" },
    { role: "assistant", content: "No." },
  ],
  "OpenAI's Responses": [
    { role: "user", content: [{ type: "input_text", text: "clean up" }] },
    { type: "function_call", id: "fc", call_id: "c", name: "shell", arguments: JSON.stringify(command) },
    { type: "function_call_output", call_id: "c", output: "denied" },
    { type: "message", role: "assistant", content: [{ type: "output_text", text: "No." }] },
  ],
  Anthropic: [
    { role: "user", content: "clean up" },
    {
      role: "assistant",
      model,
      content: [{ type: "tool_use", id: "c", name: "shell", input: command }],
      usage: { input_tokens: 10, output_tokens: 5, cache_read_input_tokens: 20 },
    },
    { role: "user", content: [{ type: "tool_result", tool_use_id: "c", content: "denied", is_error: true }] },
    { role: "assistant", content: [{ type: "text", text: "No." }] },
  ],
  LangChain: [
    langChain("HumanMessage", { content: "clean up" }),
    langChain("AIMessageChunk", ai),
    langChain("ToolMessage", failed),
    langChain("AIMessage", { content: "No." }),
  ],
  "LangChain's stored form": [
    { type: "human", data: { content: "clean up" } },
    { type: "ai", data: ai },
    { type: "tool", ...failed },
    { type: "ai", content: "No." },
  ],
};

async function save(t, lists) {
  const project = scratchProject();
  const [manager, ids] = [openManager(t, project), []];
  for (const messages of lists)
    ids.push((await manager.saveCheckpoint("chat", { event: "NODE_COMPLETE", state: { messages } })).checkpointId);
  return { project, manager, ids };
}

for (const [name, messages] of Object.entries(SHAPES)) {
  test(name, async (t) => {
    const { project, manager, ids } = await save(
      t,
      [1, 2, 3, 4].map((count) => messages.slice(0, count)),
    );
    const { title, turns, usage, signals } = await manager.summary("chat");
    assert.deepEqual([title, turns.length, turns[0].calls], ["clean up", 1, 1]);
    assert.equal(turns[0].failedCalls, name.startsWith("OpenAI") ? 0 : 1);
    assert.deepEqual([signals[0].kind, signals[0].from], ["destructive", 2]);
    const spent = { input: 10, output: 5, cacheRead: 20, cacheWrite: 0, cost: 0.000111 };
    if (name.includes("Responses")) assert.equal(usage.cost, null);
    else assert.deepEqual(usage, spent);
    assert.deepEqual((await manager.context(ids[3])).messages, messages.slice(0, 3));
    assert.match(retread(project, ["transcript", "--session", "chat"]).stdout, /clean up.*shell.*rm -rf src.*No\./s);
  });
}

test("a list that is trimmed, or whose last reply is filled in, counts each reply once", async (t) => {
  const ask = (content) => ({ role: "user", content });
  const reply = (content, output_tokens) => ({ role: "assistant", content, usage: { output_tokens } });
  const [one, two, three] = [
    [ask("1"), reply("a", 1)],
    [ask("2"), reply("b", 10)],
    [ask("3"), reply("c", 100)],
  ];
  const lists = [one, [...one, two[0], reply("", 4)], [...one, ...two], [...two, three[0]], [...two, ...three], []];
  const { manager, ids } = await save(t, lists);
  assert.equal((await manager.summary("chat")).usage.output, 111);
  assert.deepEqual((await manager.context(ids[5])).messages, [...two, three[0]]);
});
