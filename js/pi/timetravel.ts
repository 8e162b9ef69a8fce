// The /timetravel command.
import { AgentDashboard, TranscriptViewer } from "../crew/views/components.ts";
import { type Finished, runAsChild, runInProcess, splitWords } from "./commands.ts";
import { messenger, type Pi, type PiCommandContext, type PiScreen } from "./host.ts";
import type { Recording } from "./recording.ts";

const QUICK = ["show", "goto", "back", "forward", "replay", "branch", "branches", "switch", "compare", "diff"];
const MORE = ["restore", "revert", "snapshot", "state", "blame", "search", "sessions"];
const RUNNING_PROGRAMS = ["whatif", "bisect"];
const VIEWS = ["agents", "transcript"];
const COMMANDS = [...QUICK, ...RUNNING_PROGRAMS, ...MORE, ...VIEWS];
const USAGE = `Usage: /timetravel COMMAND [--help]\nCommands: ${COMMANDS.join(", ")}`;
/** pi indents what it shows. */
const MARGIN = 4;

export function timetravelCommand(currentRecording: () => Recording | undefined): Parameters<Pi["registerCommand"]>[1] {
  /** Where the conversation stood before the last restore moved it. */
  let leafBeforeRestore: string | undefined;

  async function run(command: string, args: string[], context: PiCommandContext): Promise<Finished> {
    const isOwnSession = currentRecording()?.isStored && !args.some((arg) => /^--session(=|$)/.test(arg));
    const words = [command, ...(isOwnSession ? ["--session", context.sessionManager.getSessionId()] : []), ...args];
    const color = context.hasUI && process.stdout.isTTY === true && !process.env["NO_COLOR"];
    const place = { cwd: context.cwd, width: Math.max((process.stdout.columns || 100) - MARGIN, 20), color };
    if (!RUNNING_PROGRAMS.includes(command)) return runInProcess(words, place);
    const { ui } = context;
    ui.setStatus("retread", `retread ${command} is running`);
    return runAsChild(words, place).finally(() => ui.setStatus("retread", undefined));
  }

  /** A whole restore, and its undo, take the conversation along. */
  async function restore(args: string[], context: PiCommandContext): Promise<Finished> {
    const [only] = args.length === 1 ? args : [];
    const isUndo = only === "--undo";
    const isWhole = only !== undefined && !only.startsWith("-");
    const entry = isUndo ? leafBeforeRestore : isWhole ? await currentRecording()?.entryAt(only) : undefined;
    const { status, output } = await run("restore", args, context);
    if (status !== 0 || args.includes("--dry-run") || args.includes("--help")) return { status, output };
    const leaf = context.sessionManager.getLeafId() ?? undefined;
    const hasMoved = entry !== undefined && !(await context.navigateTree(entry)).cancelled;
    leafBeforeRestore = hasMoved ? leaf : undefined;
    return {
      status,
      output: output + (hasMoved ? "The conversation moved with the files." : "The conversation stays where it is."),
    };
  }

  async function openView(view: string, [target]: string[], context: PiCommandContext): Promise<Finished> {
    const { cwd, sessionManager } = context;
    const session = currentRecording()?.isStored ? { session: sessionManager.getSessionId() } : {};
    let screen: PiScreen | undefined;
    let close: (() => void) | undefined;
    const common = { cwd, done: () => close?.(), height: () => Math.max((screen?.terminal.rows ?? 0) - MARGIN, 8) };
    // Built before pi opens the overlay, so that having nothing to show is an ordinary error.
    const component =
      view === "agents"
        ? new AgentDashboard(common)
        : new TranscriptViewer({
            ...common,
            ...(target ? { target } : session),
            requestRender: () => screen?.requestRender(),
          });
    const attach = (given: PiScreen, _theme: unknown, _keys: unknown, done: () => void) => {
      [screen, close] = [given, done];
      return component;
    };
    await context.ui
      .custom(attach, { overlay: true, overlayOptions: { width: "100%" } })
      .finally(() => component.dispose());
    // Where pi has no terminal it opens nothing, and the command prints the view instead.
    return screen ? { status: 0, output: "" } : run(view, target ? [target] : [], context);
  }

  async function perform(typed: string, context: PiCommandContext): Promise<Finished> {
    const [command = "show", ...args] = splitWords(typed);
    if (!COMMANDS.includes(command)) return { status: /^(--)?help$/.test(command) ? 0 : 2, output: USAGE };
    if (["restore", "revert"].includes(command) && !context.isIdle()) {
      return { status: 1, output: `The agent is working on these files. Stop it or wait, then ${command}` };
    }
    await currentRecording()?.settle();
    if (VIEWS.includes(command) && !args.some((arg) => arg.startsWith("-"))) return openView(command, args, context);
    if (command === "revert") leafBeforeRestore = undefined;
    return command === "restore" ? restore(args, context) : run(command, args, context);
  }

  return {
    description: "Walk this session's checkpoints, restore files and conversation, or try a what-if",
    getArgumentCompletions(typed) {
      const matching = COMMANDS.filter((command) => command.startsWith(typed) && command !== typed);
      return matching.length > 0 && !COMMANDS.includes(typed)
        ? matching.map((value) => ({ value, label: value }))
        : null;
    },
    async handler(typed, context) {
      const show = messenger(context);
      const { status, output } = await perform(typed, context).catch((error: Error) => ({
        status: 1,
        output: error.message,
      }));
      // pi puts its own "Error:" in front.
      const text = output.trimEnd().replace(/^\S*error: /, "");
      if (text) show(text, status === 0 ? "info" : "error");
    },
  };
}
