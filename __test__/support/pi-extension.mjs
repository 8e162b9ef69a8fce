// The real pi with retread's extension. $RETREAD_TEST_PI names another pi to test, such as 1.x, and
// $RETREAD_TEST_NODE the Node that it needs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { PI_ARGS, preparePi } from "./pi.mjs";
import { finished, packageRoot } from "./processes.mjs";

const { RETREAD_TEST_NODE = process.execPath, RETREAD_TEST_PI = join(packageRoot, "node_modules", ".bin", "pi") } =
  process.env;

export const piProgram = [RETREAD_TEST_NODE, RETREAD_TEST_PI];
export const EXTENSION = ["-e", packageRoot];

export async function prepareRecordedPi(t, script) {
  const { env, home, requests } = await preparePi(t, script);
  const start = (cwd, args, more) => spawn(piProgram[0], [piProgram[1], ...args], { cwd, env: { ...env, ...more } });

  /** One prompt under `-p`. */
  function run(cwd, prompt, { args = EXTENSION, env: more } = {}) {
    const child = start(cwd, [...PI_ARGS, ...args], more);
    child.stdin.end(prompt);
    return finished(child);
  }

  /** A pi that stays open, driven through its RPC mode. */
  function open(cwd, args = []) {
    const child = start(cwd, ["--mode", "rpc", ...EXTENSION, ...args]);
    t.after(() => child.kill("SIGKILL"));
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    /** Sends a request, and gives all that pi says up to the first line of that type. */
    async function send(request, until = "response") {
      child.stdin.write(`${JSON.stringify(request)}\n`);
      for (const heard = []; ;) {
        const { value, done } = await lines.next();
        if (done) throw new Error(`pi ended before its ${until}`);
        heard.push(JSON.parse(value));
        if (heard.at(-1).success === false) throw new Error(heard.at(-1).error);
        if (heard.at(-1).notifyType === "warning") throw new Error(heard.at(-1).message);
        if (heard.at(-1).type === until) return heard;
      }
    }
    const ask = async (type, fields) => (await send({ type, ...fields })).at(-1).data;
    return {
      ask,
      async prompt(message) {
        await send({ type: "prompt", message }, "agent_end");
        while ((await ask("get_state")).isStreaming);
      },
      /** What `/timetravel` shows. */
      async timetravel(words) {
        const heard = await send({ type: "prompt", message: `/timetravel ${words}` });
        return heard
          .filter(({ method }) => method === "notify")
          .map(({ message }) => message)
          .join("\n");
      },
      async quit() {
        child.stdin.end();
        await once(child, "exit");
      },
    };
  }

  return { env, home, requests, run, open, command: (cwd, args) => finished(start(cwd, args)) };
}
