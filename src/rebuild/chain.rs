//! One file through a run: forward and backward from each time that it was seen.

use std::ops::Range;
use std::rc::Rc;

use super::edit::{self, Style, is_shown_as, plain};
use super::script::Script;
use super::sights;
use crate::agents::{Edit, Excerpt, Sight};
use crate::workspace::text;

/// The versions of one file that are held at once. Beyond it an edit's result is unknown.
const MOST_BYTES: usize = 1 << 30;

/// Stands in a transcript for bytes that were not UTF-8. Such a text can check a file, and not give it.
pub(super) const LOST: char = '\u{fffd}';

/// `None` is that there is no file.
pub(super) type Content = Option<Rc<[u8]>>;

#[derive(Clone)]
pub(super) enum Event {
    Saw(Known),
    Excerpt(Rc<Excerpt>),
    /// There was such a file, whatever it held.
    WasThere,
    /// `git status` says that it was not this.
    Unlike(Known),
    /// Today's file, which by its time is as this step left it. A file's time is coarse, so the run must agree.
    Left(Known),
    /// `None` if it is not known what.
    Wrote(Option<Known>),
    Edited(Rc<Edit>),
    Scripted(Rc<Script>),
    /// git has changed it from one to the other, and left any uncommitted work in it.
    Merged(Rc<[Known; 2]>),
    /// The file may have changed unseen.
    Barrier(Suspicion),
}

#[derive(Clone)]
pub(super) struct Known {
    pub content: Content,
    pub sight: Sight,
    /// It was taken from a later sight, which therefore cannot bear it out.
    pub is_echo: bool,
}

/// Where a change that nothing tells of is put: at the most suspect barrier that it can have come with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Suspicion {
    /// A person, or another program, may change any file while any call runs. The next sight of it shows that.
    Call,
    /// A command that is known to be about other files.
    Plain,
    /// Or, which takes longer, while the model answers.
    Pause,
    /// From here on the transcript tells of something that can change files.
    Any,
    /// A script or another program, which may do anything.
    Program,
    /// A command names the file.
    Named,
    /// It is a copy of a file that the person may have edited.
    Carried,
    Prompt,
    /// A command of git's that puts back what it has.
    Checkout,
    /// A command of the kind that changes files.
    Rewrite,
    /// Before the run, or before a restore.
    Outside,
    /// A hook after an edit of this file.
    Hook,
    NamedRewrite,
    /// git has put another commit's file there.
    Git,
    /// The file's own time says so.
    Timed,
    /// Likewise, at a step that can have changed no file.
    ByHand,
    /// For the sake of the argument.
    Supposed,
}

pub(super) struct Chain {
    /// The file before each event, and after the last. `None` is unknown.
    pub states: Vec<Option<Known>>,
    /// It was found changed after a write, and the transcript has nothing to explain that.
    pub is_disturbed: bool,
}

impl Suspicion {
    /// Whether the transcript tells of nothing there that changes files.
    pub fn is_quiet(self) -> bool {
        matches!(self, Self::Call | Self::Pause)
    }

    pub fn changes_files(self) -> bool {
        matches!(self, Self::Program | Self::Checkout | Self::Rewrite | Self::Hook | Self::NamedRewrite | Self::Git)
    }

    /// Whether the person had time to work there.
    pub fn is_persons(self) -> bool {
        matches!(self, Self::Carried | Self::Prompt | Self::Outside)
    }
}

impl Event {
    pub fn is_write(&self) -> bool {
        matches!(self, Self::Wrote(_) | Self::Edited(_) | Self::Scripted(_))
    }

    pub fn is_look(&self) -> bool {
        matches!(self, Self::Saw(_) | Self::Excerpt(_) | Self::Left(_))
    }

    /// Whether it tells the whole file.
    pub fn is_sight(&self) -> bool {
        matches!(self, Self::Saw(_) | Self::Left(_) | Self::Wrote(Some(_)))
    }

