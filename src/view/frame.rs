//! The double-ruled box around the large views.

use super::Line;
use super::style::{BOLD, DIM};

const WIDEST: usize = 140;
/// Below this the rules would take too much of the width, and are left out.
const NARROWEST_RULED: usize = 30;
const MARGINS: usize = 4;

pub struct Frame {
    width: usize,
    lines: Vec<Line>,
}

impl Frame {
    pub fn new(title: &str, width: usize) -> Self {
        let mut frame = Self { width: width.min(WIDEST), lines: Vec::new() };
        frame.rule("╔", "╗");
        frame.push(Line::plain(" ".repeat(frame.inner().saturating_sub(title.len()) / 2)).and(title, BOLD));
        frame
    }

    /// The width left for content.
    pub fn inner(&self) -> usize {
        if self.is_ruled() { self.width - MARGINS } else { self.width }
    }

    /// Starts a section with these lines, each cut to fit.
    pub fn section(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.rule("╠", "╣");
        lines.into_iter().for_each(|line| self.push(line));
    }

    pub fn finish(mut self) -> Vec<Line> {
        self.rule("╚", "╝");
        self.lines
    }

    fn is_ruled(&self) -> bool {
        self.width >= NARROWEST_RULED
    }

    fn push(&mut self, line: Line) {
        let inner = self.inner();
        self.lines.push(if self.is_ruled() {
            Line::new("║ ", DIM).append(line.fit(inner)).and(" ║", DIM)
        } else {
            line.cut(inner)
        });
    }

    fn rule(&mut self, left: &str, right: &str) {
        let rule = if self.is_ruled() {
            format!("{left}{}{right}", "═".repeat(self.width - 2))
        } else {
            "═".repeat(self.width)
        };
        self.lines.push(Line::new(rule, DIM));
    }
}
