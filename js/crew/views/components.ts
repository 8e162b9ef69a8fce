// The views of `retread agents` and `retread transcript`, as components for pi.
import { checkFunction, checkObject, checkString } from "../../arguments.ts";
import type { NativeView } from "../../generated/addon.ts";
import { native, packageRoot } from "../../native.ts";
import { cells } from "./binding.ts";
import type { AgentDashboardOptions, TranscriptViewerOptions, ViewComponentOptions } from "./transcript-types.ts";

const SHARED_OPTIONS = ["cwd", "done", "height", "color"];
const DEFAULT_HEIGHT = 24;
const REFRESH_MS = 100;

/** A view with the methods that pi's `ctx.ui.custom` calls. */
export class ViewComponent {
  readonly #view: NativeView;
  readonly #options: ViewComponentOptions;
  readonly #timer: ReturnType<typeof setInterval> | undefined;

  protected constructor(opening: object, options: ViewComponentOptions, requestRender?: () => void) {
    if (options.done !== undefined) checkFunction("done", options.done);
    if (requestRender !== undefined) checkFunction("requestRender", requestRender);
    this.#view = new (native().NativeView)(JSON.stringify({ ...opening, cwd: options.cwd }));
    this.#options = options;
    this.#timer = requestRender && setInterval(() => this.#view.refresh() && requestRender(), REFRESH_MS).unref();
  }

  /** The lines to draw, none wider than `width`. */
  render(width: number): string[] {
    const { height = DEFAULT_HEIGHT, color = !process.env["NO_COLOR"] } = this.#options;
    return this.#view.render(
      cells("width", width),
      cells("height", typeof height === "function" ? height() : height),
      color,
    );
  }

  /** Takes keys or a paste as pi passes them, kitty's keyboard protocol included. */
  handleInput(data: string): void {
    if (this.#view.input(checkString("data", data))) return;
    this.leaving(this.#view.chosenCommand());
    this.dispose();
    this.#options.done?.(undefined);
  }

  /** Hears which command the person chose, in a view that offers any. */
  protected leaving(_command: string[] | null): void {}

  /** Does nothing: nothing drawn depends on pi's theme. */
  invalidate(): void {}

  /** Stops following and lets go of everything. After this it draws nothing. */
  dispose(): void {
    clearInterval(this.#timer);
    this.#view.close();
  }
}

/** The agent dashboard. Space switches an agent on or off, Enter edits its model, Tab changes the source shown. */
export class AgentDashboard extends ViewComponent {
  constructor(options: AgentDashboardOptions = {}) {
    const { builtinDir } = checkObject("options", options, [...SHARED_OPTIONS, "builtinDir"]);
    super({ view: "agents", builtinDir, packageRoot }, options);
  }
}

/** The transcript viewer. Enter expands an entry, → opens its subagent, ← comes back. Throws if there is nothing to show. */
export class TranscriptViewer extends ViewComponent {
  constructor(options: TranscriptViewerOptions = {}) {
    const known = [...SHARED_OPTIONS, "target", "session", "dir", "requestRender"];
    const { target, session, dir, requestRender } = checkObject("options", options, known);
    super({ view: "transcript", target, session, dir }, options, requestRender);
  }
}
