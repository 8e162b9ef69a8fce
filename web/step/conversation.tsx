// The latest messages as of the step.
import { type ComponentChild, type ComponentChildren, h } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useAnswer } from "../api.ts";
import type { At, Block, Markdown, Message, ToolUse } from "../models.ts";
import { reveal } from "../parts.tsx";
import { DiffSize, DiffView } from "./diff.tsx";

/** An edit of up to this many lines starts open. */
const SHORT_DIFF = 12;

interface Props {
  at: At;
  messages: Message[];
  earlier: number;
  onEarlier(): void;
}

export function Conversation({ at, messages, earlier, onEarlier }: Props) {
  // The list is laid out from its end, so 0 is the bottom, and earlier messages come in without moving it.
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    scroller.current?.scrollTo(0, 0);
    // The result of one of many parallel calls can be far from the end.
    reveal([...(scroller.current?.querySelectorAll(".current") ?? [])].at(-1) ?? null);
  }, [at.step, at.branch]);
  if (messages.length === 0) return <p class="nothing">The state has no messages at this step.</p>;
  return (
    <div class="conversation" ref={scroller} tabIndex={0} role="log" aria-live="off" aria-label="Messages">
      <div>
        {earlier > 0 && (
          <button type="button" class="earlier" onClick={onEarlier}>
            Show earlier messages <span class="aside">{earlier.toLocaleString("en")}</span>
          </button>
        )}
        {messages.map((message, place) => (
          <MessageView
            key={`${message.index}.${message.part}`}
            at={at}
            brief={message}
            isRoleNew={message.role !== messages[place - 1]?.role}
          />
        ))}
      </div>
    </div>
  );
}

function MessageView({ at, brief, isRoleNew }: { at: At; brief: Message; isRoleNew: boolean }) {
  const [wantsAll, setWantsAll] = useState(false);
  const whole = useAnswer("message", wantsAll ? { ...at, index: brief.index, part: brief.part } : undefined);
  const { blocks } = whole.data ?? brief;
  // Most messages are the same from one step to the next.
  const content = useMemo(
    () => blocks.map((block) => <BlockView block={block} isCurrent={brief.isCurrent} />),
    [whole.data, JSON.stringify(brief)],
  );
  return (
    <article class={`message ${brief.isCurrent ? "current" : ""}`} data-role={brief.role} aria-label={brief.role}>
      <span class="role clipped">{isRoleNew && brief.role}</span>
      <div>
        {content}
        {brief.isCut && !whole.data && (
          <button type="button" class="quiet show-all" onClick={() => setWantsAll(true)}>
            Show in full
          </button>
        )}
      </div>
    </article>
  );
}

function BlockView({ block, isCurrent }: { block: Block; isCurrent: boolean }) {
  if (block.type === "text") return <div class="markdown">{block.markdown.map(markdown)}</div>;
  if (block.type === "tool") return <Tool {...block} isCurrent={isCurrent} />;
  if (block.type !== "thinking") return <div class={block.type}>{block.text}</div>;
  return (
    <Folded class="thinking" heading={<span class="aside">Thinking</span>} startsOpen={false}>
      <div class="note">{block.text}</div>
    </Folded>
  );
}

function markdown(node: Markdown): ComponentChild {
  if (typeof node === "string") return node;
  const { tag, children, href, start } = node;
  return h(
    tag,
    href ? { href, title: href, target: "_blank", rel: "noreferrer" } : { start },
    ...children.map(markdown),
  );
}

function Tool({ name, subject, input, diff, result, isCurrent }: ToolUse & { isCurrent: boolean }) {
  const startsOpen = diff ? isCurrent || diff.rows.length <= SHORT_DIFF : isCurrent && result !== null;
  const heading = (
    <>
      <b>{name}</b>
      <span class="clipped">{subject}</span>
      {diff && <DiffSize diff={diff} />}
      {result?.isError ? (
        <span class="outcome removed">failed</span>
      ) : (
        <span class="outcome">{result ? "✓" : "called"}</span>
      )}
    </>
  );
  return (
    <Folded class="tool" heading={heading} startsOpen={startsOpen}>
      {input && <pre class="input">{input}</pre>}
      {diff && <DiffView diff={diff} isFragment />}
      {result?.text && (!diff || result.isError) && <pre class={result.isError ? "removed" : ""}>{result.text}</pre>}
    </Folded>
  );
}

/** Follows `startsOpen` until the reader chooses. What is folded is not built. */
function Folded(props: {
  class: string;
  heading: ComponentChildren;
  startsOpen: boolean;
  children: ComponentChildren;
}) {
  const [choice, setChoice] = useState<boolean>();
  const isOpen = choice ?? props.startsOpen;
  return (
    <details class={props.class} open={isOpen}>
      <summary onClick={(event) => (event.preventDefault(), setChoice(!isOpen))}>{props.heading}</summary>
      {isOpen && props.children}
    </details>
  );
}
