//! One line of styled text, measured in terminal cells. Whatever goes in stays text: it cannot drive the terminal.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::style::{PLAIN, Style};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line(Vec<(String, Style)>);

/// Spells out control characters, and those that reorder the text around them. A tab is two spaces.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\t' => out.push_str("  "),
            '\n' | '\r' => out.extend(c.escape_default()),
            ..='\u{ff}' if is_unsafe(c) => _ = write!(out, "\\x{:02x}", u32::from(c)),
            _ if is_unsafe(c) => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out.into()
}

fn cells(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(UnicodeWidthStr::width).sum() }
}

/// The longest start of `text` that fits, in time that depends on `width` alone.
fn start_within(text: &str, width: usize) -> &str {
    // One more byte tells that no mark joins the last character.
    if text.as_bytes()[..text.len().min(width.saturating_add(1))].is_ascii() {
        return &text[..text.len().min(width)];
    }
    let mut used = 0;
    let overflow = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > width
    });
    overflow.map_or(text, |(at, _)| &text[..at])
}

impl Line {
    pub fn new(text: impl AsRef<str>, style: Style) -> Self {
        Self::default().and(text, style)
    }

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new(text, PLAIN)
    }

    pub fn and(mut self, text: impl AsRef<str>, style: Style) -> Self {
        if !text.as_ref().is_empty() {
            self.0.push((printable(text.as_ref()).into_owned(), style));
        }
        self
    }

    pub fn append(mut self, other: Line) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(text, _)| cells(text)).sum()
    }

    /// At most that wide, ending in `…` if it was cut.
    pub fn cut(self, width: usize) -> Self {
        let (whole, rest) = self.split_at(width);
        if rest.0.is_empty() || width == 0 {
            return whole;
        }
        let style = whole.0.last().map_or(PLAIN, |(_, style)| *style);
        whole.split_at(width - 1).0.and("…", style)
    }

    /// Exactly that wide.
    pub fn fit(self, width: usize) -> Self {
        let line = self.cut(width);
        let gap = width.saturating_sub(line.width());
        line.and(" ".repeat(gap), PLAIN)
    }

    /// Broken at spaces where there are any. Later lines start with `indent` spaces.
    pub fn wrap(self, width: usize, indent: usize) -> Vec<Self> {
        let indent = if indent + 2 > width { 0 } else { indent };
        let (mut lines, mut line, mut used) = (Vec::new(), Self::default(), 0);
        for (text, style) in &self.0 {
            for mut word in text.split_inclusive(' ') {
                let needed = cells(word.trim_end());
                let mut must_break = used + needed > width && used > indent && needed + indent <= width;
                while !word.is_empty() {
                    if must_break {
                        lines.push(std::mem::replace(&mut line, Self::plain(" ".repeat(indent))).cut(width));
                        used = indent;
                    }
                    let mut part = start_within(word, width.saturating_sub(used));
                    if part.is_empty() && (must_break || used == 0) {
                        part = word.graphemes(true).next().unwrap_or(word);
                    }
                    line.0.push((part.into(), *style));
                    used += cells(part);
                    word = word[part.len()..].trim_start();
                    must_break = true;
                }
            }
        }
        lines.push(line.cut(width));
        lines
    }

    pub fn render(&self, color: bool) -> String {
        let mut out = String::new();
        for (text, style) in &self.0 {
            _ = if color { write!(out, "{style}{text}{style:#}") } else { out.write_str(text) };
        }
        out
    }

    fn split_at(self, mut width: usize) -> (Self, Self) {
        let (mut start, mut rest) = (Self::default(), Self::default());
        for (mut text, style) in self.0 {
            let fitting = if rest.0.is_empty() { start_within(&text, width).len() } else { 0 };
            let overflow = text.split_off(fitting);
            width -= cells(&text);
            start.0.extend((!text.is_empty()).then_some((text, style)));
            rest.0.extend((!overflow.is_empty()).then_some((overflow, style)));
        }
        (start, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIXED: &str = "ab 地図を見る 👩‍👩‍👧 e\u{301} \u{1b}[2J averyveryverylongword end";

    #[test]
    fn every_width_is_respected() {
        for width in 0..60 {
            assert_eq!(Line::plain(MIXED).fit(width).width(), width);
            assert!(Line::plain(MIXED).wrap(width, 2).iter().all(|line| line.width() <= width));
        }
    }

    #[test]
    fn wrapping_loses_no_text() {
        for width in 2..60 {
            let joined: String = Line::plain(MIXED).wrap(width, 2).iter().map(|line| line.render(false)).collect();
            assert_eq!(joined.replace(' ', ""), printable(MIXED).replace(' ', ""));
        }
    }

    #[test]
    fn control_characters_become_text() {
        assert_eq!(Line::plain("\u{1b}]0;x\u{7}\r\u{9b}\u{202e}").render(true), r"\x1b]0;x\x07\r\x9b\u202e");
    }
}
