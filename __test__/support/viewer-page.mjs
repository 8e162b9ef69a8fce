// The viewer's page, open in one browser that a test file shares.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";
import axe from "axe-core";
import { launchBrowser, startViewer } from "./browser.mjs";
import { sessionText } from "./pi-sessions.mjs";
import { bin, cleanEnv, finished, retreadJson } from "./processes.mjs";
import { scratchFolder, scratchProject } from "./scratch.mjs";

const browser = await launchBrowser();
after(() => browser.close());

const commands = scratchFolder();
symlinkSync(bin, join(commands, "retread"));

/** A project with one pi session of those messages. */
export function importing(messages) {
  const project = scratchProject({ "run.jsonl": sessionText(messages) });
  retreadJson(project, ["import", "run.jsonl"]);
  return project;
}

/**
 * Without `args` it opens the session in use, at its step. The test fails if the page throws, breaks its own policy
 * or asks any other server.
 */
export async function openViewer(t, project, { args, env, ...options } = {}) {
  const { address, stop } = await startViewer(project, { args: ["--no-open", ...(args ?? [])], env });
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  const page = await context.newPage();
  const faults = [];
  page.setDefaultTimeout(30_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on(
    "request",
    (request) => new URL(request.url()).origin !== new URL(address).origin && faults.push(request.url()),
  );
  t.after(async () => {
    await context.close();
    await stop();
    assert.deepEqual(faults, []);
  });
  const place = args ? undefined : await (await fetch(address.replace("/?", "/api/start?"))).json();
  const step = place && (place.step === null ? "latest" : place.step + 1);
  await page.goto(place ? `${address}&${new URLSearchParams({ session: place.session, step })}` : address);
  const byRole =
    (role) =>
    (name, within = page) =>
      within.getByRole(role, { name, exact: typeof name === "string" });
  return {
    page,
    stop,
    button: byRole("button"),
    link: byRole("link"),
    tab: byRole("tab"),
    /** Waits until the text is shown. */
    see: (text, within = page) => within.getByText(text).first().waitFor(),
    /** Waits for the position, and for the step there with its heading. */
    async isAt(position, summary) {
      await page.getByText(position, { exact: true }).waitFor();
      await page.locator(`[data-step="${parseInt(position)}"]`).waitFor();
      if (summary) await page.getByRole("heading", { name: summary, level: 2 }).waitFor();
    },
    /** Waits until the element is inside the window, and nothing covers it. */
    isInView: (locator) => waitForView(page, locator),
    /** Gives the command that the page shows to a shell, as a person would paste it. It must succeed. */
    async paste(pattern) {
      const shown = page.locator(".command", { hasText: pattern }).first();
      await shown.getByRole("button").press("Enter");
      await shown.getByText("Copied").waitFor();
      const line = await page.evaluate(() => navigator.clipboard.readText());
      const shellEnv = cleanEnv(project, env);
      shellEnv.PATH = `${commands}:${shellEnv.PATH}`;
      const { status, stdout, stderr } = await finished(spawn("sh", ["-c", line], { cwd: project, env: shellEnv }));
      assert.equal(status, 0, `${line}\n${stdout}${stderr}`);
      return stdout;
    },
    closeDialog: () => page.keyboard.press("Escape").then(() => page.locator("dialog").waitFor({ state: "detached" })),
    async assertAccessible() {
      if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
      const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 160)}`));
      assert.deepEqual(found, []);
    },
  };
}

async function waitForView(page, locator) {
  const isOnTop = (element) => {
    const { left, top } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + 4, top + 4));
  };
  await page.waitForFunction(isOnTop, await locator.elementHandle());
}
