// A home folder with agents' transcripts in it.
import { utimesSync } from "node:fs";
import { join } from "node:path";
import { transcriptText } from "./claude-transcripts.mjs";
import { sessionText } from "./pi-sessions.mjs";
import { retread, retreadJson } from "./processes.mjs";
import { scratchFolder, writeFiles } from "./scratch.mjs";

/** Each transcript counts as a day younger than the one before. Its stores are its own. */
export function prepareHistory() {
  const home = scratchFolder();
  const env = { HOME: home, XDG_DATA_HOME: join(home, "data"), TZ: "UTC" };
  const days = new Map();
  const put = (path, text) => {
    if (!days.has(path)) days.set(path, `2025-06-${`${days.size + 1}`.padStart(2, "0")}`);
    writeFiles(home, { [path]: text.replaceAll("2025-06-01", days.get(path)) });
    utimesSync(join(home, path), new Date(days.get(path)), new Date(days.get(path)));
    return join(home, path);
  };
  return {
    home,
    env,
    put,
    claude: (cwd, sessionId, lines) =>
      put(
        `.claude/projects/${cwd.replace(/[^a-z\d]/gi, "-")}/${sessionId}.jsonl`,
        transcriptText(lines, { cwd, sessionId, prefix: sessionId }),
      ),
    pi: (cwd, id, messages) =>
      put(
        `.pi/agent/sessions/--${cwd.slice(1).replaceAll("/", "-")}--/${id}.jsonl`,
        sessionText(messages, { id, cwd }),
      ),
    run: (cwd, ...args) => retread(cwd, args, { env }),
    ask: (cwd, ...args) => retreadJson(cwd, args, { env }),
  };
}
