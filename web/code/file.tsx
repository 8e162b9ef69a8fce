// One file: its name in a list, and its diff, blame or picture.
import { useMemo } from "preact/hooks";
import type { Answer } from "../api.ts";
import type { FileGrade, FileRow, FileView, Stretch } from "../models.ts";
import { Failure, Link, Omitted, RowLabel } from "../parts.tsx";
import { atStep } from "../route.ts";
import { DiffView } from "./diff.tsx";
import { highlightLines } from "./highlight.tsx";

/** Enough of a line to know it again at another step. */
const TELLING_CHARS = 60;

const GRADES: Partial<Record<FileGrade, string>> = {
  exact: "Rebuilt: the transcript shows it, and nothing could have changed it unseen",
  likely: "Rebuilt: it fits all that is known, but something may have changed it unseen",
  unknown: "The transcript does not show all that it held",
};

export const Grade = ({ grade }: { grade: FileGrade | null | undefined }) =>
  grade && (
    <span class={`badge ${grade}`} title={GRADES[grade]}>
      {grade}
    </span>
  );

/** Cut at its start, since its end tells most. */
export const Path = ({ path }: { path: string }) => (
  <span class="clipped from-start">
    <bdi dir="ltr">{path}</bdi>
  </span>
);

export const FileLabel = ({ path, change, grade, isDisputed }: FileRow) => (
  <>
    <Path path={path} />
    <Grade grade={grade} />
    {change && <span class={`change ${change}`}>{change}</span>}
    {isDisputed && <span class="change">by a command or by you</span>}
  </>
);

export function FileContent({ data, error, path }: Answer<FileView> & { path: string }) {
  if (!data) return <Failure error={error} />;
  if (data.type === "note") return <p class="nothing">{data.text}</p>;
  if (data.type === "diff") {
    return (
      <>
        {data.isPartial && <p class="omitted">The run shows only this much of the change.</p>}
        <DiffView diff={data.diff} path={path} isFragment={data.isPartial} />
      </>
    );
  }
  if (data.type === "images") return <Images images={data.images} name={path} />;
  return <Blame stretches={data.stretches} omitted={data.omitted} path={path} />;
}

export const Images = ({ images, name }: { images: string[]; name: string }) => (
  <div class="images">
    {images.map((image, place) => (
      <img src={image} alt={`${name}, ${place + 1} of ${images.length}`} />
    ))}
  </div>
);

function Blame({ stretches, omitted, path }: { stretches: Stretch[]; omitted: number; path: string }) {
  return useMemo(() => {
    const contents = highlightLines(stretches.flatMap(({ lines }) => lines).join("\n"), path);
    const toOrigin = ({ origin, first, lines }: Stretch) => {
      const offset = Math.max(
        0,
        lines.findIndex((line) => line.trim() !== ""),
      );
      const text = lines[offset]?.slice(0, TELLING_CHARS);
      return { ...atStep(origin.index), file: path, view: undefined, line: String(first + offset), text };
    };
    return (
      <div class="blame">
        {stretches.map((stretch) => (
          <div class="stretch">
            <Link class="row" to={toOrigin(stretch)} title={stretch.origin.summary}>
              <RowLabel row={stretch.origin} /> <Grade grade={stretch.grade} />
            </Link>
            <div class="diff">
              {stretch.lines.map((_, offset) => (
                <div data-line={stretch.first + offset}>
                  <span class="line-number">{stretch.first + offset}</span>
                  <span>{contents[stretch.first + offset - 1]}</span>
                </div>
              ))}
            </div>
          </div>
        ))}
        <Omitted count={omitted} noun="lines" />
      </div>
    );
  }, [stretches]);
}
