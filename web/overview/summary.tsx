// The run on one page: what it cost, what is worth a look, its turns, and what it changed.
import { useState } from "preact/hooks";
import { type Answer, isExported, useAnswer } from "../api.ts";
import { DiffSize } from "../code/diff.tsx";
import { FileContent, FileLabel } from "../code/file.tsx";
import { terminal } from "../code/terminal.tsx";
import { moveFocus } from "../keys.tsx";
import type { SignalRow, Summary, TurnRow } from "../models.ts";
import { Command, counted, Failure, Folded, Link, Omitted } from "../parts.tsx";
import { atStep } from "../route.ts";
import { Bars } from "../timeline/bars.tsx";

const FIRST_SIGNALS = 5;
const FIRST_TURNS = 100;
const MOST_STEP_LINKS = 8;
const GRAVE: SignalRow["kind"][] = ["regression", "destructive"];

export function SummaryView({ session, branch, data, error }: { session: string; branch: string } & Answer<Summary>) {
  if (!data) return error ? <Failure error={error} /> : <p class="nothing">Reading the run…</p>;
  const { facts, signals, turns, turnBars, files } = data;
  return (
    <div class="overview summary scrolls" tabIndex={0} role="group" aria-label="Summary">
      <dl class="facts">
        {facts.map(([label, text]) => (
          <div>
            <dt>{label}</dt>
            <dd>{text}</dd>
          </div>
        ))}
      </dl>
      <p class="aside">{data.notes.join(" ")}</p>
      {signals.length > 0 && <Signals signals={signals} omitted={data.omittedSignals} />}
      {turns.length > 0 && (
        <section aria-label="Turns">
          <h3>
            Turns <span class="aside">{turnBars.length > 1 && "and the cost of each"}</span>
          </h3>
          {turnBars.length > 1 && <Bars bars={turnBars} span={turns.length - 1} label="Cost per turn" />}
          <Turns turns={turns} />
        </section>
      )}
      {files.length > 0 && (
        <section aria-label="Overall change">
          <h3>Overall change</h3>
          {files.map((file, place) => (
            <Folded
              key={file.path}
              class="tool"
              startsOpen={place === 0 && file.change !== null}
              heading={
                <>
                  <FileLabel {...file} /> <DiffSize {...file} />
                  {file.editsByOthers > 0 && !file.isDisputed && (
                    <span class="change">{file.editsByOthers < file.edits && "partly "}not by the agent</span>
                  )}
                </>
              }
            >
              <ChangedFile question={{ session, branch, path: file.path }} />
            </Folded>
          ))}
          <Omitted count={data.omittedFiles} noun="files" />
        </section>
      )}
    </div>
  );
}

const ChangedFile = ({ question }: { question: { path: string; session: string; branch: string } }) => (
  <FileContent {...useAnswer("changed-file", question)} path={question.path} />
);

const stepLink = (step: number, session?: string | null) => (
  <Link class="linked" to={{ ...atStep(step), ...(session && { session }) }} tabIndex={-1}>
    #{step + 1}
  </Link>
);

/** Commands are in backticks. The steps that the text names become links, and if it names none they follow it. */
function SignalText({ text, steps, subagent }: SignalRow) {
  const parts = text.split(/(`[^`]+`|#\d+)/);
  const isStep = (part: string) => /^#\d+$/.test(part);
  const shown = parts.map((part, place) => {
    if (place % 2 === 0) return terminal(part);
    return isStep(part) ? stepLink(Number(part.slice(1)) - 1, subagent) : <code>{terminal(part.slice(1, -1))}</code>;
  });
  const rest = parts.some(isStep) ? [] : steps.slice(-MOST_STEP_LINKS).map((step) => [" ", stepLink(step)]);
  return <p>{[shown, rest]}</p>;
}

function Signals({ signals, omitted }: { signals: SignalRow[]; omitted: number }) {
  const [showsAll, setShowsAll] = useState(false);
  return (
    <section aria-label="Signals">
      <h3>Worth a look</h3>
      <ul class="signals">
        {signals.slice(0, showsAll ? undefined : FIRST_SIGNALS).map((signal) => (
          <li>
            <Link class={`badge ${GRAVE.includes(signal.kind) ? "failed" : "warning"}`} to={atStep(signal.to)}>
              {signal.kind}
            </Link>
            <div>
              <SignalText {...signal} />
              {signal.kind === "regression" && !isExported && <Command text={signal.command} />}
            </div>
          </li>
        ))}
      </ul>
      {showsAll && <Omitted count={omitted} noun="signals" />}
      {!showsAll && signals.length > FIRST_SIGNALS && (
        <button type="button" class="quiet" onClick={() => setShowsAll(true)}>
          … and {counted(signals.length + omitted - FIRST_SIGNALS, "more signal")}
        </button>
      )}
    </section>
  );
}

function Turns({ turns }: { turns: TurnRow[] }) {
  const [most, setMost] = useState(FIRST_TURNS);
  return (
    <div class="turns" onKeyDown={moveFocus}>
      {turns.slice(0, most).map(({ from, prompt, work, hasFailures, duration, cost }, place) => (
        <Link to={atStep(from)} tabIndex={place === 0 ? 0 : -1} title={prompt}>
          <span class="aside figure">#{from + 1}</span>
          <span class="clipped">{terminal(prompt)}</span>
          <span class={`clipped aside figure ${hasFailures ? "modified" : ""}`}>{work}</span>
          <span class="aside figure">{duration}</span>
          <span class="aside figure">{cost}</span>
        </Link>
      ))}
      {turns.length > most && (
        <button type="button" class="quiet" onClick={() => setMost(4 * most)}>
          … and {counted(turns.length - most, "more turn")}
        </button>
      )}
    </div>
  );
}
