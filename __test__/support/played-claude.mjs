// Claude Code's hooks and transcript, in an order that the test chooses.
import assert from "node:assert/strict";
import { join } from "node:path";
import { reply, result, said, SESSION, text, transcriptText, use } from "./claude-transcripts.mjs";
import { retread } from "./processes.mjs";
import { scratchProject, writeFiles } from "./scratch.mjs";
import { storyOf } from "./story.mjs";

export const SILENT = { status: 0, stdout: "", stderr: "" };

/** Plays Claude Code's part. With `lags`, lines reach the transcript only at `flush`. */
export function playClaude(t, { lags = false, history = [] } = {}) {
  const [project, folder, lines] = [scratchProject({ "a.txt": "start" }), scratchProject(), [...history]];
  const path = join(folder, `${SESSION}.jsonl`);
  const flush = () => writeFiles(folder, { [`${SESSION}.jsonl`]: transcriptText(lines, { cwd: project }) });
  const write = (line) => lines.push(line) && !lags && flush();
  const hook = (name, fields) => {
    const input = JSON.stringify({
      session_id: SESSION,
      transcript_path: path,
      cwd: project,
      hook_event_name: name,
      ...fields,
    });
    assert.deepEqual(retread(folder, ["hook"], { input }), SILENT);
  };
  if (history.length > 0) flush();
  return {
    project,
    folder,
    path,
    lines,
    flush,
    write,
    hook,
    prompt(prompt) {
      hook("UserPromptSubmit", { prompt });
      write(said(prompt));
    },
    /** `asked` is a shell line, or a call of another tool. `files` are written while it runs. */
    tool(replyId, asked, files, isError) {
      const { name = "Bash", input = { command: asked } } = asked;
      const call = { tool_name: name, tool_input: input, tool_use_id: `t-${input.command ?? replyId}` };
      write(reply(replyId, use(call.tool_use_id, name, input)));
      hook("PreToolUse", call);
      writeFiles(project, files);
      hook(isError ? "PostToolUseFailure" : "PostToolUse", call);
      write(result(call.tool_use_id, "out", { isError }));
    },
    story: (session = SESSION, branch) => storyOf(t, project, session, branch),
    turn(name, files) {
      this.prompt(name);
      this.tool(name, name, files);
      write(reply(`end-${name}`, text("Done")));
      hook("Stop");
    },
  };
}
