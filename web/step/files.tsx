// The files at a step: what the step did to one, or which step wrote each of its lines.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isExported, useAnswer } from "../api.ts";
import { DiffSize } from "../code/diff.tsx";
import { FileContent, FileLabel, Grade, Path } from "../code/file.tsx";
import { moveFocus } from "../keys.tsx";
import type { At, FileList, FileRow } from "../models.ts";
import { Link, Omitted } from "../parts.tsx";
import { go, route } from "../route.ts";

const VIEWS = [
  ["diff", "Diff"],
  ["blame", "Blame"],
] as const;

export function Files({ at, hasSnapshot, isRebuilt, changed, byOthers, note, others, omitted }: { at: At } & FileList) {
  const here = route.use();
  const path = here.file ?? (changed[0] ?? (isExported ? undefined : others[0]))?.path;
  const view = here.view ?? (isExported || changed.some((file) => file.path === path) ? "diff" : "blame");
  const content = useAnswer("file", path === undefined ? undefined : { ...at, path, blame: view === "blame" });
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    scroller.current?.scrollTo(0, 0);
  }, [path, view, view === "diff" && at.step]);
  useLayoutEffect(() => {
    if (!here.line || !content.isCurrent || !scroller.current) return;
    return markLine(scroller.current, Number(here.line), here.text ?? "");
  }, [content.isCurrent, content.data, here.line]);
  if (!hasSnapshot) {
    return (
      <p class="nothing">
        No files were saved up to this step. Pass <code>workspace</code> to <code>saveCheckpoint</code>, or record the
        run with <code>retread record</code>.
      </p>
    );
  }
  const chosen = [...changed, ...others].find((file) => file.path === path);
  const stop = (chosen ?? changed[0] ?? others[0])?.path;
  const list = (title: string, files: FileRow[]) =>
    files.length > 0 && (
      <>
        <h3>{title}</h3>
        {files.map((file) => (
          <Link
            key={file.path}
            class="file"
            to={{ file: file.path, line: undefined, text: undefined }}
            isCurrent={file.path === path}
            tabIndex={file.path === stop ? 0 : -1}
            title={file.path}
          >
            <FileLabel {...file} />
          </Link>
        ))}
      </>
    );
  return (
    <div class="split files">
      <nav aria-label="Files" onKeyDown={moveFocus}>
        {isRebuilt && <h3>Rebuilt from the transcript, as no snapshot was taken</h3>}
        {list(
          "Changed in this step",
          changed.filter((file) => !byOthers.includes(file.path)),
        )}
        {list(
          "Changed by you or another program",
          changed.filter((file) => byOthers.includes(file.path)),
        )}
        {note && <p class="aside">{note}</p>}
        {!isExported && list("Unchanged", others)}
        {isExported && changed.length === 0 && <h3>No file changed in this step</h3>}
        <Omitted count={omitted} noun="files" />
        {omitted > 0 && <PathBox />}
      </nav>
      {path !== undefined && (
        <div class="content scrolls" ref={scroller} tabIndex={0} role="group" aria-label={path}>
          <h3>
            <Path path={path} />
            <Grade grade={chosen?.grade} />
            {content.data?.type === "diff" && <DiffSize {...content.data.diff} />}
            <span class="group" hidden={isExported}>
              {VIEWS.map(([name, label]) => (
                <button type="button" aria-pressed={name === view} onClick={() => go({ view: name, file: path })}>
                  {label}
                </button>
              ))}
            </span>
          </h3>
          <FileContent {...content} path={path} />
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

/** A line has another number at the step that wrote it, so this takes the nearest with its text, an added one first. */
function markLine(content: Element, number: number, text: string) {
  const distance = (row: HTMLElement) =>
    Math.abs(Number(row.dataset.line) - number) + (row.matches(".added") ? 0 : 1e6);
  const rows = [...content.querySelectorAll<HTMLElement>("[data-line]")];
  const alike = rows.filter((row) => row.lastElementChild?.textContent?.startsWith(text));
  const [nearest] = alike.sort((a, b) => distance(a) - distance(b));
  nearest?.setAttribute("aria-current", "true");
  nearest?.scrollIntoView({ block: "center" });
  return () => nearest?.removeAttribute("aria-current");
}
