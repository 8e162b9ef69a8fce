// A project that has LangGraph and retread installed side by side, as a user's has.
import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { packageRoot } from "./processes.mjs";
import { scratchProject } from "./scratch.mjs";

export const suiteFolder = join(packageRoot, "__test__/langgraph");

/** A copy of the package, since through a link it would not find its peers. `peers` is a node_modules folder. */
export function installBeside(project, peers = join(suiteFolder, "node_modules")) {
  const installed = join(project, "node_modules/retread");
  mkdirSync(installed, { recursive: true });
  for (const name of ["package.json", "index.js", "index.d.ts", "dist"])
    cpSync(join(packageRoot, name), join(installed, name), { recursive: true });
  for (const name of readdirSync(packageRoot).filter((file) => file.endsWith(".node")))
    symlinkSync(join(packageRoot, name), join(installed, name));
  for (const name of readdirSync(peers).filter((folder) => !folder.startsWith(".")))
    symlinkSync(join(peers, name), join(project, "node_modules", name));
  return project;
}

/** Its `all.mjs` exports all that a test needs. */
export function langGraphProject() {
  const all = `export * from "@langchain/langgraph";
    export { AIMessage, AIMessageChunk, HumanMessage, RemoveMessage, ToolMessage } from "@langchain/core/messages";
    export { PromptTemplate } from "@langchain/core/prompts";
    export { RetreadSaver } from "retread/langgraph";`;
  return installBeside(scratchProject({ "all.mjs": all }));
}
