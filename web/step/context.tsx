// What the model was given for the reply at or before the step, and what took the room.
import { useState } from "preact/hooks";
import { useAnswer } from "../api.ts";
import { moveFocus } from "../keys.tsx";
import type { At, ContextSource } from "../models.ts";
import { Clipped, counted, Failure, Link, Omitted } from "../parts.tsx";
import { atStep } from "../route.ts";

const number = (amount: number) => amount.toLocaleString("en");
const percent = (share: number) => (share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

export function ContextView({ at }: { at: At }) {
  const [isInOrder, setInOrder] = useState(false);
  const { data, error } = useAnswer("context", { ...at, isInOrder });
  if (data === null) return <p class="nothing">No model had replied by this step.</p>;
  if (!data) return <Failure error={error} />;
  const { reply, model, tokens, window, shares, sources, messages } = data;
  const size = tokens === null ? "" : `, ${number(tokens)} tokens`;
  const room = tokens && window ? `: ${percent(tokens / window)} of its window of ${number(window)}` : "";
  return (
    <div class="overview scrolls" tabIndex={0} role="group" aria-label="Context">
      <section>
        <h3>
          For its reply at step {reply + 1}, {model ?? "the model"} was given {counted(messages, "message")}
          {size}
          {room}
        </h3>
        <p class="aside">The parts are estimated from the lengths of their texts.</p>
        <dl class="shares">
          {shares.map(({ kind, tokens, share }) => (
            <div>
              <dt class="clipped" title={kind}>
                {kind}
              </dt>
              <dd>
                <span class="meter" style={{ "--share": share }} />
                <span class="figure">{percent(share)}</span>
                <span class="aside figure">{number(tokens)}</span>
              </dd>
            </div>
          ))}
        </dl>
      </section>
      <section>
        <h3>
          Messages
          <span class="group">
            {[false, true].map((value) => (
              <button type="button" aria-pressed={value === isInOrder} onClick={() => setInOrder(value)}>
                {value ? "In order" : "Largest"}
              </button>
            ))}
          </span>
        </h3>
        {isInOrder && <Omitted count={messages - sources.length} noun="before these" />}
        <Sources sources={sources} />
        {!isInOrder && <Omitted count={messages - sources.length} noun="that are smaller" />}
      </section>
    </div>
  );
}

const Sources = ({ sources }: { sources: ContextSource[] }) => (
  <div class="sources" onKeyDown={moveFocus}>
    {sources.map(({ index, label, tokens }, place) => (
      <Link class="row" to={{ ...atStep(index), tab: "conversation" }} tabIndex={place === 0 ? 0 : -1}>
        <span class="aside figure">#{index + 1}</span>
        <Clipped text={label} />
        <span class="aside figure">{number(tokens)}</span>
      </Link>
    ))}
  </div>
);
