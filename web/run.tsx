// One branch of one session: its steps, its timeline, and the selected step.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { foresee, useAnswer } from "./api.ts";
import type { Fold, ReplaySettings } from "./models.ts";
import { Failure } from "./parts.tsx";
import { indexOf, route } from "./route.ts";
import { SearchResults } from "./search.tsx";
import { StepView } from "./step/step.tsx";
import { StepList } from "./timeline/step-list.tsx";
import { Tracks } from "./timeline/tracks.tsx";
import { Transport } from "./timeline/transport.tsx";

export function RunView({ session, branch }: { session: string; branch: string }) {
  const here = route.use();
  const [replay, setReplay] = useState<ReplaySettings>();
  const [folds, setFolds] = useState<Record<string, Fold>>({});
  const [pages, setPages] = useState(1);

  const { data: run, error } = useAnswer("run", { session, branch });
  const wanted = indexOf(here);
  const question = { session, branch, step: wanted, tab: here.tab, pages, folds: JSON.stringify(folds), ...replay };
  const step = useAnswer("step", question);
  const total = run?.total ?? 0;
  const at = useMemo(() => ({ session, branch, step: Math.min(wanted ?? Infinity, total - 1) }), [here, total]);

  // The next step in the same direction is ready before it is asked for.
  const previous = useRef(at.step);
  useLayoutEffect(() => {
    if (!step.isCurrent || !step.data) return;
    const next = step.data.index + Math.sign(step.data.index - previous.current);
    previous.current = step.data.index;
    if (next !== step.data.index && next >= 0 && next < total - 1) foresee("step", { ...question, step: next });
  }, [step.data]);

  const list = useMemo(() => <StepList at={at} total={total} />, [at]);
  if (!run) {
    return (
      <main>
        <Failure error={error} />
      </main>
    );
  }

  return (
    <>
      <main>
        <section class="timeline" aria-label="Timeline">
          <Transport at={at} total={total} step={step} settings={replay ?? run.replay} onSettings={setReplay} />
          <Tracks at={at} run={run} mayChart={Boolean(step.data ?? step.error)} />
        </section>
        <Failure error={step.error} />
        {step.data && (
          <StepView
            at={{ ...at, step: step.data.index }}
            step={step.data}
            scenarios={run.scenarios}
            onEarlier={() => setPages(pages + 1)}
            onFold={(pointer, fold) => setFolds({ ...folds, [pointer]: fold })}
          />
        )}
      </main>
      {here.q ? <SearchResults session={session} text={here.q} /> : list}
    </>
  );
}
