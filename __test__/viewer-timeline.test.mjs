// Moving through a run in the viewer, in a real browser.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { recordFlow, SESSION } from "./support/flows.mjs";
import { retread, retreadJson } from "./support/processes.mjs";
import { openManager, scratchProject, storeOf } from "./support/scratch.mjs";
import { openViewer } from "./support/viewer-page.mjs";

async function openFlow(t, { files, ...options } = {}) {
  const project = scratchProject(files);
  const manager = await recordFlow(openManager(t, project));
  const viewer = await openViewer(t, project, options);
  await viewer.isAt("8 / 8", "Completed phase: review");
  return { ...viewer, project, manager };
}

test("buttons, keys, the scrubber and the list of steps all move the position", async (t) => {
  const { page, button, link, isAt } = await openFlow(t);
  for (const [name, position] of [
    ["First", 1],
    ["Back", 1],
    ["Forward", 2],
    ["Last", 8],
    ["Forward", 8],
    ["Back", 7],
  ]) {
    await button(name).click();
    await isAt(`${position} / 8`);
  }
  for (const [key, position] of [
    ["g", 1],
    ["ArrowRight", 2],
    ["l", 3],
    ["h", 2],
    ["End", 8],
    ["ArrowLeft", 7],
  ]) {
    await page.keyboard.press(key);
    await isAt(`${position} / 8`);
  }
  await page.getByRole("slider").fill("4");
  await isAt("4 / 8", "Decision made: Use NextAuth");
  await link(/2 tests failed/).click();
  await isAt("6 / 8", "Error occurred: 2 tests failed");
  await page.getByTitle("Step 4: decision").click();
  await isAt("4 / 8");
  await page.getByTitle("Step 6: error").click();
  await isAt("6 / 8");
});

test("the address names the place, so reload and Back return to it", async (t) => {
  const { page, button, tab, isAt, see } = await openFlow(t);
  await button("First").click();
  await button("Forward").click();
  await tab("Files").click();
  assert.match(page.url(), /session=auth&branch=main&step=2&tab=files$/);
  await page.reload();
  await isAt("2 / 8", "Started phase: analysis");
  await see("No files were saved");
  await page.goBack();
  for (const key of "lll") await page.keyboard.press(key);
  await isAt("5 / 8");
  await page.goBack();
  await isAt("2 / 8");
  await page.goBack();
  await isAt("1 / 8", "Session started");
  await page.goto(page.url().replace("session=auth", "session=gone"));
  await see("Session gone is not in the store");
  await page.getByRole("main").getByRole("link", { name: "All sessions" }).click();
  await see("8 steps");
});

test("a replay pauses on decisions and errors, and runs to the end", async (t) => {
  const { page, button, isAt, see } = await openFlow(t);
  await page.getByLabel("Speed").selectOption("16");
  await button("Play").click();
  await see("Paused on a decision");
  await isAt("4 / 8");
  await button("Play").click();
  await see("Paused on an error");
  await isAt("6 / 8");
  await button("Play").click();
  await isAt("8 / 8");
  await page.getByRole("button", { name: "Play", pressed: false }).waitFor();
});

test("the config sets the replay, and Pause stops its clock", async (t) => {
  const config = { timeTravel: { replay: { defaultSpeed: 0.01, pauseOnDecision: false } } };
  const { page, button, isAt, see } = await openFlow(t, {
    files: { ".planning/timetravel-config.json": JSON.stringify(config) },
  });
  await page.clock.install();
  await page.keyboard.press("Space");
  await isAt("1 / 8", "Session started");
  await page.clock.fastForward(50_000);
  await isAt("2 / 8", "Started phase: analysis");
  await button("Pause").click();
  await page.clock.fastForward(500_000);
  await isAt("2 / 8");
  await page.getByLabel("Speed").selectOption("64");
  await button("Play").click();
  await see("Paused on an error");
});

test("the viewer opens where the command line stands, and leaves its cursor alone", async (t) => {
  const project = scratchProject();
  await recordFlow(await recordFlow(openManager(t, project)), "other");
  retread(project, ["--session", SESSION, "goto", "3"]);
  const { page, button, link, isAt } = await openViewer(t, project, { args: ["--session", SESSION] });
  await isAt("3 / 8");
  await page.getByRole("tab", { name: "Summary", selected: true }).waitFor();
  await button("First").click();
  await page.getByRole("tab", { name: "State", selected: true }).waitFor();
  await link("retread").click();
  await link(/^other/).click();
  await isAt("8 / 8");
  const { sessionId, current } = retreadJson(project, ["show"]);
  assert.deepEqual([sessionId, current.index], [SESSION, 2]);
});

test("a run appears as it is recorded, and is followed until someone reads", async (t) => {
  const project = scratchProject();
  const { page, button, link, tab, isAt, see, stop } = await openViewer(t, project, { args: [] });
  await see("No sessions yet");
  const manager = openManager(t, project);
  const save = (summary, input) =>
    manager.saveCheckpoint("live", { event: "NODE_COMPLETE", summary, state: { usage: { input } } });
  await save("one", 100);
  await link(/^live/).click();
  await isAt("1 / 1", "one");
  await tab("State").click();
  await save("two", 4321);
  await isAt("2 / 2", "two");
  await see("4,321", page.getByRole("region", { name: "Timeline" }));
  await button("Following").waitFor();
  await page.getByRole("tabpanel").hover();
  await page.mouse.wheel(0, -100);
  await button("Follow").waitFor();
  await save("three", 5000);
  await isAt("2 / 3", "two");
  await button("Follow").click();
  await isAt("3 / 3", "three");

  await manager.close();
  rmSync(storeOf(project), { recursive: true });
  await see("Session live is not in the store");
  await stop();
  await see("Disconnected");
});

