//! One file through a run: forward and backward from each time that it was seen.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::edit::{self, Style, is_shown_as, plain};
use crate::agents::{Edit, Sight};

/// The versions of one file that are held at once. Beyond it an edit's result is unknown.
const MOST_BYTES: usize = 1 << 30;

/// Stands in a transcript for bytes that were not UTF-8. Such a text can check a file, and not give it.
pub(super) const LOST: char = '\u{fffd}';

/// `None` is that there is no file.
pub(super) type Content = Option<Rc<[u8]>>;

#[derive(Clone)]
pub(super) enum Event {
    Saw(Known),
    Excerpt(Excerpt),
    /// `None` if it is not known what.
    Wrote(Option<Known>),
    Edited(Rc<Edit>),
    /// The file may have changed unseen.
    Barrier(Suspicion),
}

#[derive(Clone)]
pub(super) struct Known {
    pub content: Content,
    /// It is exact if this is [`Sight::Bytes`].
    pub sight: Sight,
    /// Its line ends are the file's own, even if it is a guess that the file held it.
    pub is_raw: bool,
}

#[derive(Clone)]
pub(super) struct Excerpt {
    pub first_line: usize,
    pub text: Rc<str>,
    pub total_lines: Option<usize>,
    pub sight: Sight,
}

/// Where a change that nothing tells of is put: at the most suspect barrier that it can have come with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Suspicion {
    Any,
    /// A command names the file.
    Named,
    Prompt,
    /// A command of the kind that changes files.
    Rewrite,
    /// Before the run, or before a restore.
    Outside,
    /// A hook after an edit of this file.
    Hook,
    NamedRewrite,
    /// The file's own time says so.
    Timed,
}

pub(super) struct Chain {
    /// The file before each event, and after the last. `None` is unknown.
    pub states: Vec<Option<Known>>,
    /// It was found changed where no barrier explains that.
    pub is_disturbed: bool,
}

impl Known {
    pub fn told(text: Option<&str>, sight: Sight) -> Self {
        let is_redacted = text.is_some_and(|text| crate::secrets::holds_placeholder(text.as_bytes()));
        let sight = if is_redacted { Sight::Guess } else { sight };
        Self { content: text.map(|text| text.as_bytes().into()), sight, is_raw: sight == Sight::Bytes }
    }

    pub fn guessed(content: Content) -> Self {
        Self { content, sight: Sight::Guess, is_raw: true }
    }

    fn text(&self) -> Option<&str> {
        simdutf8::basic::from_utf8(self.content.as_deref()?).ok()
    }

    fn holding(&self, text: String, sight: Sight) -> Self {
        Self { content: Some(text.into_bytes().into()), sight, is_raw: self.is_raw }
    }

    pub fn as_guess(&self) -> Self {
        Self { sight: Sight::Guess, ..self.clone() }
    }

    fn agrees_with(&self, seen: &Self) -> bool {
        let is_same_text = || self.text().zip(seen.text()).is_some_and(|(own, seen)| plain(own) == plain(seen));
        self.content == seen.content || (!(self.is_raw && seen.is_raw) && is_same_text())
    }

    fn has(&self, Excerpt { first_line, text: shown, total_lines, sight }: &Excerpt) -> bool {
        let Some(text) = self.content.as_deref().map(String::from_utf8_lossy) else { return false };
        let mut lines = text.split('\n').skip(first_line.saturating_sub(1));
        (*sight == Sight::Guess || total_lines.is_none_or(|total| total == text.split('\n').count()))
            && shown.split('\n').all(|shown| lines.next().is_some_and(|line| is_shown_as(line, shown)))
    }
}

