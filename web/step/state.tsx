// The state as a tree with the step's changes marked, and the history of one value.
import { useLayoutEffect } from "preact/hooks";
import { useAnswer } from "../api.ts";
import type { At, TreeNode, TreeRow } from "../models.ts";
import { Failure, Icon, IconButton, Link, Omitted, reveal, RowLabel } from "../parts.tsx";
import { atStep, go, route } from "../route.ts";

/** `null` closes the node. */
type OnFold = (pointer: string, children: [number, number][] | null) => void;

export function State({ at, rows, changes, onFold }: { at: At; rows: TreeRow[]; changes: string; onFold: OnFold }) {
  const { pointer } = route.use();
  // While the reader follows one value's history, the tree stays where it is.
  useLayoutEffect(() => {
    if (pointer === undefined) reveal(document.querySelector(".node[data-change=added], .node:has(del)"));
  }, [at.step]);
  return (
    <div class="split">
      <div class="tree scrolls" tabIndex={0} role="group" aria-label="State">
        <p class="aside">{changes} in this step. Choose a value for its history.</p>
        {rows.map((row) =>
          row.type === "node" ? (
            <Node
              key={row.change === "removed" ? undefined : row.pointer}
              node={row}
              isChosen={row.pointer === pointer}
              onFold={onFold}
            />
          ) : (
            <div class="node" style={{ "--depth": row.depth }}>
              <button type="button" class="quiet more" onClick={() => onFold(row.pointer, [row.next])}>
                {row.text}
              </button>
            </div>
          ),
        )}
      </div>
      {pointer !== undefined && <History at={at} pointer={pointer} />}
    </div>
  );
}

function Node({ node, isChosen, onFold }: { node: TreeNode; isChosen: boolean; onFold: OnFold }) {
  const { pointer, depth, name, kind, text, before, change, isOpen } = node;
  const toggle = () => onFold(pointer, isOpen ? null : []);
  return (
    <div class="node" data-change={change} style={{ "--depth": depth }}>
      {isOpen !== null && (
        <button
          type="button"
          class="twisty"
          aria-label={isOpen ? "Collapse" : "Expand"}
          title={pointer}
          aria-expanded={isOpen}
          onClick={toggle}
        >
          <Icon name="forward" />
        </button>
      )}
      <Link to={{ pointer }} isCurrent={isChosen} onFollow={() => isOpen === false && toggle()}>
        <span class="key">{name}</span>
        {before !== null && <del class="clipped">{before}</del>}
        <span class={`clipped value-${kind}`}>{text}</span>
        {change && change !== "inside-added" && <span class="change">{change}</span>}
      </Link>
    </div>
  );
}

function History({ at, pointer }: { at: At; pointer: string }) {
  const { data, error } = useAnswer("history", { ...at, pointer });
  return (
    <aside class="history" aria-label="History">
      <h3>
        History <code class="clipped">{pointer || "the whole state"}</code>
        <IconButton icon="close" label="Close the history" onClick={() => go({ pointer: undefined })} />
      </h3>
      <Failure error={error} />
      {data?.value && (
        <pre tabIndex={0} role="group" aria-label="Value">
          {data.value}
        </pre>
      )}
      <ol>
        {data?.changes.map((change) => (
          <li key={change.index} ref={change.isInEffect ? reveal : null}>
            <Link to={atStep(change.index)} isCurrent={change.isInEffect}>
              <span class="row">
                <RowLabel row={change} />
              </span>
              <span class="excerpt">{change.value ?? "removed"}</span>
            </Link>
          </li>
        ))}
      </ol>
      {data && <Omitted count={data.total - data.changes.length} noun="changes, further from this step" />}
    </aside>
  );
}
