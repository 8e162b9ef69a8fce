//! `/`, `n` and `N` in a list.

use crossterm::event::{KeyCode, KeyEvent};
use regex::{Regex, RegexBuilder};

use super::input::TextInput;
use super::keys::unmodified;
use crate::view::Line;
use crate::view::style::{ACCENT, BAD};

#[derive(Default)]
pub(in crate::view) struct Search {
    typing: Option<TextInput>,
    /// The last text sought, and what matches it.
    sought: Option<(String, Regex)>,
    has_failed: bool,
}

pub(in crate::view) enum Pressed {
    /// The key is not the search's.
    Passed,
    Taken,
    Found(usize),
}

impl Search {
    /// `holds` says whether an item of `count` has a match. The search goes on from `selected`, and round the end.
    pub fn press(
        &mut self,
        key: KeyEvent,
        selected: usize,
        count: usize,
        holds: impl Fn(usize, &Regex) -> bool,
    ) -> Pressed {
        self.has_failed = false;
        let is_forward = match (&mut self.typing, unmodified(key)) {
            (None, Some(KeyCode::Char('n'))) => true,
            (None, Some(KeyCode::Char('N'))) => false,
            (None, Some(KeyCode::Char('/'))) => {
                self.typing = Some(TextInput::new(""));
                return Pressed::Taken;
            }
            (None, _) => return Pressed::Passed,
            (Some(_), Some(KeyCode::Esc)) => {
                self.typing = None;
                return Pressed::Taken;
            }
            (Some(input), Some(KeyCode::Enter)) => {
                self.sought = pattern(input.text()).or(self.sought.take());
                self.typing = None;
                true
            }
            (Some(input), _) => {
                input.press(key);
                return Pressed::Taken;
            }
        };
        let Some((_, pattern)) = &self.sought else { return Pressed::Taken };
        let mut items = (1..=count).map(|step| (selected + if is_forward { step } else { count - step }) % count);
        let found = items.find(|item| holds(*item, pattern));
        self.has_failed = found.is_none();
        found.map_or(Pressed::Taken, Pressed::Found)
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(input) = &mut self.typing {
            input.insert(text);
        }
    }

    /// What takes the place of the key hints, if anything.
    pub fn footer(&self, width: usize) -> Option<Line> {
        match (&self.typing, &self.sought) {
            (Some(input), _) => Some(Line::new(" /", ACCENT).append(input.render(width.saturating_sub(2)))),
            (None, Some((text, _))) if self.has_failed => Some(Line::new(format!(" Nothing holds \"{text}\""), BAD)),
            _ => None,
        }
    }
}

/// A text in lower case matches any case.
fn pattern(text: String) -> Option<(String, Regex)> {
    let pattern =
        RegexBuilder::new(&regex::escape(&text)).case_insensitive(text == text.to_lowercase()).build().ok()?;
    (!text.is_empty()).then_some((text, pattern))
}
