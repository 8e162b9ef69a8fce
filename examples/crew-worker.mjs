// One pi-crew task from end to end: ask for a structured answer, follow the worker live, and write its result.
//
//   node examples/crew-worker.mjs "Review src/cart.ts" [pi's options…]
//
// It runs `pi` from PATH in the current folder, with your own model. Press Enter to redraw at once.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { EventStreamBridge, RenderCoalescer, renderOutputSchemaBlock, ResultExtractor, runEventBus } from "retread";

const [task = "Review the files in this folder. Change nothing.", ...piOptions] = process.argv.slice(2);
const [runId, taskId, artifactsRoot] = ["example", "01_review", ".crew/artifacts/example"];

const outputSchema = {
  format: "json",
  schema: {
    type: "object",
    required: ["verdict", "findings"],
    properties: { verdict: { enum: ["approve", "reject"] }, findings: { type: "array", items: { type: "string" } } },
  },
};
const extractor = new ResultExtractor(outputSchema);

// Where pi-crew would poll the disk, the listing is kept until an event says that a tool has ended.
let cachedFiles;
const files = () => (cachedFiles ??= readdirSync(".").filter((name) => !name.startsWith(".")));

const worker = { activity: "starting", tokens: 0 };
const dashboard = new RenderCoalescer(
  () => console.log(`dashboard: ${taskId} ${worker.activity}, ${files().length} files`),
  32,
);
const statusBar = new RenderCoalescer(() => console.log(`status: ${worker.tokens} tokens`), 200);
const views = [dashboard, statusBar];
const renderNow = () => views.forEach((view) => view.flush());

const unsubscribe = runEventBus.on(runId, ({ data: event }) => {
  if (event.eventType === "tool_execution_start") worker.activity = `running ${event.toolName}`;
  if (event.eventType === "turn_start") worker.activity = "thinking";
  if (event.eventType === "tool_execution_end") cachedFiles = undefined;
  if (event.eventType === "message_end") worker.tokens += event.tokens ?? 0;
  views.forEach((view) => view.request());
});
process.stdin.on("data", renderNow);

const pi = spawn("pi", ["--mode", "json", "-p", ...piOptions], { stdio: ["pipe", "pipe", "inherit"] });
pi.stdin.end(`${renderOutputSchemaBlock(outputSchema)}\n\nTask:\n${task}`);
const [summary, [status]] = await Promise.all([
  new EventStreamBridge({ runId, taskId }).attach(pi.stdout),
  once(pi, "close"),
]);

// pi exits with 0 after a provider's error, so the stream has the first word.
const failure = summary.error ?? (status === 0 ? undefined : "pi did not finish");
worker.activity = failure ? "failed" : "done";
renderNow();
unsubscribe();
process.stdin.destroy();

const result = failure ? undefined : extractor.writeResult(artifactsRoot, taskId, summary.finalText);
if (result?.structured) {
  console.log(`${artifactsRoot}/metadata/${taskId}.result.json: ${JSON.stringify(result.data)}`);
} else {
  console.error(failure ?? `To ask again, send the worker this:\n${extractor.retryPrompt(result)}`);
  process.exitCode = 1;
}
