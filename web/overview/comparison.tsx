// Two scenarios side by side, or one beside what really happened.
import type { ComponentChild } from "preact";
import { useState } from "preact/hooks";
import { openDialog } from "../act/dialogs.tsx";
import { isExported, useAnswer } from "../api.ts";
import { FileContent, FileLabel } from "../code/file.tsx";
import { Printed, terminal } from "../code/terminal.tsx";
import type { Comparison, Side } from "../models.ts";
import { counted, Failure, Folded, Link, Omitted } from "../parts.tsx";
import { go, stepName } from "../route.ts";

interface Pair {
  session: string;
  a: string;
  b: string;
}

export function ComparisonView({ pair, names }: { pair: Pair; names: string[] }) {
  const [pages, setPages] = useState<number>();
  const { data, error } = useAnswer("comparison", { ...pair, pages });
  const choice = (side: "a" | "b") => (
    <th scope="col">
      <select
        aria-label={`Scenario ${side.toUpperCase()}`}
        value={pair[side]}
        onChange={(event) => go({ [side]: event.currentTarget.value })}
      >
        {names.map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </th>
  );
  return (
    <>
      <table>
        <thead>
          <tr>
            <th scope="row">Compare</th>
            {choice("a")}
            {choice("b")}
          </tr>
        </thead>
        {data && <Figures {...data} />}
      </table>
      <Failure error={error} />
      {data && <Findings pair={pair} {...data} onMoreFiles={() => setPages((pages ?? 1) + 1)} />}
    </>
  );
}

function Figures({ sides, figures }: Comparison) {
  const row = (label: string, cell: (side: Side) => ComponentChild) =>
    sides.some(cell) && (
      <tr>
        <th scope="row">{label}</th>
        {sides.map((side) => (
          <td>{cell(side)}</td>
        ))}
      </tr>
    );
  const printed = (label: string, text: (side: Side) => string | null) =>
    row(label, (side) => text(side) && <Printed text={text(side) ?? ""} label={`${label} of ${side.branch}`} />);
  return (
    <tbody>
      {row("Decision", ({ decision }) => terminal(decision))}
      {row("Result", ({ success, verdict }) => (
        <b class={success === null ? "" : success ? "added" : "removed"}>{terminal(verdict)}</b>
      ))}
      {printed("Warnings", ({ warnings }) => warnings)}
      {row("Steps", ({ branch, fork, end }) => (
        <Link to={{ branch, step: stepName(end), tab: undefined }}>{`${fork + 1} to ${end + 1} on ${branch}`}</Link>
      ))}
      {figures.map((figure) => (
        <Pairing cells={figure} />
      ))}
      {printed("Check's output", ({ checkOutput }) => checkOutput)}
    </tbody>
  );
}

const Pairing = ({ cells: [label, first, second] }: { cells: Comparison["figures"][number] }) => (
  <tr>
    <th scope="row">{label}</th>
    {[first, second].map((text) => (
      <td title={text ?? undefined}>{terminal(text ?? "–")}</td>
    ))}
  </tr>
);

function Findings(props: Comparison & { pair: Pair; onMoreFiles(): void }) {
  const { pair, analysis, recommended, files, omittedFiles, state, omittedPlaces } = props;
  return (
    <>
      <section>
        <h3>Analysis</h3>
        <ul class="findings">
          {analysis.map((finding) => (
            <li>{finding}</li>
          ))}
        </ul>
        {recommended && !isExported && (
          <button
            type="button"
            class="primary"
            onClick={() => openDialog({ kind: "files", verb: "adopt", checkpoint: recommended, name: pair.b })}
          >
            Adopt {pair.b}
          </button>
        )}
      </section>
      {files.length > 0 && (
        <section>
          <h3>
            Files that differ <span class="badge failed">− {pair.a}</span> <span class="badge good">+ {pair.b}</span>
          </h3>
          {files.map((file, place) => (
            <Folded key={file.path} class="tool" heading={<FileLabel {...file} />} startsOpen={place === 0}>
              <ComparedFile pair={pair} path={file.path} />
            </Folded>
          ))}
          {omittedFiles > 0 && (
            <button type="button" class="quiet" onClick={props.onMoreFiles}>
              … and {counted(omittedFiles, "more file")}
            </button>
          )}
        </section>
      )}
      {state.length > 0 && (
        <section>
          <Folded class="" heading={<b>Where the states differ</b>} startsOpen={files.length === 0}>
            <table class="differences">
              <tbody>
                {state.map((difference) => (
                  <Pairing cells={difference} />
                ))}
              </tbody>
            </table>
            <Omitted count={omittedPlaces} noun="places" />
          </Folded>
        </section>
      )}
    </>
  );
}

const ComparedFile = ({ pair, path }: { pair: Pair; path: string }) => (
  <FileContent {...useAnswer("compared-file", { ...pair, path })} path={path} />
);