    pub fn suspicion(&self) -> Option<Suspicion> {
        if let Self::Barrier(suspicion) = self { Some(*suspicion) } else { None }
    }
}

impl Known {
    pub fn new(content: Content, sight: Sight) -> Self {
        Self { content, sight, is_echo: false }
    }

    pub fn told(text: Option<&str>, sight: Sight) -> Self {
        let is_redacted = text.is_some_and(|text| crate::secrets::holds_placeholder(text.as_bytes()));
        let sight = if is_redacted { sight.doubted() } else { sight };
        Self::new(text.map(|text| text.as_bytes().into()), sight)
    }

    pub fn guessed(content: Content) -> Self {
        Self::new(content, Sight::GuessedBytes)
    }

    pub fn as_guess(&self) -> Self {
        Self { sight: self.sight.doubted(), ..self.clone() }
    }

    pub fn doubt(&mut self) {
        self.sight = self.sight.doubted();
    }

    pub fn is_exact(&self) -> bool {
        self.sight == Sight::Bytes
    }

    /// Whether its line ends are the file's own.
    pub fn is_raw(&self) -> bool {
        matches!(self.sight, Sight::Bytes | Sight::GuessedBytes)
    }

    pub fn text(&self) -> Option<&str> {
        simdutf8::basic::from_utf8(self.content.as_deref()?).ok()
    }

    /// Whether it is a file that is not UTF-8.
    fn is_foreign(&self) -> bool {
        self.content.is_some() && self.text().is_none()
    }

    fn size(&self) -> usize {
        self.content.as_ref().map_or(0, |content| content.len())
    }

    pub fn holding(&self, text: String, is_sure: bool) -> Self {
        let sight = if is_sure { self.sight } else { self.sight.doubted() };
        Self { content: Some(text.into_bytes().into()), sight, ..*self }
    }

    fn after(&self, edit: &Edit) -> Option<Self> {
        let before = self.text()?;
        let (text, is_sure) = edit::apply(edit, before)?;
        let edited = self.holding(text, is_sure);
        Some(if !is_sure && Style::of(before).is_mixed { Self { sight: Sight::GuessedText, ..edited } } else { edited })
    }

    /// With the change that leads `from` one `to` the other. Nothing if that conflicts.
    pub fn carried(&self, from: &Self, to: &Self) -> Option<Self> {
        let merged = if self.agrees_with(from) {
            to.clone()
        } else if self.agrees_with(to) || from.agrees_with(to) {
            self.clone()
        } else {
            let [base, own, new] = [from, self, to].map(|it| it.content.as_deref());
            Self { content: Some(text::merge(base?, own?, new?).ok()?.into()), ..self.clone() }
        };
        Some(merged.as_guess())
    }

    pub fn agrees_with(&self, seen: &Self) -> bool {
        let is_same_text = || self.text().zip(seen.text()).is_some_and(|(own, seen)| plain(own) == plain(seen));
        self.content == seen.content || (!(self.is_raw() && seen.is_raw()) && is_same_text())
    }

    fn has(&self, excerpt: &Excerpt) -> bool {
        let Some(text) = self.content.as_deref().map(String::from_utf8_lossy) else { return false };
        let count = text.matches('\n').count() + 1;
        // The empty line after the last line end may have been trimmed.
        let is_trimmed = |total| excerpt.sight == Sight::GuessedText && text.ends_with('\n') && total + 1 == count;
        let mut lines = text.split('\n').skip(excerpt.first_line.saturating_sub(1));
        excerpt.total_lines.is_none_or(|total| total == count || is_trimmed(total))
            && excerpt.text.split('\n').all(|shown| lines.next().is_some_and(|line| is_shown_as(line, shown)))
    }
}

