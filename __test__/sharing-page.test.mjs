// `export -o run.html`, opened from the disk in a real browser.
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { inflateSync } from "node:zlib";
import { launchBrowser } from "./support/browser.mjs";
import { laboratory } from "./support/experiments.mjs";
import { prepareRecordedPi } from "./support/pi-extension.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager, scratchFolder } from "./support/scratch.mjs";
import { githubToken } from "./support/secrets.mjs";

const browser = await launchBrowser();
after(() => browser.close());

/** The test fails if the page throws, breaks its policy, loads anything or asks for an answer that it lacks. */
async function open(t, file) {
  const [page, faults] = [await browser.newPage(), []];
  page.setDefaultTimeout(12_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => !request.isNavigationRequest() && faults.push(request.url()));
  t.after(() => page.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(pathToFileURL(file).href);
  const see = async (text) => {
    await page.getByText(text).first().waitFor();
    assert.equal(await page.getByText("does not hold that").count(), 0);
  };
  return { page, see, tab: (name) => page.getByRole("tab", { name, exact: true }).click() };
}

test("the page shows summary, conversation, diffs and comparisons, and holds no secret and no path of this machine", async (t) => {
  const [token, markup] = [githubToken(1), "</script><!--<script><img src=x onerror=alert(1)>"];
  const bash = (command) => ({ tools: [{ name: "bash", args: { command } }] });
  const pi = await prepareRecordedPi(t, [
    { match: "paint it blue", steps: [bash("echo blue > colour.txt")] },
    { match: "paint it red", steps: [bash(`echo red ${token} $HOME > colour.txt`), { text: "It is red." }] },
  ]);
  const { project, outside, json, env } = laboratory(t, { "colour.txt": "none\n" }, pi.env);
  await pi.run(project, `paint it red ${markup}`);
  await json(["whatif", "blue", "--from", "2", "--decision", "paint it blue", "--check", "grep blue colour.txt"]);
  await json(["export", "-o", join(outside, "run.html")]);
  const { path, removed } = await json(["export", "-o", join(outside, "run.html")]);
  const packed = /id="answers"[^>]*>([^<]*)/.exec(readFileSync(path, "utf8"))[1];
  const answers = String(inflateSync(Buffer.from(packed, "base64")));
  assert.ok(answers.includes(removed[0].placeholder));
  for (const text of [token, pi.home, env.TMPDIR]) assert.ok(!answers.includes(text), text);

  const { page, see, tab } = await open(t, path);
  await see(`red ${removed[0].placeholder} ~`);
  await tab("Conversation");
  await see(markup);
  await see("It is red.");
  await page.keyboard.press("ArrowLeft");
  await tab("Files");
  await page.locator(".diff .removed", { hasText: "none" }).waitFor();
  await tab("State");
  await see("messages");
  await tab("Compare");
  await see("blue succeeded and original failed");
  await page.locator(".diff .added", { hasText: "blue" }).waitFor();
  await page.reload();
  await see("blue succeeded and original failed");
  assert.equal(await page.getByRole("button", { name: /Adopt|Restore|Revert/ }).count(), 0);
});

const real = realData("pi-large-session.jsonl");
test("the real session's page is under 2 MB, and reads from its end to its start", { skip: real.skip }, async (t) => {
  const [manager, file] = [openManager(t), join(scratchFolder(), "run.html")];
  await manager.exportSession((await manager.importSession(real.path)).sessionId, file);
  assert.ok(statSync(file).size < 2e6, `${statSync(file).size}`);
  const { page, see, tab } = await open(t, file);
  await see("$30.33");
  await tab("Conversation");
  await page.getByRole("button", { name: /earlier/ }).click();
  await page.keyboard.press("Home");
  await page.keyboard.press("ArrowRight");
  await page.locator('[data-step="2"]').waitFor();
  await see("/mode");
});
