//! Choosing a step to restore: the steps above, and the selected one's changes below.

use crossterm::event::{KeyCode, KeyEvent};

use super::format::count;
use super::screen::search::{Pressed, Search};
use super::screen::{key_hints, keys, rule, spread};
use super::style::{ACCENT, BOLD, DIM};
use super::{Line, questions};
use crate::timeline::Entry;

/// The title, the preview's title, the keys and two rules.
const FRAME_ROWS: usize = 5;

pub struct Picker {
    /// Never empty.
    steps: Vec<Entry>,
    selected: usize,
    top: usize,
    /// The preview is of what a restore would change, and not of what the step did.
    pub shows_restore: bool,
    scrolled: usize,
    /// The preview's rows, as last drawn.
    page: usize,
    search: Search,
}

pub enum Action {
    Restore,
    Quit,
}

impl Picker {
    pub fn new(steps: Vec<Entry>) -> Self {
        let selected = steps.len() - 1;
        Self { steps, selected, top: 0, shows_restore: false, scrolled: 0, page: 1, search: Search::default() }
    }

    pub fn selected(&self) -> &Entry {
        &self.steps[self.selected]
    }

    pub fn latest(&self) -> &Entry {
        &self.steps[self.steps.len() - 1]
    }

    pub fn paste(&mut self, text: &str) {
        self.search.paste(text);
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Action> {
        let steps = &self.steps;
        let holds = |at: usize, pattern: &regex::Regex| {
            pattern.is_match(&format!("#{} {}", steps[at].index + 1, steps[at].summary))
        };
        match self.search.press(key, self.selected, steps.len(), holds) {
            Pressed::Found(at) => self.select(at),
            Pressed::Taken => {}
            Pressed::Passed => match keys::unmodified(key)? {
                KeyCode::Char('j') | KeyCode::Down => self.select(self.selected + 1),
                KeyCode::Char('k') | KeyCode::Up => self.select(self.selected.saturating_sub(1)),
                KeyCode::Char('g') | KeyCode::Home => self.select(0),
                KeyCode::Char('G') | KeyCode::End => self.select(usize::MAX),
                KeyCode::PageDown | KeyCode::Char(' ') => self.scrolled += self.page,
                KeyCode::PageUp | KeyCode::Char('b') => self.scrolled = self.scrolled.saturating_sub(self.page),
                KeyCode::Tab => (self.shows_restore, self.scrolled) = (!self.shows_restore, 0),
                KeyCode::Enter => return Some(Action::Restore),
                KeyCode::Esc | KeyCode::Char('q') => return Some(Action::Quit),
                _ => {}
            },
        }
        None
    }

    fn select(&mut self, at: usize) {
        (self.selected, self.scrolled) = (at.min(self.steps.len() - 1), 0);
    }

    pub fn render(&mut self, preview: &[Line], width: usize, height: usize) -> Vec<Line> {
        let room = height.saturating_sub(FRAME_ROWS);
        let rows = (room * 2 / 5).clamp(1, self.steps.len());
        self.page = room.saturating_sub(rows).max(1);
        self.top = self.top.clamp((self.selected + 1).saturating_sub(rows), self.selected).min(self.steps.len() - rows);
        self.scrolled = self.scrolled.min(preview.len().saturating_sub(self.page));

        let number = self.selected().index + 1;
        let place = Line::new(format!("{}/{} ", count(number), count(self.latest().index + 1)), DIM);
        let mut lines = vec![spread(Line::new(" Restore the files of which step?", BOLD), place, width)];
        lines.extend((self.top..self.top + rows).map(|at| {
            Line::new(if at == self.selected { "❯ " } else { "  " }, ACCENT.bold())
                .append(questions::step(&self.steps[at]))
        }));
        let title = if self.shows_restore {
            format!(" From the latest step back to #{number}")
        } else {
            format!(" What #{number} did")
        };
        lines.extend([rule(width), Line::new(title, ACCENT)]);
        let shown = preview.iter().skip(self.scrolled).map(|line| Line::plain(" ").append(line.clone()));
        lines.extend(shown.chain(std::iter::repeat(Line::default())).take(self.page));
        let other = if self.shows_restore { "what it did" } else { "what would change" };
        let hints = [
            ("j/k", "move"),
            ("Enter", "restore"),
            ("Tab", other),
            ("/", "search"),
            ("PgUp/PgDn", "scroll"),
            ("q", "quit"),
        ];
        lines.extend([rule(width), self.search.footer(width).unwrap_or_else(|| key_hints(&hints, width))]);
        lines.into_iter().take(height).map(|line| line.cut(width)).collect()
    }
}
