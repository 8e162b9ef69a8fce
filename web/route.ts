// Where the page is, kept in its address so that reload and Back work.
import { signal } from "./signal.ts";

/** What belongs to one session, and is dropped on the way to another. */
const OF_SESSION = ["session", "branch", "step", "tab", "pointer", "file", "view", "line", "text", "a", "b"] as const;
const NAMES = ["project", ...OF_SESSION, "q", "everywhere"] as const;
/** Browsers refuse to rewrite the address more than a few times a second. */
const REWRITE_MILLIS = 120;

/** `step` counts from 1, or is "latest" to follow the run as it grows. */
export type Route = { [name in (typeof NAMES)[number]]?: string | undefined };

const parameters = () => new URLSearchParams(location.search);
const read = (): Route => Object.fromEntries(NAMES.map((name) => [name, parameters().get(name) ?? undefined]));
const without = (names: readonly string[]): Route => Object.fromEntries(names.map((name) => [name, undefined]));

const token = parameters().get("token") ?? undefined;
export const route = signal(read());

export const HOME = without(NAMES);
export const LATEST = "latest";
export const stepName = (index: number | null) => (index === null ? LATEST : String(index + 1));

/** The position that a route names. `undefined` for the latest. */
export const indexOf = ({ step = "" }: Route) => (/^[1-9]\d{0,9}$/.test(step) ? Number(step) - 1 : undefined);

/** The summary shows nothing of a step, so a move to one leaves it. `null` is the latest. */
export function atStep(index: number | null): Route {
  const { tab } = route.get();
  return { step: stepName(index), tab: tab === "summary" ? undefined : tab, line: undefined, text: undefined };
}

export function queryOf(values: object) {
  const given = Object.entries<unknown>({ token, ...values }).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(given as string[][])}`;
}

function after(change: Route): Route {
  const here = route.get();
  const isLeaving = "session" in change && change.session !== here.session;
  return { ...here, ...(isLeaving && without(OF_SESSION)), ...change };
}

export const addressOf = (change: Route) => queryOf(after(change));

let rewrittenAt = -Infinity;
let waiting: number | undefined;
let isInSeries = false;

function rewrite() {
  clearTimeout(waiting);
  [waiting, rewrittenAt] = [undefined, performance.now()];
  history.replaceState(null, "", addressOf({}));
}

/** Back skips a move that is made `inPlace`. It takes back a `series` as one: a drag, a replay, a row of keys. */
export function go(change: Route, manner?: "inPlace" | "series") {
  if (addressOf(change) === addressOf({})) return;
  const replaces = manner === "inPlace" || (manner === "series" && isInSeries);
  isInSeries = manner === "series";
  if (!replaces) {
    if (waiting !== undefined) rewrite();
    history.pushState(null, "", addressOf(change));
  }
  route.set(after(change));
  if (!replaces) return;
  const wait = rewrittenAt + REWRITE_MILLIS - performance.now();
  if (wait <= 0) rewrite();
  else waiting ??= setTimeout(rewrite, wait);
}

addEventListener("popstate", () => ((isInSeries = false), route.set(read())));
