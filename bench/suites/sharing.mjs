// Exports of the real session, and the redactor measured both ways: planted secrets found, and false hits.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { lintSource } from "@secretlint/core";
import { creator } from "@secretlint/secretlint-rule-preset-recommend";
import { CheckpointManager } from "../../index.js";
import { launchBrowser } from "../../__test__/support/browser.mjs";
import { sessionText } from "../../__test__/support/pi-sessions.mjs";
import { packageRoot } from "../../__test__/support/processes.mjs";
import { realData } from "../../__test__/support/real-data.mjs";
import { scratchFolder, scratchProject } from "../../__test__/support/scratch.mjs";
import { BASE62, privateKey, randomText } from "../../__test__/support/secrets.mjs";
import { bytes, contest, ms, table, time } from "../measure.mjs";
import { longSession } from "../runs.mjs";

const newManager = () => new CheckpointManager({ dir: scratchFolder() });
const out = scratchFolder();

async function exports() {
  const [{ name, messages }, manager] = [longSession(), newManager()];
  await manager.importSession(join(scratchProject({ "run.jsonl": sessionText(messages, { id: "run" }) }), "run.jsonl"));
  const [file, page] = ["run.retread", "run.html"].map((it) => join(out, it));
  const browser = await launchBrowser();
  const paint = async () => {
    const tab = await browser.newPage();
    const shown = () => tab.goto(pathToFileURL(page).href).then(() => tab.getByText(/\$\d/).first().waitFor());
    return time(shown).finally(() => tab.close());
  };
  const [exported, imported, paged, painted] = await contest(
    3,
    () => time(() => manager.exportSession("run", file)),
    () => time(() => newManager().importShared(file)),
    () => time(() => manager.exportSession("run", page)),
    paint,
  );
  await browser.close();
  const row = table(`Sharing ${name}`, ["", "Size", "Export", "Import, or first paint", "Goal"]);
  row("run.retread", bytes(statSync(file).size), ms(exported), ms(imported), "300 KB, 0.5 s");
  row("run.html", bytes(statSync(page).size), ms(paged), ms(painted), "2 MB, paints in 1 s");
}

