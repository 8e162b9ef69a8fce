// The frame: the bar on top, the sessions, and the chosen session's run.
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { isConnected, useAnswer } from "./api.ts";
import { KeysDialog, useKeys } from "./keys.tsx";
import type { Sessions } from "./models.ts";
import { Command, Failure, IconButton, Link, reveal } from "./parts.tsx";
import { atSession, go, route, stepName } from "./route.ts";
import { RunView } from "./run.tsx";
import { SearchBox } from "./search.tsx";

const DAY_AND_TIME = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
});

export function App() {
  const { session, branch, step } = route.use();
  const listed = useAnswer("sessions", {});
  const isPlaced = session !== undefined && branch !== undefined;
  const start = useAnswer("start", isPlaced ? undefined : { session });
  const place = start.isCurrent ? start.data : undefined;

  useLayoutEffect(() => {
    if (place) go({ ...place, branch: branch ?? place.branch, step: step ?? stepName(place.step) }, { replace: true });
  }, [place]);
  useLayoutEffect(() => void (document.title = session ? `${session} · retread` : "retread"), [session]);

  const sessions = listed.data?.sessions;
  const list = useMemo(() => sessions && <SessionList sessions={sessions} chosen={session} />, [sessions, session]);
  const isEmpty = sessions?.length === 0;
  return (
    <>
      <TopBar project={listed.data?.project} />
      {isEmpty ? <Welcome /> : list}
      {!isEmpty && isPlaced && <RunView key={session} session={session} branch={branch} />}
      {!isEmpty && !isPlaced && <main>{start.isCurrent && <Failure error={start.error} />}</main>}
    </>
  );
}

function TopBar({ project }: { project: string | undefined }) {
  const [showsKeys, setShowsKeys] = useState(false);
  const connected = isConnected.use();
  useKeys({ "?": () => setShowsKeys(true) });
  return (
    <header class="top">
      <h1>
        <img src="/icon.svg" alt="" />
        retread <span class="clipped">{project}</span>
      </h1>
      <SearchBox />
      <span class={`connection ${connected ? "" : "lost"}`}>{connected ? "Live" : "Disconnected"}</span>
      <IconButton icon="keys" label="Keys" shortcut="?" onClick={() => setShowsKeys(true)} />
      <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
      {showsKeys && <KeysDialog onClose={() => setShowsKeys(false)} />}
    </header>
  );
}

const { style: rootStyle } = document.documentElement;
rootStyle.colorScheme = sessionStorage.getItem("theme") ?? "";

function switchTheme() {
  const isDark = rootStyle.colorScheme
    ? rootStyle.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  sessionStorage.setItem("theme", (rootStyle.colorScheme = isDark ? "light" : "dark"));
}

const SessionList = ({ sessions, chosen }: { sessions: Sessions["sessions"]; chosen: string | undefined }) => (
  <nav class="sessions" aria-label="Sessions">
    <h2>
      Sessions <span>{sessions.length}</span>
    </h2>
    <ul>
      {sessions.map(({ id, title, parent, checkpoints, updatedAt }) => (
        <li key={id} class={parent ? "worker" : ""} ref={id === chosen ? reveal : null}>
          <Link to={atSession(id)} isCurrent={id === chosen} title={id}>
            <span class="clipped name">{title ?? id}</span>
            <time class="aside" dateTime={updatedAt}>
              {DAY_AND_TIME.format(new Date(updatedAt))}
            </time>
            <span class="clipped aside">{title ? `${checkpoints} · ${id}` : checkpoints}</span>
          </Link>
        </li>
      ))}
    </ul>
  </nav>
);

const Welcome = () => (
  <main class="welcome">
    <h2>No sessions yet</h2>
    <p>Import this project's pi, Claude Code and pi-crew runs:</p>
    <Command text="retread import" />
    <p>Or record an agent as it runs:</p>
    <Command text={'retread record -- pi --mode json -p "Fix the failing test"'} />
    <p>Or save checkpoints from your own code:</p>
    <Command text={'await new CheckpointManager().saveCheckpoint("my-run", { event: "FLOW_START", state })'} />
    <p class="aside">The run appears here as soon as it starts.</p>
  </main>
);
