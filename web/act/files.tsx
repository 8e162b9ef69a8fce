// Restoring, reverting or adopting: what it would change, the command for it, and the way back.
import { useState } from "preact/hooks";
import { useAction, useAnswer } from "../api.ts";
import { Printed } from "../code/terminal.tsx";
import type { Changed, Run } from "../models.ts";
import { closeDialog, Command, Dialog, Failure, focus } from "../parts.tsx";

export type FilesAct = { kind: "files"; checkpoint: string } & (
  | { verb: "restore" | "revert"; step: number }
  | { verb: "adopt"; name: string }
);

const WORDS = {
  restore: ["Restore", "Puts the files back as they were at this step."],
  revert: ["Revert", "Undoes what this step did to the files, and keeps what later steps did."],
  adopt: ["Adopt", "Makes the scenario's files yours."],
};

export function FilesDialog(props: FilesAct & { session: string; run: Run; onClose(): void }) {
  const { session, checkpoint, run } = props;
  const [options, setOptions] = useState({ merge: false, git: false, likely: false });
  const [done, setDone] = useState<Changed & { isUndone?: boolean }>();
  // Each that fails is followed by a new preview.
  const [attempts, setAttempts] = useState(0);
  const act = { session, checkpoint, verb: props.verb === "revert" ? "revert" : "restore", ...options };
  const preview = useAnswer("preview", done ? undefined : { ...act, attempts });
  const change = useAction("change-files");
  const [label, meaning] = WORDS[props.verb];

  async function carryOut() {
    setDone(await change.send({ ...act, previewed: preview.data?.report }));
    setAttempts(attempts + 1);
  }
  async function undo() {
    const undone = await change.send({ session, checkpoint: done?.undo, verb: "restore" });
    if (undone) setDone({ ...undone, isUndone: true });
  }
  const option = (name: keyof typeof options, text: string) => (
    <label class="choice">
      <input
        type="checkbox"
        checked={options[name]}
        onChange={() => setOptions({ ...options, [name]: !options[name] })}
      />
      {text}
    </label>
  );

  const plan = preview.data;
  return (
    <Dialog title={`${label} ${"name" in props ? props.name : `step ${props.step + 1}`}`} onClose={props.onClose}>
      {done ? (
        <div class="stack">
          <p role="status">{done.isUndone ? "Undone." : "Done."}</p>
          <Printed text={done.report} label="What changed" />
          <Failure error={change.error} />
          <div class="buttons">
            {done.undo && !done.isUndone && (
              <button type="button" aria-disabled={change.isBusy} onClick={undo}>
                Undo
              </button>
            )}
            <button type="button" class="primary" ref={focus} onClick={closeDialog}>
              Done
            </button>
          </div>
        </div>
      ) : (
        <div class="stack" aria-busy={!preview.isCurrent}>
          <p>{meaning} Whatever it replaces is saved first.</p>
          {props.verb === "adopt" && option("merge", "Bring in only its changes, and keep my other work")}
          {(plan?.canMoveGit || options.git) && option("git", "Also move the git branch")}
          {(plan?.hasLikelyFiles || options.likely) &&
            option(
              "likely",
              props.verb === "revert" ? "Also take back what may be mine" : "Also write the files that are only likely",
            )}
          <Failure error={preview.error ?? change.error} />
          {plan && <Printed text={plan.report} label="Preview" />}
          {plan && !plan.isEmpty && (
            <>
              <p>{run.hasControl ? "The same in a terminal:" : "To do it, run:"}</p>
              <Command text={plan.command} />
              <p>To go back afterwards:</p>
              <Command text={plan.undoCommand} />
              {run.hasControl ? (
                <button type="button" class="primary" disabled={change.isBusy || !preview.isCurrent} onClick={carryOut}>
                  {label} now
                </button>
              ) : (
                <p class="aside">
                  With <code>retread ui --control</code>, this page does it for you.
                </p>
              )}
            </>
          )}
        </div>
      )}
    </Dialog>
  );
}
