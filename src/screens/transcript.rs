//! The transcript viewer at work: the open transcripts, from the first to the innermost subagent.

use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;

use crate::Result;
use crate::ops::transcript::{Feed, Update};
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
}

impl Browser {
    pub fn new(feed: Feed) -> Self {
        Self { levels: vec![(feed, Viewer::default())], notice: None, trouble: None, refreshed: Instant::now() }
    }
}

impl Interactive for Browser {
    fn refresh(&mut self) -> bool {
        let Some((feed, viewer)) = self.levels.last_mut() else { return false };
        let update = feed.refresh();
        match update {
            Ok(Update::Replaced) => *viewer = Viewer::default(),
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
                    self.levels.push((inner, Viewer::default()));
                }
                Err(error) => self.notice = Some(error.to_string()),
            },
            Some(Action::Back) | None => {}
        }
        Ok(true)
    }

    fn tick(&mut self) -> Result<Duration> {
        if self.refreshed.elapsed() >= REFRESH {
            self.refresh();
        }
        Ok(REFRESH.saturating_sub(self.refreshed.elapsed()))
    }
}
