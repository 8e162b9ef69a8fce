// Creating a branch or a scenario. The page runs nothing: it gives the command to copy.
import { useState } from "preact/hooks";
import { send } from "../api.ts";
import type { At, Forked } from "../models.ts";
import { closeDialog, Command, Dialog, Failure } from "../parts.tsx";
import { go, LATEST } from "../route.ts";

export type ForkKind = "branch" | "scenario";

export function ForkDialog({ kind, at, onClose }: { kind: ForkKind; at: At; onClose(): void }) {
  const [created, setCreated] = useState<Forked>();
  const [error, setError] = useState<string>();

  async function create(event: SubmitEvent) {
    event.preventDefault();
    try {
      const forked = await send(kind, { ...at, ...Object.fromEntries(new FormData(event.target as HTMLFormElement)) });
      setCreated(forked);
      if (kind === "branch") go({ branch: forked.branch, step: LATEST });
    } catch (error) {
      setError((error as Error).message);
    }
  }

  return (
    <Dialog title={`New ${kind} from step ${at.step + 1}`} onClose={onClose}>
      {created ? (
        <Created {...created} kind={kind} />
      ) : (
        <form onSubmit={create}>
          <label>
            Name <input name="name" required autocomplete="off" />
          </label>
          {kind === "scenario" && (
            <label>
              Decision <textarea name="decision" rows={3} placeholder="What to do instead" />
            </label>
          )}
          <Failure error={error} />
          <button class="primary">Create</button>
        </form>
      )}
    </Dialog>
  );
}

const focus = (button: HTMLElement | null) => button?.focus();

const Created = ({ branch, command, kind }: Forked & { kind: ForkKind }) => (
  <div class="created">
    <p role="status">
      Created <b>{branch}</b>. {kind === "branch" ? "To go to it in a terminal:" : "To run it:"}
    </p>
    <Command text={command} />
    <button type="button" class="primary" ref={focus} onClick={closeDialog}>
      Done
    </button>
  </div>
);
