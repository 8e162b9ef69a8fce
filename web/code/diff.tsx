import { useMemo } from "preact/hooks";
import type { Diff, DiffRow } from "../models.ts";
import { Omitted } from "../parts.tsx";
import { highlightLines } from "./highlight.tsx";

const KINDS = { "@": "hunk", " ": "same", "-": "removed", "+": "added" };

/** Each side of each passage is highlighted as one text, since a comment or a string may span lines. */
function contents(rows: DiffRow[], path: string | null) {
  const passages: DiffRow[][] = [[]];
  for (const row of rows) {
    if (row.sign === "@") passages.push([]);
    else passages.at(-1)?.push(row);
  }
  const sides = passages.flatMap((passage) => ["+", "-"].map((other) => passage.filter(({ sign }) => sign !== other)));
  return new Map(
    sides.flatMap((side) =>
      highlightLines(side.map(({ text }) => text).join("\n"), path).map((line, place) => [side[place], line] as const),
    ),
  );
}

/** A fragment, such as a tool's edit, has no line numbers that the file would know. */
export function DiffView({ diff, path, isFragment }: { diff: Diff; path: string | null; isFragment?: boolean }) {
  return useMemo(() => {
    const lines = contents(diff.rows, path);
    return (
      <div class="diff">
        {diff.rows.map((row) => (
          <div class={KINDS[row.sign]} data-line={row.new}>
            {!isFragment && [row.old, row.new].map((line) => <span class="line-number">{line}</span>)}
            <span class="diff-sign">{row.sign === "@" ? "" : row.sign}</span>
            <span>
              {lines.get(row) ?? (isFragment ? "⋯" : row.text)}
              {row.ending && <span class="badge">{row.ending}</span>}
            </span>
          </div>
        ))}
        <Omitted count={diff.omitted} noun="lines" />
      </div>
    );
  }, [diff]);
}

export const DiffSize = ({ added, removed }: { added: number | null; removed: number | null }) => (
  <span class="diff-size">
    {added ? <span class="added">+{added}</span> : null}
    {removed ? <span class="removed">−{removed}</span> : null}
  </span>
);
