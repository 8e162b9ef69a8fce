// Small pieces that the whole page uses.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { terminal } from "./code/terminal.tsx";
import type { Row } from "./models.ts";
import { addressOf, go, type Route } from "./route.ts";
import { signal } from "./signal.ts";

/** In a narrow window, the list of steps or results lies over the page while it is open. */
export const isSideOpen = signal(false);

const ICONS = {
  logo: "M7.5 4.5L4 8l3.5 3.5M11.5 4.5L8 8l3.5 3.5",
  list: "M2.5 4h11M2.5 8h11M2.5 12h11",
  fold: "M5 2.5l3 3 3-3M5 13.5l3-3 3 3M3 8h10",
  first: "M4 3.5v9M12 3.5L7.5 8l4.5 4.5",
  back: "M10 3.5L5.5 8l4.5 4.5",
  forward: "M6 3.5L10.5 8 6 12.5",
  last: "M12 3.5v9M4 3.5L8.5 8 4 12.5",
  play: "M5 3.2v9.6L12.6 8z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  close: "M4 4l8 8M12 4l-8 8",
  search: "M10.5 10.5l3 3M11.5 7.2a4.3 4.3 0 11-8.6 0 4.3 4.3 0 018.6 0z",
  theme: "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zv11M10 4v8M12 5.5v5",
  keys: "M1.8 4h12.4v8H1.8zM5 9.7h6M4.5 6.7h0M6.8 6.7h0M9.2 6.7h0M11.5 6.7h0",
  settings: "M2.5 5h6M11.5 5h2M2.5 11h2M7.5 11h6M10 3.2v3.6M6 9.2v3.6",
  branch: "M4.5 2.5v11M4.5 10.5c0-3.5 7-1.5 7-6.5v-1.5",
  out: "M5 11l6-6M6 5h5v5",
};

export const Icon = ({ name }: { name: keyof typeof ICONS }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={ICONS[name]} />
  </svg>
);

interface IconButtonProps {
  icon: keyof typeof ICONS;
  label: string;
  shortcut?: string;
  isPressed?: boolean;
  onClick(): void;
}

export const IconButton = ({ icon, label, shortcut, isPressed, onClick }: IconButtonProps) => (
  <button
    type="button"
    class="square"
    aria-label={label}
    aria-pressed={isPressed}
    title={shortcut ? `${label} (${shortcut})` : label}
    onClick={onClick}
  >
    <Icon name={icon} />
  </button>
);

interface LinkProps {
  to: Route;
  children: ComponentChildren;
  class?: string;
  title?: string;
  isCurrent?: boolean;
  tabIndex?: number;
  style?: Record<string, string | number>;
  onFollow?(): void;
}

export function Link({ to, isCurrent, onFollow, ...rest }: LinkProps) {
  function follow(event: MouseEvent) {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    onFollow?.();
    go(to);
  }
  return <a {...rest} href={addressOf(to)} aria-current={isCurrent || undefined} onClick={follow} />;
}

/** A checkpoint's number, its mark and its summary. */
export const RowLabel = ({ row }: { row: Row }) => (
  <>
    <span class="number">{row.index + 1}</span>
    <span class={`sign ${row.mark ?? ""}`} role={row.mark ? "img" : undefined} aria-label={row.mark ?? undefined} />
    <Clipped text={row.summary} />
  </>
);

/** One line. A path, alone or after a tool's name, gives up its folders before its file's name. */
export function Clipped({ text }: { text: string }) {
  const [, folders, name] = /^((?:\S+ )?\S+)(\/[^/\s]+(?: ✓| failed)?)$/.exec(text) ?? [];
  if (!name) return <span class="clipped">{terminal(text)}</span>;
  return (
    <span class="clipped path">
      <span class="clipped">{folders}</span>
      <span class="clipped">{name}</span>
    </span>
  );
}

/** Follows `startsOpen` until the reader chooses. What is folded is not built. */
export function Folded(props: {
  class: string;
  heading: ComponentChildren;
  startsOpen: boolean;
  children: ComponentChildren;
}) {
  const [choice, setChoice] = useState<{ isOpen: boolean; against: boolean }>();
  const isOpen = choice?.against === props.startsOpen ? choice.isOpen : props.startsOpen;
  return (
    <details class={props.class} open={isOpen}>
      <summary onClick={(event) => (event.preventDefault(), setChoice({ isOpen: !isOpen, against: props.startsOpen }))}>
        {props.heading}
      </summary>
      {isOpen && props.children}
    </details>
  );
}

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const Failure = ({ error }: { error: string | undefined }) =>
  error ? (
    <p class="failure" role="alert">
      {error}
    </p>
  ) : null;

export const Omitted = ({ count, noun }: { count: number; noun: string }) =>
  count > 0 ? <p class="omitted">{`… and ${count.toLocaleString("en")} more ${noun}`}</p> : null;

export function Command({ text }: { text: string }) {
  const [copied, setCopied] = useState<string>();
  return (
    <div class="command">
      <code>{text.split(/( +)/).map((word, place) => (place % 2 ? word : <span>{word}</span>))}</code>
      <button type="button" onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}>
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

/** Scrolls no further than it takes to see the element. */
export const reveal = (item: Element | null) => item?.scrollIntoView({ block: "nearest" });

/** Closing through the element gives the focus back to where it was. */
export const closeDialog = () => document.querySelector("dialog")?.close();

export const focus = (control: HTMLElement | null) => control?.focus();

export function Dialog(props: { title: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  // The `close` event comes a frame late, by when a key may have asked for the next dialog.
  useLayoutEffect(() => {
    const observer = new MutationObserver(() => dialog.current?.open || props.onClose());
    dialog.current?.showModal();
    observer.observe(dialog.current!, { attributeFilter: ["open"] });
    return () => observer.disconnect();
  }, []);
  return (
    <dialog ref={dialog} aria-label={props.title}>
      <h2>{props.title}</h2>
      {props.children}
      <IconButton icon="close" label="Close" onClick={closeDialog} />
    </dialog>
  );
}
