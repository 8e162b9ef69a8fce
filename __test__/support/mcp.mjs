// `retread mcp`, through the official TypeScript client.
import { createRequire } from "node:module";
import { join } from "node:path";
import { bin, cleanEnv, packageRoot } from "./processes.mjs";

const official = createRequire(join(packageRoot, "__test__/real-agents/"));
const { Client } = official("@modelcontextprotocol/client");
const { StdioClientTransport } = official("@modelcontextprotocol/client/stdio");

export async function connect(t, cwd, env, args = [bin, "mcp"]) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, env: cleanEnv(cwd, env) }));
  t.after(() => client.close());
  const ask = async (name, args) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    return (isError ? "ERROR " : "") + content[0].text;
  };
  return { client, ask };
}