impl Chain {
    pub fn replay(mut events: Vec<Event>) -> Self {
        tile(&mut events);
        dress(&mut events);
        let mut chain = Self { states: vec![None], is_disturbed: false };
        let (mut start, mut breaks, mut bytes) = (0, vec![false; events.len()], 0);
        for (at, event) in events.iter().enumerate() {
            let state = chain.states[at].as_ref().filter(|_| bytes < MOST_BYTES);
            let (next, fits) = forward(state, event);
            if let (Event::Edited(_), Some(Known { content: Some(content), .. })) = (event, &next) {
                bytes += content.len();
            }
            if !fits && state.is_some_and(|state| state.sight != Sight::Guess) {
                // Something changed it since the last barrier, and it is not known when.
                let since =
                    events[..at].iter().rposition(|event| matches!(event, Event::Barrier(_))).map_or(0, |it| it + 1);
                chain.states[since..].iter_mut().flatten().for_each(|state| state.sight = Sight::Guess);
                chain.is_disturbed |= matches!(event, Event::Saw(_));
                breaks[at] = true;
            }
            let is_joined = fits && chain.states[at].is_some();
            match event {
                Event::Saw(_) if !is_joined => chain.mend(&events[..at], start, next.as_ref()),
                Event::Wrote(_) if !is_joined => chain.mend(&events[..at], start, None),
                _ => {}
            }
            if matches!(event, Event::Saw(_) | Event::Wrote(_)) {
                start = at + 1;
            }
            chain.states.push(next);
        }
        if chain.states[events.len()].is_none() {
            chain.mend(&events, start, None);
        }
        // What is exact after a look at the file was so before it.
        for at in (0..events.len()).rev() {
            let is_look = matches!(events[at], Event::Saw(_) | Event::Excerpt(_)) && !breaks[at];
            if is_look && chain.states[at + 1].as_ref().is_some_and(|state| state.sight == Sight::Bytes) {
                chain.states[at] = chain.states[at + 1].clone();
            }
        }
        chain
    }

    /// The way forward from `start` does not lead to `end`, the file after `events`. Goes backward from there, and
    /// decides where the two ways meet.
    fn mend(&mut self, events: &[Event], start: usize, end: Option<&Known>) {
        let (mut back, mut bytes) = (Vec::from_iter(end.map(Known::as_guess)), 0);
        for event in events[start..].iter().rev() {
            let Some(earlier) = back.last().filter(|_| bytes < MOST_BYTES).and_then(|it| backward(it, event)) else {
                break;
            };
            if let (Event::Edited(_), Some(content)) = (event, &earlier.content) {
                bytes += content.len();
            }
            back.push(earlier);
        }
        let first_back = events.len() + 1 - back.len();
        let known = self.states[start..].iter().take_while(|state| state.is_some()).count();
        let suspect = |range: std::ops::Range<usize>| {
            let suspicion = |at: usize| if let Event::Barrier(it) = events[at] { Some((it, at)) } else { None };
            range.filter_map(suspicion).max().map(|(_, at)| at + 1)
        };
        let reach = (start + known).min(events.len());
        let meeting = suspect(first_back.saturating_sub(1).max(start)..reach);
        if meeting.is_none() && known > 0 {
            // The ways do not meet. The forward one has gone wrong since the last event that bore it out.
            let last = start + known - 1;
            let since = events[start..last].iter().rposition(|event| !matches!(event, Event::Barrier(_)));
            let cut = suspect(since.map_or(start, |since| start + since + 1)..last);
            cut.into_iter().for_each(|cut| self.states[cut..].fill(None));
        }
        // Likewise the backward one, where an event has stopped it.
        let meeting = meeting.or_else(|| {
            let barriers = events.get(first_back..)?.iter().take_while(|event| matches!(event, Event::Barrier(_)));
            suspect(first_back..first_back + barriers.count()).filter(|_| first_back > start)
        });
        for (at, state) in (meeting.unwrap_or(first_back)..=events.len()).rev().zip(back) {
            if self.states[at].as_ref().is_none_or(|own| own.sight == Sight::Guess) {
                self.states[at] = Some(state);
            }
        }
    }
}

/// The file after the event, and whether the event fits what it held before.
fn forward(state: Option<&Known>, event: &Event) -> (Option<Known>, bool) {
    let next = match (event, state) {
        (Event::Wrote(written), _) => return (written.clone(), true),
        (Event::Saw(seen), None) => return (Some(seen.clone()), true),
        (_, None) => return (None, true),
        (Event::Saw(seen), Some(own)) if own.agrees_with(seen) => {
            let is_mixed = !seen.is_raw && own.text().is_some_and(|text| Style::of(text).is_mixed);
            let keeps_own = own.sight < seen.sight || (own.sight == Sight::Bytes && !seen.is_raw);
            Some(if keeps_own || is_mixed { own } else { seen }.clone())
        }
        (Event::Saw(seen), Some(own)) if seen.sight == Sight::Guess && own.sight != Sight::Guess => Some(own.clone()),
        (Event::Saw(seen), _) => return (Some(seen.clone()), false),
        (Event::Barrier(_), Some(own)) => Some(own.as_guess()),
        (Event::Excerpt(excerpt), Some(own)) => own.has(excerpt).then(|| own.clone()),
        (Event::Edited(edit), Some(own)) => own
            .text()
            .and_then(|text| edit::apply(edit, text))
            .map(|(text, is_sure)| own.holding(text, if is_sure { own.sight } else { Sight::Guess })),
    };
    let fits = next.is_some();
    (next, fits)
}

