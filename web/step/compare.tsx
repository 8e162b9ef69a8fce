// Two scenarios side by side, or one beside what really happened.
import type { ComponentChild } from "preact";
import { useState } from "preact/hooks";
import { useAnswer } from "../api.ts";
import type { Comparison, FileRow, Scenario, Side } from "../models.ts";
import { Command, Failure, Link, Omitted } from "../parts.tsx";
import { go, route, stepName } from "../route.ts";
import { FileContent, FileLabel } from "./files.tsx";

const ORIGINAL = "original";

interface Pair {
  session: string;
  a: string;
  b: string;
}

export function Compare({ session, scenarios }: { session: string; scenarios: Scenario[] }) {
  const finished = scenarios.filter(({ isFinished }) => isFinished).map(({ name }) => name);
  const { a = ORIGINAL, b = finished.at(-1) } = route.use();
  if (scenarios.length === 0) {
    return <p class="nothing">Nothing to compare yet. Go to a step and choose New scenario to try it another way.</p>;
  }
  return (
    <div class="compare">
      {b !== undefined && <Sides pair={{ session, a, b }} names={[ORIGINAL, ...finished]} />}
      {scenarios.map(({ name, status, isFinished, fork, decision, command }) =>
        isFinished ? null : (
          <section key={name}>
            <h3>
              {name}{" "}
              <span class="aside">{[status, `from step ${fork + 1}`, decision].filter(Boolean).join(" · ")}</span>
            </h3>
            <Command text={command} />
          </section>
        ),
      )}
    </div>
  );
}

function Sides({ pair, names }: { pair: Pair; names: string[] }) {
  const { data, error } = useAnswer("comparison", pair);
  const choice = (side: "a" | "b") => (
    <th scope="col">
      <select
        aria-label={`Scenario ${side.toUpperCase()}`}
        value={pair[side]}
        onChange={(event) => go({ [side]: event.currentTarget.value })}
      >
        {names.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </th>
  );
  return (
    <>
      <table>
        <thead>
          <tr>
            <td />
            {choice("a")}
            {choice("b")}
          </tr>
        </thead>
        {data && <Figures {...data} />}
      </table>
      <Failure error={error} />
      {data && <Findings pair={pair} {...data} />}
    </>
  );
}

function Figures({ sides, figures }: Comparison) {
  const row = (label: string, cell: (side: Side) => ComponentChild) => (
    <tr>
      <th scope="row">{label}</th>
      {sides.map((side) => (
        <td>{cell(side)}</td>
      ))}
    </tr>
  );
  return (
    <tbody>
      {row("Decision", ({ decision }) => decision)}
      {row("Result", ({ success, verdict }) => (
        <b class={success === null ? "" : success ? "added" : "removed"}>{verdict}</b>
      ))}
      {row("Steps", ({ branch, fork, end }) => (
        <Link to={{ branch, step: stepName(end), tab: undefined }}>{`${fork + 1} to ${end + 1} on ${branch}`}</Link>
      ))}
      {figures.map((figure) => (
        <Pairing cells={figure} />
      ))}
    </tbody>
  );
}

const Pairing = ({ cells: [label, first, second] }: { cells: Comparison["figures"][number] }) => (
  <tr>
    <th scope="row">{label}</th>
    {[first, second].map((text) => (
      <td title={text ?? undefined}>{text ?? "–"}</td>
    ))}
  </tr>
);

const Findings = ({ pair, analysis, files, state, omitted }: { pair: Pair } & Comparison) => (
  <>
    <section>
      <h3>Analysis</h3>
      <ul>
        {analysis.map((finding) => (
          <li>{finding}</li>
        ))}
      </ul>
    </section>
    {files.length > 0 && (
      <section>
        <h3>Files that differ</h3>
        {files.map((file, place) => (
          <ComparedFile key={file.path} pair={pair} file={file} startsOpen={place === 0} />
        ))}
      </section>
    )}
    {state.length > 0 && (
      <section>
        <h3>Where the states differ</h3>
        <table class="differences">
          <tbody>
            {state.map((difference) => (
              <Pairing cells={difference} />
            ))}
          </tbody>
        </table>
        <Omitted count={omitted} noun="places" />
      </section>
    )}
  </>
);

function ComparedFile({ pair, file, startsOpen }: { pair: Pair; file: FileRow; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  const content = useAnswer("compared-file", isOpen ? { ...pair, path: file.path } : undefined);
  return (
    <details class="tool" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <FileLabel {...file} />
      </summary>
      <FileContent {...content} />
    </details>
  );
}
