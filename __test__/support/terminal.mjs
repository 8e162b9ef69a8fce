import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import xterm from "@xterm/headless";
import { bin, cleanEnv } from "./processes.mjs";

const PATIENCE_MS = 30_000;

const quote = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/** Runs `retread` (or `program`) on a real pseudo-terminal, and draws its output as a terminal would. */
export function openTerminal(t, cwd, args, { columns = 80, rows = 40, env, program = [process.execPath, bin] } = {}) {
  const command = `trap : INT; stty cols ${columns} rows ${rows}; ${[...program, ...args].map(quote).join(" ")}; echo "[exit $?]"; stty -a`;
  const child = spawn("script", ["-qec", command, "/dev/null"], {
    cwd,
    env: cleanEnv(cwd, { TERM: "xterm-256color", SHELL: "/bin/sh", ...env }),
  });
  t.after(() => child.kill("SIGKILL"));
  const screen = new xterm.Terminal({ cols: columns, rows, allowProposedApi: true });
  const closed = once(child, "close");
  let raw = "";
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    raw += chunk;
    screen.write(chunk);
  });

  const text = () => {
    const { active } = screen.buffer;
    return Array.from({ length: active.length }, (_, row) => active.getLine(row).translateToString(true)).join("\n");
  };

  return {
    text,
    press: (keys) => child.stdin.write(keys),
    async waitFor(pattern) {
      for (const start = Date.now(); !pattern.test(text()); await sleep(10)) {
        if (Date.now() - start > PATIENCE_MS) throw new Error(`The terminal never showed ${pattern}:\n${text()}`);
      }
      return text();
    },
    /** The exit status, all that was written, and whether the terminal is as it was found. */
    async exit() {
      await closed;
      await new Promise((drawn) => screen.write("", drawn));
      const isCursorShown = raw.lastIndexOf("\x1b[?25h") >= raw.lastIndexOf("\x1b[?25l");
      const isRestored =
        screen.buffer.active.type === "normal" && isCursorShown && /\sicanon\s/.test(raw) && /\secho\s/.test(raw);
      return { status: Number(/\[exit (\d+)\]/.exec(raw)[1]), raw, isRestored };
    },
  };
}
