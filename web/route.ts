// Where the page is, kept in its address so that reload and Back work.
import { signal } from "./signal.ts";

const NAMES = ["session", "branch", "step", "tab", "pointer", "file", "view", "a", "b", "q"] as const;
/** Browsers refuse to rewrite the address more than a few times a second. */
const REWRITE_MILLIS = 120;

/** `step` counts from 1, or is "latest" to follow the run as it grows. */
export type Route = { [name in (typeof NAMES)[number]]?: string | undefined };

const parameters = () => new URLSearchParams(location.search);
const read = (): Route => Object.fromEntries(NAMES.map((name) => [name, parameters().get(name) ?? undefined]));

export const token = parameters().get("token") ?? "";
export const route = signal(read());

export const LATEST = "latest";
export const stepName = (index: number | null) => (index === null ? LATEST : String(index + 1));

/** The position that a route names. `undefined` for the latest. */
export const indexOf = ({ step = "" }: Route) => (/^[1-9]\d{0,9}$/.test(step) ? Number(step) - 1 : undefined);

/** A session where it was left, and nothing of the one before. */
export const atSession = (session: string): Route => ({
  ...Object.fromEntries(NAMES.map((name) => [name, undefined])),
  session,
});

export function queryOf(values: object) {
  const given = Object.entries({ token, ...values }).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(given)}`;
}

export const addressOf = (change: Route) => queryOf({ ...route.get(), ...change });

let rewrittenAt = -Infinity;
let waiting: number | undefined;

function rewrite() {
  clearTimeout(waiting);
  [waiting, rewrittenAt] = [undefined, performance.now()];
  history.replaceState(null, "", addressOf({}));
}

/** With `replace`, Back skips this move: it is one of many, as in a drag or a replay. */
export function go(change: Route, { replace = false } = {}) {
  if (addressOf(change) === addressOf({})) return;
  if (!replace) {
    if (waiting !== undefined) rewrite();
    history.pushState(null, "", addressOf(change));
  }
  route.set({ ...route.get(), ...change });
  if (!replace) return;
  const wait = rewrittenAt + REWRITE_MILLIS - performance.now();
  if (wait <= 0) rewrite();
  else waiting ??= setTimeout(rewrite, wait);
}

addEventListener("popstate", () => route.set(read()));
