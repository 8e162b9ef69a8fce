//! The replay state machine. Its driver owns the clock and moves the cursor.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Entry, Timeline, as_position, invalid_position};
use crate::config::{ReplayConfig, Speed};
use crate::store::event;
use crate::value::{Pointer, Value};
use crate::{Result, bail};

const STEP_MILLIS: f64 = 500.0;
const LONGEST_RECORDED_GAP_MILLIS: i64 = 3000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
#[ts(rename = "ReplayTiming")]
pub enum Timing {
    #[default]
    Fixed,
    /// The run's own gaps, capped.
    Recorded,
}

/// Every condition given must hold. The driver checks a caller's predicate.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Breakpoint {
    event: Option<String>,
    path: Option<Pointer>,
    #[serde(default)]
    when: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Options {
    pub speed: Option<Speed>,
    pub auto_play: Option<bool>,
    pub pause_on_decision: Option<bool>,
    pub pause_on_error: Option<bool>,
    pub timing: Option<Timing>,
}

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "ReplayConfig")]
pub struct Settings {
    /// 1 is a step every 500 ms. `Infinity` plays with no delay.
    pub speed: Speed,
    /// Whether `startReplay` goes on to `play`.
    pub auto_play: bool,
    pub pause_on_decision: bool,
    pub pause_on_error: bool,
    /// `recorded` waits as long as the run did, up to 3 seconds a step, divided by the speed.
    pub timing: Timing,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "ReplayState", optional_fields)]
pub struct Replay {
    pub is_playing: bool,
    pub is_paused: bool,
    /// The position that the replay stands on.
    pub current_step: usize,
    pub total_steps: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_position: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_position: Option<usize>,
}

/// Why playing stops at a checkpoint. Serialises as the event that says so.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, TS)]
pub enum Halt {
    #[serde(rename = "paused_on_breakpoint")]
    Breakpoint,
    #[serde(rename = "paused_on_decision")]
    Decision,
    #[serde(rename = "paused_on_error")]
    Error,
}

impl Settings {
    pub fn new(config: &ReplayConfig, options: Options) -> Self {
        Self {
            speed: options.speed.unwrap_or(config.default_speed),
            auto_play: options.auto_play.unwrap_or(config.auto_play),
            pause_on_decision: options.pause_on_decision.unwrap_or(config.pause_on_decision),
            pause_on_error: options.pause_on_error.unwrap_or(config.pause_on_error),
            timing: options.timing.unwrap_or_default(),
        }
    }

    pub fn halt_at(&self, entry: &Entry, hit_breakpoint: bool) -> Option<Halt> {
        match entry.event.as_str() {
            _ if hit_breakpoint => Some(Halt::Breakpoint),
            event::DECISION if self.pause_on_decision => Some(Halt::Decision),
            event::ERROR if self.pause_on_error => Some(Halt::Error),
            _ => None,
        }
    }

    /// How long to stay on that position, in milliseconds.
    pub fn delay(&self, timeline: &Timeline, position: usize) -> Result<f64> {
        let pair = if self.timing == Timing::Recorded { timeline.entries(position..position + 2)? } else { Vec::new() };
        let millis = match &pair[..] {
            [here, next] => next.time.millis_since(here.time).clamp(0, LONGEST_RECORDED_GAP_MILLIS) as f64,
            _ => STEP_MILLIS,
        };
        Ok(millis / self.speed.factor())
    }
}

impl Breakpoint {
    pub fn check(&self) -> Result<()> {
        if self.event.is_none() && self.path.is_none() && !self.when {
            bail!(InvalidArgument, "A breakpoint needs an event, a path or a when");
        }
        Ok(())
    }

    /// Whether the step onto `entry` meets the conditions on event and path.
    pub fn matches(&self, timeline: &Timeline, entry: &Entry) -> Result<bool> {
        if self.event.as_ref().is_some_and(|event| *event != entry.event) {
            return Ok(false);
        }
        let Some(path) = &self.path else { return Ok(true) };
        let before = timeline.state(timeline.id_at(entry.index.saturating_sub(1))?)?;
        Ok(before.get(path) != timeline.state(entry.id)?.get(path))
    }
}

impl Replay {
    /// The positions that `from` and `to` stand for, as a caller gave them.
    pub fn plan(timeline: &Timeline, from: Option<Value>, to: Option<Value>) -> Result<RangeInclusive<usize>> {
        let from = timeline.check_position(&from.unwrap_or_else(|| Value::of(&0)))?;
        let last = timeline.len() - 1;
        let to = match to {
            Some(to) if to.as_any_number() != Some(f64::INFINITY) => {
                as_position(&to).ok_or_else(|| invalid_position(&to))?
            }
            _ => last,
        };
        if to < from {
            bail!(InvalidPosition, "Invalid range: to ({to}) is before from ({from})");
        }
        Ok(from..=to.min(last))
    }

    pub fn start(positions: RangeInclusive<usize>) -> Self {
        let (start, end) = positions.into_inner();
        let (start_position, end_position) = (Some(start), Some(end));
        Self {
            is_playing: true,
            is_paused: false,
            current_step: start,
            total_steps: end - start + 1,
            start_position,
            end_position,
        }
    }

    /// Whether the play loop should take another step.
    pub fn is_running(&self) -> bool {
        self.is_playing && !self.is_paused
    }

    pub fn next(&self) -> Option<usize> {
        Some(self.current_step + 1).filter(|next| Some(*next) <= self.end_position)
    }

    pub fn previous(&self) -> Option<usize> {
        self.current_step.checked_sub(1).filter(|previous| self.start_position.is_some_and(|start| *previous >= start))
    }

    /// Stepping back from a finished replay leaves it paused, so that it can be resumed.
    pub fn arrive(&mut self, position: usize) {
        if !self.is_playing && self.next().is_none() && position < self.current_step {
            (self.is_playing, self.is_paused) = (true, true);
        }
        self.current_step = position;
    }

    /// Ends the replay if it stands on its last position. True once.
    pub fn complete(&mut self) -> bool {
        let is_complete = self.is_playing && self.next().is_none();
        if is_complete {
            self.stop();
        }
        is_complete
    }

    pub fn stop(&mut self) {
        (self.is_playing, self.is_paused) = (false, false);
    }
}
