// The latest messages as of the step.
import { type ComponentChild, h } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useAnswer } from "../api.ts";
import { DiffSize, DiffView } from "../code/diff.tsx";
import { Images } from "../code/file.tsx";
import { highlight } from "../code/highlight.tsx";
import { terminal } from "../code/terminal.tsx";
import type { At, Block, Markdown, Message, ToolUse } from "../models.ts";
import { Clipped, Failure, Folded } from "../parts.tsx";
import { route } from "../route.ts";

/** An edit of up to this many lines starts open. */
const SHORT_DIFF = 12;
/** What stays in view above the start of the step's own messages. */
const LEAD_PIXELS = 32;

export function Conversation({ at, messages, earlierPages }: { at: At; messages: Message[]; earlierPages: number }) {
  const scroller = useRef<HTMLDivElement>(null);
  const [moreWanted, setMoreWanted] = useState(0);
  const more = Math.min(moreWanted, earlierPages);

  // The tracks and the images arrive late and take room, so it is placed again unless the reader has scrolled.
  useLayoutEffect(() => {
    const list = scroller.current;
    if (!list) return;
    let placedAt = showOwn(list);
    const placeAgain = () => list.scrollTop === placedAt && (placedAt = showOwn(list));
    const sizes = new ResizeObserver(placeAgain);
    sizes.observe(list);
    list.addEventListener("load", placeAgain, true);
    return () => (sizes.disconnect(), list.removeEventListener("load", placeAgain, true));
  }, [at.step, at.branch]);

  if (messages.length === 0) return <p class="nothing">The state has no messages at this step.</p>;
  return (
    <div class="conversation scrolls" ref={scroller} tabIndex={0} role="log" aria-live="off" aria-label="Messages">
      {earlierPages > 0 && (
        <button
          type="button"
          class="earlier"
          aria-disabled={more === earlierPages}
          onClick={() => setMoreWanted(more + 1)}
        >
          {more < earlierPages ? "Show earlier messages" : "The conversation starts here"}
        </button>
      )}
      {Array.from({ length: more }, (_, place) => earlierPages - more + place).map((page) => (
        <EarlierPage key={page} at={at} page={page} />
      ))}
      <Messages at={at} messages={messages} />
    </div>
  );
}

/** What the step added ends at the bottom if it fits, and is else read from its start. Gives the position. */
function showOwn(list: HTMLElement) {
  const own = [...list.querySelectorAll<HTMLElement>(".current")];
  const [first, last] = [own[0], own.at(-1)];
  const end = last ? last.offsetTop + last.offsetHeight + LEAD_PIXELS - list.clientHeight : list.scrollHeight;
  list.scrollTo(0, Math.min(end, first ? first.offsetTop - LEAD_PIXELS : end));
  return list.scrollTop;
}

function EarlierPage({ at, page }: { at: At; page: number }) {
  const { data, error } = useAnswer("earlier", { ...at, page });
  const holder = useRef<HTMLDivElement>(null);
  // It comes in above the reader, who stays on the same line.
  useLayoutEffect(() => {
    if (data) holder.current?.parentElement?.scrollBy(0, holder.current.offsetHeight);
  }, [data === undefined]);
  return (
    <div class="page" ref={holder}>
      {data ? <Messages at={at} messages={data} /> : <Failure error={error} />}
    </div>
  );
}

function Messages({ at, messages }: { at: At; messages: Message[] }) {
  const { q } = route.use();
  return messages.map((message, place) => (
    <MessageView
      key={`${message.index}.${message.part}`}
      at={at}
      brief={message}
      find={message.isCurrent ? q : undefined}
      isRoleNew={message.role !== messages[place - 1]?.role}
    />
  ));
}

/** With `find` it is whole and unfolded, so that a match cannot be hidden. */
function MessageView(props: { at: At; brief: Message; find: string | undefined; isRoleNew: boolean }) {
  const { at, brief, find, isRoleNew } = props;
  const { index, part, role, isCurrent, isCut, hasImages } = brief;
  const [wantsAll, setWantsAll] = useState(false);
  // Most messages are the same from one step to the next, and are then neither asked for nor built again.
  const identity = JSON.stringify(brief.blocks);
  const place = useMemo(() => ({ ...at, index, part }), [identity]);
  const isWhole = wantsAll || find !== undefined;
  const answer = useAnswer("message", isWhole || hasImages ? { ...place, find } : undefined);
  const whole = answer.isCurrent ? answer.data : undefined;
  const shown = isWhole ? whole : undefined;
  const content = useMemo(
    () => (shown ?? brief).blocks.map((block) => <BlockView block={block} isCurrent={isCurrent} isSought={!!find} />),
    [shown, identity, isCurrent, !find],
  );
  return (
    <article class={`message ${isCurrent ? "current" : ""}`} data-role={role} aria-label={role}>
      <span class="role clipped">{isRoleNew && role}</span>
      <div>
        {content}
        {whole && hasImages && <Images images={whole.images} name="Image" />}
        {answer.isCurrent && <Failure error={answer.error} />}
        {isCut && !shown && (
          <button type="button" class="quiet show-all" onClick={() => setWantsAll(true)}>
            Show in full
          </button>
        )}
      </div>
    </article>
  );
}

function BlockView({ block, isCurrent, isSought }: { block: Block; isCurrent: boolean; isSought: boolean }) {
  if (block.type === "markdown") return <div class="markdown">{block.markdown.map(markdown)}</div>;
  if (block.type === "tool") {
    const isTelling = block.diff ? isCurrent || block.diff.rows.length <= SHORT_DIFF : isCurrent;
    return (
      <Folded class="tool" heading={<ToolHeading {...block} />} startsOpen={isTelling}>
        <ToolBody {...block} />
      </Folded>
    );
  }
  if (block.type !== "thinking") return <div class={block.type}>{terminal(block.text)}</div>;
  return (
    <Folded class="thinking" heading={<span class="aside">Thinking</span>} startsOpen={isSought}>
      <div class="note">{block.text}</div>
    </Folded>
  );
}

function markdown(node: Markdown): ComponentChild {
  if (typeof node === "string") return terminal(node);
  const { tag, children, href, start, language } = node;
  if (language) return <pre>{highlight(children.join(""), language)}</pre>;
  return h(
    tag,
    href ? { href, title: href, target: "_blank", rel: "noreferrer" } : { start },
    ...children.map(markdown),
  );
}

const ToolHeading = ({ name, subject, diff, result }: ToolUse) => (
  <>
    <b>{name}</b>
    <Clipped text={subject} />
    {diff && <DiffSize {...diff} />}
    {result?.isError ? (
      <span class="outcome removed">failed</span>
    ) : (
      <span class="outcome">{result ? "✓" : "called"}</span>
    )}
  </>
);

function ToolBody({ path, input, diff, result }: ToolUse) {
  const isFile = path !== null && !diff && !result?.isError && !result?.text.includes("\x1b");
  return (
    <>
      {input && <pre class="input">{terminal(input)}</pre>}
      {diff && <DiffView diff={diff} path={path} isFragment />}
      {result?.text && <pre class="result">{isFile ? highlight(result.text, path) : terminal(result.text)}</pre>}
    </>
  );
}
