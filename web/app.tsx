// The list of sessions, or one session's run.
import { useLayoutEffect } from "preact/hooks";
import { isExported, useAnswer, useChanges } from "./api.ts";
import { Lost } from "./frame.tsx";
import { Home } from "./home.tsx";
import { go, route, stepName } from "./route.ts";
import { RunView } from "./run.tsx";

/** An exported page opens on the session that was exported, and only later shows the list. */
let wantsFirstSession = isExported;

export function App() {
  useChanges();
  const { project, session, branch, step, tab } = route.use();
  const needsPlace = session === undefined ? wantsFirstSession : branch === undefined;
  const start = useAnswer("start", needsPlace ? { session } : undefined);
  const place = start.isCurrent && start.data;

  useLayoutEffect(() => {
    if (session !== undefined) wantsFirstSession = false;
    if (!place || !needsPlace) return;
    go({ ...place, step: step ?? stepName(place.step), tab: tab ?? (step ? undefined : "summary") }, "inPlace");
  }, [place, session]);

  if (needsPlace) return <Lost error={start.isCurrent ? start.error : undefined} />;
  if (session === undefined || branch === undefined) return <Home />;
  return <RunView key={`${project} ${session}`} session={session} branch={branch} />;
}
