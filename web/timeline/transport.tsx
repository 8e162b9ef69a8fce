// The replay's controls and its clock. The server says how long to stay on a step, and where a replay may pause.
import { useLayoutEffect, useState } from "preact/hooks";
import { openDialog, useIsDialogOpen } from "../act/dialogs.tsx";
import { type Answer, isExported } from "../api.ts";
import { useKeys } from "../keys.tsx";
import type { At, ReplaySettings, Run, Step, Stops } from "../models.ts";
import { Icon, IconButton, isSideOpen } from "../parts.tsx";
import { atStep, go, indexOf, LATEST, route, stepName } from "../route.ts";
import { keptSignal } from "../signal.ts";

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8, 16, 64];
const OPTIONS = [
  ["pauseOnDecision", "Stop at decisions"],
  ["pauseOnError", "Stop at errors"],
  ["recorded", "Use the run's own timing"],
] as const;

/** What the reader has changed of the config's settings. */
const chosen = keptSignal<Partial<ReplaySettings>>("replay", {});
const choose = (change: Partial<ReplaySettings>) => chosen.set({ ...chosen.get(), ...change });

function reasonToPause({ halt }: Step, settings: ReplaySettings) {
  if (halt === "paused_on_decision" && settings.pauseOnDecision) return "Paused on a decision";
  if (halt === "paused_on_error" && settings.pauseOnError) return "Paused on an error";
}

/** It names every step by its number, so that a run which grows meanwhile cannot make it skip any. */
function usePlayer(total: number, step: Answer<Step>, settings: ReplaySettings) {
  // Playing does not halt on the step that it starts from.
  const [playingFrom, setPlayingFrom] = useState<number>();
  const [note, setNote] = useState<{ step: number; text: string }>();
  const shown = step.isCurrent ? step.data : undefined;
  const mustStop = useIsDialogOpen() || step.error !== undefined;
  const pause = () => setPlayingFrom(undefined);

  useLayoutEffect(() => {
    if (mustStop) return pause();
    if (playingFrom === undefined || !shown) return;
    const reason = shown.index !== playingFrom && reasonToPause(shown, settings);
    if (reason) setNote({ step: shown.index, text: reason });
    if (reason || shown.index >= total - 1) return pause();
    const delay = shown.delays[settings.recorded ? 1 : 0] / settings.speed;
    const timer = setTimeout(() => go(atStep(shown.index + 1), "series"), delay);
    return () => clearTimeout(timer);
  }, [playingFrom, shown, mustStop, settings.speed]);

  function play(from: number) {
    go(atStep(from), "series");
    setPlayingFrom(from);
  }
  return { isPlaying: playingFrom !== undefined, play, pause, note, setNote };
}

export function Transport(props: { at: At; run: Run; stops: Stops; step: Answer<Step> }) {
  const { at, run, stops } = props;
  const { total } = run;
  const settings = { ...run.replay, ...chosen.use() };
  const { isPlaying, play, pause, note, setNote } = usePlayer(total, props.step, settings);
  const speeds = [...new Set([...SPEEDS, settings.speed])].sort((a, b) => a - b);
  const isFollowing = route.use().step === LATEST;

  // From the route, which is ahead of `at` when keys come faster than frames.
  const position = () => Math.min(indexOf(route.get()) ?? Infinity, total - 1);
  const jump = (index: number | null, manner?: "series") => (pause(), go(atStep(index), manner));
  const move = (by: number) => jump(Math.max(0, Math.min(position() + by, total - 1)), "series");
  const start = () => play(position() < total - 1 ? position() : 0);
  const shiftSpeed = (by: number) => choose({ speed: speeds[speeds.indexOf(settings.speed) + by] ?? settings.speed });
  const fork = (kind: "branch" | "scenario") => () => openDialog({ kind, at: { ...at, step: position() } });
  const seek = (noun: keyof Stops, isForward: boolean) => () => {
    const [from, steps] = [position(), stops[noun]];
    const found = isForward ? steps?.find((step) => step > from) : steps?.findLast((step) => step < from);
    if (found !== undefined) jump(found, "series");
    else if (steps) setNote({ step: from, text: `No ${isForward ? "later" : "earlier"} ${noun}` });
  };
  useKeys({
    "ArrowLeft h k": () => move(-1),
    "ArrowRight l j": () => move(1),
    "Home g": () => jump(0),
    "End G": () => jump(null),
    e: seek("error", true),
    E: seek("error", false),
    "]": seek("prompt", true),
    "[": seek("prompt", false),
    s: seek("signal", true),
    S: seek("signal", false),
    "Space p": isPlaying ? pause : start,
    "+ =": () => shiftSpeed(1),
    "-": () => shiftSpeed(-1),
    b: fork("branch"),
    w: fork("scenario"),
  });

  return (
    <div class="transport">
      <button type="button" class="if-narrow" onClick={() => isSideOpen.set(true)}>
        <Icon name="list" /> {route.get().q ? "Results" : "Steps"}
      </button>
      <div class="group">
        <IconButton icon="first" label="First" shortcut="g" onClick={() => jump(0)} />
        <IconButton icon="back" label="Back" shortcut="←" onClick={() => move(-1)} />
        <IconButton icon="forward" label="Forward" shortcut="→" onClick={() => move(1)} />
        <IconButton icon="last" label="Last" shortcut="G" onClick={() => jump(null)} />
      </div>
      <div class="group">
        <IconButton icon="play" label="Play" shortcut="Space" isPressed={isPlaying} onClick={start} />
        <IconButton icon="pause" label="Pause" shortcut="Space" onClick={pause} />
        <select
          aria-label="Speed"
          value={settings.speed}
          onChange={(event) => choose({ speed: Number(event.currentTarget.value) })}
        >
          {speeds.map((speed) => (
            <option value={speed}>{speed}×</option>
          ))}
        </select>
        <button type="button" class="square" aria-label="Options" title="Options" popovertarget="options">
          <Icon name="settings" />
        </button>
      </div>
      <div id="options" popover="auto">
        {OPTIONS.map(([name, label]) => (
          <label class="choice">
            <input type="checkbox" checked={settings[name]} onChange={() => choose({ [name]: !settings[name] })} />
            {label}
          </label>
        ))}
      </div>
      <span class="position">{`${at.step + 1} / ${total}`}</span>
      <button
        type="button"
        class="follow"
        hidden={isExported}
        aria-pressed={isFollowing}
        title="Go to each new step as it is saved (G)"
        onClick={() => (pause(), go({ step: stepName(isFollowing ? at.step : null) }))}
      >
        {isFollowing ? "Following" : "Follow"}
      </button>
      <span class="status clipped" role="status">
        {isPlaying ? "Playing" : note?.step === at.step && note.text}
      </span>
      <div class="group" hidden={isExported}>
        <button type="button" aria-label="New branch" title="From this step (b)" onClick={fork("branch")}>
          <Icon name="branch" /> <span class="if-wide">New branch</span>
        </button>
        <button type="button" title="From this step (w)" onClick={fork("scenario")}>
          New scenario
        </button>
      </div>
    </div>
  );
}
