// From "which run?" to an adopted fix, on the real pi and the real Claude Code.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { prepareClaude } from "./support/claude.mjs";
import { isRunning, laboratory, pidIn, until } from "./support/experiments.mjs";
import { recordFlow } from "./support/flows.mjs";
import { prepareRecordedPi } from "./support/pi-extension.mjs";
import { retread, retreadJson } from "./support/processes.mjs";
import { openManager, scratchProject, writeFiles } from "./support/scratch.mjs";
import { openViewer } from "./support/viewer-page.mjs";

const tool = (name, args) => ({ tools: [{ name, args }], usage: { input_tokens: 900, output_tokens: 40 } });
const bash = (command) => tool("bash", { command });
const [GOOD, BAD, FIXED] = ["a + b", "a - b", "b + a"].map((sum) => `exports.add = (a, b) => ${sum};\n`);
const SHOP = {
  "cart.js": GOOD,
  "test.js": "require('assert').equal(require('./cart').add(1, 2), 3);\n",
  "logo.png": Buffer.from(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
    "base64",
  ),
};
const SCRIPT = [
  {
    match: "tidy the cart",
    steps: [
      tool("read", { path: "logo.png" }),
      bash("node test.js"),
      bash("sed -i 's/a + b/a - b/' cart.js"),
      bash("echo tidy > NOTES.md"),
      bash("node test.js"),
      { text: "It is tidy." },
    ],
  },
  { match: "swap the operands", steps: [bash("sed -i 's/a + b/b + a/' cart.js"), { text: "Swapped." }] },
  { match: "take your time", steps: [bash('echo $$ > "$HOME/pid"; sleep 600')] },
];
const read = (project, name) => readFileSync(join(project, name), "utf8");

const appears = (locator) =>
  locator.waitFor({ timeout: 1500 }).then(
    () => true,
    () => false,
  );

async function newScenario({ page, button }, name, decision) {
  // A key does nothing while the page is still loading its step.
  await until(async () => {
    await page.keyboard.press("w");
    return appears(page.getByLabel("What to tell the agent"));
  });
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("What to tell the agent").fill(decision);
  await button("Create").click();
}

