//! The transcript viewer at work: the open transcripts, from the first to the innermost subagent.

use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;

use crate::Result;
use crate::ops::transcript::{Feed, Update};
use crate::ops::{Scope, whatif};
use crate::view::Line;
use crate::view::screen::Interactive;
use crate::view::transcript::viewer::{Action, Scene, Viewer};

const REFRESH: Duration = Duration::from_millis(100);

pub struct Browser {
    /// Never empty.
    levels: Vec<(Feed, Viewer)>,
    /// What went wrong with the last key.
    notice: Option<String>,
    /// Why the transcript cannot be followed just now.
    trouble: Option<String>,
    refreshed: Instant,
    /// Where a restore or fork would run. `None` if the host runs no commands.
    scope: Option<Scope>,
    chosen: Option<Vec<String>>,
}

impl Browser {
    pub fn new(feed: Feed, scope: Option<Scope>) -> Self {
        let levels = vec![(feed, Viewer::new(scope.is_some()))];
        Self { levels, notice: None, trouble: None, refreshed: Instant::now(), scope, chosen: None }
    }

    /// Restores that step of the innermost transcript, or with a decision forks from it.
    fn command(&self, position: usize, decision: Option<String>) -> Result<Vec<String>> {
        let (Some((feed, _)), Some(scope)) = (self.levels.last(), &self.scope) else { return Ok(Vec::new()) };
        let step = feed.checkpoint(position)?;
        let Some(decision) = decision else { return Ok(vec!["restore".into(), step.id.to_string()]) };
        let scope = Scope { session: Some(step.session_id.to_string()), ..scope.clone() };
        let name = whatif::unused_name(&scope, &format!("from{}", position + 1))?;
        let words =
            ["whatif", &name, "--session", &step.session_id, "--from", &step.id.to_string(), "--decision", &decision];
        Ok(words.map(String::from).into())
    }

    /// False to leave and run it.
    fn choose(&mut self, position: usize, decision: Option<String>) -> bool {
        match self.command(position, decision) {
            Ok(words) => self.chosen = Some(words),
            Err(error) => self.notice = Some(error.to_string()),
        }
        self.chosen.is_none()
    }
}

impl Interactive for Browser {
    fn refresh(&mut self) -> bool {
        let Some((feed, viewer)) = self.levels.last_mut() else { return false };
        let update = feed.refresh();
        match update {
            Ok(Update::Replaced) => *viewer = Viewer::new(self.scope.is_some()),
            Ok(Update::Revised) => viewer.forget_drawn(),
            _ => {}
        }
        let has_news = update.as_ref().is_ok_and(|update| *update != Update::Nothing);
        let earlier = std::mem::replace(&mut self.trouble, update.err().map(|error| error.to_string()));
        self.refreshed = Instant::now();
        has_news || earlier != self.trouble
    }

    fn render(&mut self, width: usize, height: usize) -> Result<Vec<Line>> {
        let trail = self.levels.iter().map(|(feed, _)| feed.title.clone()).collect();
        let Some((feed, viewer)) = self.levels.last_mut() else { return Ok(Vec::new()) };
        let notice = self.notice.as_deref().or(self.trouble.as_deref());
        Ok(viewer.render(&Scene { trail, entries: feed.entries(), cwd: feed.cwd(), notice }, width, height))
    }

    fn press(&mut self, key: KeyEvent) -> Result<bool> {
        let is_nested = self.levels.len() > 1;
        let Some((feed, viewer)) = self.levels.last_mut() else { return Ok(false) };
        self.notice = None;
        match viewer.press(key, feed.entries()) {
            Some(Action::Back | Action::Escape) if is_nested => _ = self.levels.pop(),
            Some(Action::Quit | Action::Escape) => return Ok(false),
            Some(Action::Open { link, label }) => match feed.follow(&link) {
                Ok(mut inner) => {
                    let own_part =
                        inner.title.strip_prefix(&feed.title).map(|rest| rest.trim_start_matches([':', '/']));
                    inner.title = label.or(own_part.map(String::from)).unwrap_or(inner.title);
                    self.levels.push((inner, Viewer::new(self.scope.is_some())));
                }
                Err(error) => self.notice = Some(error.to_string()),
            },
            Some(Action::Restore(position)) => return Ok(self.choose(position, None)),
            Some(Action::Fork(position, decision)) => return Ok(self.choose(position, Some(decision))),
            Some(Action::Back) | None => {}
        }
        Ok(true)
    }

    fn paste(&mut self, text: &str) {
        if let Some((_, viewer)) = self.levels.last_mut() {
            viewer.paste(text);
        }
    }

    fn chosen_command(&self) -> Option<Vec<String>> {
        self.chosen.clone()
    }

    fn tick(&mut self) -> Result<Duration> {
        if self.refreshed.elapsed() >= REFRESH {
            self.refresh();
        }
        Ok(REFRESH.saturating_sub(self.refreshed.elapsed()))
    }
}
