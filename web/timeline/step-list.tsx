// The steps of the branch, folded by turn or filtered. Only those in view exist.
import type { ComponentChild } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useAnswer } from "../api.ts";
import { useKeys } from "../keys.tsx";
import type { Stops, TimedRow } from "../models.ts";
import { Icon, IconButton, isSideOpen, Link, RowLabel } from "../parts.tsx";
import { atStep } from "../route.ts";

const ROW_PIXELS = 26;
/** As the server pages them. */
const PAGE_ROWS = 50;
/** The rows that exist change only every so many. */
const STRETCH = 10;
/** The rows kept in view around the selected one. */
const MARGIN = 3;
const FILTERS = { all: "All steps", prompt: "Prompts", error: "Errors", signal: "Signals", edit: "File changes" };

type Filter = keyof typeof FILTERS;

interface Props {
  session: string;
  branch: string;
  step: number;
  total: number;
  stops: Stops;
}

/** The positions that are listed. The selected step always is. */
function useListed({ step, total, stops }: Props, filter: Filter, isFolded: (turn: number) => boolean, folds: object) {
  const chosen = useMemo(() => {
    if (filter !== "all") return stops[filter] ?? [];
    const [turns, listed] = [new Set(stops.prompt), [] as number[]];
    for (let index = 0, isHidden = false; index < total; index++) {
      if (turns.has(index) || !isHidden) listed.push(index);
      if (turns.has(index)) isHidden = isFolded(index);
    }
    return listed;
  }, [total, stops, filter, folds]);
  const before = chosen.findLastIndex((index) => index < step) + 1;
  return { listed: chosen[before] === step ? chosen : chosen.toSpliced(before, 0, step), place: before };
}

export function StepList(props: Props) {
  const { session, branch, step, total, stops } = props;
  const [filter, setFilter] = useState<Filter>("all");
  const [folds, setFolds] = useState({ isAll: false, exceptions: {} as Record<number, boolean> });
  const isFolded = (turn: number) => folds.exceptions[turn] ?? folds.isAll;
  const toggle = (turn: number) => setFolds({ ...folds, exceptions: { ...folds.exceptions, [turn]: !isFolded(turn) } });
  const toggleAll = () => setFolds({ isAll: !folds.isAll, exceptions: {} });
  useKeys({ z: toggleAll });
  const { listed, place } = useListed(props, filter, isFolded, folds);

  const scroller = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState<number>();
  const measure = () => setTop(Math.floor((scroller.current?.scrollTop ?? 0) / ROW_PIXELS / STRETCH) * STRETCH);
  const isOpen = isSideOpen.use();
  useLayoutEffect(() => {
    const list = scroller.current;
    if (!list) return;
    const [highest, lowest] = [(place + 1 + MARGIN) * ROW_PIXELS - list.clientHeight, (place - MARGIN) * ROW_PIXELS];
    const nearest = Math.min(Math.max(list.scrollTop, highest), lowest);
    list.scrollTop = Math.abs(nearest - list.scrollTop) > list.clientHeight ? (highest + lowest) / 2 : nearest;
    measure();
  }, [step, filter, folds.isAll, isOpen]);

  const first = Math.max(0, (top ?? 0) - STRETCH);
  const inView = top === undefined ? [] : listed.slice(first, top + Math.ceil(innerHeight / ROW_PIXELS) + 2 * STRETCH);
  const line = (row: TimedRow) =>
    inView.includes(row.index) && (
      <div key={row.index} style={{ top: `${(first + inView.indexOf(row.index)) * ROW_PIXELS}px` }}>
        {row.mark === "decision" && filter === "all" && (
          <button
            type="button"
            class="twisty"
            tabIndex={-1}
            aria-label={`The turn from step ${row.index + 1}`}
            aria-expanded={!isFolded(row.index)}
            onClick={() => toggle(row.index)}
          >
            <Icon name="forward" />
          </button>
        )}
        <Link
          class={`row ${row.index > step ? "ahead" : ""} ${row.mark ?? ""}`}
          to={atStep(row.index)}
          isCurrent={row.index === step}
          tabIndex={row.index === step ? 0 : -1}
          title={row.summary}
          onFollow={() => isSideOpen.set(false)}
        >
          <RowLabel row={row} />
          <span class="aside">{row.gap}</span>
        </Link>
      </div>
    );

  const sizes = { "--digits": String(total).length, "--row": `${ROW_PIXELS}px` };
  return (
    <nav class={`side steps ${isOpen ? "open" : ""}`} aria-label="Steps" style={sizes}>
      <header>
        <select aria-label="Show" value={filter} onChange={(event) => setFilter(event.currentTarget.value as Filter)}>
          {Object.entries(FILTERS).map(([name, label]) => (
            <option value={name}>
              {label} · {(name === "all" ? total : (stops[name as keyof Stops]?.length ?? "…")).toLocaleString("en")}
            </option>
          ))}
        </select>
        <span class="clipped aside">{branch}</span>
        <IconButton icon="fold" label="Fold the turns" shortcut="z" isPressed={folds.isAll} onClick={toggleAll} />
        <span class="if-narrow">
          <IconButton icon="close" label="Close the steps" onClick={() => isSideOpen.set(false)} />
        </span>
      </header>
      <div ref={scroller} onScroll={measure}>
        <div style={{ height: `${listed.length * ROW_PIXELS}px` }}>
          {[...new Set(inView.map((index) => Math.floor(index / PAGE_ROWS)))].map((page) => (
            <Page key={page} question={{ session, branch, page }} line={line} />
          ))}
        </div>
      </div>
    </nav>
  );
}

const Page = ({ question, line }: { question: object; line(row: TimedRow): ComponentChild }) => (
  <>{useAnswer("rows", question).data?.map(line)}</>
);
