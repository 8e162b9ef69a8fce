// What a session holds, in a form that a test can state.
import { openManager } from "./scratch.mjs";

/** Each step after the start, with the files that it changed. pi 1.x's system prompt is left out. */
export async function storyOf(t, project, session, branch) {
  const manager = openManager(t, project);
  const [, ...steps] = await manager.listCheckpoints(session, { branch });
  const told = steps.map(async ({ summary, parentId, checkpointId }) => {
    const changes = await manager.diffFiles(parentId, checkpointId).catch(() => []);
    return summary + changes.map(({ path }) => ` [${path}]`).join("");
  });
  return (await Promise.all(told)).filter((line) => !line.startsWith("System prompt"));
}
