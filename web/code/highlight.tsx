// Code in the colours of its language. Tokens become elements, so text never passes through HTML.
import type { ComponentChild } from "preact";
import Prism from "prismjs";
import "prismjs/components/prism-bash.js";
import "prismjs/components/prism-c.js";
import "prismjs/components/prism-cpp.js";
import "prismjs/components/prism-go.js";
import "prismjs/components/prism-java.js";
import "prismjs/components/prism-json.js";
import "prismjs/components/prism-jsx.js";
import "prismjs/components/prism-python.js";
import "prismjs/components/prism-ruby.js";
import "prismjs/components/prism-rust.js";
import "prismjs/components/prism-sql.js";
import "prismjs/components/prism-toml.js";
import "prismjs/components/prism-typescript.js";
import "prismjs/components/prism-tsx.js";
import "prismjs/components/prism-yaml.js";

/** A longer text stays plain, so that it shows at once. */
const LONGEST = 100_000;
const ALIASES: Record<string, string> = { cjs: "js", mjs: "js", mts: "ts", rs: "rust", h: "c", cc: "cpp", hpp: "cpp" };

/** `language` is its name, or the path of a file in it. */
function grammarOf(language: string) {
  const name = language.slice(language.lastIndexOf(".") + 1).toLowerCase();
  const grammar = Prism.languages[ALIASES[name] ?? name];
  return typeof grammar === "object" ? grammar : undefined;
}

/** The content of each line. */
export function highlightLines(text: string, language: string | null | undefined): ComponentChild[][] {
  const grammar = language && text.length <= LONGEST ? grammarOf(language) : undefined;
  const lines: ComponentChild[][] = [[]];
  function add(tokens: Prism.TokenStream, kind?: string) {
    if (Array.isArray(tokens)) return tokens.forEach((token) => add(token, kind));
    if (typeof tokens !== "string") return add(tokens.content, [tokens.type, tokens.alias ?? []].flat().join(" "));
    for (const [place, part] of tokens.split("\n").entries()) {
      if (place > 0) lines.push([]);
      lines.at(-1)?.push(kind && kind !== "punctuation" ? <span data-token={kind}>{part}</span> : part);
    }
  }
  add(grammar ? Prism.tokenize(text, grammar) : text);
  return lines;
}

export const highlight = (text: string, language: string | null | undefined) =>
  highlightLines(text, language).flatMap((line, place) => (place > 0 ? ["\n", ...line] : line));
