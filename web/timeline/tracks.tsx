// The run along one axis: the scrubber, the branch graph, the lanes and the chart.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { useAnswer } from "../api.ts";
import type { At, Bar, Branch, Chart, Lane, Marks, Run } from "../models.ts";
import { Icon, Link, Omitted } from "../parts.tsx";
import { atStep, go, LATEST } from "../route.ts";
import { Bars } from "./bars.tsx";

/** Up to this many steps, each has a dot. */
const MOST_DOTS = 80;

/** The distance of that many steps. */
type Scale = (steps: number) => string;

interface Props {
  at: At;
  branch: string;
  run: Run;
  chart: Chart | undefined;
  costs: Bar[] | undefined;
}

export function Tracks({ at, branch, run, chart, costs = [] }: Props) {
  const { data: readings } = useAnswer("readings", chart && at);
  const span = Math.max(2, ...run.branches.map(({ end }) => end)) - 1;
  const scale: Scale = (steps) => `${(100 * steps) / span}%`;

  const graph = useMemo(
    () => (
      <>
        {run.branches.length > 1 && (
          <Graph branches={run.branches} active={branch} chart={chart} span={span} scale={scale} />
        )}
        {chart?.lanes.map((lane) => (
          <LaneTrack lane={lane} scale={scale} />
        ))}
        <Omitted count={chart?.omittedLanes ?? 0} noun="lanes" />
      </>
    ),
    [run, chart, branch],
  );
  const marks = useMemo(() => chart && <MarkList marks={chart.marks} scale={scale} />, [chart, span]);

  // Some agents give a sum only at the end of a turn, and the priced steps tell more.
  const series = chart?.series.filter(({ name }) => name !== "Cost" || costs.length === 0);

  function seek(event: MouseEvent) {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    go(atStep(Math.round(((event.clientX - left) / width) * (run.total - 1))));
  }

  return (
    <div class="tracks">
      <Track label={<Legend />} class="scrubber">
        <div class="marks">{marks}</div>
        <Scrubber step={at.step} total={run.total} width={scale(run.total - 1)} />
      </Track>
      <div class="scrolling" tabIndex={0} role="group" aria-label="Tracks">
        <div class="cursored">
          {series?.map(({ name, heights }, place) => (
            <Track
              key={name}
              label={name}
              value={readings?.find(([label]) => label === name)?.[1]}
              class={`series series-${place}`}
            >
              <svg
                viewBox="0 0 1 1"
                preserveAspectRatio="none"
                role="img"
                aria-label={`${name} along the run`}
                style={{ width: scale((chart?.total ?? 1) - 1) }}
                onClick={seek}
              >
                <Area heights={heights} />
              </svg>
            </Track>
          ))}
          {costs.length > 0 && (
            <Track
              label="Cost per step"
              value={costs.find(({ step }) => step === at.step)?.amount}
              class="series costs"
            >
              <Bars bars={costs} span={span} isCentered label="Cost per step" />
            </Track>
          )}
          {graph}
          <span class="cursor" style={{ "--share": at.step / span }} />
        </div>
      </div>
    </div>
  );
}

interface TrackProps {
  label: ComponentChildren;
  value?: string | undefined;
  class: string;
  children: ComponentChildren;
}

const Track = ({ label, value, class: kind, children }: TrackProps) => (
  <div class={`track ${kind}`}>
    <div class="label">{label}</div>
    <div class="plot">{children}</div>
    <div class="value">{value}</div>
  </div>
);

const Legend = () => (
  <>
    <span class="sign decision" /> decision <span class="sign error" /> error
  </>
);

const Scrubber = ({ step, total, width }: { step: number; total: number; width: string }) => (
  <input
    type="range"
    aria-label="Step"
    min={1}
    max={total}
    value={step + 1}
    style={{ "--width": width }}
    onInput={(event) => go(atStep(event.currentTarget.valueAsNumber - 1), "series")}
  />
);

const MarkList = ({ marks, scale, branch }: { marks: Marks; scale: Scale; branch?: string }) => (
  <>
    {marks.map(([index, mark]) => (
      <span
        class={`mark ${mark}`}
        title={`Step ${index + 1}: ${mark}`}
        style={{ left: scale(index) }}
        onClick={() => go({ ...atStep(index), ...(branch && { branch }) })}
      />
    ))}
  </>
);

function Area({ heights }: { heights: number[] }) {
  const line = useMemo(
    () => heights.map((height, index) => `${index / Math.max(1, heights.length - 1)},${1 - height}`).join(" "),
    [heights],
  );
  return (
    <>
      <polygon points={`0,1 ${line} 1,1`} />
      <polyline points={line} />
    </>
  );
}

function Graph(props: { branches: Branch[]; active: string; chart: Chart | undefined; span: number; scale: Scale }) {
  const { branches, active, span, scale } = props;
  const [rows, marks] = [new Map(branches.map(({ name }, row) => [name, row])), new Map(props.chart?.branchMarks)];
  return (
    <nav aria-label="Branches">
      {branches.map(({ name, parent, start, end }, row) => {
        const from = Math.max(0, start - 1);
        const rise = parent === null ? 0 : row - (rows.get(parent) ?? row);
        const dotted = span <= MOST_DOTS ? Array.from({ length: end - start }, (_, own) => start + own) : [];
        const label = (
          <Link class="clipped" to={{ branch: name, step: LATEST }} isCurrent={name === active} title={name}>
            {name}
          </Link>
        );
        return (
          <Track
            key={name}
            label={label}
            value={parent === null ? `${end}` : `+${end - start}`}
            class={`branch ${name === active ? "active" : ""}`}
          >
            <span
              class={`line ${rise > 0 ? "forked" : ""}`}
              style={{ left: scale(from), width: scale(end - 1 - from), "--rise": rise }}
            />
            {[...new Set([...dotted, end - 1])].map((index) => (
              <span
                class="mark dot"
                style={{ left: scale(index) }}
                onClick={() => go({ ...atStep(index), branch: name })}
              />
            ))}
            <MarkList marks={marks.get(name) ?? []} scale={scale} branch={name} />
          </Track>
        );
      })}
    </nav>
  );
}

function LaneTrack({ lane: { label, session, first, last, duration, marks }, scale }: { lane: Lane; scale: Scale }) {
  const name = <span class="clipped">{label}</span>;
  const heading = session ? (
    <Link to={{ session }} title={`Open the session of ${label}`}>
      {name} <Icon name="out" />
    </Link>
  ) : (
    name
  );
  return (
    <Track label={heading} value={duration} class="lane">
      <span
        class="bar"
        title={`${label}: steps ${first + 1} to ${last + 1}`}
        style={{ left: scale(first), width: scale(last - first) }}
        onClick={() => go(atStep(first))}
      />
      <MarkList marks={marks} scale={scale} />
    </Track>
  );
}
