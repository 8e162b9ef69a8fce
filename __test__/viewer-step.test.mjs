// Looking into a step in the viewer, in a real browser.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import * as claude from "./support/claude-transcripts.mjs";
import { recordFlow } from "./support/flows.mjs";
import { answer, call, CART_RUN, result, sessionText, user } from "./support/pi-sessions.mjs";
import { cleanEnv, packageRoot, retreadJson } from "./support/processes.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager, scratchProject, writeFiles } from "./support/scratch.mjs";
import { openViewer } from "./support/viewer-page.mjs";

function importing(messages) {
  const project = scratchProject({ "run.jsonl": sessionText(messages) });
  retreadJson(project, ["import", "run.jsonl"]);
  return project;
}

test("the conversation folds each call with its result, and shows an edit as a diff", async (t) => {
  const { page, button, see, isAt } = await openViewer(t, importing(CART_RUN));
  const messages = page.getByRole("log");
  await see("The cart adds up.", messages);
  assert.equal(await messages.getByText("expected 3").count(), 0);
  await messages.getByText("npm test").click();
  await see("expected 3", messages);

  await button("Back").click();
  await isAt("8 / 9", "edit src/cart.ts ✓");
  assert.deepEqual(await messages.locator(".diff").last().locator("div").allTextContents(), ["-a - b", "+a + b"]);
  assert.equal(await messages.getByText("The cart adds up.").count(), 0);
});

test("earlier messages and the rest of a long one come when asked for", async (t) => {
  const prompts = Array.from({ length: 40 }, (_, index) => user(`prompt ${index}.`));
  const { page, button, see } = await openViewer(t, importing([...prompts, answer(`${"word ".repeat(3000)}finis`)]));
  const messages = page.getByRole("log");
  await see("prompt 39.", messages);
  assert.equal(await messages.getByText(/prompt 0\.|finis/).count(), 0);
  await button("Show in full").click();
  await see("finis", messages);
  await button(/Show earlier messages/).click();
  await see("prompt 0.", messages);
});

test("text from a run stays text, and markdown yields no HTML and no image", async (t) => {
  const markup = "<img src=/picture onerror=document.title='ran'><script>document.title='ran'</script>";
  const reply = `**bold** ${markup}\n\n${markup}\n\n![picture](/picture.png) [script](javascript:document.title='ran')`;
  const project = importing([
    user(markup),
    call("c", markup, { path: markup }),
    result("c", markup, markup),
    answer(reply),
  ]);
  const { page, tab, see } = await openViewer(t, project);
  const messages = page.getByRole("log");
  await see(markup, messages);
  assert.deepEqual(await messages.locator(".markdown b").allTextContents(), ["bold"]);
  assert.equal(await messages.locator("a").count(), 0);
  await messages.locator("summary").click();
  await page.getByRole("searchbox").fill("<script>");
  await page.locator("mark").first().waitFor();
  const injected = () => page.locator("body script, img:not(h1 img)").count();
  assert.equal(await injected(), 0);
  await tab("State").click();
  await see("changes in this step");
  assert.equal(await injected(), 0);
  assert.equal(await page.title(), "pi-run · retread");
});

test("the state marks what the step changed, and a value leads to its history", async (t) => {
  const project = scratchProject();
  await recordFlow(openManager(t, project));
  const { page, link, button, isAt } = await openViewer(t, project);
  await link(/Use NextAuth/).click();
  await link('provider null "nextauth" changed').click();
  const history = page.getByRole("complementary", { name: "History" });
  await history.getByRole("link", { name: /Session started/ }).waitFor();
  assert.deepEqual(await history.locator(".excerpt").allTextContents(), ['"nextauth"', "null"]);
  await history.getByRole("link", { name: /Session started/ }).click();
  await isAt("1 / 8");
  await link("provider null").waitFor();
  await button("Collapse").first().click();
  await link('variables {"provider":null}').waitFor();
});

test("search leads to the step where a text entered", async (t) => {
  const { page, isAt, see } = await openViewer(t, importing(CART_RUN));
  await isAt("9 / 9");
  await page.keyboard.press("/");
  await page.keyboard.type("expected 3");
  await page.keyboard.press("Enter");
  await page.locator("a:focus mark", { hasText: "expected 3" }).waitFor();
  await page.keyboard.press("Enter");
  await isAt("6 / 9", "npm test failed");
  await page.getByRole("searchbox").fill("never said");
  await see("No step holds that text");
});

