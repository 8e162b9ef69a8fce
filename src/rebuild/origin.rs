//! The steps before a what-if are those of the run that it was forked from, which has more to show of their files.

use super::History;
use crate::workspace::{Grade, RelativePath, Span};

pub(super) struct Origin {
    pub history: History,
    /// How many steps the two share.
    pub shared: usize,
}

impl Origin {
    /// A file's `own` spans, with the origin's for the shared steps. `is_rival` takes the origin's rival if it has one.
    pub fn splice(&self, (path, is_tracked): (&RelativePath, bool), mut own: Vec<Span>, is_rival: bool) -> Vec<Span> {
        let past = self.history.past();
        let later = own.split_off(own.partition_point(|span| span.from <= self.shared));
        // The copy was made from the origin's files, so no command has a part in how it differs from those.
        let in_copy = own.pop().map(|span| Span::held(self.shared, span.entry, span.grade));
        let mut spans = match past.rivals.get(path).filter(|_| is_rival).or(past.paths.get(path)) {
            Some(spans) => Vec::from_iter(spans.iter().take_while(|span| span.from < self.shared).cloned()),
            // Of an untracked file, the copy had whatever the workspace held when it was made.
            None if !is_tracked && in_copy.as_ref().is_some_and(|it| it.entry.is_some()) => {
                vec![Span::held(0, None, Grade::Unknown)]
            }
            None => Vec::from_iter(in_copy.clone().map(|it| Span::held(0, it.entry, it.grade.max(Grade::Likely)))),
        };
        spans.extend(in_copy.into_iter().chain(later));
        spans
    }
}
