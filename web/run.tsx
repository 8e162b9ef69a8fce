// One branch of one session: its steps, its timeline, and the selected step.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Dialogs } from "./act/dialogs.tsx";
import { foresee, isExported, useAnswer, usePolling } from "./api.ts";
import { Lost, TopBar } from "./frame.tsx";
import type { Folds, Run } from "./models.ts";
import { isRunning, Scenarios } from "./overview/scenarios.tsx";
import { SummaryView } from "./overview/summary.tsx";
import { Failure, Link } from "./parts.tsx";
import { indexOf, LATEST, route } from "./route.ts";
import { SearchResults } from "./search.tsx";
import { ContextView } from "./step/context.tsx";
import { Conversation } from "./step/conversation.tsx";
import { Files } from "./step/files.tsx";
import { State } from "./step/state.tsx";
import { StepView, TABS } from "./step/step.tsx";
import { StepList } from "./timeline/step-list.tsx";
import { Tracks } from "./timeline/tracks.tsx";
import { Transport } from "./timeline/transport.tsx";

export function RunView({ session, branch }: { session: string; branch: string }) {
  const { data: run, error } = useAnswer("run", { session, branch });
  if (run) return <Loaded session={session} branch={branch} run={run} />;
  return (
    <Lost error={error}>
      {branch !== "main" && <Link to={{ branch: "main", step: LATEST }}>This session's main branch</Link>}
    </Lost>
  );
}

/** The branch that saved the step. An exported page holds a step only under that one. */
function ownerOf(run: Run, name: string, step: number): string {
  const branch = run.branches.find((it) => it.name === name);
  return branch?.parent && step < branch.start ? ownerOf(run, branch.parent, step) : name;
}

function Loaded({ session, branch, run }: { session: string; branch: string; run: Run }) {
  const here = route.use();
  const { total } = run;
  const index = Math.min(indexOf(here) ?? Infinity, total - 1);
  const asked = isExported ? ownerOf(run, branch, index) : branch;
  const at = useMemo(() => ({ session, branch: asked, step: index }), [asked, index]);
  const tab = TABS.find((name) => name === here.tab) ?? (run.hasMessages ? "conversation" : "state");
  const [folds, setFolds] = useState<Folds>();
  const question = {
    ...at,
    tab: ["conversation", "state", "files"].includes(tab) ? tab : undefined,
    folds: tab === "state" ? folds && JSON.stringify(folds) : undefined,
  };
  const step = useAnswer("step", question);
  // These read the whole run, so they wait until the step itself is on screen.
  const whole = (step.data ?? step.error) ? { session, branch } : undefined;
  const [{ data: chart }, summary] = [useAnswer("chart", whole), useAnswer("summary", whole)];
  const stops = useMemo(
    () => ({
      prompt: chart?.decisions,
      error: chart?.errors,
      signal: summary.data?.signalSteps,
      edit: summary.data?.editSteps,
    }),
    [chart, summary.data],
  );
  usePolling(run.scenarios.some(isRunning));

  // The next step in the same direction is ready before it is asked for.
  const previous = useRef(index);
  useLayoutEffect(() => {
    if (!step.isCurrent || !step.data) return;
    const next = step.data.index + Math.sign(step.data.index - previous.current);
    previous.current = step.data.index;
    if (next !== step.data.index && next >= 0 && next < total - 1) foresee("step", { ...question, step: next });
  }, [step.data]);

  const fold = (pointer: string, children: Folds[string]) =>
    setFolds({ ...folds, [pointer]: children && [...(folds?.[pointer] ?? []), ...children] });
  const panel = step.data?.panel?.tab === tab ? step.data.panel : undefined;
  const shown = { ...at, step: step.data?.index ?? index };
  const origin = summary.data?.origin;
  return (
    <>
      <TopBar title={summary.data?.title ?? (summary.error ? session : "…")}>
        <span class="clipped project">{run.project}</span>
        {origin && (
          <Link class="clipped" to={{ session: origin.session }} title={origin.title}>
            {origin.title}
          </Link>
        )}
      </TopBar>
      <main>
        <section class="timeline" aria-label="Timeline">
          <Transport at={at} run={run} stops={stops} step={step} />
          <Tracks at={at} branch={branch} run={run} chart={chart} costs={summary.data?.stepBars} />
        </section>
        <Failure error={step.error} />
        {step.data && (
          <StepView step={step.data} tab={tab}>
            {panel?.tab === "conversation" && <Conversation at={shown} {...panel} />}
            {panel?.tab === "state" && <State at={shown} {...panel} onFold={fold} />}
            {panel?.tab === "files" && <Files at={shown} {...panel} />}
            {tab === "summary" && <SummaryView session={session} branch={branch} {...summary} />}
            {tab === "context" && <ContextView at={at} />}
            {tab === "compare" && <Scenarios session={session} run={run} />}
          </StepView>
        )}
      </main>
      {here.q ? (
        <SearchResults session={session} text={here.q} />
      ) : (
        <StepList session={session} branch={branch} step={index} total={total} stops={stops} />
      )}
      <Dialogs session={session} run={run} />
    </>
  );
}
