// The views that take keys, as overlays in pi.
import { ViewComponent } from "../crew/views/components.ts";
import type { ViewComponentOptions } from "../crew/views/transcript-types.ts";
import { packageRoot } from "../native.ts";
import { MARGIN, type PiCommandContext, type PiScreen } from "./host.ts";

class Overlay extends ViewComponent {
  chosen: string[] | null = null;

  constructor(opening: object, options: ViewComponentOptions, requestRender: () => void) {
    super({ ...opening, packageRoot, runsCommands: true }, options, requestRender);
  }

  protected override leaving(command: string[] | null): void {
    this.chosen = command;
  }
}

/** Resolves once it is closed, to the command chosen in it or null. Undefined where pi has no terminal to open it on. */
export async function openView(
  opening: { view: string; target?: string | undefined; session?: string | undefined },
  context: PiCommandContext,
): Promise<string[] | null | undefined> {
  let screen: PiScreen | undefined;
  let close: (() => void) | undefined;
  const height = () => Math.max((screen?.terminal.rows ?? 0) - MARGIN, 8);
  // Built before pi opens the overlay, so that having nothing to show is an ordinary error.
  const overlay = new Overlay(opening, { cwd: context.cwd, done: () => close?.(), height }, () =>
    screen?.requestRender(),
  );
  const attach = (given: PiScreen, _theme: unknown, _keys: unknown, done: () => void) => {
    [screen, close] = [given, done];
    return overlay;
  };
  await context.ui
    .custom(attach, { overlay: true, overlayOptions: { width: "100%" } })
    .finally(() => overlay.dispose());
  return screen && overlay.chosen;
}
