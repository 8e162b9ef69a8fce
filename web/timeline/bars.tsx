// Costs as bars, which say what they are under the pointer and lead to their step.
import { useMemo, useState } from "preact/hooks";
import type { Bar } from "../models.ts";
import { atStep, go } from "../route.ts";

/** Of the whole width. */
const THINNEST = 0.002;

/** A bar stands at its `place`, from 0 to `span`. With `isCentered`, the ends of that range are the chart's edges. */
export function Bars(props: { bars: Bar[]; span: number; isCentered?: boolean; label: string }) {
  const { bars, span, isCentered, label } = props;
  const [pointed, setPointed] = useState<Bar>();
  const width = Math.max(THINNEST, Math.min(0.7 / (span + 1), isCentered ? 0.012 : 0.08));
  const middle = ({ place }: Bar) => (isCentered ? place / span : (place + 0.5) / (span + 1));
  const shape = (bar: Bar) => `M${middle(bar) - width / 2} 1v${-Math.max(bar.height, 0.04)}h${width}V1z`;
  const all = useMemo(() => bars.map(shape).join(""), [bars, span]);

  function nearest({ currentTarget, clientX }: MouseEvent) {
    const box = (currentTarget as Element).getBoundingClientRect();
    // Among bars within a pixel or two of each other, the tallest is the one that can be seen.
    const distance = (bar: Bar) => Math.abs(box.left + middle(bar) * box.width - clientX) - 2 * bar.height;
    return bars.reduce((best, bar) => (distance(bar) < distance(best) ? bar : best));
  }
  return (
    <div
      class="bars"
      onPointerMove={(event) => setPointed(nearest(event))}
      onPointerLeave={() => setPointed(undefined)}
      onClick={(event) => go(atStep(nearest(event).step))}
    >
      <svg viewBox="0 0 1 1" preserveAspectRatio="none" role="img" aria-label={label}>
        <path d={all} />
        {pointed && <path class="pointed" d={shape(pointed)} />}
      </svg>
      {pointed && (
        <span class="tip clipped" role="tooltip" style={{ "--share": middle(pointed) }}>
          {pointed.text}
        </span>
      )}
    </div>
  );
}
