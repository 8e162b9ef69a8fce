// The answers that an exported page carries. src/server/standalone.rs packs them.

/** In an answer or a part, this stands for the part of that number. */
// oxlint-disable-next-line no-control-regex -- JSON cannot hold these, so no text can pass for one.
const PART = /\x01(\d+)\x02/g;

async function unpack(base64: string) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const [index = "", ...parts] = (await new Response(stream).text()).split("\0");
  const expand = (text: string): string => text.replace(PART, (_, number) => expand(parts[number] ?? ""));
  const answers = new Map<string, number>(JSON.parse(index));
  return (key: string) => (answers.has(key) ? expand(`\x01${answers.get(key)}\x02`) : undefined);
}

const packed = document.getElementById("answers")?.textContent;
const lookUp = packed ? unpack(packed) : undefined;

/** By key. A page that has a server has none. */
export const embedded = lookUp && (async (key: string) => (await lookUp)(key));
