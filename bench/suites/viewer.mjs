// The web viewer in Chromium: the first paint from a cold server, a step, and a step that another process saves.
import { CheckpointManager } from "../../index.js";
import { launchBrowser, startViewer } from "../../__test__/support/browser.mjs";
import { answer, call, result, sessionText, user } from "../../__test__/support/pi-sessions.mjs";
import { retreadJson } from "../../__test__/support/processes.mjs";
import { scratchProject, storeOf } from "../../__test__/support/scratch.mjs";
import { median, ms, seededRandom, table } from "../measure.mjs";
import { longSession, textMaker } from "../runs.mjs";

const [OPENINGS, MOVES, LIVE_SAVES, LONG, SESSIONS] = [3, 25, 9, 100_000, 1500];

function imported(messages) {
  const project = scratchProject({ "run.jsonl": sessionText(messages, { id: "run" }) });
  retreadJson(project, ["import", "run.jsonl"]);
  return project;
}

function shortMessages(count) {
  const text = textMaker(2);
  return Array.from({ length: count }, (_, index) => {
    if (index % 20 === 0) return user(text(80));
    if (index % 20 === 19) return answer(text(200));
    return index % 2
      ? call(`c${index + 1}`, "bash", { command: text(40) })
      : result(`c${index}`, "bash", text(200), index % 46 === 0);
  });
}

async function flow(count) {
  const project = scratchProject();
  const manager = new CheckpointManager({ dir: storeOf(project), durability: "normal" });
  const state = (step) => ({
    step,
    variables: { queue: [step, step + 1], node: `n${step % 50}` },
    usage: { input: step * 90, cost: step / 1e3 },
  });
  await Promise.all(
    Array.from({ length: count }, (_, step) =>
      manager.saveCheckpoint("run", { event: "NODE_COMPLETE", nodeId: `n${step}`, state: state(step) }),
    ),
  );
  await manager.close();
  return project;
}

function manySessions() {
  const messages = shortMessages(40);
  const files = Array.from({ length: SESSIONS }, (_, number) => {
    const own = [user(`Task ${number}`), ...messages.slice(1)];
    return [`runs/${number}.jsonl`, sessionText(own, { id: `run-${number}` })];
  });
  const project = scratchProject(Object.fromEntries(files));
  retreadJson(project, ["import", "runs"]);
  return project;
}

/** Runs in the page. `painted(test)` gives the epoch time just after the first frame in which the test holds. */
function watchPaints() {
  const afterFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  globalThis.now = () => performance.timeOrigin + performance.now();
  globalThis.shownStep = () => document.querySelector("[data-step]")?.dataset.step;
  globalThis.painted = async (test) => {
    await new Promise((resolve) => {
      const observer = new MutationObserver(() => test() && resolve(observer.disconnect()));
      observer.observe(document, { subtree: true, childList: true, attributes: true });
    });
    await afterFrame();
    return now();
  };
  const sinceOpening = (time) => time - performance.timeOrigin;
  const parts = location.search.includes("session=") ? ["[data-step]", ".series", ".facts"] : [".sessions a"];
  const paints = parts.map((part) => painted(() => document.querySelector(part)));
  globalThis.opening = Promise.all(paints).then((times) => times.map(sinceOpening));
}

/** Presses a key or moves the scrubber, and waits for that step's content. */
const move = (page, action) =>
  page.evaluate(async (action) => {
    const [before, start, scrubber] = [shownStep(), now(), document.querySelector("[type=range]")];
    const paint = painted(() => shownStep() !== before);
    if (typeof action === "string") dispatchEvent(new KeyboardEvent("keydown", { key: action }));
    else Object.assign(scrubber, { value: 1 + Math.floor(action * scrubber.max) }).dispatchEvent(new Event("input"));
    return (await paint) - start;
  }, action);

async function medianOf(count, work) {
  const results = [];
  for (let round = 0; round < count; round++) results.push(await work());
  return median(results);
}

async function live(page, project) {
  const manager = new CheckpointManager({ dir: storeOf(project), durability: "normal" });
  const state = await manager.getStateAt((await manager.listCheckpoints("run")).at(-1).checkpointId);
  await move(page, "End");
  const delay = await medianOf(LIVE_SAVES, async () => {
    await page.waitForTimeout(100 + 50 * Math.random());
    await page.evaluate(
      () => void ((before) => (globalThis.arrival = painted(() => shownStep() !== before)))(shownStep()),
    );
    state.messages?.push(answer("One more"));
    await manager.saveCheckpoint("run", { event: "AGENT_COMPLETE", state });
    const saved = Date.now();
    return (await page.evaluate(() => arrival)) - saved;
  });
  await manager.close();
  return delay;
}

async function opened(project, args, work) {
  const [{ address, stop }, page] = await Promise.all([
    startViewer(project, { args: ["--no-open", ...args] }),
    browser.newPage({ viewport: { width: 1440, height: 900 } }),
  ]);
  await page.addInitScript(watchPaints);
  await page.goto(address);
  return work(page, await page.evaluate(() => globalThis.opening)).finally(() => Promise.all([page.close(), stop()]));
}

/** The median time of each part of the page. */
async function firstPaints(project, args) {
  const all = [];
  for (let round = 0; round < OPENINGS; round++) all.push(await opened(project, args, async (_, times) => times));
  return all[0].map((_, part) => ms(median(all.map((times) => times[part]))));
}

async function measure(name, project) {
  const [args, random] = [["--session", "run"], seededRandom(3)];
  const paints = await firstPaints(project, args);
  const moves = await opened(project, args, async (page) => [
    await medianOf(MOVES, () => move(page, "ArrowLeft")),
    await medianOf(MOVES, () => move(page, "ArrowRight")),
    await medianOf(MOVES, () => move(page, random())),
    await live(page, project),
  ]);
  row(name, ...paints, ...moves.map(ms));
}

const browser = await launchBrowser();
const row = table("The viewer, until the frame is drawn (medians)", [
  "",
  "First paint",
  "Its chart",
  "Its summary",
  "Step back",
  "Step forward",
  "Jump",
  "Live",
]);
const { name, messages } = longSession();
await measure(name.replace(/^a/, "A"), imported(messages));
await measure("100,000 checkpoints of a flow", await flow(LONG));
await measure("A conversation of 100,000 messages", imported(shortMessages(LONG)));
row("The home page of 1,500 sessions", ...(await firstPaints(manySessions(), [])), "", "", "", "", "", "");
row("Goal", "500 ms", "", "", "50 ms", "50 ms", "", "200 ms");
await browser.close();
