//! Rebuilt changes of which the run does not tell whether the person or a command made them.
//!
//! git knows nothing of work that was not committed, and a script does not say what it changed. The past holds the
//! better guess. Where that is the person, it holds the other as a rival.

use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{ChangeKind, Entry, FileChange, Files, Grade, Past, RelativePath, Skipped, Span};
use crate::platform::shell_word;

/// Whose a disputed change is taken to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Leaning {
    Command,
    Person,
}

/// A file whose change counts as the person's, though that step's command may have made it.
#[derive(Debug, Clone, Serialize, TS)]
#[ts(rename = "SuspectedChange")]
pub struct Suspect {
    pub path: RelativePath,
    pub index: usize,
}

impl Span {
    /// Whether its change is put down to a command, and may hold work of the person's.
    pub fn may_be_own(&self) -> bool {
        self.dispute == Some(Leaning::Command)
    }
}

impl Past {
    /// Whether that step's change of the file is put down to its command, and may hold work of the person's.
    pub fn may_be_own_at(&self, path: &RelativePath, position: usize) -> bool {
        let is_disputed = |span: &Span| span.from == position && span.may_be_own();
        self.has_rebuilt_change(position) && self.spans(path, position).last().is_some_and(is_disputed)
    }

    pub fn suspects(&self, positions: RangeInclusive<usize>) -> Vec<Suspect> {
        let steps = |path| self.suspected_steps(path).filter(|at| positions.contains(at));
        self.rivals.keys().flat_map(|path| steps(path).map(|index| Suspect { path: path.clone(), index })).collect()
    }

    /// Those whose commands may have made a change of the file that counts as the person's.
    fn suspected_steps(&self, path: &RelativePath) -> impl Iterator<Item = usize> {
        let steps = self.rivals.get(path).into_iter().flatten().filter(|span| span.may_be_own()).map(|span| span.from);
        steps.filter(|at| self.has_rebuilt_change(*at) && !self.may_be_own_at(path, *at))
    }

    /// Those that may have made some of that step's changes, whether these count as its command's or as the person's.
    pub fn earlier_commands(&self, position: usize) -> Vec<usize> {
        let mut steps = Vec::new();
        for path in self.paths.keys() {
            let [.., previous, span] = self.spans(path, position) else { continue };
            if span.from == position {
                steps.extend(&span.earlier);
                let suspects = self.suspected_steps(path).filter(|_| span.entry != previous.entry);
                steps.extend(suspects.filter(|at| (self.last_shown(path, previous.from)..position).contains(at)));
            }
        }
        steps.into_iter().sorted().dedup().collect()
    }

    /// The changes in those steps that are put down to a command and may hold the person's work, each with its step.
    pub fn disputed_changes(&self, positions: RangeInclusive<usize>) -> Vec<(usize, FileChange)> {
        let mut all = Vec::new();
        for (path, spans) in &self.paths {
            for [old, new] in spans.array_windows().filter(|[_, new]| new.may_be_own()) {
                let (before, after) = (old.entry.clone(), new.entry.clone());
                let is_added = before.is_none() && old.grade != Grade::Unknown;
                let kind = if is_added { ChangeKind::Added } else { ChangeKind::Modified };
                let change = FileChange::new(path.clone(), kind, Some(old.grade.max(new.grade)), before, after);
                let is_among = positions.contains(&new.from) && self.has_rebuilt_change(new.from);
                all.extend(is_among.then_some((new.from, change)));
            }
        }
        all
    }
}

impl Files {
    /// The same moment, had commands made the suspected changes of the chosen files.
    pub fn suspecting(&self, is_chosen: impl Fn(&RelativePath) -> bool) -> Self {
        let Some(past) = self.past().filter(|past| past.rivals.keys().any(&is_chosen)) else { return self.clone() };
        let (mut past, mut files) = (past.clone(), self.clone());
        let chosen = Vec::from_iter(past.rivals.extract_if(.., |path, _| is_chosen(path)));
        past.paths.extend(chosen);
        files.manifest.past = Some(Arc::new(past));
        files.at_position(self.moment.position)
    }

    /// Of the step that these files are of.
    pub fn suspects(&self) -> Vec<Suspect> {
        self.past().map(|past| past.suspects(self.moment.position..=self.moment.position)).unwrap_or_default()
    }

    /// Of the steps that lead from here to `newer`.
    pub fn suspects_until(&self, newer: &Self) -> Vec<Suspect> {
        let steps = self.moment.position + 1..=newer.moment.position;
        self.past_with(newer).map(|past| past.suspects(steps)).unwrap_or_default()
    }

