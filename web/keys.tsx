import { useLayoutEffect } from "preact/hooks";
import { Dialog } from "./parts.tsx";

const HELP = [
  ["← h k", "One step back"],
  ["→ l j", "One step forward"],
  ["g Home", "The first step"],
  ["G End", "The latest step, following the run"],
  ["e E", "The next error, the one before"],
  ["] [", "The next prompt, the one before"],
  ["s S", "The next signal, the one before"],
  ["z", "Fold or unfold the turns"],
  ["Space p", "Play or pause"],
  ["+ -", "Faster, slower"],
  ["0 … 5", "The tabs, from the summary on"],
  ["PageDown PageUp", "Scroll the open tab"],
  ["r R", "Restore this step's files, revert its changes"],
  ["b w", "A new branch, a new what-if scenario"],
  ["/ Esc", "Search, close the results"],
  ["?", "These keys"],
] as const;

const TYPED_IN = "textarea, input:not([type=range], [type=checkbox])";
const PRESSED = "button, summary, [type=checkbox]";

/** Whether the focused control has its own use for the key. */
function isTaken({ key, target }: KeyboardEvent) {
  const isIn = (selector: string) => target instanceof Element && target.closest(selector) !== null;
  if (document.querySelector("dialog")) return true;
  return (
    isIn(TYPED_IN) ||
    (key === " " && isIn(PRESSED)) ||
    (key === "Escape" && document.querySelector(":popover-open") !== null)
  );
}

// A control that the mouse pressed would otherwise keep the focus, and take the next Space for itself.
addEventListener("pointerup", ({ target }) => {
  if (!(target instanceof Element) || target.closest("dialog")) return;
  setTimeout(() => document.activeElement?.closest<HTMLElement>(`:not(dialog *):is(${PRESSED})`)?.blur());
});

/** For a list that is one Tab stop: the arrows go through its links. */
export function moveFocus(event: KeyboardEvent) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  const links = [...(event.currentTarget as Element).querySelectorAll("a")];
  links[links.indexOf(event.target as HTMLAnchorElement) + by]?.focus();
  event.preventDefault();
}

/** Each action is listed under its keys, with spaces between. */
export function useKeys(actions: Record<string, (event: KeyboardEvent) => void>) {
  useLayoutEffect(() => {
    function press(event: KeyboardEvent) {
      if (event.ctrlKey || event.metaKey || event.altKey || isTaken(event)) return;
      const key = event.key === " " ? "Space" : event.key;
      const action = Object.entries(actions).find(([keys]) => keys.split(" ").includes(key))?.[1];
      if (!action) return;
      event.preventDefault();
      action(event);
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}

export const KeysDialog = ({ onClose }: { onClose(): void }) => (
  <Dialog title="Keys" onClose={onClose}>
    <dl class="keys">
      {HELP.map(([keys, meaning]) => (
        <>
          <dt>{keys.split(" ").map((key) => (key === "…" ? key : <kbd>{key}</kbd>))}</dt>
          <dd>{meaning}</dd>
        </>
      ))}
    </dl>
  </Dialog>
);
