// The pi extension: it records every message with its files, and adds /timetravel.
import { messenger, type Pi, type PiContext } from "./host.ts";
import { Recording } from "./recording.ts";
import { offerFiles, timetravelCommand } from "./timetravel.ts";

/** pi loads the extension twice where it is installed and also named with `-e`. One copy records each session. */
const shared = globalThis as Record<symbol, WeakMap<object, Recording> | undefined>;
const recordings = (shared[Symbol.for("retread.recordings")] ??= new WeakMap());

export default function extension(pi: Pi): void {
  let recording: Recording | undefined;
  let isSecondCopy = false;
  pi.registerCommand(
    "timetravel",
    timetravelCommand(() => recording),
  );
  // The process that started this pi records it.
  if (process.env["RETREAD_RECORDED"] === "1") return;

  const on: Pi["on"] = (event, handler) => pi.on(event, (...given) => (isSecondCopy ? undefined : handler(...given)));
  /** pi must not wait for the answer, since it may have yet to draw the screen that asks. */
  const offer = (context: PiContext) => {
    if (recording) offerFiles(recording, context).catch((error: Error) => messenger(context)(error.message, "error"));
  };
  on("session_start", ({ reason }, context) => {
    // In RPC mode, pi 0.73 announces a new session twice.
    if (recording) return;
    recording = recordings.get(context.sessionManager);
    isSecondCopy = recording !== undefined;
    if (isSecondCopy) return;
    recording = new Recording(context);
    recordings.set(context.sessionManager, recording);
    recording.catchUp("opened");
    if (reason === "fork") offer(context);
  });
  on("session_tree", (_, context) => {
    recording?.catchUp("opened");
    if (!recording?.isFollowing) offer(context);
  });
  for (const event of ["before_agent_start", "turn_end", "agent_end", "session_compact"]) {
    on(event, () => recording?.catchUp());
  }
  on("before_agent_start", ({ systemPromptOptions }) => recording?.notePromptOptions(systemPromptOptions));
  // pi adds a message to its session only after this event.
  on("message_end", ({ message }) => {
    if (message?.role === "user") setImmediate(() => recording?.catchUp());
  });
  // pi waits for these, so no file changes while a snapshot is being taken.
  on("tool_call", () => recording?.settle());
  on("user_bash", () => recording?.settle("beforeShell"));
  on("session_shutdown", (_, context) => {
    const ended = recording;
    recording = undefined;
    recordings.delete(context.sessionManager);
    return ended?.close();
  });
}