impl Chain {
    pub fn replay(mut events: Vec<Event>) -> Self {
        sights::complete(&mut events);
        let mut chain = Self { states: vec![None], is_disturbed: false };
        // The states at which the file was last known whole, and with its line ends.
        let (mut start, mut proven) = (0, 0);
        let mut bytes = 0;
        let mut is_just_written = false;
        // The state after the last sight that nothing had led to.
        let mut surprise = None;
        for (at, event) in events.iter().enumerate() {
            let state = if bytes < MOST_BYTES { chain.states[at].as_ref() } else { None };
            let (next, fits) = forward(state, event);
            let is_joined = fits && state.is_some();
            chain.is_disturbed |= is_just_written && event.is_look() && !fits;
            chain.states.push(next);
            match event {
                Event::Saw(seen) | Event::Left(seen) if is_joined => {
                    chain.take_line_ends(at);
                    chain.look_back(&events[..at], surprise);
                    start = at + 1;
                    proven = if seen.is_raw() { start } else { proven };
                }
                Event::Saw(_) | Event::Left(_) | Event::Wrote(_) => {
                    chain.doubt(&events[..at], proven);
                    if !is_joined {
                        let end = if event.is_look() { chain.states[at + 1].clone() } else { None };
                        chain.mend(&events[..at], start, end);
                        surprise = event.is_look().then_some(at + 1);
                    }
                    (start, proven) = (at + 1, at + 1);
                }
                Event::Barrier(Suspicion::ByHand) => chain.doubt(&events[..at], proven),
                Event::Edited(_) | Event::Scripted(_) | Event::Merged(_) => {
                    let edited = chain.states[at + 1].as_ref();
                    bytes += edited.map_or(0, Known::size);
                    // What an agent does to mixed line ends would hide an earlier change of them.
                    if edited.is_some_and(|edited| !edited.is_raw()) {
                        chain.doubt(&events[..at], proven);
                        proven = at + 1;
                    }
                }
                Event::Excerpt(_) | Event::WasThere | Event::Unlike(_) | Event::Barrier(_) => {}
            }
            is_just_written = match event.suspicion() {
                Some(suspicion) => is_just_written && suspicion.is_quiet(),
                None => event.is_write(),
            };
        }
        chain.doubt(&events, proven);
        if chain.states[events.len()].is_none() {
            chain.mend(&events, start, None);
        }
        chain
    }

    /// No sight bears out what has followed from the state `proven`, so it is exact only until that step is over.
    fn doubt(&mut self, events: &[Event], proven: usize) {
        let within_step = events[proven..].iter().take_while(|event| event.suspicion().is_none()).count();
        self.states[proven + within_step + 1..=events.len()].iter_mut().flatten().for_each(Known::doubt);
    }

    /// The event `at` shows the text that was expected. Where its line ends were not known, they were the ones shown.
    fn take_line_ends(&mut self, at: usize) {
        let (earlier, later) = self.states.split_at_mut(at + 1);
        let (Some(expected), Some(seen)) = (earlier[at].clone(), &later[0]) else { return };
        let is_expected = |own: &&mut Known| !own.is_raw() && own.content == expected.content;
        if seen.is_raw() && seen.content != expected.content {
            for own in earlier.iter_mut().rev().map_while(|own| own.as_mut().filter(is_expected)) {
                own.content = seen.content.clone();
            }
        }
    }

    /// A sight after `events` shows the bytes that were expected. So they were there since anything could change them.
    ///
    /// That does not hold if they were expected only for a `surprise`: a file's time may put one a step too early.
    fn look_back(&mut self, events: &[Event], surprise: Option<usize>) {
        let Some(seen) = self.states[events.len() + 1].clone().filter(Known::is_exact) else { return };
        let is_quiet =
            |event: &&Event| matches!(event, Event::Excerpt(_) | Event::Barrier(Suspicion::Call | Suspicion::Pause));
        let from = events.len() - events.iter().rev().take_while(is_quiet).count();
        if surprise == Some(from) {
            return;
        }
        let is_borne_out =
            |own: &&mut Known| own.sight == Sight::GuessedBytes && !own.is_echo && own.content == seen.content;
        for own in self.states[from..=events.len()].iter_mut().rev().map_while(|own| own.as_mut().filter(is_borne_out))
        {
            own.sight = Sight::Bytes;
        }
    }

