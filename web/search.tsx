// Where a text first entered a run.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAnswer } from "./api.ts";
import { terminal } from "./code/terminal.tsx";
import { moveFocus, useKeys } from "./keys.tsx";
import type { Hit } from "./models.ts";
import { Clipped, counted, Failure, Icon, IconButton, isSideOpen, Link, RowLabel } from "./parts.tsx";
import { go, route, type Route, stepName } from "./route.ts";
import { signal } from "./signal.ts";

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

const close = () => (isSideOpen.set(false), go({ q: undefined }));

/** Enter was pressed, perhaps before the results had come. */
const wantsFocus = signal(false);

export function SearchBox() {
  const { q = "" } = route.use();
  const input = useRef<HTMLInputElement>(null);
  useKeys({ "/": () => input.current?.select(), Escape: close });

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
        placeholder="Search"
        value={q}
        onInput={(event) => {
          go({ q: event.currentTarget.value || undefined }, q ? "inPlace" : undefined);
          isSideOpen.set(event.currentTarget.value !== "");
        }}
        onKeyDown={(event) => event.key === "Escape" && (close(), event.currentTarget.blur())}
      />
      <kbd>/</kbd>
    </form>
  );
}

/** Without a session, all are searched. */
export function SearchResults({ session, text }: { session?: string; text: string }) {
  const isEverywhere = route.use().everywhere !== undefined || session === undefined;
  const [pages, setPages] = useState({ text, count: 1 });
  const count = pages.text === text ? pages.count : 1;
  const { data, error, isCurrent } = useAnswer("search", {
    text,
    ...(isEverywhere ? { project: undefined } : { session }),
    pages: count,
  });
  const takesFocus = wantsFocus.use() && isCurrent;
  useLayoutEffect(() => {
    if (!takesFocus) return;
    document.querySelector<HTMLElement>(".hits a")?.focus();
    wantsFocus.set(false);
  }, [takesFocus]);

  const searched = isEverywhere ? counted(data?.sessions ?? 0, "session") : "this session";
  const kind = [session && "side", isSideOpen.use() && "open"].filter(Boolean).join(" ");
  return (
    <section class={`hits ${kind}`} aria-label="Results" aria-busy={!isCurrent}>
      <header>
        <h2>Results</h2>
        <span class="clipped aside">{data && `${data.hits.length}${data.hasMore ? "+" : ""}`}</span>
        <label class="choice" hidden={session === undefined}>
          <input
            type="checkbox"
            checked={isEverywhere}
            onChange={() => go({ everywhere: isEverywhere ? undefined : "1" }, "inPlace")}
          />
          All sessions
        </label>
        <IconButton icon="close" label="Close the results" onClick={close} />
      </header>
      <Failure error={error} />
      {isCurrent && data?.hits.length === 0 && (
        <p class="nothing">
          Nothing in {searched} holds “{text}”. Messages, saved values and an agent's changes to files were searched, on
          every branch, {data.ignoresCase ? "in any case" : "with those capitals"}.
        </p>
      )}
      <div onKeyDown={moveFocus}>
        {data?.hits.map((hit, place) => (
          <>
            {isEverywhere && hit.session !== data.hits[place - 1]?.session && (
              <h3>
                <span class="clipped">{hit.title ?? hit.session}</span>
                <time class="aside">{DATE.format(new Date(hit.time))}</time>
              </h3>
            )}
            <HitLink hit={hit} isEverywhere={isEverywhere} isTabStop={place === 0} />
          </>
        ))}
        {data?.hasMore && (
          <button type="button" onClick={() => setPages({ text, count: count + 1 })}>
            Show older results
          </button>
        )}
      </div>
    </section>
  );
}

function HitLink({ hit, isEverywhere, isTabStop }: { hit: Hit; isEverywhere: boolean; isTabStop: boolean }) {
  const { session, branch, index, tab, file, pointer, excerpt, matched } = hit;
  const here = route.use();
  const to: Route = {
    project: isEverywhere ? (hit.project ?? undefined) : here.project,
    session,
    branch,
    step: stepName(index),
    tab,
    file: file ?? undefined,
    view: undefined,
    pointer: tab === "state" ? pointer : undefined,
    everywhere: isEverywhere ? "1" : undefined,
  };
  const isCurrent = Object.entries(to).every(([name, value]) => here[name as keyof Route] === value);
  const place = [branch !== "main" && branch, file ?? to.pointer].filter(Boolean).join(" ");
  return (
    <Link
      to={to}
      isCurrent={isCurrent}
      tabIndex={isTabStop || isCurrent ? 0 : -1}
      onFollow={() => isSideOpen.set(false)}
    >
      <span class="row">
        <RowLabel row={hit} />
      </span>
      <span class="excerpt">
        {excerpt
          .split(matched)
          .flatMap((part, at) => (at > 0 ? [<mark>{matched}</mark>, terminal(part)] : terminal(part)))}
      </span>
      {place && (
        <span class="row aside">
          <Clipped text={place} />
        </span>
      )}
    </Link>
  );
}
