// The selected step: what happened, what can be done with it, and the open tab.
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { openDialog } from "../act/dialogs.tsx";
import { isExported } from "../api.ts";
import { terminal } from "../code/terminal.tsx";
import { useKeys } from "../keys.tsx";
import type { Step } from "../models.ts";
import { Icon, Link } from "../parts.tsx";
import { go, LATEST, route, stepName } from "../route.ts";
import { useMarks } from "./marks.ts";

export const TABS = ["summary", "conversation", "state", "files", "context", "compare"] as const;
export type Tab = (typeof TABS)[number];

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
/** Of the height of the tab. */
const PAGE_SHARE = 0.85;

export function StepView({ step, tab, children }: { step: Step; tab: Tab; children: ComponentChildren }) {
  const here = route.use();
  const panel = useRef<HTMLDivElement>(null);
  useMarks(panel, here.q, [step.checkpoint, tab, here.file, here.pointer].join());

  /** Someone who reads a step is not pulled on to the next. */
  function stay() {
    const isOfStep = tab !== "summary" && tab !== "compare";
    if (isOfStep && route.get().step === LATEST) go({ step: stepName(step.index) }, "inPlace");
  }
  function scroll(pages: number) {
    const scroller = panel.current?.querySelector(".scrolls");
    scroller?.scrollBy(0, pages * PAGE_SHARE * scroller.clientHeight);
    stay();
  }
  const change = (verb: "restore" | "revert") => () =>
    openDialog({ kind: "files", verb, checkpoint: step.checkpoint, step: step.index });
  useKeys({
    ...Object.fromEntries(TABS.map((tab, place) => [place, () => go({ tab })])),
    PageDown: () => scroll(1),
    PageUp: () => scroll(-1),
    r: change("restore"),
    R: change("revert"),
  });

  return (
    <section class="step" aria-label="Selected step" data-step={step.index + 1}>
      <header>
        <span class={`event ${step.mark ?? ""}`}>{step.event}</span>
        <h2 class="clipped" title={step.summary}>
          {terminal(step.summary)}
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
        <span class="group" hidden={isExported}>
          <button type="button" title="Put the files back as they were at this step (r)" onClick={change("restore")}>
            Restore
          </button>
          <button type="button" title="Undo this step's changes, and keep later ones (R)" onClick={change("revert")}>
            Revert
          </button>
        </span>
      </header>
      <div class="tabs">
        <div role="tablist" aria-label="Views">
          {TABS.map((name) => (
            <button
              type="button"
              role="tab"
              hidden={isExported && name === "context"}
              aria-selected={name === tab}
              onClick={() => go({ tab: name })}
            >
              {name[0]?.toUpperCase() + name.slice(1)}
            </button>
          ))}
        </div>
        {step.fields.map(([label, text]) => (
          <span class="clipped aside" title={text}>
            {label} <b>{text}</b>
          </span>
        ))}
        {step.linkedSession && (
          <Link class="linked" to={{ session: step.linkedSession }}>
            Linked session <Icon name="out" />
          </Link>
        )}
      </div>
      <div
        class="panel"
        role="tabpanel"
        aria-label={tab}
        ref={panel}
        onWheel={stay}
        onPointerDown={stay}
        onFocusIn={stay}
      >
        {children}
      </div>
    </section>
  );
}
