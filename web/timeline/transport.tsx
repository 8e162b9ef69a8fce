// The replay's controls and its clock. The server says how long to stay on a step, and where to pause.
import { useLayoutEffect, useState } from "preact/hooks";
import type { Answer } from "../api.ts";
import { useKeys } from "../keys.tsx";
import type { At, ReplaySettings, Step } from "../models.ts";
import { Icon, IconButton } from "../parts.tsx";
import { go, indexOf, route, stepName } from "../route.ts";
import { ForkDialog, type ForkKind } from "./fork.tsx";

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8, 16, 64];
const HALTS = {
  paused_on_decision: "Paused on a decision",
  paused_on_error: "Paused on an error",
  paused_on_breakpoint: "Paused on a breakpoint",
};
const OPTIONS = [
  ["pauseOnDecision", "Stop at decisions"],
  ["pauseOnError", "Stop at errors"],
  ["recorded", "Use the run's own timing"],
] as const;

/** On the last step, the page follows the run. */
export const moveTo = (index: number, total: number, replace = false) =>
  go({ step: stepName(index >= total - 1 ? null : Math.max(0, index)) }, { replace });

interface Props {
  at: At;
  total: number;
  step: Answer<Step>;
  settings: ReplaySettings;
  onSettings(settings: ReplaySettings): void;
}

function usePlayer({ at, total, step }: Props) {
  // Playing does not halt on the step that it starts from.
  const [playingFrom, setPlayingFrom] = useState<number>();
  const [halted, setHalted] = useState<Step>();
  const shown = step.isCurrent ? step.data : undefined;
  const pause = () => setPlayingFrom(undefined);

  useLayoutEffect(() => {
    if (playingFrom === undefined || !shown) return;
    if (shown.index >= total - 1) return pause();
    if (shown.halt && shown.index !== playingFrom) {
      setHalted(shown);
      return pause();
    }
    const timer = setTimeout(() => moveTo(shown.index + 1, total, shown.index !== playingFrom), shown.delay);
    return () => clearTimeout(timer);
  }, [playingFrom, shown]);

  function play() {
    const from = at.step < total - 1 ? at.step : 0;
    moveTo(from, total);
    setPlayingFrom(from);
  }
  const isPlaying = playingFrom !== undefined;
  const halt = halted?.index === at.step && halted.halt;
  return { isPlaying, play, pause, status: isPlaying ? "Playing" : halt ? HALTS[halt] : "" };
}

export function Transport(props: Props) {
  const { at, total, settings, onSettings } = props;
  const { isPlaying, play, pause, status } = usePlayer(props);
  const [fork, setFork] = useState<{ kind: ForkKind; at: At }>();
  const speeds = [...new Set([...SPEEDS, settings.speed])].sort((a, b) => a - b);

  const jump = (index: number, replace = false) => (pause(), moveTo(index, total, replace));
  // From the route, which is ahead of `at` when keys come faster than frames.
  const move = (by: number, replace = false) =>
    jump(Math.min(indexOf(route.get()) ?? Infinity, total - 1) + by, replace);
  const shiftSpeed = (by: number) =>
    onSettings({ ...settings, speed: speeds[speeds.indexOf(settings.speed) + by] ?? settings.speed });
  const startFork = (kind: ForkKind) => (pause(), setFork({ kind, at }));
  useKeys({
    "ArrowLeft h k": (event) => move(-1, event.repeat),
    "ArrowRight l j": (event) => move(1, event.repeat),
    "Home g": () => jump(0),
    "End G": () => jump(total),
    "Space p": isPlaying ? pause : play,
    "+ =": () => shiftSpeed(1),
    "-": () => shiftSpeed(-1),
    b: () => startFork("branch"),
    w: () => startFork("scenario"),
  });

  return (
    <div class="transport">
      <div class="group">
        <IconButton icon="first" label="First" shortcut="g" onClick={() => jump(0)} />
        <IconButton icon="back" label="Back" shortcut="←" onClick={() => move(-1)} />
        <IconButton icon="forward" label="Forward" shortcut="→" onClick={() => move(1)} />
        <IconButton icon="last" label="Last" shortcut="G" onClick={() => jump(total)} />
      </div>
      <div class="group">
        <IconButton icon="play" label="Play" shortcut="Space" isPressed={isPlaying} onClick={play} />
        <IconButton icon="pause" label="Pause" shortcut="Space" onClick={pause} />
        <select
          aria-label="Speed"
          value={settings.speed}
          onChange={(event) => onSettings({ ...settings, speed: Number(event.currentTarget.value) })}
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
          <label>
            <input
              type="checkbox"
              checked={settings[name]}
              onChange={() => onSettings({ ...settings, [name]: !settings[name] })}
            />{" "}
            {label}
          </label>
        ))}
      </div>
      <span class="position">{`${at.step + 1} / ${total}`}</span>
      <span class="status clipped" role="status">
        {status}
      </span>
      <button type="button" title="From this step (b)" onClick={() => startFork("branch")}>
        <Icon name="branch" /> New branch
      </button>
      <button type="button" title="From this step (w)" onClick={() => startFork("scenario")}>
        New scenario
      </button>
      {fork && <ForkDialog {...fork} onClose={() => setFork(undefined)} />}
    </div>
  );
}
