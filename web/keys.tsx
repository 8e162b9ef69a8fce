import { useLayoutEffect } from "preact/hooks";
import { Dialog } from "./parts.tsx";

const HELP = [
  ["← h k", "One step back"],
  ["→ l j", "One step forward"],
  ["g Home", "The first step"],
  ["G End", "The latest step, following the run"],
  ["Space p", "Play or pause"],
  ["+ -", "Faster, slower"],
  ["1 2 3 4", "Conversation, state, files, compare"],
  ["b", "A new branch from this step"],
  ["w", "A new what-if scenario from this step"],
  ["/", "Search"],
  ["?", "These keys"],
] as const;

/** Whether the focused control has its own use for the key. */
function isTaken({ key, target }: KeyboardEvent) {
  const isIn = (selector: string) => target instanceof Element && target.closest(selector) !== null;
  if (isIn("dialog, select, textarea, input:not([type=range], [type=checkbox])")) return true;
  return key === " " && isIn("button, summary, [type=checkbox]");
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
          <dt>
            {keys.split(" ").map((key) => (
              <kbd>{key}</kbd>
            ))}
          </dt>
          <dd>{meaning}</dd>
        </>
      ))}
    </dl>
  </Dialog>
);
