// The files at a step: what the step did to one, or which step wrote each of its lines.
import { useState } from "preact/hooks";
import { type Answer, useAnswer } from "../api.ts";
import type { At, FileList, FileRow, FileView } from "../models.ts";
import { Failure, Link, Omitted, RowLabel } from "../parts.tsx";
import { go, route, stepName } from "../route.ts";
import { DiffSize, DiffView } from "./diff.tsx";

const VIEWS = [
  ["diff", "Diff"],
  ["blame", "Blame"],
] as const;

export function Files({ at, hasSnapshot, changed, others, omitted }: { at: At } & FileList) {
  const here = route.use();
  const path = here.file ?? (changed[0] ?? others[0])?.path;
  const view = here.view ?? (changed.some((file) => file.path === path) ? "diff" : "blame");
  const content = useAnswer("file", path === undefined ? undefined : { ...at, path, blame: view === "blame" });
  if (!hasSnapshot) {
    return (
      <p class="nothing">
        No files were saved up to this step. Pass <code>workspace</code> to <code>saveCheckpoint</code>, or record the
        run with <code>retread record</code>.
      </p>
    );
  }
  const list = (title: string, files: FileRow[]) =>
    files.length > 0 && (
      <>
        <h3>{title}</h3>
        {files.map((file) => (
          <Link key={file.path} class="file" to={{ file: file.path }} isCurrent={file.path === path} title={file.path}>
            <FileLabel {...file} />
          </Link>
        ))}
      </>
    );
  return (
    <div class="split files">
      <nav aria-label="Files">
        {list("Changed in this step", changed)}
        {list("Unchanged", others)}
        <Omitted count={omitted} noun="files" />
        {omitted > 0 && <PathBox />}
      </nav>
      {path !== undefined && (
        <div class="content">
          <h3>
            <code class="clipped">{path}</code>
            {content.data?.type === "diff" && <DiffSize diff={content.data.diff} />}
            <span class="group">
              {VIEWS.map(([name, label]) => (
                <button type="button" aria-pressed={name === view} onClick={() => go({ view: name, file: path })}>
                  {label}
                </button>
              ))}
            </span>
          </h3>
          <FileContent {...content} />
        </div>
      )}
    </div>
  );
}

/** Reaches a file that the list leaves out. */
function PathBox() {
  const [path, setPath] = useState("");
  return (
    <form onSubmit={(event) => (event.preventDefault(), go({ file: path }))}>
      <input
        aria-label="Open a path"
        placeholder="Open a path"
        value={path}
        onInput={(event) => setPath(event.currentTarget.value)}
      />
    </form>
  );
}

export const FileLabel = ({ path, change }: FileRow) => (
  <>
    <span class="clipped">{path}</span>
    {change && <span class={`change ${change}`}>{change}</span>}
  </>
);

export function FileContent({ data, error }: Answer<FileView>) {
  if (!data) return <Failure error={error} />;
  if (data.type === "note") return <p class="nothing">{data.text}</p>;
  if (data.type === "diff") return <DiffView diff={data.diff} />;
  return (
    <div class="blame">
      {data.stretches.map(({ origin, first, lines }) => (
        <div class="stretch">
          <Link class="row" to={{ step: stepName(origin.index) }} title={origin.summary}>
            <RowLabel row={origin} />
          </Link>
          <div class="diff">
            {lines.map((line, offset) => (
              <div>
                <span class="line-number">{first + offset}</span>
                <span>{line}</span>
              </div>
            ))}
          </div>
        </div>
      ))}
      <Omitted count={data.omitted} noun="lines" />
    </div>
  );
}