fn backward(state: &Known, event: &Event) -> Option<Known> {
    match event {
        Event::Barrier(_) => Some(state.clone()),
        Event::Excerpt(excerpt) => state.has(excerpt).then(|| state.clone()),
        Event::Edited(edit) => Some(state.holding(edit::undo(edit, state.text()?)?, Sight::Guess)),
        Event::Saw(_) | Event::Wrote(_) => None,
    }
}

/// Turns an excerpt into a sight of the whole file once it and those before it have shown every line.
fn tile(events: &mut [Event]) {
    let (mut lines, mut count, mut sight) = (BTreeMap::<usize, String>::new(), None, Sight::Bytes);
    for event in events {
        match event {
            Event::Excerpt(Excerpt { first_line, text, total_lines: Some(total), sight: own })
                if !text.contains(LOST) =>
            {
                let shown = || (*first_line..).zip(text.split('\n'));
                let is_whole = *first_line == 1 && shown().count() == *total;
                let is_other = shown().any(|(number, line)| lines.get(&number).is_some_and(|known| known != line));
                if is_whole || is_other || count != Some(*total) {
                    (lines, count, sight) = (BTreeMap::new(), Some(*total), Sight::Bytes);
                }
                sight = sight.max(*own);
                if is_whole {
                    (count, *event) = (None, Event::Saw(Known::told(Some(text), sight)));
                    continue;
                }
                lines.extend(shown().map(|(number, line)| (number, line.into())));
                if lines.len() == *total && lines.keys().copied().eq(1..=*total) {
                    let text = Vec::from_iter(std::mem::take(&mut lines).into_values()).join("\n");
                    (count, *event) = (None, Event::Saw(Known::told(Some(&text), sight)));
                }
            }
            Event::Excerpt(_) => {}
            Event::Barrier(_) => sight = Sight::Guess,
            _ => count = None,
        }
    }
}

/// Gives a text that hides its line ends those that the file was seen to have before and after. It counts as exact
/// where they are plain on both sides, or on the later one with no barrier between.
fn dress(events: &mut [Event]) {
    let style_of = |known: &Known| known.text().filter(|text| text.contains('\n')).map(Style::of);
    let mut earlier = Vec::with_capacity(events.len());
    for event in &*events {
        earlier.push(match event {
            Event::Saw(known) | Event::Wrote(Some(known)) if known.is_raw => style_of(known),
            Event::Wrote(None) => None,
            _ => earlier.last().copied().flatten(),
        });
    }
    let (mut later, mut is_near) = (None, false);
    for (event, earlier) in events.iter_mut().zip(earlier).rev() {
        let is_write = matches!(event, Event::Wrote(_));
        match event {
            Event::Saw(known) if known.is_raw => (later, is_near) = (style_of(known), known.sight == Sight::Bytes),
            Event::Saw(known) | Event::Wrote(Some(known)) if !known.is_raw => {
                let Some(text) = known.text() else { continue };
                let is_plain = later.is_some_and(Style::is_plain) && earlier.map_or(is_near, Style::is_plain);
                let is_exact = is_plain && known.sight == Sight::Text && Style::of(text).is_plain();
                if let Some(style) = later.or(earlier).filter(|style| !style.is_plain()) {
                    *known = known.holding(style.dress(&plain(text)), known.sight);
                }
                known.sight = if is_exact { Sight::Bytes } else { known.sight };
                is_near &= !is_write;
            }
            Event::Wrote(_) => later = None,
            Event::Barrier(_) => is_near = false,
            _ => {}
        }
    }
}
