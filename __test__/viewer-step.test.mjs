// Looking into a step in the viewer, in a real browser.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import * as claude from "./support/claude-transcripts.mjs";
import { recordFlow } from "./support/flows.mjs";
import { answer, call, CART_RUN, result, user } from "./support/pi-sessions.mjs";
import { cleanEnv, packageRoot, retreadJson } from "./support/processes.mjs";
import { realData } from "./support/real-data.mjs";
import { openManager, scratchProject, writeFiles } from "./support/scratch.mjs";
import { importing, openViewer } from "./support/viewer-page.mjs";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const lines = (count, word) => Array.from({ length: count }, (_, index) => `${word} ${index + 1}.\n`).join("");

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

test("a long reply opens at its start, and more of it or of the past keeps the reader's place", async (t) => {
  const prompts = Array.from({ length: 50 }, (_, index) => user(`prompt ${index}.`));
  const reply = answer(lines(1000, "\nparagraph"));
  const { page, button, see, isInView, stop } = await openViewer(t, importing([...prompts, reply]));
  const messages = page.getByRole("log");
  const top = async (text) => (await messages.getByText(text, { exact: true }).boundingBox()).y;
  await isInView(messages.getByText("paragraph 1.", { exact: true }));
  assert.equal(await messages.getByText(/prompt 0\.|paragraph 1000/).count(), 0);
  const before = await top("paragraph 1.");
  await page.keyboard.press("PageDown");
  assert.ok((await top("paragraph 1.")) < before - 100);

  for (const [name, anchor, comes] of [
    ["Show in full", "paragraph 400.", "paragraph 1000."],
    ["Show earlier messages", "prompt 20.", "prompt 0."],
  ]) {
    await button(name).scrollIntoViewIfNeeded();
    const place = await top(anchor);
    await button(name).press("Enter");
    await see(comes, messages);
    assert.ok(Math.abs((await top(anchor)) - place) < 2, name);
  }
  await page.reload();
  await button("Show in full").waitFor();
  await stop();
  await button("Show in full").click();
  await see("server has stopped", messages);
});

test("prompts are as typed, colours are colours, and an edit shows all that it was told and answered", async (t) => {
  const edit = { path: "a.py", old_string: "x = 1", new_string: "def f(): pass", replace_all: true };
  const { page, see } = await openViewer(
    t,
    importing([
      user("Is 2*3*4 in __init__.py?"),
      { role: "bashExecution", command: "ls --color", output: "\x1b[1;31mred\x1b[0m\x1b[2K plain", exitCode: 0 },
      { role: "custom", content: "<local-command-stdout>See ya!</local-command-stdout>" },
      call("c", "edit", edit),
      result("c", "edit", "All 3 were replaced"),
    ]),
  );
  const messages = page.getByRole("log");
  await see("Is 2*3*4 in __init__.py?", messages);
  await messages.getByRole("article", { name: "user" }).getByText("ls --color").click();
  await messages.getByText("red plain", { exact: true }).locator("[data-colour=red]").waitFor();
  await messages.getByRole("article", { name: "note" }).getByText("See ya!", { exact: true }).waitFor();
  await see("replace_all: true", messages);
  await see("All 3 were replaced", messages);
  await see("def", messages.locator(".added [data-token=keyword]"));
});

