// The extractor beside jsonrepair and bare JSON.parse, and on text that is made to slow it down.
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { jsonrepair } from "jsonrepair";
import { readJsonLines, realData } from "../../__test__/support/real-data.mjs";
import { extractStructuredResult, ResultExtractor } from "../../index.js";
import { contest, mean, ms, seededRandom, table, time, times, versus } from "../measure.mjs";

const MB = 1e6;
const random = seededRandom(5);
const pick = (list) => list[Math.floor(random() * list.length)];
const ENGLISH = "the lock is released before its write lands so a second reader sees half of one file".split(" ");
const VIETNAMESE = "khóa được nhả trước khi ghi xong nên người đọc thứ hai chỉ thấy nửa tệp".split(" ");
const sentence = (words, length) => Array.from({ length }, () => pick(words)).join(" ");

function findings(size, words = ENGLISH) {
  const list = [];
  for (let total = 0; total < size; total += JSON.stringify(list.at(-1), null, 2).length + 40) {
    const [file, line] = [`src/${pick(ENGLISH)}/${list.length}.ts`, Math.floor(random() * 900)];
    list.push({ file, line, blocking: random() < 0.2, note: sentence(words, 12), tags: [pick(words), pick(words)] });
  }
  return { verdict: "fail", findings: list };
}

const finding = {
  file: { type: "string" },
  line: { type: "uint32" },
  blocking: { type: "boolean" },
  note: { type: "string" },
};
const schema = {
  properties: {
    verdict: { enum: ["pass", "fail"] },
    findings: { elements: { properties: { ...finding, tags: { elements: { type: "string" } } } } },
  },
};
const pretty = (value) => JSON.stringify(value, null, 2);
const fenced = (json) => `I read the whole diff.\n\n\`\`\`json\n${json}\n\`\`\`\n\nTell me if you want more.`;
const withTrailingCommas = (value) => pretty(value).replace(/(?<=[^[{])(?=\n *[\]}])/g, ",");
const repeat = (text, work) => () => mean(Math.ceil((3 * MB) / (text.length + 500)), () => void work(text));

const real = realData("extractor-real.jsonl");
if (real.skip) console.log(real.skip);
else {
  const accuracy = table("Real models' answers that the extractor was built on", ["Right", "Wrong value", "Missed"]);
  const counts = [0, 0, 0];
  for (const { raw, schema: given, expect } of readJsonLines(real.path)) {
    const { data } = extractStructuredResult(raw, given);
    counts[isDeepStrictEqual(data, expect.data ?? null) ? 0 : data === null ? 2 : 1]++;
  }
  accuracy(...counts);
}

const repair = versus("Repairing trailing commas", "jsonrepair");
for (const [name, size, goal] of [
  ["1 MB", MB, 10],
  ["1 KB", 1000],
]) {
  const answer = findings(size);
  const text = withTrailingCommas(answer);
  assert.deepEqual(extractStructuredResult(text).data, answer);
  repair(
    name,
    await contest(
      3,
      repeat(text, extractStructuredResult),
      repeat(text, (raw) => JSON.parse(jsonrepair(raw))),
    ),
    goal,
  );
}

const clean = table("A clean answer", ["", "retread", "JSON.parse", "Cost", "Goal"]);
const checked = new ResultExtractor(schema);
for (const [name, json, wrap = String, extract = extractStructuredResult, goal] of [
  ["1 MB, indented", pretty(findings(MB)), undefined, undefined, 2],
  ["1 MB, compact", JSON.stringify(findings(1.35 * MB)), undefined, undefined, 2],
  ["1 MB, in Vietnamese", pretty(findings(MB, VIETNAMESE)), undefined, undefined, 2],
  ["1 MB, one string", pretty({ report: sentence([...ENGLISH, "\n"], MB / 4.6) }), undefined, undefined, 2],
  ["1 MB, fenced in prose", pretty(findings(MB)), fenced],
  ["1 MB, checked against a schema", pretty(findings(MB)), String, (raw) => checked.extract(raw)],
  ["1 KB", pretty(findings(1000))],
  ["1 KB, fenced in prose", pretty(findings(1000)), fenced],
]) {
  assert.deepEqual(extract(wrap(json)).data, JSON.parse(json));
  const [ours, bare] = await contest(7, repeat(wrap(json), extract), repeat(json, JSON.parse));
  clean(
    name,
    ms(ours),
    ms(bare),
    times(ours / bare),
    goal ? `${times(goal)}${ours / bare > goal ? " (missed)" : ""}` : "",
  );
}

const hostile = table("1 MB of one thing, repeated", ["", "No schema", "A schema for a string", "Goal"]);
const wantsString = new ResultExtractor({ type: "string" });
for (const [unit, start = ""] of [
  ...["{", "[", "{ ", '{"a":', '{"a"', '["', "[“", "{a:", "[/*", "['\n", "[1] ", "{}\n", '{"a":1}\n', '{"a":x}\n'].map(
    (one) => [one],
  ),
  ...["RESULT:", "RESULT: {", "RESULT: [1]\n", "ADAPTIVE_PLAN_JSON_START\n", "### Result\n"].map((one) => [one]),
  ...[
    "<think>",
    "</think>",
    "<!--",
    "{\n x\n",
    '{"a":x} ',
    "a <think> ",
    "`",
    "`{",
    "```json\n",
    "```\n",
    "```js\n",
    "> ",
    '" ',
    'It is {"a":1} or ',
  ].map((one) => [one]),
  ["\n", "```json"],
]) {
  const text = start + unit.repeat(MB / unit.length);
  const both = await contest(
    3,
    () => time(() => extractStructuredResult(text)),
    () => time(() => wantsString.extract(text)),
  );
  const shown = `\`\`\`\` ${JSON.stringify(start + unit).slice(1, -1)} \`\`\`\``;
  hostile(shown, ...both.map((one) => ms(one)), `200 ms${Math.max(...both) > 200 ? " (missed)" : ""}`);
}