let seed = 0;
const [HEX, UPPER, URL64] = ["0123456789abcdef", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", `${BASE62}-_`];
const random = (length, alphabet) => randomText(seed++, length, alphabet);
const digits = (length) => random(length, "123456789");
const KEYS = [
  () => `AKIA${random(16, UPPER)}`,
  () => `ghp_${random(36)}`,
  () => `github_pat_${random(22)}_${random(59)}`,
  () => `glpat-${random(20, URL64)}`,
  () => `sk-ant-api03-${random(93, URL64)}AA`,
  () => `sk-proj-${random(74, URL64)}T3BlbkFJ${random(74, URL64)}`,
  () => `AIza${random(35, URL64)}`,
  () => `xoxb-${digits(12)}-${digits(13)}-${random(24)}`,
  () => `https://hooks.slack.com/services/T${random(8, UPPER)}/B${random(10, UPPER)}/${random(24)}`,
  () => `sk_live_${random(24)}`,
  () => `npm_${random(36)}`,
  () => `SG.${random(22, URL64)}.${random(43, URL64)}`,
  () => `shpat_${random(32, HEX)}`,
  () => `hf_${random(34, BASE62.slice(0, 52))}`,
  () => `lin_api_${random(40)}`,
  () => `eyJ${random(33)}.eyJ${random(80)}.${random(43, URL64)}`,
  () => privateKey(seed++),
];
const ANYWHERE = [
  (key) => `Use ${key} for now.`,
  (key) => `export VALUE="${key}"`,
  (key) => JSON.stringify({ output: `first\n${key}\n` }),
  (key) => `\x1b[32m${key}\x1b[0m`,
];
const VALUES = [
  () => random(32),
  () => random(40, HEX),
  () => `Winter${digits(4)}!`,
  () => random(14, BASE62.slice(26)),
];
const NAMED = [
  (value) => `postgres://app:${value}@db.internal:5432/shop`,
  (value) => `curl -H "Authorization: Bearer ${value}" https://api.internal`,
  (value) => `curl -u deploy:${value} https://api.internal`,
  (value) => `DB_PASSWORD=${value}`,
  (value) => `aws_secret_access_key = ${value}`,
  (value) => `const apiKey = "${value}";`,
  (value) => `database:\n  password: ${value}\n`,
  (value) => `{"client_secret": "${value}"}`,
  (value) => `Server=db;User Id=sa;Password=${value};`,
  (value) => `mysql -u root -p${value} shop`,
];

async function secretlint(content) {
  const rules = [{ id: "@secretlint/secretlint-rule-preset-recommend", rule: creator }];
  const source = { content, filePath: "text.txt", ext: ".txt", contentType: "text" };
  return (await lintSource({ source, options: { config: { rules } } })).messages.map(({ range }) => range);
}

/** The secrets that an export of these files removes, and the files as they arrive. */
async function redacted(texts) {
  const manager = newManager();
  const workspace = scratchProject(Object.fromEntries(texts.map((text, number) => [`${number}.txt`, text])));
  const { checkpointId } = await manager.saveCheckpoint("s", { event: "STEP", state: {}, workspace });
  const { removed, path } = await manager.exportSession("s", join(out, "files.retread"));
  const theirs = newManager();
  await theirs.importShared(path);
  const arrived = await Promise.all(texts.map((_, number) => theirs.readFileAt(checkpointId, `${number}.txt`)));
  return { removed, arrived: arrived.map(String) };
}

async function planted() {
  const row = table("Planted secrets found", ["", "Planted", "retread", "secretlint"]);
  for (const [name, makers, places] of [
    [`${KEYS.length} kinds of key, in ${ANYWHERE.length} surroundings`, KEYS, ANYWHERE],
    [`Passwords and other values, in ${NAMED.length} named places`, VALUES, NAMED],
  ]) {
    const plant = (make, place, secret = make()) => ({
      text: place(secret),
      part: secret.split("\n")[1] ?? secret.slice(-8),
    });
    const cases = [1, 2, 3, 4, 5].flatMap(() => makers.flatMap((make) => places.map((place) => plant(make, place))));
    const { arrived } = await redacted(cases.map(({ text }) => text));
    let theirs = 0;
    for (const { text } of cases) theirs += (await secretlint(text)).length > 0;
    row(name, cases.length, cases.filter(({ part }, number) => !arrived[number].includes(part)).length, theirs);
  }
}

async function falseHits() {
  const row = table("Different texts taken for secrets", ["", "Size", "retread", "secretlint"]);
  const listed = (program, args, cwd) =>
    String(execFileSync(program, args, { cwd }))
      .trim()
      .split("\n")
      .map((path) => join(cwd, path));
  const data = realData(".").path;
  const source = listed("git", ["ls-files"], packageRoot).filter((path) => !/\.(db|png)$/.test(path));
  const isExample = (path) => /(__test__|bench|docs|fuzz)\/|tests\.rs$/.test(path.slice(packageRoot.length));
  for (const [name, paths] of [
    ["This repository's product code", source.filter((path) => !isExample(path))],
    ["Its tests and docs, which hold made-up passwords", source.filter(isExample)],
    ["The real sessions", existsSync(data) ? listed("find", [".", "-name", "*.jsonl"], data) : []],
  ]) {
    const texts = paths.map((path) => readFileSync(path, "utf8"));
    const theirs = new Set();
    for (const text of texts) for (const range of await secretlint(text)) theirs.add(text.slice(...range));
    row(name, bytes(texts.join("").length), (await redacted(texts)).removed.length, theirs.size);
  }
}

await exports();
await planted();
await falseHits();