test("a replay skips no step of a run that grows, and stops when a request fails", async (t) => {
  const files = { ".planning/timetravel-config.json": '{"timeTravel":{"replay":{"defaultSpeed":0.01}}}' };
  const { page, manager, button, isAt, see, stop } = await openFlow(t, { files });
  await page.clock.install();
  await button("Back").click();
  await isAt("7 / 8");
  await button("Play").click();
  await see("Playing");
  for (const event of ["X", "ERROR", "X", "X"]) await manager.saveCheckpoint(SESSION, { event, state: {} });
  await isAt("7 / 12");
  for (const step of [8, 9, 10]) await page.clock.fastForward(50_000).then(() => isAt(`${step} / 12`));
  await see("Paused on an error");
  await button("Play").click();
  await stop();
  await page.getByLabel("Speed").selectOption("64");
  await see("server has stopped");
  await page.getByRole("button", { name: "Play", pressed: false }).waitFor();
});

test("keys work after a click and on the speed menu, and the settings outlast a reload", async (t) => {
  const { page, button, isAt, see } = await openFlow(t);
  await button("Options").click();
  await page.getByLabel("Stop at decisions").uncheck();
  await page.keyboard.press("Escape");
  await page.getByLabel("Speed").selectOption("64");
  await page.getByLabel("Speed").press("g");
  await isAt("1 / 8");
  await page.reload();
  await button("Forward").click();
  await isAt("2 / 8");
  await page.keyboard.press("Space");
  await see("Paused on an error");
  assert.equal(await page.getByLabel("Speed").inputValue(), "64");
});

test("the list of steps folds by turn and filters, and keys go to errors and prompts", async (t) => {
  const { page, isAt, see } = await openFlow(t);
  const lists = (numbers) =>
    page.waitForFunction(
      (numbers) => [...document.querySelectorAll(".steps .number")].map((it) => it.textContent).join("") === numbers,
      numbers,
    );
  await page.getByTitle("Step 6: error").waitFor();
  await page.keyboard.press("z");
  await lists("12348");
  await page.keyboard.press("E");
  await lists("12346");
  await page.keyboard.press("E");
  await see("No earlier error");
  await page.keyboard.press("[");
  await isAt("4 / 8");
  await page.getByLabel("Show", { exact: true }).selectOption("error");
  await lists("46");
});

test("by keyboard alone: a branch and a scenario, with commands that work whatever their names", async (t) => {
  const { page, project, manager, link, isAt, see, paste, closeDialog } = await openFlow(t);
  await recordFlow(manager, "other");
  const fork = async (key, ...fields) => {
    await page.keyboard.press(key);
    await page.locator("dialog input:focus").waitFor();
    for (const field of fields) await page.keyboard.type(field).then(() => page.keyboard.press("Tab"));
    await page.keyboard.press("Enter");
  };
  for (const key of "glll") await page.keyboard.press(key);
  await fork("b", "main");
  await see("Branch main already exists");
  await closeDialog();
  await fork("b", "-re  try");
  await paste("switch");
  assert.deepEqual(
    retreadJson(project, ["branches"]).map(({ name, isActive, branchPoint }) => [name, isActive, branchPoint]),
    [
      ["main", false, null],
      ["-re  try", true, 3],
    ],
  );
  await closeDialog();
  await isAt("4 / 4");

  await fork("w", "-use  clerk", "Use Clerk");
  await page.getByLabel("The program that goes on from here").fill("echo it ran");
  assert.match(await paste("echo it ran"), /^it ran/);
  await closeDialog();
  await page.keyboard.press("5");
  await page.getByLabel("Scenario A").selectOption({ index: 1 });
  await page.getByRole("cell", { name: '"Use Clerk"', exact: true }).nth(1).waitFor();
  await link("main").press("Enter");
  await isAt("8 / 8");
});

test("at 390 px every control is in the window, and the theme follows the system until it is switched", async (t) => {
  const { page, button, link, isAt } = await openFlow(t, {
    viewport: { width: 390, height: 700 },
    colorScheme: "dark",
  });
  const isDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.documentElement).backgroundColor.match(/\d+/)) < 64);
  const outside = () =>
    page.$$eval("button, input, select, dialog", (all) =>
      all.filter((control) => control.getBoundingClientRect().right > innerWidth).map(({ outerHTML }) => outerHTML),
    );
  await button("Steps").click();
  await link(/Use NextAuth/).click();
  await isAt("4 / 8");
  await button("New scenario").click();
  await page.getByRole("dialog").waitFor();
  assert.deepEqual(await outside(), []);
  await button("Close").click();
  assert.equal(await isDark(), true);
  await button("Switch between light and dark").click();
  assert.equal(await isDark(), false);
});

test("a long run lists only the steps in view", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  await Promise.all(
    Array.from({ length: 5000 }, (_, step) =>
      manager.saveCheckpoint("long", { event: "X", summary: `did ${step + 1}.`, state: { step } }),
    ),
  );
  const { page, link, isAt } = await openViewer(t, project);
  await link(/did 5000\./).waitFor();
  await page.getByRole("slider").fill("2500");
  await link(/did 2503\./).click();
  await isAt("2503 / 5000", "did 2503.");
  assert.ok((await page.getByRole("link").count()) < 150);
});
