import { checkFunction } from "../arguments.ts";
import { RetreadError } from "../errors.ts";
import { warn } from "../listeners.ts";
import { native } from "../native.ts";
import type { EventChannel, LoggedTeamEvent, RunEventCallback, RunEventPayload } from "./bridge-types.ts";
import { classifyEventChannel, payloadOf } from "./run-events.ts";

const EVERYTHING = "";

/** Listeners by key. A key goes with its last listener, so a finished run leaves nothing behind. */
class ListenerGroups {
  /** A list is replaced, never changed, so a listener may come or go during a delivery. */
  readonly #groups = new Map<string, readonly RunEventCallback[]>();

  get isEmpty(): boolean {
    return this.#groups.size === 0;
  }

  add(key: string, listener: RunEventCallback): () => void {
    checkFunction("The listener", listener);
    const group = this.#groups.get(key) ?? [];
    if (!group.includes(listener)) this.#groups.set(key, [...group, listener]);
    return () => this.remove(key, listener);
  }

  remove(key: string, listener: RunEventCallback): void {
    const rest = this.#groups.get(key)?.filter((other) => other !== listener) ?? [];
    if (rest.length > 0) this.#groups.set(key, rest);
    else this.#groups.delete(key);
  }

  deliver(key: string, event: RunEventPayload): void {
    const group = this.#groups.get(key);
    if (!group) return;
    for (let index = 0; index < group.length; index++) {
      const listener = group[index]!;
      // An earlier listener may have removed this one.
      if (index === 0 || this.#groups.get(key)?.includes(listener)) callQuietly(listener, event);
    }
  }

  count(key?: string): number {
    return key === undefined ? [...this.#groups.values()].flat().length : (this.#groups.get(key)?.length ?? 0);
  }

  clear(): void {
    this.#groups.clear();
  }
}

/** A warning would be drawn over the terminal interface that the listeners belong to, once for every event. */
function callQuietly(listener: RunEventCallback, event: RunEventPayload): void {
  try {
    const result: unknown = listener(event);
    if (result instanceof Promise) result.catch(() => {});
  } catch {
    // The other listeners, and the worker's stream, go on.
  }
}

/** Delivers each event before `emit` returns. Every `on…` method returns the function that unsubscribes. */
class RunEventBus {
  readonly #byRun = new ListenerGroups();
  readonly #forAll = new ListenerGroups();
  readonly #byChannel = new ListenerGroups();
  readonly #byBoth = new ListenerGroups();
  readonly #all = [this.#byRun, this.#forAll, this.#byChannel, this.#byBoth];

  on(runId: string, listener: RunEventCallback): () => void {
    return this.#byRun.add(runId, listener);
  }

  off(runId: string, listener: RunEventCallback): void {
    this.#byRun.remove(runId, listener);
  }

  onAny(listener: RunEventCallback): () => void {
    return this.#forAll.add(EVERYTHING, listener);
  }

  onChannel(channel: EventChannel, listener: RunEventCallback): () => void {
    return this.#byChannel.add(channel, listener);
  }

  onChannelForRun(channel: EventChannel, runId: string, listener: RunEventCallback): () => void {
    return this.#byBoth.add(`${channel} ${runId}`, listener);
  }

  /**
   * Like `on`, but first gives the listener what the log holds after `lastSeq`, up to 1,000 lines.
   * An event that was replayed does not come again live. The log need not exist.
   */
  onWithReplay(runId: string, eventsPath: string, lastSeq: number, listener: RunEventCallback): () => void {
    checkFunction("The listener", listener);
    let seen = lastSeq;
    for (const logged of readLogAfter(eventsPath, lastSeq)) {
      const event = payloadOf(logged);
      if (!event) continue;
      seen = Math.max(seen, event.seq ?? seen);
      callQuietly(listener, event);
    }
    return this.on(runId, (event) => (event.seq !== undefined && event.seq <= seen ? undefined : listener(event)));
  }

  /** Fills in `channel`, and hands this very object to listeners: `on`, `onAny`, `onChannel`, `onChannelForRun`. */
  emit(event: RunEventPayload): void {
    const channel = (event.channel ||= classifyEventChannel(event.type));
    if (!this.#byRun.isEmpty) this.#byRun.deliver(event.runId, event);
    if (!this.#forAll.isEmpty) this.#forAll.deliver(EVERYTHING, event);
    if (!this.#byChannel.isEmpty) this.#byChannel.deliver(channel, event);
    if (!this.#byBoth.isEmpty) this.#byBoth.deliver(`${channel} ${event.runId}`, event);
  }

  /** All listeners, or those that `on` added for one run. */
  listenerCount(runId?: string): number {
    return runId ? this.#byRun.count(runId) : this.#all.reduce((sum, groups) => sum + groups.count(), 0);
  }

  /** Removes every listener. New ones can be added afterwards. */
  dispose(): void {
    this.#all.forEach((groups) => groups.clear());
  }
}

function readLogAfter(path: string, seq: number): LoggedTeamEvent[] {
  try {
    return JSON.parse(native().readLogAfter(path, seq));
  } catch (error) {
    if (!(error instanceof RetreadError && error.code === "NOT_FOUND")) warn(error);
    return [];
  }
}

/** The process's one bus for the events of runs. */
export const runEventBus: RunEventBus = new RunEventBus();

/** Emits a line of a run's log, if {@link teamEventToRunEventType} has a type for it. */
export function emitFromTeamEvent(event: LoggedTeamEvent): void {
  const payload = payloadOf(event);
  if (payload) runEventBus.emit(payload);
}

/** The bus as pi-crew's `RenderScheduler` takes it. `on` gives `undefined` for a channel that is not listed. */
export function runEventBusAsRenderScheduler(channels: readonly EventChannel[]): {
  on(channel: string, listener: RunEventCallback): (() => void) | undefined;
} {
  return {
    on(name, listener) {
      const channel = channels.find((listed) => listed === name);
      return channel && runEventBus.onChannel(channel, listener);
    },
  };
}
