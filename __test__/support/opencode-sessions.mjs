// opencode's sessions, made up message by message, as `opencode export` prints them.
export const SESSION = "ses_shop";
const START = 1_750_000_000_000;

/** A step is a prompt's text, or a reply: `{ text, tools: [{ name, input, output, exit }], trees, isRunning }`. */
function message(generation, step, index) {
  const [id, created] = [`msg_${String(index).padStart(6, "0")}`, START + (step.second ?? index) * 1000];
  const prompt = typeof step === "string" ? step : step.prompt;
  if (prompt !== undefined && generation === 2) return { id, type: "user", time: { created }, text: prompt };
  if (prompt !== undefined)
    return { info: { id, role: "user", time: { created } }, parts: [{ type: "text", text: prompt }] };

  const { text, tools = [], trees: [start, end] = [], isRunning } = step;
  const time = { created, completed: isRunning ? undefined : created + 500 };
  const tokens = { input: 40, output: 3, reasoning: 2, total: 105, cache: { read: 60, write: 0 } };
  const spent = !isRunning && { tokens, cost: 0.25 };
  const parts = tools.map(({ name, input, output = "ok", exit }, place) => {
    const call = `call_${step.second ?? index}_${place}`;
    const status = isRunning && place === tools.length - 1 ? "running" : "completed";
    const state = { status, input, metadata: { exit } };
    if (generation === 1) return { type: "tool", tool: name, callID: call, state: { ...state, output } };
    return { type: "tool", name, id: call, state: { ...state, content: [{ type: "text", text: output }] } };
  });
  if (text) parts.unshift({ type: "text", text });
  if (generation === 2)
    return { id, type: "assistant", time, model: { id: "m" }, content: parts, snapshot: { start, end }, ...spent };
  return {
    info: { id, role: "assistant", time, modelID: "m", ...spent },
    parts: [{ type: "step-start", snapshot: start }, ...parts, { type: "step-finish", snapshot: end }],
  };
}

export function exported(generation, steps, { id = SESSION, directory = "/shop" } = {}) {
  const place = generation === 2 ? { location: { directory } } : { directory };
  const info = { id, projectID: "project", title: "Shop", time: { created: START }, ...place };
  return { info, messages: steps.map((step, index) => message(generation, step, index)) };
}

export const exportText = (...session) => JSON.stringify(exported(...session), null, 2);
