// Which run? The sessions by day, the latest first.
import { useMemo, useState } from "preact/hooks";
import { useAnswer } from "./api.ts";
import { TopBar } from "./frame.tsx";
import { moveFocus, useKeys } from "./keys.tsx";
import type { SessionRow } from "./models.ts";
import { Command, counted, Failure, Icon, Link } from "./parts.tsx";
import { route } from "./route.ts";
import { SearchResults } from "./search.tsx";
import { keptSignal } from "./signal.ts";

const PAGE_ROWS = 100;
const DAY = new Intl.DateTimeFormat(undefined, { weekday: "short", year: "numeric", month: "long", day: "numeric" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

const filter = keptSignal("filter", "");

/** A session, and the subagents under it. */
type Family = [SessionRow, ...SessionRow[]];

/** Each word must be somewhere in a row. A subagent that matches is listed with its parent. */
function familiesOf(sessions: SessionRow[], words: string[]) {
  const matches = ({ id, title, agent, projectName }: SessionRow) =>
    words.every((word) => [id, title, agent, projectName].join(" ").toLowerCase().includes(word));
  const families: Family[] = [];
  for (const session of sessions) {
    if (session.depth === 0) families.push([session]);
    else if (matches(session)) families.at(-1)?.push(session);
  }
  return families.filter((family) => family.length > 1 || matches(family[0]));
}

export function Home() {
  const { q } = route.use();
  const { data, error } = useAnswer("sessions", {});
  return (
    <>
      <TopBar title={data?.title} />
      <main class="home">
        <Failure error={error ?? data?.importError ?? undefined} />
        {q ? (
          <SearchResults text={q} />
        ) : data?.sessions.length === 0 ? (
          <Welcome isImporting={data.isImporting} />
        ) : (
          data && <SessionList sessions={data.sessions} />
        )}
      </main>
    </>
  );
}

function SessionList({ sessions }: { sessions: SessionRow[] }) {
  const text = filter.use().toLowerCase();
  const families = useMemo(() => familiesOf(sessions, text.split(" ").filter(Boolean)), [sessions, text]);
  const [most, setMost] = useState(PAGE_ROWS);
  useKeys({ f: () => document.querySelector<HTMLInputElement>(".home input")?.select() });
  const toList = () => document.querySelector<HTMLElement>(".sessions a")?.focus();

  const days = new Map<string, Family[]>();
  for (const family of families.slice(0, most)) {
    const day = DAY.format(new Date(family[0].time));
    days.set(day, [...(days.get(day) ?? []), family]);
  }
  return (
    <div>
      <header>
        <input
          aria-label="Filter the sessions"
          placeholder="Filter by title, agent or project"
          value={filter.get()}
          onInput={(event) => filter.set(event.currentTarget.value)}
          onKeyDown={(event) => ["ArrowDown", "Enter"].includes(event.key) && (event.preventDefault(), toList())}
        />
        <span class="aside" role="status">
          {counted(families.length, "session")}
        </span>
      </header>
      <nav class="sessions" aria-label="Sessions" onKeyDown={moveFocus}>
        {[...days].map(([day, members]) => (
          <section key={day}>
            <h2>{day}</h2>
            {members.map((family) => (
              <FamilyRows
                key={`${family[0].project} ${family[0].id}`}
                family={family}
                isTabStop={family === families[0]}
                startsOpen={text !== ""}
              />
            ))}
          </section>
        ))}
      </nav>
      {families.length > most && (
        <button type="button" onClick={() => setMost(2 * most)}>
          Show older sessions
        </button>
      )}
    </div>
  );
}

function FamilyRows(props: { family: Family; isTabStop: boolean; startsOpen: boolean }) {
  const [parent, ...subagents] = props.family;
  const [choice, setChoice] = useState<boolean>();
  const isOpen = choice ?? props.startsOpen;
  return (
    <div class="family" onKeyDown={({ key }) => /^Arrow(Left|Right)$/.test(key) && setChoice(key === "ArrowRight")}>
      {subagents.length > 0 && (
        <button
          type="button"
          class="twisty"
          tabIndex={-1}
          aria-label={counted(subagents.length, "subagent")}
          aria-expanded={isOpen}
          onClick={() => setChoice(!isOpen)}
        >
          <Icon name="forward" />
        </button>
      )}
      <SessionLink session={parent} subagents={subagents.length} isTabStop={props.isTabStop} />
      {isOpen && subagents.map((session) => <SessionLink key={session.id} session={session} subagents={0} />)}
    </div>
  );
}

function SessionLink(props: { session: SessionRow; subagents: number; isTabStop?: boolean }) {
  const { id, project, projectName, title, agent, depth, time, steps, cost, signals } = props.session;
  return (
    <Link
      to={{ project: project ?? undefined, session: id }}
      tabIndex={props.isTabStop ? 0 : -1}
      title={id}
      style={{ "--depth": depth }}
    >
      <span class="title">
        <span class="clipped">{title ?? id}</span>
        {props.subagents > 0 && <span class="badge">{counted(props.subagents, "subagent")}</span>}
        {signals > 0 && <span class="badge warning">{counted(signals, "signal")}</span>}
      </span>
      <span class="clipped aside">{projectName}</span>
      <span class="clipped aside">{agent}</span>
      <span class="aside figure">{counted(steps, "step")}</span>
      <span class="aside figure">{cost}</span>
      <time class="aside figure" dateTime={time}>
        {TIME.format(new Date(time))}
      </time>
    </Link>
  );
}

const Welcome = ({ isImporting }: { isImporting: boolean }) => (
  <div class="welcome">
    <h2>{isImporting ? "Looking for your agents' runs…" : "No sessions yet"}</h2>
    <p>An agent's run in this project appears here by itself. For those of every project:</p>
    <Command text="retread ui --all-projects" />
    <p>To save the files of each step too, set your agent up once, as for Claude Code:</p>
    <Command text="retread init claude" />
    <p>Or save checkpoints from your own code:</p>
    <Command text={'await new CheckpointManager().saveCheckpoint("my-run", { event: "FLOW_START", state })'} />
  </div>
);
