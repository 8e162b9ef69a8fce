// What a program printed for a terminal: its colours are kept, and its other escapes dropped.
import type { ComponentChild } from "preact";

// oxlint-disable-next-line no-control-regex
const ESCAPE = /\x1b(?:\[([\d;:]*)m|\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])/;
const COLOURS = [undefined, "red", "green", "yellow", "blue", "magenta", "cyan", undefined];

interface Look {
  colour?: string | undefined;
  weight?: "bold" | "dim" | undefined;
}

function restyled(look: Look, parameters: string): Look {
  // The numbers that follow 38 and 48 name a colour beyond the eight, and are no codes themselves.
  const codes = parameters.replace(/\b38;(5;\d+|2(;\d+){3})/g, "39").replace(/\b48;(5;\d+|2(;\d+){3})/g, "49");
  for (const code of codes.split(";").map(Number)) {
    if (code === 0) look = {};
    else if ([1, 2, 22].includes(code)) look = { ...look, weight: ([undefined, "bold", "dim"] as const)[code] };
    else if ((code >= 30 && code <= 39) || (code >= 90 && code <= 97)) look = { ...look, colour: COLOURS[code % 10] };
  }
  return look;
}

export function terminal(text: string): ComponentChild[] {
  let look: Look = {};
  // Splitting leaves the parameters of each escape between the texts.
  const parts: (string | undefined)[] = text.replace(/\r\n?/g, "\n").split(ESCAPE);
  return parts.map((part, place) => {
    if (place % 2 === 1) return void (look = part === undefined ? look : restyled(look, part));
    if (!part || !(look.colour ?? look.weight)) return part;
    return (
      <span data-colour={look.colour} data-weight={look.weight}>
        {part}
      </span>
    );
  });
}

export const Printed = ({ text, label }: { text: string; label: string }) => (
  <pre class="printed" tabIndex={0} role="group" aria-label={label}>
    <span>{terminal(text)}</span>
  </pre>
);
