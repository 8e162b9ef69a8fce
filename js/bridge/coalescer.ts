import { checkFunction, wrongArgument } from "../arguments.ts";
import { callSafely } from "../listeners.ts";
import type { RenderCoalescerOptions } from "./bridge-types.ts";

/** Turns a burst of requests into one render. Its timer never keeps the process alive. */
export class RenderCoalescer {
  readonly #render: () => void;
  readonly #intervalMs: number;
  readonly #onDrop: RenderCoalescerOptions["onDrop"];
  #timer: ReturnType<typeof setTimeout> | undefined;
  #absorbed = 0;

  constructor(render: () => void, intervalMs = 32, { onDrop }: RenderCoalescerOptions = {}) {
    checkFunction("The render callback", render);
    if (!(Number.isFinite(intervalMs) && intervalMs >= 0))
      throw wrongArgument("The interval", "0 or more ms", intervalMs);
    this.#render = render;
    this.#intervalMs = intervalMs;
    this.#onDrop = onDrop;
  }

  /** Whether a render is due. */
  get pending(): boolean {
    return this.#timer !== undefined;
  }

  /** Renders after the interval. Further requests meanwhile join this one, and do not delay it. */
  request(): void {
    if (this.pending) {
      this.#absorbed++;
      return;
    }
    this.#timer = setTimeout(() => {
      const absorbed = this.#absorbed;
      // Disarmed first, so that a request made while rendering gets a render of its own.
      this.dispose();
      if (absorbed > 0 && this.#onDrop) callSafely(this.#onDrop, absorbed);
      callSafely(this.#render, undefined);
    }, this.#intervalMs);
    this.#timer.unref?.();
  }

  /** Renders now, requested or not, in place of the render that was due. */
  flush(): void {
    this.dispose();
    this.#render();
  }

  /** Drops the render that was due. */
  dispose(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#absorbed = 0;
  }
}
