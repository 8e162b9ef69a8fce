// Creating a branch or a scenario.
import { useState } from "preact/hooks";
import { useAction } from "../api.ts";
import type { At, Branched, Run } from "../models.ts";
import { Command, Dialog, Failure, focus } from "../parts.tsx";
import { go, LATEST } from "../route.ts";
import { Launcher } from "./launcher.tsx";

export interface Fork {
  kind: "branch" | "scenario";
  at: At;
}

export function ForkDialog({ kind, at, run, onClose }: Fork & { run: Run; onClose(): void }) {
  const { send, error, isBusy } = useAction(kind);
  const [created, setCreated] = useState<Branched | string>();

  async function create(event: SubmitEvent) {
    event.preventDefault();
    const made = await send({ ...at, ...Object.fromEntries(new FormData(event.target as HTMLFormElement)) });
    if (made !== undefined) setCreated(made);
    if (typeof made === "object") go({ branch: made.branch, step: LATEST });
  }

  return (
    <Dialog title={`New ${kind} from step ${at.step + 1}`} onClose={onClose}>
      {created === undefined ? (
        <form class="stack" onSubmit={create}>
          <label>
            Name <input name="name" required autocomplete="off" />
          </label>
          {kind === "scenario" && (
            <label>
              {run.canForkAgent ? "What to tell the agent" : "What to decide instead"}
              <textarea name="decision" rows={3} required={run.canForkAgent} />
            </label>
          )}
          {kind === "scenario" && <p class="aside">It runs in a copy of the project, and leaves your files alone.</p>}
          <Failure error={error} />
          <button class="primary" aria-disabled={isBusy}>
            Create
          </button>
        </form>
      ) : (
        <div class="stack">
          <p role="status" tabIndex={-1} ref={focus}>
            Created <b>{typeof created === "string" ? created : created.branch}</b>.
            {typeof created === "object" && " To go to it in a terminal:"}
          </p>
          {typeof created === "string" ? (
            <Launcher session={at.session} name={created} run={run} />
          ) : (
            <Command text={created.command} />
          )}
        </div>
      )}
    </Dialog>
  );
}
