// A stand-in for a coding agent. Its replies are scripted, but its tools really read, edit and test.
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const SHOP = {
  "cart.mjs": `/** What the customer pays, in dollars. */
export function total(items, discount = 0) {
  let sum = 0;
  for (const item of items) {
    sum += item.price;
  }
  return sum * (1 - discount);
}
`,
  "check.mjs": `import { total } from "./cart.mjs";

const cases = [
  ["one item", total([{ price: 5, quantity: 1 }]), 5],
  ["quantities", total([{ price: 5, quantity: 3 }]), 15],
  ["small prices", total([{ price: 0.1, quantity: 3 }]), 0.3],
  ["a discount", total([{ price: 19.99, quantity: 1 }], 0.15), 16.99],
];
const failed = cases.filter(([, got, wanted]) => got !== wanted);
for (const [name, got, wanted] of failed) console.log(name, "gave", got, "instead of", wanted);
console.log(cases.length - failed.length, "of", cases.length, "passing");
process.exitCode = failed.length;
`,
};

const read = (path) => ["read", { path }];
const edit = (oldText, newText) => ["edit", { path: "cart.mjs", oldText, newText }];
const check = ["bash", { command: "node check.mjs" }];

/** The replies to each prompt: a text, and perhaps a tool call. */
const SCRIPT = {
  "The cart total is wrong. Find out why.": [
    ["I'll start with the checks.", check],
    ["", read("check.mjs")],
    ["", read("cart.mjs")],
    [
      "`total()` adds each price once, whatever the quantity.",
      edit("sum += item.price;", "sum += item.price * item.quantity;"),
    ],
    ["", check],
    [
      "Quantities count now. Two checks still fail, because **dollars in floating point drift**. How should I deal with that?",
    ],
  ],
  "Round each line.": [
    ["", edit("item.price * item.quantity;", "Number((item.price * item.quantity).toFixed(2));")],
    ["", check],
    ["The discount comes after the rounding, so it leaves a fraction of a cent.", read("cart.mjs")],
    ["I'll round the result as well.", edit("sum * (1 - discount);", "Number((sum * (1 - discount)).toFixed(2));")],
    ["", check],
    [
      "All four checks pass. The cart now rounds twice:\n\n1. each line, with `toFixed(2)`\n2. the total, after the discount",
    ],
  ],
  "Count in cents.": [
    [
      "Whole cents add up exactly, so only the discount needs rounding.",
      edit(
        "  let sum = 0;\n  for (const item of items) {\n    sum += item.price * item.quantity;\n  }\n  return sum * (1 - discount);",
        "  let cents = 0;\n  for (const item of items) {\n    cents += Math.round(item.price * 100) * item.quantity;\n  }\n  return Math.round(cents * (1 - discount)) / 100;",
      ),
    ],
    ["", check],
    ["All four checks pass, with one rounding at the end."],
  ],
  "Round down.": [
    ["", edit("sum * (1 - discount);", "Math.floor(sum * (1 - discount));")],
    ["", check],
    ["That drops the cents altogether, and two checks still fail."],
  ],
};

const TOOLS = {
  read: (cwd, { path }) => ({ text: readFileSync(join(cwd, path), "utf8") }),
  edit(cwd, { path, oldText, newText }) {
    writeFileSync(join(cwd, path), readFileSync(join(cwd, path), "utf8").replace(oldText, newText));
    return { text: `Edited ${path}` };
  },
  bash(cwd, { command }) {
    const { stdout, status } = spawnSync(command, { cwd, shell: true, encoding: "utf8" });
    return { text: stdout.trim(), isError: status !== 0 };
  },
};

/** No model is called, so usage is an estimate: four characters a token, at a made-up price. */
function spend(usage, history, reply) {
  const [input, output] = [history, reply].map((value) => Math.ceil(JSON.stringify(value).length / 4));
  return {
    input: usage.input + input,
    output: usage.output + output,
    cost: usage.cost + (3 * input + 15 * output) / 1e6,
  };
}

export class CartAgent {
  constructor(checkpoints, sessionId) {
    this.save = (event, summary, state, workspace) =>
      checkpoints.saveCheckpoint(sessionId, { event, summary, state, workspace });
  }

  async answer(prompt, state, cwd) {
    const started = performance.now();
    const add = (event, summary, message) => (state.messages.push(message), this.save(event, summary, state, cwd));
    await add("DECISION", prompt, { role: "user", content: prompt });
    let success;
    for (const [text, [name, input] = []] of SCRIPT[prompt]) {
      const id = `call-${state.messages.length}`;
      const content = [{ type: "text", text }, ...(name ? [{ type: "toolCall", id, name, arguments: input }] : [])];
      const call = input?.path ? `${name} ${input.path}` : `${name}: ${input?.command}`;
      state.usage = spend(state.usage, state.messages, content);
      await add(name ? "NODE_COMPLETE" : "AGENT_COMPLETE", name ? call : text, { role: "assistant", content });
      if (!name) continue;
      const { text: output, isError = false } = TOOLS[name](cwd, input);
      if (name === "bash") [state.tests, success] = [output.split("\n").at(-1), !isError];
      const result = { role: "toolResult", toolCallId: id, toolName: name, content: output, isError };
      await add(isError ? "ERROR" : "NODE_COMPLETE", `${call} ${isError ? "failed" : "✓"}`, result);
    }
    return { success, tests: state.tests, duration: performance.now() - started };
  }

  /** A what-if calls this with its decision in the state, and `cwd` a scratch copy of the files. */
  executeFromState(state, { cwd }) {
    return this.answer(state.decisions.at(-1).alternative, state, cwd);
  }
}
