//! `replay`: with keys on a terminal, and as a plain list anywhere else.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};

use super::screen::{self, Interactive};
use super::{Context, Status};
use crate::Result;
use crate::config::Speed;
use crate::ops::show;
use crate::timeline::Timeline;
use crate::timeline::replay::{self as machine, Halt, Options, Settings, Timing};
use crate::view::style::{ACCENT, DIM};
use crate::view::{self, Line};

const KEYS: &str = "[g] First  [←] Back  [→] Forward  [G] Last  [space] Play/Pause  [+ -] Speed  [q] Quit";
const FEWEST_ROWS: usize = 3;

#[derive(clap::Args)]
pub struct Replay {
    /// The first checkpoint [default: 1]
    from: Option<String>,
    /// The last checkpoint [default: the latest]
    to: Option<String>,
    /// 1 is a step every half second [default: the config's]
    #[arg(long, value_name = "FACTOR", value_parser = speed, allow_negative_numbers = true)]
    speed: Option<Speed>,
    /// Wait as long between steps as the run did, up to 3 seconds
    #[arg(long)]
    recorded: bool,
}

fn speed(text: &str) -> std::result::Result<Speed, &'static str> {
    text.parse().ok().and_then(Speed::new).ok_or("a speed is a number above 0")
}

impl Replay {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let (mut timeline, positions) = show::range(&context.scope(), self.from.as_deref(), self.to.as_deref())?;
        if context.json || !context.console.is_interactive {
            let entries = timeline.entries(*positions.start()..positions.end() + 1)?;
            return context.report(&entries, |width| view::timeline::list(&timeline, &entries, width));
        }
        let options =
            Options { speed: self.speed, timing: self.recorded.then_some(Timing::Recorded), ..Options::default() };
        let settings = Settings::new(&timeline.config.replay, options);
        timeline.move_to(*positions.start())?;
        let mut player = Player {
            replay: machine::Replay::start(positions),
            arrived: Instant::now(),
            halt: None,
            timeline,
            settings,
        };
        let status = screen::run(&mut player, context.console)?;
        player.timeline.remember().map(|()| status)
    }
}

struct Player {
    timeline: Timeline,
    replay: machine::Replay,
    settings: Settings,
    arrived: Instant,
    halt: Option<Halt>,
}

impl Player {
    fn go(&mut self, position: Option<usize>) -> Result<()> {
        let Some(position) = position else { return Ok(()) };
        self.timeline.move_to(position)?;
        self.replay.arrive(position);
        self.replay.complete();
        (self.arrived, self.halt) = (Instant::now(), None);
        Ok(())
    }

    fn go_by_hand(&mut self, position: Option<usize>) -> Result<()> {
        self.replay.is_paused = self.replay.is_playing;
        self.go(position)
    }

    fn scale_speed(&mut self, factor: f64) {
        self.settings.speed =
            Speed::new((self.settings.speed.factor() * factor).clamp(0.125, 1024.0)).unwrap_or(Speed::NORMAL);
    }

    fn status(&self) -> String {
        let doing = match self.halt {
            _ if !self.replay.is_playing => "Finished",
            _ if self.replay.is_running() => "Playing",
            Some(Halt::Decision) => "Paused on a decision",
            Some(Halt::Error) => "Paused on an error",
            _ => "Paused",
        };
        format!("{doing}, speed {}x  ", self.settings.speed.factor())
    }
}

impl Interactive for Player {
    fn render(&mut self, width: usize, height: usize) -> Result<Vec<Line>> {
        let controls = Line::new(self.status(), ACCENT.bold()).and(KEYS, DIM);
        let around_rows = show::overview(&self.timeline, 1)?.render(&controls, width).len() - 1;
        let rows = height.saturating_sub(around_rows).max(FEWEST_ROWS);
        Ok(show::overview(&self.timeline, rows)?.render(&controls, width))
    }

    fn press(&mut self, key: KeyEvent) -> Result<bool> {
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return Ok(false),
            KeyCode::Char('g') | KeyCode::Home => self.go_by_hand(self.replay.start_position)?,
            KeyCode::Char('G') | KeyCode::End => self.go_by_hand(self.replay.end_position)?,
            KeyCode::Char('h' | 'k') | KeyCode::Left | KeyCode::Up => self.go_by_hand(self.replay.previous())?,
            KeyCode::Char('l' | 'j') | KeyCode::Right | KeyCode::Down => self.go_by_hand(self.replay.next())?,
            KeyCode::Char(' ' | 'p') => self.replay.is_paused = self.replay.is_running(),
            KeyCode::Char('+' | '=') => self.scale_speed(2.0),
            KeyCode::Char('-') => self.scale_speed(0.5),
            _ => {}
        }
        Ok(true)
    }

    fn tick(&mut self) -> Result<Duration> {
        if self.replay.complete() || !self.replay.is_running() {
            return Ok(Duration::MAX);
        }
        let delay = self.settings.delay(&self.timeline, self.replay.current_step)? / 1000.0;
        let left = Duration::try_from_secs_f64(delay).unwrap_or(Duration::MAX).saturating_sub(self.arrived.elapsed());
        if left.is_zero() {
            self.go(self.replay.next())?;
            self.halt = self.settings.halt_at(&self.timeline.entry(self.timeline.current_id()?)?, false);
            self.replay.is_paused = self.halt.is_some() && self.replay.is_playing;
        }
        Ok(left)
    }
}
