// The viewer's page, open in one browser that a test file shares.
import assert from "node:assert/strict";
import { after } from "node:test";
import { launchBrowser, startViewer } from "./browser.mjs";

const browser = await launchBrowser();
after(() => browser.close());

/** The test fails if the page throws, breaks its own policy or asks any other server. */
export async function openViewer(t, project, options = {}) {
  const { address, stop } = await startViewer(project);
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  const page = await context.newPage();
  const faults = [];
  page.setDefaultTimeout(30_000);
  page.on("pageerror", (error) => faults.push(error.message));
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
  await page.goto(address);
  const byRole = (role) => (name) => page.getByRole(role, { name, exact: typeof name === "string" });
  return {
    page,
    stop,
    button: byRole("button"),
    link: byRole("link"),
    tab: byRole("tab"),
    /** Waits until the text is shown. */
    see: (text, within = page) => within.getByText(text).first().waitFor(),
    /** Waits for the position, and for the heading of the step there. */
    async isAt(position, summary) {
      await page.getByText(position, { exact: true }).waitFor();
      if (summary) await page.getByRole("heading", { name: summary }).waitFor();
    },
  };
}