test("on a live pi run, every command that the page offers works, with another session in use", async (t) => {
  const project = scratchProject({
    ...SHOP,
    ".planning/timetravel-config.json": '{"timeTravel":{"check":"node test.js"}}',
  });
  const pi = await prepareRecordedPi(t, SCRIPT);
  const viewer = await openViewer(t, project, { args: [], env: pi.env });
  const { page, button, link, tab, see, paste, closeDialog, assertAccessible } = viewer;
  await see("No sessions yet");
  await assertAccessible();
  const running = pi.run(project, "tidy the cart");
  await link(/^tidy the cart/).click();
  assert.equal((await running).status, 0);
  await page.getByRole("heading", { name: "It is tidy." }).waitFor();
  await recordFlow(openManager(t, project), "other");
  const pasteElsewhere = (pattern) => (retread(project, ["use", "other"]), paste(pattern));

  await link("regression").waitFor();
  await see("tidy", page.getByRole("region", { name: "Overall change" }).locator(".diff .added"));
  await assertAccessible();
  assert.match(await pasteElsewhere("bisect"), /First failing checkpoint: .* sed -i/);
  await link("regression").click();
  await see("AssertionError", page.getByRole("log"));
  await assertAccessible();
  await tab("Context").click();
  await see("bash results");
  await assertAccessible();

  await page.getByRole("searchbox").fill("(a, b) => a - b");
  await link(/a - b; cart\.js$/, page.getByRole("region", { name: "Results" })).click();
  await page.waitForFunction(() => CSS.highlights.get("found")?.size > 0 && document.querySelector(".content .added"));
  await assertAccessible();
  await page.keyboard.press("Escape");
  await page.getByLabel("Show", { exact: true }).selectOption({ label: "File changes · 2" });
  await link(/sed -i.*✓/, page.getByRole("navigation", { name: "Steps" })).click();
  await page.getByRole("heading", { name: /sed -i/, level: 2 }).waitFor();
  for (const name of ["Files", "State"]) {
    await tab(name).click();
    await page
      .locator(name === "Files" ? ".diff .added" : ".node")
      .first()
      .waitFor();
    await assertAccessible();
  }
  const state = () => [read(project, "cart.js"), existsSync(join(project, "NOTES.md"))];
  for (const [name, preview, expected] of [
    ["Revert", "would write cart.js", [GOOD, true]],
    ["Restore", "would delete NOTES.md", [BAD, false]],
  ]) {
    await button(name).click();
    await see(preview);
    assert.equal(await button(`${name} now`).count(), 0);
    await pasteElsewhere(new RegExp(`${name.toLowerCase()} \\w`));
    assert.deepEqual(state(), expected);
    await pasteElsewhere("--undo");
    assert.deepEqual(state(), [BAD, true]);
    await closeDialog();
  }

  await page.keyboard.press("[");
  await newScenario(viewer, "swap", "swap the operands");
  await see("It is judged by");
  await assertAccessible();
  await pasteElsewhere("whatif swap");
  await closeDialog();
  await tab("Compare").click();
  await see("swap succeeded and original failed");
  await see("AssertionError", page.getByRole("row", { name: /Check's output/ }));
  await see("− original");
  await page.emulateMedia({ colorScheme: "dark" });
  await assertAccessible();
  await button("Adopt").click();
  await page.getByLabel(/keep my other work/).waitFor();
  await pasteElsewhere("restore whatif_swap");
  assert.deepEqual(state(), [FIXED, false]);
  await pasteElsewhere("--undo");
  assert.deepEqual(state(), [BAD, true]);
});

test("with --control, the page forks Claude Code, cancels a fork, adopts another and undoes that", async (t) => {
  const project = scratchProject(SHOP);
  const claude = await prepareClaude(t, SCRIPT);
  assert.equal(retread(project, ["init", "claude"], { env: claude.env }).status, 0);
  assert.equal((await claude.run(project, "tidy the cart")).status, 0);
  const [{ sessionId }] = retreadJson(project, ["sessions"]);
  const args = ["--session", sessionId, "--control", "--check", "node test.js", "--allow", "Bash"];
  const viewer = await openViewer(t, project, { args, env: claude.env });
  const { page, button, link, tab, see, stop } = viewer;
  // The bars may move from under the pointer as the rest of the page arrives.
  await until(async () => {
    await page.mouse.move(0, 0);
    await page.getByRole("img", { name: "Cost per step" }).hover();
    return appears(
      page
        .getByRole("tooltip")
        .getByText(/^#\d+ · ~?\$0\.\d+ · .* tokens in/)
        .first(),
    );
  });
  await tab("Conversation").click();
  await page.waitForFunction(() => document.images[0]?.naturalWidth === 1);
  const latest = page.url();
  await until(async () => {
    if (page.url() === latest) await page.keyboard.press("[");
    return page
      .waitForURL((url) => url.href !== latest, { timeout: 1500 })
      .then(
        () => true,
        () => false,
      );
  });

  const scenario = (name) => page.getByRole("listitem", { name });
  const run = page.getByRole("dialog").getByRole("button", { name: "Run", exact: true });
  await newScenario(viewer, "slow", "take your time");
  await run.click();
  await see("take your time", page.getByRole("group", { name: "Progress of slow" }));
  await until(() => readdirSync(join(claude.home, "tmp")).some((name) => name.startsWith("retread")));
  await button("Cancel").click();
  await see("interrupted", scenario("slow"));

  await newScenario(viewer, "swap", "swap the operands");
  await run.click();
  await button("Adopt swap").click();
  await see("would write cart.js");
  await page.waitForTimeout(1500);
  await assert.rejects(page.waitForRequest(/./, { timeout: 1500 }), /Timeout/, "the page is idle");
  writeFiles(project, { "late.txt": "" });
  await button("Adopt now").click();
  await see("changed since the preview");
  await see("would delete late.txt");
  assert.equal(read(project, "cart.js"), BAD);
  await button("Adopt now").click();
  await see("continues the adopted conversation");
  assert.equal(read(project, "cart.js"), FIXED);
  await button("Undo").click();
  await see("Undone.");
  assert.equal(read(project, "cart.js"), BAD);
  await button("Done").click();

  await link("retread").click();
  await link(/^tidy the cart/)
    .first()
    .waitFor();
  assert.doesNotMatch(page.url(), /b=/);
  assert.equal(await stop(), 0);
});

test("the page takes in a transcript by itself, from any project, and moves nobody's session", async (t) => {
  const [project, elsewhere] = [scratchProject(), scratchProject(SHOP)];
  await recordFlow(openManager(t, project));
  const claude = await prepareClaude(t, SCRIPT);
  const { page, link, button, see, paste } = await openViewer(t, project, {
    args: ["--all-projects"],
    env: claude.env,
  });
  await link(/^auth/).waitFor();
  await see("January 20, 2025");
  assert.equal((await claude.run(elsewhere, "swap the operands")).status, 0);
  await page.getByLabel("Filter the sessions").fill(`claude swap ${basename(elsewhere)}`);
  await see("1 session");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Swapped." }).waitFor();
  assert.equal(retreadJson(project, ["show"]).sessionId, "auth");
  await button("New branch").click();
  await page.getByLabel("Name").fill("side");
  await button("Create").click();
  await paste("switch side");
  assert.equal(retreadJson(elsewhere, ["show"]).current.branch, "side");
});

test("a run that nobody recorded shows the grade of each file, and can be reverted", async (t) => {
  const project = scratchProject(SHOP);
  const edit = { path: "cart.js", edits: [{ oldText: "a + b", newText: "a - b" }] };
  const steps = [tool("read", { path: "cart.js" }), tool("edit", edit), { text: "Edited." }];
  const claude = await prepareClaude(t, [{ match: "edit it", steps }]);
  // Only its file history shows the line ends from before the edit.
  claude.env.CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING = "1";
  assert.equal((await claude.run(project, "edit it")).status, 0);
  const { page, link, tab, button, see, paste } = await openViewer(t, project, { args: [], env: claude.env });
  await link(/^edit it/).click();
  await see(/likely/, page.getByRole("region", { name: "Overall change" }).locator("summary"));
  await link(/Edit cart\.js ✓/).click();
  await tab("Files").click();
  await see(/^exact$/, page.getByRole("navigation", { name: "Files" }));
  await see("Rebuilt from the transcript");
  await button("Revert").click();
  await paste(/revert \w/);
  assert.equal(read(project, "cart.js"), GOOD);
});

test("a comparison keeps up with its scenarios: killed, with many files, or disturbing the workspace", async (t) => {
  const lab = laboratory(t, { "a.txt": "a\n" });
  await lab.save("start");
  const { page, tab, button, see } = await openViewer(t, lab.project);
  await tab("Compare").click();
  const runner = lab.start(["whatif", "killed", "--", `echo $$ > ${lab.outside}/pid; sleep 600`]);
  const child = await pidIn(join(lab.outside, "pid"));
  await see("running", page.getByRole("listitem", { name: "killed" }));
  runner.kill("SIGKILL");
  await see("interrupted", page.getByRole("listitem", { name: "killed" }));
  await until(() => !isRunning(child));

  writeFiles(lab.outside, {
    "work.sh": `for n in $(seq 100 304); do echo $n > f$n; done; echo b > ${lab.project}/a.txt`,
  });
  await lab.json(["whatif", "many", "--writable-workspace", "--", "sh", join(lab.outside, "work.sh")]);
  await see(/The real workspace, .* changed during the run: a\.txt/);
  await button(/5 more files/).click();
  await see("f304", page.locator("summary"));
});