    /// Why a restore of a what-if that began here leaves a file that the run is not known to have changed.
    pub(super) fn why_left(&self, path: &RelativePath) -> Skipped {
        let suspect = self.past().and_then(|past| past.suspected_steps(path).find(|at| *at > self.moment.position));
        match suspect.map(|position| position + 1) {
            Some(step) => {
                Skipped::new(path, &format!("you or #{step} changed it. `revert {step}` says how to take that back"))
            }
            None => Skipped::new(path, "neither the run nor the what-if is known to have changed it since the fork"),
        }
    }

    /// Whether the file is git's, or its next change is disputed, so that the person's part may have been there already.
    pub(super) fn may_lack_own_work(&self, path: &RelativePath) -> bool {
        let is_undated = self.past().is_some_and(|past| past.undated.contains_key(path));
        if self.moment.edited_since.contains(path) && !is_undated && self.grade(path) == Grade::Likely {
            return true;
        }
        self.next_untold_change(path).is_some_and(Span::may_be_own) || self.is_gits_until_edited(path)
    }

    /// Whether only git shows the file so far, and the person changes it later. Some of that may have been there already.
    pub fn is_gits_until_edited(&self, path: &RelativePath) -> bool {
        let earlier = self.past().map_or(&[][..], |past| past.spans(path, self.moment.position));
        earlier.last().is_some_and(|span| span.entry.is_some())
            && earlier.iter().all(|span| !span.is_written && span.grade != Grade::Exact)
            && self.next_untold_change(path).is_some_and(|span| span.is_persons)
    }

    /// Nothing once the file is exact.
    fn next_untold_change(&self, path: &RelativePath) -> Option<&Span> {
        let past = self.past()?;
        let onward = &past.paths.get(path)?[past.spans(path, self.moment.position).len().saturating_sub(1)..];
        let unsure = onward.array_windows().take_while(|[old, _]| old.grade != Grade::Exact);
        let mut changes = unsure.filter(|[old, new]| new.entry != old.entry).map(|[_, new]| new);
        changes.find(|span| span.may_be_own() || !span.is_written)
    }

    /// Says why the file is not exact.
    pub(super) fn doubt(&self, path: &RelativePath) -> Skipped {
        if self.may_lack_own_work(path) {
            return Skipped::new(
                path,
                "it was rebuilt by guessing, and may lack work of yours that the run never showed",
            );
        }
        self.why_unsure(path)
    }

    /// Whether `git status` listed the file as modified, and nothing shows what it held here.
    pub(super) fn lacks_dirty_work(&self, path: &RelativePath) -> bool {
        self.grade(path) == Grade::Unknown && self.past().is_some_and(|past| past.modified.contains_key(path))
    }

    /// Whether `git status` listed the file as modified before the disputed change that has the person's part of it.
    pub(super) fn lacks_listed_work(&self, path: &RelativePath) -> bool {
        let Some((past, listed)) = self.past().and_then(|past| Some((past, *past.modified.get(path)?))) else {
            return false;
        };
        let is_as_at_start =
            past.spans(path, listed.max(self.moment.position)).iter().map(|span| &span.entry).all_equal();
        is_as_at_start && self.may_lack_own_work(path)
    }

    pub(super) fn why_unsure(&self, path: &RelativePath) -> Skipped {
        if let Some(head) = self.git_head().filter(|_| self.lacks_dirty_work(path)) {
            let object = shell_word(&format!("{:.12}:{path}", head.commit)).to_string();
            return Skipped::new(
                path,
                &format!("it had uncommitted work that nothing shows. `git show {object}` has the rest"),
            );
        }
        let reason = match self.grade(path) {
            Grade::Unknown => "what it held is unknown",
            _ => "what it held is only likely",
        };
        Skipped::new(path, reason)
    }

    /// Whether the run's own writes have made all of `current` since this moment, at which there was no such file.
    pub(super) fn is_written_later(&self, path: &RelativePath, current: &Option<Entry>) -> bool {
        let Some(past) = self.past() else { return false };
        let spans = &past.spans(path, usize::MAX)[past.spans(path, self.moment.position).len().saturating_sub(1)..];
        let hash = |entry: &Option<Entry>| entry.as_ref().and_then(Entry::hash);
        let as_now = spans.iter().position(|span| span.entry.is_some() && hash(&span.entry) == hash(current));
        as_now
            .is_some_and(|end| spans[..=end].array_windows().all(|[old, new]| new.is_written || old.entry == new.entry))
    }
}