    /// The way forward from `start` does not lead to `end`, the file after `events`. Goes backward from there, and
    /// decides where the two ways meet.
    fn mend(&mut self, events: &[Event], start: usize, end: Option<Known>) {
        let back = way_back(&events[start..], &self.states[start..], end);
        let first_back = events.len() + 1 - back.len();
        let known = self.states[start..=events.len()].iter().take_while(|state| state.is_some()).count();
        // The state after the most suspect of those events, if it is at least that suspect.
        let suspect = |range: Range<usize>, least: Suspicion| {
            let (suspicion, at) = range.filter_map(|at| Some((events[at].suspicion()?, at))).max()?;
            (suspicion >= least).then_some(at + 1)
        };
        let overlap = first_back.saturating_sub(1).max(start)..(start + known).min(events.len());
        // A script has done what it says and no more, so its own command explains nothing else.
        let script = first_back.checked_sub(1).filter(|at| matches!(events.get(*at), Some(Event::Scripted(_))));
        // A change of layout alone is rather a formatter's than the person's.
        let is_reformatted = |at: &usize| {
            let texts = || self.states[*at].as_ref().and_then(Known::text).zip(back[events.len() - at - 1].text());
            matches!(events[*at].suspicion(), Some(Suspicion::Program | Suspicion::Rewrite))
                && texts().is_some_and(|(old, new)| edit::differ_in_layout(old, new))
        };
        let mut meeting = suspect(overlap.clone(), if script.is_some() { Suspicion::Pause } else { Suspicion::Call });
        if meeting.is_some_and(|after| events[after - 1].suspicion().is_some_and(Suspicion::is_persons)) {
            meeting = overlap
                .filter(is_reformatted)
                .rev()
                .max_by_key(|at| events[*at].suspicion())
                .map(|at| at + 1)
                .or(meeting);
        }
        if meeting.is_none() && known > 0 {
            // The ways do not meet. The forward one has gone wrong since the last event that bore it out.
            let last = script.unwrap_or(usize::MAX).clamp(start, start + known - 1);
            let barriers = events[start..last].iter().rev().take_while(|event| event.suspicion().is_some()).count();
            let least = if script.is_some() { Suspicion::Call } else { Suspicion::Any };
            if let Some(cut) = suspect(last - barriers..last, least) {
                self.states[cut..=events.len()].fill(None);
            }
        }
        if meeting.is_none() && (first_back > start || start > 0 && known == 0) {
            // Likewise the backward one, where an event has stopped it, or a write of something unknown.
            let barriers = events.iter().skip(first_back).take_while(|event| event.suspicion().is_some()).count();
            meeting = suspect(first_back..first_back + barriers, Suspicion::Any);
        }
        for (own, state) in self.states[meeting.unwrap_or(first_back)..=events.len()].iter_mut().rev().zip(back) {
            if own.as_ref().is_none_or(|own| !own.is_exact()) {
                *own = Some(state);
            }
        }
    }
}

