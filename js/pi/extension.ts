// The pi extension: it records every message with its files, and adds /timetravel.
import type { Pi } from "./host.ts";
import { Recording } from "./recording.ts";
import { timetravelCommand } from "./timetravel.ts";

export default function extension(pi: Pi): void {
  let recording: Recording | undefined;
  pi.registerCommand(
    "timetravel",
    timetravelCommand(() => recording),
  );
  // The process that started this pi records it.
  if (process.env["RETREAD_RECORDED"] === "1") return;

  pi.on("session_start", (_, context) => {
    // In RPC mode, pi 0.73 announces a new session twice.
    recording ??= new Recording(context);
    recording.catchUp("opened");
  });
  for (const event of ["before_agent_start", "turn_end", "agent_end", "session_compact", "session_tree"]) {
    pi.on(event, () => recording?.catchUp());
  }
  // pi adds a message to its session only after this event.
  pi.on("message_end", ({ message }) => {
    if (message?.role === "user") setImmediate(() => recording?.catchUp());
  });
  // pi waits for these, so no file changes while a snapshot is being taken.
  pi.on("tool_call", () => recording?.settle());
  pi.on("user_bash", () => recording?.settle("beforeShell"));
  pi.on("session_shutdown", () => {
    const ended = recording;
    recording = undefined;
    return ended?.close();
  });
}
