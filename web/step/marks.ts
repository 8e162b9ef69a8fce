// Marks what was searched for, wherever the open tab shows it, and brings the step's own match into view.
import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";

const MOST_MARKS = 500;
/** Where a match belongs to the selected step. */
const OWN = ".current > div, .content, .history pre, .node [aria-current]";

/** As in `retread search`, a text in lower case matches any case. */
const patternOf = (text: string) =>
  new RegExp(
    text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s*"),
    text === text.toLowerCase() ? "gi" : "g",
  );

/** A match may span elements, as in highlighted code. */
function rangesIn(root: Element, pattern: RegExp) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes: { node: Node; start: number }[] = [];
  let text = "";
  for (let node; (node = walker.nextNode());) {
    if (node.parentElement?.matches(".line-number, .diff-sign")) continue;
    nodes.push({ node, start: text.length });
    text += node.textContent;
  }
  return [...text.matchAll(pattern)].slice(0, MOST_MARKS).map(({ index, 0: { length } }) => {
    const [first, last] = [index, index + length - 1].map((offset) => nodes.findLast(({ start }) => start <= offset)!);
    const range = new Range();
    range.setStart(first!.node, index - first!.start);
    range.setEnd(last!.node, index + length - last!.start);
    return range;
  });
}

function center(range: Range, root: Element) {
  for (let box = range.startContainer.parentElement; box && box !== root; box = box.parentElement) {
    const [match, { top, height }] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    if (box.scrollHeight > box.clientHeight) box.scrollTop += match.top - top - height / 2;
  }
}

/** The match is brought into view again when `place` changes, and until the reader does something in the tab. */
export function useMarks(panel: RefObject<HTMLElement | null>, text: string | undefined, place: string) {
  useLayoutEffect(() => {
    const root = panel.current;
    if (!root || !text?.trim()) return;
    const reader = new AbortController();
    for (const name of ["wheel", "pointerdown", "keydown"]) {
      root.addEventListener(name, () => reader.abort(), { signal: reader.signal });
    }
    let centered: string | undefined;
    function mark() {
      const [own, all] = [[...root!.querySelectorAll(OWN)], [root!]].map((parts) =>
        parts.flatMap((part) => rangesIn(part, patternOf(text!.trim()))),
      ) as [Range[], Range[]];
      CSS.highlights.set("found", new Highlight(...own, ...all));
      // A heading is one line, which may be cut before the match.
      const best = own.find((range) => !range.startContainer.parentElement?.closest(".clipped")) ?? own[0];
      const where = best?.startContainer.textContent ?? undefined;
      if (best && where !== centered && !reader.signal.aborted) center(best, root!);
      centered = where;
    }
    const observer = new MutationObserver(mark);
    observer.observe(root, { subtree: true, childList: true, characterData: true });
    // The tracks arrive late, and take some of the tab's height.
    const sizes = new ResizeObserver(() => ((centered = undefined), mark()));
    sizes.observe(root);
    return () => (observer.disconnect(), sizes.disconnect(), reader.abort(), void CSS.highlights.delete("found"));
  }, [text, place]);
}
