// Every request of the page: to its server, or in an exported page to the answers that it carries.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { embedded } from "./embedded.ts";
import type { Answers, Failure, Outcomes } from "./models.ts";
import { queryOf, route } from "./route.ts";
import { signal } from "./signal.ts";

/** After a change, a question waits this many times as long as its last answer took. */
const REST = 4;
/** A message stays as it is. A preview scans the workspace, and that itself writes to the store's cache. */
const ASKED_ONCE: (keyof Answers)[] = ["message", "preview"];
const POLL_MILLIS = 500;

export const isExported = embedded !== undefined;

/** Goes up whenever the store changes. */
const version = signal(0);
export const isConnected = signal(true);

/** An answer that was asked for ahead of its need. */
let foreseen: { address: string; json: Promise<string> } | undefined;
let events: EventSource | undefined;

function refresh() {
  foreseen = undefined;
  version.set(version.get() + 1);
}

/** A browser keeps only six connections to a server, so a hidden tab gives its own up. */
function listen() {
  events?.close();
  if (document.hidden || isExported) return;
  events = new EventSource(addressOf("events", {}));
  events.onmessage = refresh;
  events.onopen = () => isConnected.set(true);
  events.onerror = () => isConnected.set(false);
}

/** Listens to the project that the page shows. */
export function useChanges() {
  useLayoutEffect(listen, [route.use().project]);
}

document.addEventListener("visibilitychange", listen);

/** For what changes without a write to the store, such as a process that ends. */
export function usePolling(isNeeded: boolean) {
  useEffect(() => {
    const timer = isNeeded && !isExported ? setInterval(refresh, POLL_MILLIS) : undefined;
    return () => clearInterval(timer);
  }, [isNeeded]);
}

/** An exported page's keys are made in src/server/page/every.rs. */
function addressOf(name: string, values: object) {
  if (!isExported) return `/api/${name}${queryOf({ project: route.get().project, ...values })}`;
  const ignored = name === "earlier" || name === "message" ? "step" : "";
  return (
    name +
    JSON.stringify(
      values,
      Object.keys(values)
        .filter((key) => key !== ignored)
        .sort(),
    )
  );
}

async function answerTo(address: string, request?: RequestInit) {
  if (embedded) return (await embedded(address)) ?? Promise.reject(new Error("An exported page does not hold that."));
  const response = await fetch(address, request).catch(() => {
    throw new Error("The viewer's server has stopped. Run `retread ui` again.");
  });
  const text = await response.text();
  if (response.ok) return text;
  if (response.headers.get("content-type") !== "application/json") throw new Error(text);
  const { cause, hint }: Failure = JSON.parse(text);
  throw new Error(hint ? `${cause}. ${hint}` : cause);
}

/** Asks what the reader is likely to want next. */
export function foresee(name: keyof Answers, values: object) {
  const address = addressOf(name, values);
  foreseen = { address, json: answerTo(address) };
  foreseen.json.catch(() => (foreseen = undefined));
}

/** `send` gives `undefined` if it failed, and then `error` says why. */
export function useAction<Name extends keyof Outcomes>(name: Name) {
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  async function send(values: object): Promise<Outcomes[Name] | undefined> {
    if (state.isBusy) return;
    const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(values) };
    setState({ isBusy: true });
    try {
      const outcome = JSON.parse(await answerTo(addressOf(name, {}), request));
      setState({});
      refresh();
      return outcome;
    } catch (error) {
      setState({ error: (error as Error).message });
    }
  }
  return { ...state, send };
}

export interface Answer<T> {
  data: T | undefined;
  error: string | undefined;
  /** False while this is still the answer to an earlier question. */
  isCurrent: boolean;
}

/**
 * Keeps the last answer until the next arrives. One request is under way at a time, so a drag asks only for the
 * places that the server can keep up with. A question is asked again when the store changes, a slow one less often.
 */
export function useAnswer<Name extends keyof Answers>(name: Name, values: object | undefined): Answer<Answers[Name]> {
  const address = values && addressOf(name, values);
  const changes = version.use();
  const [last, setLast] = useState<{ address?: string; json?: string; error?: string }>({});
  // An answer that is the same as the last stays the same object, so nothing is drawn again.
  const data = useMemo(() => last.json && JSON.parse(last.json), [last.json]);
  const queue = useRef<{ next?: string | undefined; isBusy?: boolean; restsUntil: number }>({ restsUntil: 0 }).current;

  async function ask() {
    queue.next = address;
    if (queue.isBusy) return;
    queue.isBusy = true;
    for (let asked; (asked = queue.next);) {
      queue.next = undefined;
      const start = performance.now();
      try {
        setLast({ address: asked, json: await (foreseen?.address === asked ? foreseen.json : answerTo(asked)) });
      } catch (error) {
        setLast({ address: asked, error: (error as Error).message });
      }
      queue.restsUntil = start + REST * Math.min(performance.now() - start, 1000);
    }
    queue.isBusy = false;
  }

  useLayoutEffect(() => {
    const wait = address === last.address && !queue.isBusy ? queue.restsUntil - performance.now() : 0;
    if (wait <= 0) return void ask();
    const timer = setTimeout(ask, wait);
    return () => clearTimeout(timer);
  }, [address, ASKED_ONCE.includes(name) ? 0 : changes]);

  return { data, error: last.error, isCurrent: last.address === address };
}
