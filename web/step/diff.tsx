import type { Diff } from "../models.ts";
import { Omitted } from "../parts.tsx";

const KINDS = { "@": "hunk", " ": "same", "-": "removed", "+": "added" };

/** A fragment, such as a tool's edit, has no line numbers that the file would know. */
export const DiffView = ({ diff, isFragment = false }: { diff: Diff; isFragment?: boolean }) => (
  <div class="diff">
    {diff.rows.map((row) => (
      <div class={KINDS[row.sign]}>
        {!isFragment && [row.old, row.new].map((line) => <span class="line-number">{line}</span>)}
        <span class="diff-sign">{row.sign === "@" ? "" : row.sign}</span>
        <span>{row.sign === "@" && isFragment ? "⋯" : row.text}</span>
      </div>
    ))}
    <Omitted count={diff.omitted} noun="lines" />
  </div>
);

export const DiffSize = ({ diff }: { diff: Diff }) => (
  <span class="diff-size">
    {diff.added > 0 && <span class="added">+{diff.added}</span>}
    {diff.removed > 0 && <span class="removed">−{diff.removed}</span>}
  </span>
);
