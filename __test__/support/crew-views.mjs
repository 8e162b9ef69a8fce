// Builds agents' files and workers' transcripts for the tests of the crew's views.
import { join } from "node:path";
import { scratchProject, writeFiles } from "./scratch.mjs";

export const jsonLines = (events) => events.map((event) => `${JSON.stringify(event)}\n`).join("");
export const ended = (message) => ({ type: "message_end", message });
export const said = (text, role = "assistant") => ended({ role, content: [{ type: "text", text }] });

export const agentFile = (fields, prompt = "Do the work.") =>
  `---\n${Object.entries(fields)
    .map(([key, value]) => `${key}: ${value}\n`)
    .join("")}---\n${prompt}\n`;

/** A project and a home folder with three agents: `scout` (project), `critic` (user) and `writer` (built in). */
export function agentsProject(homeFiles = {}) {
  const cwd = scratchProject({
    ".crew/agents/scout.md": agentFile({ description: "Finds the code", model: "fast/one" }),
    "node_modules/pi-crew/agents/writer.md": agentFile({ description: "Writes the docs" }),
  });
  const home = scratchProject({
    ".pi/agent/agents/critic.md": agentFile({ description: "Finds faults" }),
    ...homeFiles,
  });
  return { cwd, home, env: { PI_TEAMS_HOME: home }, config: join(home, ".pi/agent/pi-crew.json") };
}

/** A project with a crew's run, whose tasks have these transcripts. */
export function crewProject(transcripts, { cwd = scratchProject(), runId = "team_1" } = {}) {
  const [stateRoot, artifactsRoot] = ["state/runs", "artifacts"].map((folder) => join(cwd, ".crew", folder, runId));
  const createdAt = "2025-06-01T12:00:00.000Z";
  const manifest = { schemaVersion: 1, runId, status: "completed", createdAt, cwd, stateRoot, artifactsRoot };
  const pathOf = (task) => join(artifactsRoot, "transcripts", `${task}.jsonl`);
  const ids = Object.keys(transcripts);
  const taskEvents = ids.flatMap((taskId) => ["task.started", "task.completed"].map((type) => ({ type, taskId })));
  writeFiles(stateRoot, {
    "manifest.json": JSON.stringify(manifest),
    "tasks.json": JSON.stringify(ids.map((id) => ({ id, agent: "worker", role: "worker", status: "completed" }))),
    "agents.json": JSON.stringify(ids.map((id) => ({ id: `${runId}:${id}`, taskId: id, transcriptPath: pathOf(id) }))),
    "events.jsonl": jsonLines(
      [{ type: "run.created" }, ...taskEvents].map((event) => ({ time: createdAt, runId, ...event })),
    ),
  });
  writeFiles(
    artifactsRoot,
    Object.fromEntries(ids.map((id) => [`transcripts/${id}.jsonl`, jsonLines(transcripts[id])])),
  );
  return { cwd, manifest, pathOf };
}

/** A line of a Claude Code transcript. */
export function claudeLine(uuid, parentUuid, role, content, more = {}) {
  const message = { role, content, ...(role === "assistant" && { id: more.replyId ?? `msg_${uuid}` }) };
  return {
    type: role,
    uuid,
    parentUuid,
    sessionId: "cc",
    timestamp: "2025-06-01T12:00:00.000Z",
    isSidechain: false,
    message,
    ...more,
  };
}

/** The component's screen after these keys. */
export function screenAfter(component, ...keys) {
  for (const key of keys) {
    component.render(80);
    component.handleInput(key);
  }
  return component.render(80).join("\n");
}
