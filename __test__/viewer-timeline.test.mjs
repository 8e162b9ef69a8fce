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
  await page.goBack();
  await isAt("1 / 8", "Session started");
  await page.goto(page.url().replace("session=auth", "session=gone"));
  await see("Session gone not found");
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
  const { button, link, isAt } = await openViewer(t, project);
  await isAt("3 / 8");
  await button("First").click();
  await link(/^other/).click();
  await isAt("8 / 8");
  const { sessionId, current } = retreadJson(project, ["show"]);
  assert.deepEqual([sessionId, current.index], [SESSION, 2]);
});

test("an empty store says what to do, and a run appears as it is recorded", async (t) => {
  const project = scratchProject();
  const { page, button, isAt, see, stop } = await openViewer(t, project);
  await see("retread import");
  await see("retread record");
  const manager = openManager(t, project);
  const save = (summary, input) =>
    manager.saveCheckpoint("live", { event: "NODE_COMPLETE", summary, state: { usage: { input } } });
  await save("one", 100);
  await isAt("1 / 1", "one");
  await save("two", 4321);
  await isAt("2 / 2", "two");
  await see("4,321", page.getByRole("region", { name: "Timeline" }));
  await button("Back").click();
  await save("three", 5000);
  await isAt("1 / 3", "one");

  await manager.close();
  rmSync(storeOf(project), { recursive: true });
  await see("No sessions yet");
  await stop();
  await see("Disconnected");
});

test("by keyboard alone: a branch and a scenario, with commands that work", async (t) => {
  const { page, project, button, link, isAt, see } = await openFlow(t);
  const copy = async () => {
    await button("Copy").press("Enter");
    await button("Copied").waitFor();
    return page.evaluate(() => navigator.clipboard.readText());
  };
  const fork = async (key, ...fields) => {
    await page.keyboard.press(key);
    await page.getByRole("dialog").waitFor();
    for (const field of fields) await page.keyboard.type(field).then(() => page.keyboard.press("Tab"));
    await page.keyboard.press("Enter");
  };
  const close = () => page.keyboard.press("Escape").then(() => page.getByRole("dialog").waitFor({ state: "detached" }));
  for (const key of "glll") await page.keyboard.press(key);
  await fork("b", "main");
  await see("Branch main already exists");
  await close();
  await fork("b", "retry");
  assert.equal(retread(project, (await copy()).split(" ").slice(1)).status, 0);
  assert.deepEqual(
    retreadJson(project, ["branches"]).map(({ name, isActive, branchPoint }) => [name, isActive, branchPoint]),
    [
      ["main", false, null],
      ["retry", true, 3],
    ],
  );
  await close();
  await isAt("4 / 4");

  await fork("w", "clerk", "Use Clerk");
  const [, ...words] = (await copy()).split(" ");
  assert.equal(words.pop(), "COMMAND…");
  await close();
  assert.equal(retread(project, [...words, process.execPath, "-e", ""]).status, 0);
  await page.keyboard.press("4");
  await page.getByRole("cell", { name: '"Use Clerk"', exact: true }).waitFor();
  await link("main").press("Enter");
  await isAt("8 / 8");
});

test("at 900 px nothing overflows, and the theme follows the system until it is switched", async (t) => {
  const { page, button } = await openFlow(t, { viewport: { width: 900, height: 600 }, colorScheme: "dark" });
  const isDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.documentElement).backgroundColor.match(/\d+/)) < 64);
  const overflowing = await page.$$eval(
    "button, input, select",
    (all) => all.filter((control) => control.getBoundingClientRect().right > innerWidth).length,
  );
  assert.equal(overflowing, 0);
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
