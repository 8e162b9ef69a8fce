// Small pieces that the whole page uses.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Row } from "./models.ts";
import { addressOf, go, type Route } from "./route.ts";

const ICONS = {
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
    <span class="clipped">{row.summary}</span>
  </>
);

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
      <code>{text}</code>
      <button type="button" onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}>
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

/** Scrolls no further than it takes to see the element. */
export const reveal = (item: Element | null) => item?.scrollIntoView({ block: "nearest" });

const showModal = (dialog: HTMLDialogElement | null) => void dialog?.showModal();

/** Closing through the element gives the focus back to where it was. */
export const closeDialog = () => document.querySelector("dialog")?.close();

export const Dialog = (props: { title: string; onClose(): void; children: ComponentChildren }) => (
  <dialog ref={showModal} aria-label={props.title} onClose={props.onClose}>
    <h2>{props.title}</h2>
    {props.children}
    <IconButton icon="close" label="Close" onClick={closeDialog} />
  </dialog>
);
