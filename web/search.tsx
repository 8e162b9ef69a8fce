// Where a text first entered a run.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAnswer } from "./api.ts";
import { useKeys } from "./keys.tsx";
import { Failure, Icon, IconButton, Link, RowLabel } from "./parts.tsx";
import { go, route, stepName } from "./route.ts";
import { signal } from "./signal.ts";

/** Enter was pressed, perhaps before the results had come. */
const wantsFocus = signal(false);

export function SearchBox() {
  const { q = "" } = route.use();
  const input = useRef<HTMLInputElement>(null);
  useKeys({ "/": () => input.current?.select() });

  function goToResults(event: Event) {
    event.preventDefault();
    wantsFocus.set(q !== "");
  }
  return (
    <form class="search" role="search" onSubmit={goToResults}>
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Search"
        placeholder="Search for where a text entered"
        value={q}
        onInput={(event) => go({ q: event.currentTarget.value || undefined }, { replace: q !== "" })}
        onKeyDown={(event) => event.key === "Escape" && (go({ q: undefined }), event.currentTarget.blur())}
      />
      <kbd>/</kbd>
    </form>
  );
}

export function SearchResults({ session, text }: { session: string; text: string }) {
  const [isEverywhere, setEverywhere] = useState(false);
  const { data, error, isCurrent } = useAnswer("search", { text, session: isEverywhere ? undefined : session });
  const takesFocus = wantsFocus.use() && isCurrent;
  useLayoutEffect(() => {
    if (!takesFocus) return;
    document.querySelector<HTMLElement>(".hits a")?.focus();
    wantsFocus.set(false);
  }, [takesFocus]);
  return (
    <section class="side hits" aria-label="Results" aria-busy={!isCurrent}>
      <h2>
        Results <span>{data && `${data.hits.length}${data.isCut ? "+" : ""}`}</span>
        <label>
          <input type="checkbox" checked={isEverywhere} onChange={() => setEverywhere(!isEverywhere)} /> All sessions
        </label>
        <IconButton icon="close" label="Close the results" onClick={() => go({ q: undefined })} />
      </h2>
      <Failure error={error} />
      {data?.hits.length === 0 && <p class="nothing">No step holds that text.</p>}
      <ul>
        {data?.hits.map((hit) => (
          <li>
            <Link to={{ session: hit.session, branch: hit.branch, step: stepName(hit.index) }}>
              <span class="row">
                <RowLabel row={hit} />
              </span>
              <Excerpt excerpt={hit.excerpt} text={text} />
              <span class="clipped aside">
                {[hit.session !== session && hit.session, hit.branch, hit.path].filter(Boolean).join(" · ")}
              </span>
            </Link>
          </li>
        ))}
      </ul>
    </section>
  );
}

const Excerpt = ({ excerpt, text }: { excerpt: string; text: string }) => (
  <span class="excerpt">
    {excerpt.split(text).flatMap((part, index) => (index > 0 ? [<mark>{text}</mark>, part] : part))}
  </span>
);
