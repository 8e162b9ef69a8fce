//! What the sights of one file tell together, and none of them alone.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::chain::{Event, Known, LOST};
use super::edit::{Style, plain};
use crate::agents::{Excerpt, Sight};

pub(super) fn complete(events: &mut [Event]) {
    tile(events);
    drop_decoded(events);
    dress(events);
}

/// Turns an excerpt into a guess at the whole file once it and those before it have shown every line.
fn tile(events: &mut [Event]) {
    let mut lines = BTreeMap::<usize, String>::new();
    let mut count = None;
    for event in events {
        match event {
            Event::Excerpt(excerpt) if is_tile(excerpt) => {
                let shown = || (excerpt.first_line..).zip(excerpt.text.split('\n'));
                let is_other = shown().any(|(number, line)| lines.get(&number).is_some_and(|known| known != line))
                    || count.zip(excerpt.total_lines).is_some_and(|(earlier, now)| earlier != now);
                if is_other {
                    lines.clear();
                    count = None;
                }
                count = excerpt.total_lines.or(count);
                lines.extend(shown().map(|(number, line)| (number, line.into())));
                if count == Some(lines.len()) && lines.keys().copied().eq(1..=lines.len()) {
                    let text = std::mem::take(&mut lines).into_values().join("\n");
                    *event = Event::Saw(Known::told(Some(&text), excerpt.sight).as_guess());
                    count = None;
                }
            }
            Event::Excerpt(_) | Event::Barrier(_) => {}
            _ => {
                lines.clear();
                count = None;
            }
        }
    }
}

/// A snippet that tells neither the file's length nor its bytes may have spaces for tabs.
fn is_tile(excerpt: &Excerpt) -> bool {
    !excerpt.text.contains(LOST) && (excerpt.total_lines.is_some() || excerpt.sight != Sight::GuessedText)
}

/// An agent shows a file in UTF-16 as text, which is not its bytes.
fn drop_decoded(events: &mut [Event]) {
    let has_mark = |bytes: &[u8]| bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    if events.iter().any(|it| matches!(it, Event::Saw(Known { content: Some(bytes), .. }) if has_mark(bytes))) {
        for event in events {
            match event {
                Event::Saw(known) if !known.is_raw() => *event = Event::WasThere,
                Event::Excerpt(_) => *event = Event::WasThere,
                Event::Wrote(Some(known)) if !known.is_raw() => *event = Event::Wrote(None),
                _ => {}
            }
        }
    }
}

/// Gives a text that hides its line ends those that the file was next seen to have, or else last. It is exact
/// where they are plain on both sides, or on the later one with the same text and no barrier or edit between.
fn dress(events: &mut [Event]) {
    let style_of = |known: &Known| known.text().filter(|text| text.contains('\n')).map(Style::of);
    let mut earlier = Vec::with_capacity(events.len());
    for event in &*events {
        earlier.push(match event {
            // A copy has its source's line ends, and not those of the file that it replaces.
            Event::Wrote(Some(copy)) if copy.is_echo && !copy.is_raw() => None,
            Event::Saw(known) | Event::Wrote(Some(known)) if known.is_raw() => style_of(known),
            Event::Wrote(None) => None,
            _ => earlier.last().copied().flatten(),
        });
    }
    let (mut later, mut seen) = (None, None);
    // Whether no write lies between here and that sight, and whether no barrier or edit does either.
    let (mut is_linked, mut is_near) = (false, false);
    for (event, earlier) in events.iter_mut().zip(earlier).rev() {
        let is_left = matches!(event, Event::Left(_));
        let is_write = matches!(event, Event::Wrote(_));
        match event {
            Event::Saw(known) | Event::Left(known) if known.is_raw() => {
                (later, seen) = (style_of(known), Some(known.clone()));
                (is_linked, is_near) = (true, is_left || known.is_exact());
            }
            Event::Saw(known) | Event::Wrote(Some(known)) if !known.is_raw() => {
                let is_same = is_near && seen.as_ref().is_some_and(|seen| seen.agrees_with(known));
                let is_plain =
                    is_linked && later.is_some_and(Style::is_plain) && earlier.map_or(is_same, Style::is_plain);
                let nearest = if is_linked { later.or(earlier) } else { earlier.or(later) };
                is_linked &= !is_write;
                let Some(text) = known.text() else { continue };
                if is_plain && known.sight == Sight::Text && Style::of(text).is_plain() {
                    known.sight = Sight::Bytes;
                } else if let Some(style) = nearest.filter(|style| !style.is_plain()) {
                    *known = known.holding(style.dress(&plain(text)), false);
                }
            }
            Event::Wrote(_) => later = None,
            Event::Barrier(suspicion) => is_near &= suspicion.is_quiet(),
            // It may have made mixed line ends plain.
            Event::Edited(_) => is_near = false,
            Event::Scripted(_) => (is_linked, is_near) = (false, false),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rebuild::chain::Suspicion;

    #[test]
    fn only_the_same_text_proves_that_a_read_hid_nothing() {
        let is_proven = |later| {
            let saw = |text, sight| Event::Saw(Known::told(Some(text), sight));
            let mut events = [saw("a\n", Sight::Text), Event::Barrier(Suspicion::Pause), saw(later, Sight::Bytes)];
            complete(&mut events);
            matches!(&events[0], Event::Saw(read) if read.is_exact())
        };
        assert_eq!([is_proven("a\n"), is_proven("b\n\u{feff}a\n")], [true, false]);
    }

    #[test]
    fn a_file_that_a_copy_replaced_proves_no_line_ends() {
        let known = |sight| Known::told(Some("a\nb\n"), sight);
        let is_proven = |is_echo| {
            let mut events = [
                Event::Saw(known(Sight::Bytes)),
                Event::Wrote(Some(Known { is_echo, ..known(Sight::GuessedText) })),
                Event::Saw(known(Sight::Text)),
                Event::Barrier(Suspicion::Any),
                Event::Saw(known(Sight::Bytes)),
            ];
            complete(&mut events);
            matches!(&events[2], Event::Saw(read) if read.is_exact())
        };
        assert_eq!([is_proven(false), is_proven(true)], [true, false]);
    }
}
