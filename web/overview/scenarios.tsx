// The session's scenarios, each with what can be done with it next, above the comparison of two.
import { openDialog } from "../act/dialogs.tsx";
import { Launcher } from "../act/launcher.tsx";
import { isExported, useAction } from "../api.ts";
import { Printed } from "../code/terminal.tsx";
import type { Run, Scenario } from "../models.ts";
import { Failure, Folded, Link } from "../parts.tsx";
import { route } from "../route.ts";
import { ComparisonView } from "./comparison.tsx";

const ORIGINAL = "original";
const STATUSES = {
  created: "not run",
  running: "running",
  completed: "finished",
  failed: "failed",
  blocked: "blocked",
  interrupted: "interrupted",
};

export const isRunning = ({ status, progress }: Scenario) => status === "running" || progress?.isRunning === true;

export function Scenarios({ session, run }: { session: string; run: Run }) {
  const { scenarios } = run;
  const names = [ORIGINAL, ...scenarios.filter((it) => it.isFinished && !isRunning(it)).map(({ name }) => name)];
  const here = route.use();
  const a = names.find((name) => name === here.a) ?? ORIGINAL;
  const b = names.find((name) => name === here.b) ?? names.slice(1).at(-1);
  if (scenarios.length === 0) {
    return <p class="nothing">Nothing to compare yet. Go to a step and choose New scenario to try it another way.</p>;
  }
  return (
    <div class="overview scrolls" tabIndex={0} role="group" aria-label="Scenarios">
      <ul class="scenarios">
        {scenarios.toReversed().map((scenario) => (
          <ScenarioRow
            key={scenario.name}
            session={session}
            run={run}
            scenario={scenario}
            isShown={scenario.name === b}
          />
        ))}
      </ul>
      {b !== undefined && <ComparisonView pair={{ session, a, b }} names={names} />}
    </div>
  );
}

function ScenarioRow(props: { session: string; run: Run; scenario: Scenario; isShown: boolean }) {
  const { session, run, scenario, isShown } = props;
  const { name, branch, fork, decision, error, progress } = scenario;
  const cancel = useAction("cancel-scenario");
  const status = isRunning(scenario) ? "running" : scenario.wasInterrupted ? "interrupted" : scenario.status;
  const isOver = scenario.isFinished && status !== "running";
  return (
    <li aria-label={name}>
      <div class="row">
        {isOver ? (
          <Link class="name" to={{ b: name }} isCurrent={isShown}>
            {name}
          </Link>
        ) : (
          <b class="name">{name}</b>
        )}
        <span class={`badge ${status}`} title={error ?? undefined}>
          {STATUSES[status]}
        </span>
        <span class="clipped aside">{[`from step ${fork + 1}`, decision].filter(Boolean).join(" · ")}</span>
        {progress?.isRunning && (
          <button type="button" onClick={() => cancel.send({ session, name })}>
            Cancel
          </button>
        )}
        {isOver && !isExported && (
          <button type="button" onClick={() => openDialog({ kind: "files", verb: "adopt", checkpoint: branch, name })}>
            Adopt
          </button>
        )}
      </div>
      <Failure error={cancel.error} />
      {progress && !isOver && <Printed text={progress.log || "Starting…"} label={`Progress of ${name}`} />}
      {status === "created" && !isExported && (
        <Folded class="launch" heading="Run it" startsOpen={scenario === run.scenarios.at(-1)}>
          <Launcher session={session} name={name} run={run} />
        </Folded>
      )}
    </li>
  );
}
