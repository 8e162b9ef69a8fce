// The selected step: what happened, and the tab that looks into it.
import { useKeys } from "../keys.tsx";
import type { At, Fold, Scenario, Step, Tab } from "../models.ts";
import { Icon, Link } from "../parts.tsx";
import { atSession, go } from "../route.ts";
import { Compare } from "./compare.tsx";
import { Conversation } from "./conversation.tsx";
import { Files } from "./files.tsx";
import { State } from "./state.tsx";

const TABS: [Tab, string][] = [
  ["conversation", "Conversation"],
  ["state", "State"],
  ["files", "Files"],
  ["compare", "Compare"],
];
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

interface Props {
  at: At;
  step: Step;
  scenarios: Scenario[];
  onEarlier(): void;
  onFold(pointer: string, fold: Fold): void;
}

export function StepView({ at, step, scenarios, onEarlier, onFold }: Props) {
  const { panel } = step;
  useKeys(Object.fromEntries(TABS.map(([tab], place) => [place + 1, () => go({ tab })])));
  return (
    <section class="step" aria-label="Selected step" data-step={step.index + 1}>
      <header>
        <span class={`event ${step.mark ?? ""}`}>{step.event}</span>
        <h2 class="clipped" title={step.summary}>
          {step.summary}
        </h2>
        {step.time && (
          <time class="aside" dateTime={step.time} title={step.time}>
            {TIME.format(new Date(step.time))}
          </time>
        )}
        {step.elapsed && (
          <span class="aside" title="Since the run started">
            {step.elapsed}
          </span>
        )}
      </header>
      <div class="tabs">
        <div role="tablist">
          {TABS.map(([tab, label]) => (
            <button type="button" role="tab" aria-selected={tab === panel.tab} onClick={() => go({ tab })}>
              {label}
            </button>
          ))}
        </div>
        {step.fields.map(([label, text]) => (
          <span class="clipped aside" title={text}>
            {label} <b>{text}</b>
          </span>
        ))}
        {step.linkedSession && (
          <Link class="linked" to={atSession(step.linkedSession)}>
            Linked session <Icon name="out" />
          </Link>
        )}
      </div>
      <div class="panel" role="tabpanel">
        {panel.tab === "conversation" && <Conversation at={at} {...panel} onEarlier={onEarlier} />}
        {panel.tab === "state" && <State at={at} {...panel} onFold={onFold} />}
        {panel.tab === "files" && <Files at={at} {...panel} />}
        {panel.tab === "compare" && <Compare session={at.session} scenarios={scenarios} />}
      </div>
    </section>
  );
}
