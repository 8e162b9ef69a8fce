// The agent runs that the suites use.
import { answer, call, result, user } from "../__test__/support/pi-sessions.mjs";
import { readJsonLines, realData } from "../__test__/support/real-data.mjs";
import { seededRandom } from "./measure.mjs";

/** Makes text that compresses about as well as prose does. */
export function textMaker(seed) {
  const random = seededRandom(seed);
  const words = Array.from({ length: 2000 }, () => Math.floor(random() * 36 ** (2 + random() * 5)).toString(36));
  return (length) => {
    const chosen = [];
    for (let used = 0; used < length; used += chosen.at(-1).length + 1)
      chosen.push(words[Math.floor(random() ** 3 * words.length)]);
    return chosen.join(" ");
  };
}

/** A made-up run in pi's shape, of about 1 KB a message. */
export function madeUpMessages(count) {
  const text = textMaker(1);
  return Array.from({ length: count }, (_, index) => {
    const id = `call_${index >> 1}`;
    if (index % 20 === 0) return user(text(200));
    if (index % 20 === 19) return answer(text(900));
    if (index % 2 === 1)
      return call(`call_${(index + 1) >> 1}`, "edit", {
        path: `/shop/src/file${index % 97}.ts`,
        edits: [{ oldText: text(200), newText: text(300) }],
      });
    return result(id, "edit", text(1000), index % 46 === 0);
  });
}

/** The real session of 914 messages, or a made-up one of that size where the real runs are absent. */
export function longSession() {
  const { path, skip } = realData("pi-large-session.jsonl");
  if (skip)
    return { name: "a made-up session of 914 messages (the real one is absent)", messages: madeUpMessages(914) };
  return {
    name: "a real pi session of 914 messages",
    messages: readJsonLines(path).flatMap((entry) => entry.message ?? []),
  };
}
