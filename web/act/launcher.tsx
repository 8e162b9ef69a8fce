// Running a scenario that was only created: it asks for what is missing, so that its command has no placeholder.
import { useState } from "preact/hooks";
import { useAction, useAnswer } from "../api.ts";
import type { Run } from "../models.ts";
import { closeDialog, Command, Failure } from "../parts.tsx";
import { go } from "../route.ts";

const ASKS = {
  decision: ["What to tell the agent", "It goes to the model as you type it"],
  program: ["The program that goes on from here", "Such as: node flow.mjs"],
};

export function Launcher({ session, name, run }: { session: string; name: string; run: Run }) {
  const [given, setGiven] = useState("");
  const { data, error, isCurrent } = useAnswer("launch", { session, name, given });
  const start = useAction("run-scenario");
  if (!data) return <Failure error={error} />;

  async function runIt() {
    if ((await start.send({ session, name, given })) === undefined) return;
    closeDialog();
    go({ tab: "compare", a: undefined, b: name });
  }

  const [question, example] = data.lacks ? ASKS[data.lacks] : [];
  const mayRun = run.hasControl && data.lacks !== "program";
  return (
    <div class="stack" aria-busy={!isCurrent}>
      {question && (
        <label>
          {question}
          <input value={given} placeholder={example} onInput={(event) => setGiven(event.currentTarget.value)} />
        </label>
      )}
      {data.usesCurrentFiles && <p class="modified">That step has no saved files, so it starts from today's.</p>}
      {data.usesRebuiltFiles && (
        <p class="modified">It starts from files rebuilt from the transcript, which may be wrong.</p>
      )}
      {data.check ? (
        <p>
          It is judged by <code>{data.check}</code>.
        </p>
      ) : (
        <p class="aside">
          No check judges it. Set <code>timeTravel.check</code> in the config, or give <code>--check</code> to{" "}
          <code>{mayRun ? "retread ui" : "retread whatif"}</code>.
        </p>
      )}
      {data.command && <p>{mayRun ? "Run it here, or in a terminal:" : "To run it:"}</p>}
      {data.command && <Command text={data.command} />}
      <Failure error={start.error} />
      {mayRun && (
        <button type="button" class="primary" disabled={!data.command || start.isBusy} onClick={runIt}>
          Run
        </button>
      )}
    </div>
  );
}