/// The file after the event, and whether the event fits what it held before.
fn forward(state: Option<&Known>, event: &Event) -> (Option<Known>, bool) {
    let next = match (event, state) {
        (Event::Wrote(written), _) => return (written.clone(), true),
        (Event::Saw(seen), Some(own)) if own.agrees_with(seen) => {
            let knows_line_ends = !seen.is_raw() && own.text().is_some_and(|text| Style::of(text).is_mixed);
            Some(if own.is_exact() || knows_line_ends { own } else { seen }.clone())
        }
        (Event::Left(left), Some(own)) if own.agrees_with(left) => Some(Known { sight: Sight::Bytes, ..left.clone() }),
        // Claude Code says that it creates a file which was there, and empty.
        (Event::Saw(seen), Some(own)) if seen.is_exact() && seen.content.is_none() && own.size() == 0 => {
            return (Some(own.as_guess()), false);
        }
        (Event::Saw(seen) | Event::Left(seen), _) => return (Some(seen.clone()), state.is_none()),
        (Event::Merged(ends), own) => own.and_then(|own| own.carried(&ends[0], &ends[1])).or(Some(ends[1].clone())),
        (_, None) => return (None, true),
        (Event::Barrier(Suspicion::Call | Suspicion::Pause), Some(own)) => Some(own.clone()),
        (Event::Barrier(_), Some(own)) => Some(own.as_guess()),
        (Event::Excerpt(excerpt), Some(own)) => own.has(excerpt).then(|| own.clone()),
        (Event::WasThere, Some(own)) => own.content.is_some().then(|| own.clone()),
        // Only its mode may have changed.
        (Event::Unlike(other), Some(own)) => (own.is_exact() || !own.agrees_with(other)).then(|| own.clone()),
        (Event::Edited(edit), Some(own)) => own.after(edit),
        (Event::Scripted(script), Some(own)) if own.content.is_none() && !script.makes_file() => Some(own.as_guess()),
        (Event::Scripted(script), Some(own)) => script
            .apply(own.content.as_deref().unwrap_or_default())
            .map(|after| Known { content: Some(after.into()), ..own.as_guess() }),
    };
    let fits = next.is_some();
    (next, fits)
}

/// The file after the last event, and before each as far back as that can be told. The latest comes first.
/// `supposed` is what the way forward has before each.
fn way_back(events: &[Event], supposed: &[Option<Known>], end: Option<Known>) -> Vec<Known> {
    let mut states = Vec::from_iter(end.map(|end| end.as_guess()));
    let mut bytes = 0;
    for (event, supposed) in events.iter().zip(supposed).rev() {
        let Some(later) = states.last() else { break };
        let earlier = match event {
            Event::Barrier(_) => later.clone(),
            Event::WasThere if later.content.is_some() => later.clone(),
            Event::Unlike(other) if !later.agrees_with(other) => later.clone(),
            Event::Excerpt(excerpt) if later.has(excerpt) => later.clone(),
            Event::Edited(edit) if bytes < MOST_BYTES => {
                // An agent's edit replaces the bytes that it could not read.
                let is_damaged = supposed.as_ref().is_some_and(Known::is_foreign);
                let undone = later.text().filter(|_| !is_damaged).and_then(|text| edit::undo(edit, text));
                let Some(text) = undone else { break };
                bytes += text.len();
                later.holding(text, false)
            }
            Event::Scripted(script) if bytes < MOST_BYTES => {
                let supposed = supposed.as_ref().and_then(|it| it.content.as_deref());
                let Some(before) = later.content.as_deref().and_then(|after| script.undo(after, supposed)) else {
                    break;
                };
                bytes += before.len();
                Known { content: Some(before.into()), ..later.clone() }
            }
            Event::Merged(ends) if let Some(before) = later.carried(&ends[1], &ends[0]) => before,
            _ => break,
        };
        states.push(earlier);
    }
    states
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_does_not_prove_the_step_that_a_file_s_time_names() {
        let read = |text| Event::Saw(Known::told(text, Sight::Bytes));
        let pause = || Event::Barrier(Suspicion::Pause);
        let by_its_time = Event::Saw(Known::guessed(None));
        let chain = Chain::replay(vec![read(Some("a")), pause(), by_its_time, pause(), read(None)]);
        let are_exact = Vec::from_iter(chain.states[3..].iter().flatten().map(Known::is_exact));
        assert_eq!(are_exact, [false, false, true]);
    }
}
