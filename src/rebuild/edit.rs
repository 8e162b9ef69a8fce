//! Making an edit again, or undoing it, on a file's bytes.

use std::borrow::Cow;

use crate::agents::{Diff, Edit};

const BOM: &str = "\u{feff}";

/// What agents hide of a file when they show or edit it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Style {
    has_bom: bool,
    /// Its first line ends so.
    has_crlf: bool,
    /// Agents differ in what an edit does to such a file.
    pub is_mixed: bool,
}

type Lines = [(usize, String)];

impl Style {
    pub fn of(text: &str) -> Self {
        let has_crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        let count = |end: &str| text.matches(end).count();
        let is_mixed = if has_crlf { count("\r\n") != count("\n").max(count("\r")) } else { text.contains('\r') };
        Self { has_bom: text.starts_with(BOM), has_crlf, is_mixed }
    }

    pub fn is_plain(self) -> bool {
        self == Self::default()
    }

    /// `text` is [`plain`].
    pub fn dress(self, text: &str) -> String {
        let text = if self.has_crlf { text.replace('\n', "\r\n") } else { text.into() };
        if self.has_bom { [BOM, &text].concat() } else { text }
    }
}

/// With `\n` for each line end, and no byte order mark.
pub(super) fn plain(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// Whether a file's line is the one that a transcript shows, which may have spaces for its tabs.
pub(super) fn is_shown_as(line: &str, shown: &str) -> bool {
    let bare = |text: &str| text.trim_start_matches(BOM).trim_end_matches('\r').replace('\t', "  ");
    line == shown || bare(line) == bare(shown)
}

/// The file after the edit, and whether that is sure. Nothing if the edit cannot have been made on this file.
pub(super) fn apply(edit: &Edit, before: &str) -> Option<(String, bool)> {
    let (style, text, Diff { old, new, is_unended }) = (Style::of(before), plain(before), &edit.diff);
    // Some agents take the line end along with a line's last text.
    for line_end in ["", "\n"] {
        if let Some(after) = replace(&text, edit.replacements.iter().map(|(old, new)| (&**old, &**new)), line_end)
            && (edit.diff.is_empty() || differ_by(&text, &after, &edit.diff))
        {
            // A diff with carriage returns is of an agent that did not set them aside.
            let is_checked = !edit.diff.is_empty() && old.iter().chain(new).all(|(_, line)| !line.contains('\r'));
            return Some((style.dress(&after), is_checked && !style.is_mixed));
        }
    }
    // The agent matched loosely, or changed the new text. Its diff tells the result, if not to the byte.
    let has_old_text = |(old, _): &(String, String)| letters(&text).contains(&letters(old));
    if edit.diff.is_empty() || !edit.replacements.iter().all(has_old_text) {
        return None;
    }
    let after = patch(&text, old, new, *is_unended)?;
    // For some agents the diff is the edit.
    let is_sure = edit.replacements.is_empty()
        && style.is_plain()
        && text.ends_with('\n')
        && !is_unended[1]
        && has_lines(&text, old, |line, shown| line == shown)
        && new.iter().all(|(_, line)| !line.contains('\r'));
    Some((style.dress(&after), is_sure))
}

/// The file before the edit. It is never sure, since an agent may have tidied other lines without saying so.
pub(super) fn undo(edit: &Edit, after: &str) -> Option<String> {
    let (style, text, Diff { old, new, is_unended: [before, later] }) = (Style::of(after), plain(after), &edit.diff);
    let swapped = edit.replacements.iter().rev().map(|(old, new)| (&**new, &**old));
    let leads_here = |before: &String| apply(edit, before).is_some_and(|(again, _)| plain(&again) == text);
    let checked = |before: Option<String>| before.map(|before| style.dress(&before)).filter(leads_here);
    checked(replace(&text, swapped, "")).or_else(|| checked(patch(&text, new, old, [*later, *before])))
}

/// Takes back replacements in a file that has changed since. Nothing unless each new text stands there just once.
pub(super) fn take_back(replacements: &[(String, String)], now: &str) -> Option<String> {
    let mut text = plain(now).into_owned();
    for (old, new) in replacements.iter().rev() {
        if new.is_empty() || text.matches(&*plain(new)).count() != 1 {
            return None;
        }
        text = text.replace(&*plain(new), &plain(old));
    }
    let style = Style::of(now);
    (!style.is_mixed).then(|| style.dress(&text))
}

/// Each old text is replaced wherever it stands. `line_end` goes too where there is no new text.
fn replace<'a>(text: &str, replacements: impl Iterator<Item = (&'a str, &'a str)>, line_end: &str) -> Option<String> {
    let mut result = None;
    for (old, new) in replacements {
        let so_far: &str = result.as_deref().unwrap_or(text);
        let old = [&*plain(old), if new.is_empty() { line_end } else { "" }].concat();
        let count = if old.is_empty() { 0 } else { so_far.matches(&old).count() };
        if count == 0 || count * new.len() > crate::workspace::MAX_FILE_BYTES as usize {
            return None;
        }
        result = Some(so_far.replace(&old, &plain(new)));
    }
    result
}

/// Whether they are the same but for what a formatter changes.
pub(super) fn differ_in_layout(a: &str, b: &str) -> bool {
    let signs = |text| str::chars(text).filter(|sign| !sign.is_whitespace() && !"'\";,()\u{feff}".contains(*sign));
    signs(a).eq(signs(b))
}

fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).collect()
}

fn has_lines(text: &str, numbered: &Lines, are_alike: impl Fn(&str, &str) -> bool) -> bool {
    let lines: Vec<_> = text.split('\n').collect();
    numbered.iter().all(|(number, shown)| lines.get(number.wrapping_sub(1)).is_some_and(|line| are_alike(line, shown)))
}

fn lines_but<'a>(text: &'a str, numbered: &Lines) -> Vec<&'a str> {
    let mut numbers = numbered.iter().map(|(number, _)| *number).peekable();
    text.split('\n').zip(1..).filter(|(_, number)| numbers.next_if_eq(number).is_none()).map(|(line, _)| line).collect()
}

fn differ_by(before: &str, after: &str, Diff { old, new, is_unended }: &Diff) -> bool {
    if is_unended[1] && after.ends_with('\n') {
        return false;
    }
    let [mut kept, mut left] = [lines_but(before, old), lines_but(after, new)];
    // Not every diff tells whether the last line has an end.
    kept.pop_if(|last| last.is_empty());
    left.pop_if(|last| last.is_empty());
    kept == left && has_lines(before, old, is_shown_as) && has_lines(after, new, is_shown_as)
}

fn patch(text: &str, old: &Lines, new: &Lines, is_unended: [bool; 2]) -> Option<String> {
    if !has_lines(text, old, |line, shown| letters(line) == letters(shown)) {
        return None;
    }
    let (mut kept, mut lines) = (lines_but(text, old).into_iter(), Vec::new());
    for (number, line) in new {
        while lines.len() + 1 < *number {
            lines.push(kept.next()?);
        }
        lines.push(line.trim_end_matches('\r'));
    }
    lines.extend(kept);
    match is_unended {
        [true, false] => lines.push(""),
        [false, true] => _ = lines.pop_if(|last| last.is_empty()),
        _ => {}
    }
    Some(lines.join("\n"))
}