test("images show in a prompt, in a result and among the files", async (t) => {
  const image = { type: "image", data: PNG, mimeType: "image/png" };
  const project = importing([
    { role: "user", content: [{ type: "text", text: "look" }, image] },
    call("c", "read", { path: "logo.png" }),
    { ...result("c", "read", ""), content: [image] },
  ]);
  const manager = openManager(t, project);
  const state = await manager.getStateAt((await manager.listCheckpoints("pi-run")).at(-1).checkpointId);
  await manager.saveCheckpoint("pi-run", { event: "X", state, workspace: project });
  writeFiles(project, { "logo.png": Buffer.from(PNG, "base64") });
  await manager.saveCheckpoint("pi-run", { event: "X", state, workspace: project });
  const { page, tab } = await openViewer(t, project);
  const shows = (count) =>
    page.waitForFunction((count) => [...document.images].filter((it) => it.naturalWidth).length === count, count);
  await shows(2);
  await tab("Files").click();
  await shows(1);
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
  const injected = () => page.locator("body script, img").count();
  assert.equal(await injected(), 0);
  await tab("State").click();
  await see("changes in this step");
  assert.equal(await injected(), 0);
  assert.equal(await page.title(), `${markup} · retread`);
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

test("every hit opens on its match, marked and in view, wherever the page would have hidden it", async (t) => {
  const context = lines(30, "same");
  const project = importing([
    user(`${lines(900, "asked")}a_needle_ here`),
    call("c1", "bash", { command: `${lines(300, "echo")}a_needle_` }),
    result("c1", "bash", `${lines(900, "before")}\x1b[31ma_needle_\x1b[0m\n${lines(900, "after")}`),
    call("c2", "edit", {
      path: "a.js",
      edits: [{ oldText: `a_needle_\n${context}a`, newText: `a_needle_\n${context}b` }],
    }),
    result("c2", "edit", "Replaced"),
    {
      ...answer(""),
      content: [{ type: "thinking", thinking: `${lines(80, "hm")}A_NEEDLE_` }, ...answer("Done").content],
    },
    answer(`${lines(80, "\nsaid")}[a link](https://example.test/a_needle_)`),
  ]);
  const manager = openManager(t, project);
  const save = (state) => manager.saveCheckpoint("flow", { event: "X", state });
  await save({});
  await save({ deep: { note: `${lines(3000, "saved")}a_needle_` } });
  const { page, see, isAt } = await openViewer(t, project, { args: ["--session", "pi-run"] });
  await isAt("8 / 8");
  await page.keyboard.press("/");
  await page.keyboard.type("a_needle_");
  await page.keyboard.press("Enter");
  await page.locator("a:focus mark").waitFor();
  await page.getByLabel("All sessions").check();
  const hits = page.getByRole("region", { name: "Results" }).getByRole("link");
  await see("flow", page.locator(".hits h3"));
  const numbers = await hits.locator(".number").allTextContents();
  assert.deepEqual([...new Set(numbers)], ["2", "8", "7", "5", "4", "3"]);
  for (const [place, number] of numbers.entries()) {
    await hits.nth(place).click();
    await page.locator(`[data-step="${number}"]`).waitFor();
    await page.waitForFunction(() =>
      [...(CSS.highlights.get("found") ?? [])].some((range) => {
        const { left, top } = range.getBoundingClientRect();
        const { parentElement } = range.startContainer;
        return (
          parentElement.closest(".current, .history pre") &&
          document.elementFromPoint(left + 2, top + 4) === parentElement
        );
      }),
    );
    assert.ok(await page.getByLabel("All sessions").isChecked());
  }
  await page.getByRole("searchbox").fill("Never said");
  await see(/Nothing in 2 sessions holds “Never said”.*with those capitals/);
  await Promise.all(
    Array.from({ length: 240 }, (_, step) =>
      manager.saveCheckpoint("flow", { event: "X", state: step % 2 ? { text: "Never said" } : {} }),
    ),
  );
  for (const count of ["50+", "100+"]) {
    await see(count, page.locator(".hits header"));
    await page.getByText("Show older results").click();
  }
  await hits.nth(119).press("Escape");
  await page.getByRole("navigation", { name: "Steps" }).waitFor();
});

test("blame leads to the line, a change of line endings says so, and a long path keeps its end", async (t) => {
  const path = `${"folder/".repeat(20)}name.txt`;
  const project = scratchProject({ [path]: lines(300, "old"), "ends.txt": "a\r\n" });
  const manager = openManager(t, project);
  const save = (files) => (
    writeFiles(project, files),
    manager.saveCheckpoint("run", { event: "X", state: {}, workspace: project })
  );
  await save({});
  await save({ [path]: `${lines(200, "new")}${lines(300, "old")}wanted\n` });
  await save({ [path]: `${lines(200, "new")}first\n${lines(300, "old")}wanted\n`, "ends.txt": "a\n" });
  const { page, tab, button, isAt, isInView } = await openViewer(t, project);
  await tab("Files").click();
  await page.locator(".diff .badge").first().waitFor();
  assert.deepEqual(await page.locator(".diff .badge").allTextContents(), ["CRLF", "LF"]);
  const name = page.getByRole("navigation", { name: "Files" }).locator(".clipped", { hasText: "name.txt" });
  const rightEnd = (element) => Math.round(element.getBoundingClientRect().right);
  assert.equal(await name.locator("bdi").evaluate(rightEnd), await name.evaluate(rightEnd));
  await name.click();
  await button("Blame").click();
  await page.locator(".stretch", { hasText: "wanted" }).getByRole("link").click();
  await isAt("2 / 3");
  await isInView(page.locator(".diff .added[aria-current]", { hasText: "wanted" }));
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
  const work = [
    said("count the files", { timestamp: "2025-06-01T12:00:01.500Z" }),
    reply("s1", text("Three."), { timestamp: "2025-06-01T12:00:04.000Z" }),
  ];
  const project = scratchProject({
    "run.jsonl": claude.transcriptText([said("go"), ...started, said("a"), said("b"), said("c")]),
    "agent-a1.jsonl": claude.subagentText("a1", work),
  });
  retreadJson(project, ["import", "run.jsonl"]);
  const { page, see } = await openViewer(t, project);
  await page.getByTitle(/: steps 3 to 6$/).waitFor();
  await page.getByRole("region", { name: "Timeline" }).getByRole("link").click();
  await page.getByRole("banner").getByRole("link", { name: "go" }).waitFor();
  await page.keyboard.press("1");
  await see("Three.", page.getByRole("log"));
  await page.getByRole("banner").getByRole("link", { name: "go" }).click();
  await page.getByTitle(/: steps 3 to 6$/).waitFor();
});

test("parallel subagents that only their results name have lanes as long as their work", async (t) => {
  const { said, reply, use, text } = claude;
  const at = (minute) => ({ timestamp: `2025-06-01T12:0${minute}:00.000Z` });
  const ids = ["a1", "a2"];
  const work = (id) => claude.subagentText(id, [said(`do ${id}`, at(1)), reply(`s${id}`, text("Done."), at(4))]);
  const project = scratchProject({
    "run.jsonl": claude.transcriptText([
      said("go"),
      ...ids.map((id) => reply("m1", use(`t${id}`, "Task", { description: id, prompt: "work" }))),
      ...ids.map((id) => claude.result(`t${id}`, "Done.", { toolUseResult: { agentId: id }, ...at(4) })),
    ]),
    ...Object.fromEntries(ids.map((id) => [`agent-${id}.jsonl`, work(id)])),
  });
  retreadJson(project, ["import", "run.jsonl"]);
  const { page } = await openViewer(t, project);
  await page.locator(".lane").nth(1).waitFor();
  for (const time of await page.locator(".lane .value").allTextContents()) assert.match(time, /^3m \d\ds$/);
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
  await page.keyboard.press("0");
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
  await page
    .getByRole("banner")
    .getByRole("link", { name: /^Fix the cart/ })
    .waitFor();
  await page.keyboard.press("1");
  await see("Looking at the cart code first.", page.getByRole("log"));
});
