// Asking the server, and hearing from it that the store has changed.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Answers, Failure, Forked } from "./models.ts";
import { queryOf } from "./route.ts";
import { signal } from "./signal.ts";

/** These can be slow, and are not worth asking again at every step of a run that is being recorded. */
const ASKED_ONCE: (keyof Answers)[] = ["search", "file", "compared-file", "message"];

/** Goes up whenever the store changes. */
const version = signal(0);
export const isConnected = signal(true);

/** An answer that was asked for ahead of its need. */
let foreseen: { address: string; json: Promise<string> } | undefined;
let events: EventSource | undefined;

/** A browser keeps only six connections to a server, so a hidden tab gives its own up. */
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource(`/api/events${queryOf({})}`);
  events.onmessage = () => ((foreseen = undefined), version.set(version.get() + 1));
  events.onopen = () => isConnected.set(true);
  events.onerror = () => isConnected.set(false);
}

listen();
document.addEventListener("visibilitychange", listen);

async function answerTo(address: string, request?: RequestInit) {
  const response = await fetch(address, request).catch(() => {
    throw new Error("The viewer's server has stopped. Run `retread ui` again.");
  });
  const text = await response.text();
  if (response.ok) return text;
  if (response.headers.get("content-type") !== "application/json") throw new Error(text);
  const { cause, hint }: Failure = JSON.parse(text);
  throw new Error(hint ? `${cause}. ${hint}` : cause);
}

const addressOf = (name: keyof Answers, values: object) => `/api/${name}${queryOf(values)}`;

/** Asks what the reader is likely to want next. */
export function foresee(name: keyof Answers, values: object) {
  const address = addressOf(name, values);
  foreseen = { address, json: answerTo(address) };
  foreseen.json.catch(() => (foreseen = undefined));
}

export async function send(name: "branch" | "scenario", values: object): Promise<Forked> {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(values) };
  return JSON.parse(await answerTo(`/api/${name}${queryOf({})}`, request));
}

export interface Answer<T> {
  data: T | undefined;
  error: string | undefined;
  /** False while this is still the answer to an earlier question. */
  isCurrent: boolean;
}

/**
 * Keeps the last answer until the next arrives. One request is under way at a time, so a drag asks only for the
 * places that the server can keep up with. A question is asked again when the store changes.
 */
export function useAnswer<Name extends keyof Answers>(name: Name, values: object | undefined): Answer<Answers[Name]> {
  const address = values && addressOf(name, values);
  const changes = version.use();
  const [last, setLast] = useState<{ address?: string; json?: string; error?: string }>({});
  // An answer that is the same as the last stays the same object, so nothing is drawn again.
  const data = useMemo(() => last.json && JSON.parse(last.json), [last.json]);
  const queue = useRef<{ next?: string | undefined; isBusy?: boolean }>({}).current;

  async function drain() {
    queue.isBusy = true;
    for (let address; (address = queue.next);) {
      queue.next = undefined;
      try {
        setLast({ address, json: await (foreseen?.address === address ? foreseen.json : answerTo(address)) });
      } catch (error) {
        setLast({ address, error: (error as Error).message });
      }
    }
    queue.isBusy = false;
  }

  useLayoutEffect(() => {
    queue.next = address;
    if (!queue.isBusy) void drain();
  }, [address, ASKED_ONCE.includes(name) && !last.error ? 0 : changes]);

  return { data, error: last.error, isCurrent: last.address === address };
}