test("files show their diffs and blame, and a binary file says what it is", async (t) => {
  const project = scratchProject({ "notes.txt": "one\ntwo\n", "logo.bin": "\0a" });
  const manager = openManager(t, project);
  const save = (summary) =>
    manager.saveCheckpoint("files", { event: "NODE_COMPLETE", summary, state: {}, workspace: project });
  await save("start");
  writeFiles(project, { "notes.txt": "one\n2\n", "logo.bin": "\0ab" });
  await save("use a digit");
  writeFiles(project, { "notes.txt": "one\n2\nthree\n" });
  await save("add a line");
  const { page, tab, link, button, see, isAt } = await openViewer(t, project);
  await tab("Files").click();
  await see("three", page.locator(".diff .added"));
  await button("Blame").click();
  await see("In the first snapshot");
  await page.locator(".stretch").nth(1).getByRole("link").click();
  await isAt("2 / 3", "use a digit");
  await button("Diff").click();
  await see("two", page.locator(".diff .removed"));
  await link("logo.bin modified").click();
  await see("binary, 2 bytes → 3 bytes");
});

test("each agent has a lane, from its first step to its last", async (t) => {
  const project = scratchProject();
  const manager = openManager(t, project);
  for (const agentId of ["planner", "coder", "planner"])
    await manager.saveCheckpoint("team", { event: "X", agentId, state: {} });
  const { page, isAt } = await openViewer(t, project);
  await page.getByTitle("coder: steps 2 to 2").waitFor();
  await page.getByTitle("planner: steps 1 to 3").click();
  await isAt("1 / 3");
});

test("a subagent's lane lasts as long as its work, and leads to its session", async (t) => {
  const { said, reply, use, text } = claude;
  const started = [
    reply("m1", use("t1", "Task", { description: "Count", prompt: "count the files" })),
    claude.result("t1", "Started", { toolUseResult: { agentId: "a1" } }),
  ];
  const work = [said("count the files"), reply("s1", text("Three."), { timestamp: "2025-06-01T12:00:04.000Z" })];
  const project = scratchProject({
    "run.jsonl": claude.transcriptText([said("go"), ...started, said("a"), said("b"), said("c")]),
    "agent-a1.jsonl": claude.subagentText("a1", work),
  });
  retreadJson(project, ["import", "run.jsonl"]);
  const { page, see } = await openViewer(t, project);
  await page.getByTitle(/: steps 3 to 6$/).waitFor();
  await page.getByRole("region", { name: "Timeline" }).getByRole("link").click();
  await see("Three.", page.getByRole("log"));
});

test("the example's scenarios compare with the original and with each other", async (t) => {
  const project = scratchProject();
  execFileSync(process.execPath, [join(packageRoot, "examples/fix-a-cart.mjs")], {
    cwd: project,
    env: cleanEnv(project),
  });
  const { page, tab, link, see, isAt } = await openViewer(t, project);
  await tab("Compare").click();
  await see("Both succeeded");
  await see("Math.round(item.price * 100)", page.locator(".diff .added"));
  await page.getByLabel("Scenario A").selectOption("floor");
  await see("cents succeeded and floor failed");
  await page.getByRole("row", { name: "Tests 2 of 4 passing 4 of 4 passing" }).waitFor();
  await link(/on whatif_floor/).click();
  await isAt("19 / 19", "That drops the cents");
});

const [session, crew] = [
  realData("pi-large-session.jsonl"),
  realData("pi-crew-run/.crew/state/runs/team_20270102083652_58c48b63c7425d17"),
];

test("a real pi session shows at both ends, with its chart", { skip: session.skip }, async (t) => {
  const project = scratchProject();
  retreadJson(project, ["import", session.path]);
  const { page, button, isAt, see } = await openViewer(t, project);
  await isAt("915 / 915");
  const { cost } = retreadJson(project, ["state", "--path", "/usage"]);
  await see(`$${cost.toFixed(2)}`);
  await page.getByRole("img", { name: "Context along the run" }).waitFor();
  await button("First").click();
  await see("The state has no messages at this step");
});

test("a real crew run has a lane for each task, which leads to its worker", { skip: crew.skip }, async (t) => {
  const project = scratchProject();
  retreadJson(project, ["import", crew.path]);
  const { page, see } = await openViewer(t, project);
  const lanes = page.getByRole("region", { name: "Timeline" }).getByRole("link");
  await lanes.nth(3).waitFor();
  assert.match((await lanes.allTextContents()).join(), /explore.*plan.*execute.*verify/);
  await lanes.first().click();
  await see("Looking at the cart code first.", page.getByRole("log"));
});
