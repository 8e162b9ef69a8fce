// Every step of the branch, of which only those in view exist.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAnswer } from "../api.ts";
import type { At } from "../models.ts";
import { Link, RowLabel } from "../parts.tsx";
import { stepName } from "../route.ts";

const ROW_PIXELS = 26;
/** Rows are asked for in stretches, so that most steps ask for none. */
const STRETCH = 20;
/** The rows kept in view around the selected one. */
const MARGIN = 3;

export function StepList({ at: { session, branch, step }, total }: { at: At; total: number }) {
  const scroller = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState<number>();
  const measure = () => setTop(Math.floor((scroller.current?.scrollTop ?? 0) / ROW_PIXELS / STRETCH) * STRETCH);

  useLayoutEffect(() => {
    const list = scroller.current;
    if (!list) return;
    const [highest, lowest] = [(step + 1 + MARGIN) * ROW_PIXELS - list.clientHeight, (step - MARGIN) * ROW_PIXELS];
    const nearest = Math.min(Math.max(list.scrollTop, highest), lowest);
    list.scrollTop = Math.abs(nearest - list.scrollTop) > list.clientHeight ? (highest + lowest) / 2 : nearest;
    measure();
  }, [step]);

  const range = top !== undefined && {
    from: Math.max(0, top - STRETCH),
    to: Math.min(total, top + Math.ceil(innerHeight / ROW_PIXELS) + 2 * STRETCH),
  };
  const { data: rows = [] } = useAnswer("rows", range ? { session, branch, ...range } : undefined);
  const size = { height: `${total * ROW_PIXELS}px`, paddingTop: `${(rows[0]?.index ?? 0) * ROW_PIXELS}px` };
  return (
    <nav class="side steps" aria-label="Steps" style={{ "--digits": String(total).length, "--row": `${ROW_PIXELS}px` }}>
      <h2>
        Steps <span class="clipped">{branch}</span>
      </h2>
      <div ref={scroller} onScroll={measure}>
        <div style={size}>
          {rows.map((row) => (
            <Link
              key={row.index}
              class={`row ${row.index > step ? "ahead" : ""}`}
              to={{ step: stepName(row.index) }}
              isCurrent={row.index === step}
              tabIndex={row.index === step ? 0 : -1}
              title={row.summary}
            >
              <RowLabel row={row} />
              <span class="aside">{row.gap}</span>
            </Link>
          ))}
        </div>
      </div>
    </nav>
  );
}
