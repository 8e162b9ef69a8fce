//! What an agent did on one branch: its turns, each call with its result, and each change of a file.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::authors::Author;
use super::other_runs::OtherEdit;
use super::reading::{Reading, Said};
use super::shell::{self, Script, Trial, Verdict};
use crate::Result;
use crate::conversation::{Call, Exchange, Message, Role, ToolKind, ToolResult, exchanges, text_in};
use crate::files::tidy;
use crate::platform::shell_word;
use crate::project;
use crate::record::Source;
use crate::store::{Reader, Store, event};
use crate::timeline::summarize;
use crate::workspace::{self, Entry, FileChange, Files, Grade, Past};

/// So many messages, calls or turns are worth another core.
pub const WORTH_SHARING: usize = 256;

pub struct Run<'a> {
    pub reading: &'a Reading,
    /// The workspace, or where the agent worked. Paths inside it are from there, and others are absolute.
    pub root: PathBuf,
    /// It is an agent's conversation, and no program's own saves.
    pub(super) is_agents: bool,
    /// Each with its step.
    pub messages: Vec<(usize, Message<'a>)>,
    /// The same steps, where a search finds them in the processor's cache.
    message_steps: Vec<usize>,
    pub turns: Vec<Turn>,
    /// These two are in the order of their steps.
    pub acts: Vec<Act<'a>>,
    pub edits: Vec<Edit>,
}

pub struct Turn {
    pub steps: RangeInclusive<usize>,
    /// `None` for work that no recorded prompt asked for.
    pub prompt: Option<String>,
}

/// A tool call, or a command of the person's.
pub struct Act<'a> {
    /// That of its result, or while it has none of the call.
    pub step: usize,
    pub asked_at: usize,
    pub call: Call<'a>,
    pub result: Option<ToolResult<'a>>,
    pub is_by_person: bool,
    pub kind: ToolKind,
    pub paths: Vec<String>,
    pub script: Option<Script>,
    /// Whether the check or the program that it ran passed.
    pub verdict: Option<Verdict>,
    /// That check or program, if there is a verdict.
    pub trial: Option<Box<Trial>>,
}

pub struct Edit {
    pub step: usize,
    pub path: String,
    /// The call that named the file.
    pub act: Option<usize>,
    /// Hashes of the content before and after, from snapshots.
    pub versions: Option<[Option<u64>; 2]>,
    pub author: Author,
    /// What another session did of it, once [`Run::credit_other_runs`] has looked.
    pub other: Option<Box<OtherEdit>>,
}

impl<'a> Run<'a> {
    pub fn of(store: &Store, db: &Reader, reading: &'a Reading) -> Result<Self> {
        let snapshot = reading.steps.last().and_then(|last| last.files).map(|id| Files::load(db, id)).transpose()?;
        let root = snapshot.map_or_else(|| root_around(reading.cwd.as_ref()), |files| files.workspace(store));
        let parse = |said: &'a Said| Some((said.step, Message::parse(said.text())?));
        let parsed: Vec<_> = reading.said.par_iter().with_min_len(WORTH_SHARING).map(parse).collect();
        #[expect(clippy::filter_map_identity, reason = "unlike flatten, it collects in place")]
        let messages: Vec<_> = parsed.into_iter().filter_map(|message| message).collect();
        let message_steps = messages.iter().map(|(step, _)| *step).collect();
        let source = reading.steps.last().map(|last| Source::of(db, &last.session_id)).transpose()?;
        let (is_agents, turns, acts, edits) = (source.flatten().is_some(), Vec::new(), Vec::new(), Vec::new());
        let mut run = Self { reading, root, is_agents, messages, message_steps, turns, acts, edits };
        run.turns = run.split_into_turns();
        run.acts = run.find_acts();
        run.edits = run.find_edits(db)?;
        Ok(run)
    }

    /// The index of the turn that the step is in.
    pub fn turn_at(&self, step: usize) -> Option<usize> {
        self.turns.partition_point(|turn| *turn.steps.start() <= step).checked_sub(1)
    }

    pub fn acts_in(&self, steps: &RangeInclusive<usize>) -> &[Act<'a>] {
        &self.acts[within(&self.acts, steps, |act| act.step)]
    }

    pub fn edits_in(&self, steps: &RangeInclusive<usize>) -> &[Edit] {
        &self.edits[within(&self.edits, steps, |edit| edit.step)]
    }

    pub fn messages_in(&self, steps: &RangeInclusive<usize>) -> &[(usize, Message<'a>)] {
        &self.messages[within(&self.message_steps, steps, |step| *step)]
    }

    /// The first prompt that asks for something.
    pub fn title(&self) -> Option<&str> {
        let mut prompts = self.turns.iter().filter_map(|turn| turn.prompt.as_deref());
        prompts.clone().find(|prompt| is_request(prompt)).or_else(|| prompts.next()).map(without_tags)
    }

    /// Credits a step with what a subagent wrote, unless snapshots have shown that already.
    pub fn add_edits<'p>(&mut self, step: usize, paths: impl Iterator<Item = &'p String>) {
        if self.reading.step(step).files.is_none() {
            let edits: Vec<_> = paths.map(|path| Edit::new(step, self.place(path))).collect();
            let at = self.edits.partition_point(|edit| edit.step <= step);
            self.edits.splice(at..at, edits);
        }
    }

    /// Adds the changes that no call names and no snapshot shows.
    pub fn add_rebuilt_edits(&mut self, past: &Past) {
        let Some((first, last)) = self.reading.steps.first().zip(self.reading.steps.last()) else { return };
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        for (path, spans) in &past.paths {
            for [before, after] in spans.array_windows() {
                let is_change = match before.grade.max(after.grade) {
                    Grade::Unknown => after.is_written,
                    _ => before.entry != after.entry,
                };
                if is_change && (first.index..=last.index).contains(&after.from) && past.has_rebuilt_change(after.from)
                {
                    changed.entry(after.from).or_default().push(path.as_str());
                }
            }
        }
        let mut edits = Vec::new();
        for (step, mut paths) in changed {
            let listed = self.edits_in(&(step..=step));
            let count = paths.len();
            paths.extend(listed.iter().map(|edit| &*edit.path));
            let authors = self.authors(self.reading.step(step), &paths);
            for (path, author) in paths.into_iter().zip(authors).take(count) {
                if listed.iter().all(|edit| edit.path != path) {
                    edits.push(Edit { author, ..Edit::new(step, path.into()) });
                }
            }
        }
        self.edits.extend(edits);
        self.edits.sort_by_key(|edit| edit.step);
    }

    /// Leaves out what the restores at those positions did, and the undo after each. One edit stays of a file that has no
    /// other, since a restore also finds the person's.
    pub fn drop_undone_edits(&mut self, restores: &[usize]) {
        let is_undone = |edit: &Edit| restores.iter().any(|at| (*at..=at + 1).contains(&edit.step));
        let mut listed: HashSet<_> =
            self.edits.iter().filter(|edit| !is_undone(edit)).map(|it| it.path.clone()).collect();
        self.edits.retain(|edit| !is_undone(edit) || listed.insert(edit.path.clone()));
    }

    /// Adds the changes that its commands may have made, unless the person did. Only a search wants them.
    pub fn add_suspected_edits(&mut self, past: &Past) {
        let suspects = past.suspects(0..=self.reading.steps.last().map_or(0, |last| last.index));
        self.edits.extend(suspects.into_iter().map(|suspect| Edit::new(suspect.index, suspect.path.to_string())));
        self.edits.sort_by_key(|edit| edit.step);
    }

    /// Adds the changes of ignored files that no call names. They are no part of the work, so only a search wants them.
    pub fn add_ignored_edits(&mut self, db: &Reader) -> Result<()> {
        for [before, step] in self.reading.steps.array_windows() {
            let Some((old, new)) = before.files.zip(step.files).filter(|(old, new)| old != new) else { continue };
            let changes = FileChange::ignored_between(&Files::load(db, old)?, &Files::load(db, new)?);
            self.edits.extend(changes.iter().map(|change| Edit::new(step.index, change.path.to_string())));
        }
        self.edits.sort_by_key(|edit| edit.step);
        Ok(())
    }

    /// A path as a model wrote it, in the form of [`Edit::path`].
    pub(super) fn place(&self, written: &str) -> String {
        let cwd = Path::new(&self.reading.cwd);
        let written = Path::new(written).strip_prefix(cwd).unwrap_or(Path::new(written));
        // The files may have been moved since.
        let start = if cwd.starts_with(&self.root) { cwd } else { &self.root };
        let whole = tidy(&start.join(written));
        whole.strip_prefix(&self.root).unwrap_or(&whole).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// A run without prompts is split at its decisions.
    fn split_into_turns(&self) -> Vec<Turn> {
        let steps = &self.reading.steps;
        let prompts = self.messages.iter().filter(|(_, message)| message.is_prompt());
        let mut starts: Vec<_> = prompts.map(|(step, prompt)| (*step, Some(prompt.preview()))).collect();
        if starts.is_empty() {
            let decisions = steps.iter().filter(|step| step.meta.event == event::DECISION);
            starts.extend(decisions.map(|step| (step.index, Some(summarize(&step.meta)))));
            // What led up to the first decision is work too.
            if let ([start, second, ..], Some((decision, _))) = (&steps[..], starts.first())
                && second.index < *decision
            {
                starts.insert(0, (start.index, Some(summarize(&start.meta))));
            }
        }
        let first_reply = self.messages.iter().find(|(_, message)| message.role == Role::Assistant);
        if let Some((step, _)) = first_reply.filter(|(step, _)| starts.first().is_none_or(|(first, _)| step < first)) {
            starts.insert(0, (*step, None));
        }
        starts.dedup_by_key(|(step, _)| *step);
        let ends: Vec<_> =
            starts.iter().skip(1).map(|(next, _)| next - 1).chain(steps.last().map(|it| it.index)).collect();
        starts.into_iter().zip(ends).map(|((start, prompt), end)| Turn { steps: start..=end, prompt }).collect()
    }

    fn find_acts(&self) -> Vec<Act<'a>> {
        let mut acts: Vec<_> = exchanges(&self.messages).into_iter().map(Act::from).collect();
        acts.par_iter_mut().with_min_len(WORTH_SHARING).for_each(|act| {
            act.kind = act.call.kind();
            act.paths = match act.kind {
                ToolKind::Edit | ToolKind::Write => {
                    act.call.written_paths().iter().map(|(path, _)| self.place(path)).collect()
                }
                _ => Vec::from_iter(act.call.path().map(|path| self.place(&path))),
            };
            if let Some(command) = act.call.command() {
                let start = act.call.workdir().map(|folder| format!("cd {} && ", shell_word(&folder)));
                act.script = Some(Script::parse(&(start.unwrap_or_default() + &command)));
            }
            if let (Some(script), Some(result)) = (&act.script, &act.result)
                && !self.is_cut_short(act)
            {
                act.verdict = script.verdict(result.has_failed, || act.output());
                act.trial = act.verdict.map(|_| self.trial_of(script, act.asked_at).into());
            }
        });
        acts.sort_by_cached_key(|act| act.step);
        acts
    }

    /// Some agents' shells stay where an earlier call has left them. Their replies then say where that is.
    pub(super) fn shell_folder(&self, asked_at: usize) -> PathBuf {
        let asides = &self.reading.step(asked_at).meta.asides;
        asides.iter().find_map(|it| it.field("cwd")?.read().ok()).unwrap_or_else(|| self.reading.cwd.clone().into())
    }

    fn trial_of(&self, script: &Script, asked_at: usize) -> Trial {
        let cwd = Path::new(&self.reading.cwd);
        // The files may have been moved since.
        script.trial(&self.shell_folder(asked_at), if cwd.starts_with(&self.root) { &self.root } else { cwd })
    }

    /// Whether it failed because the person stopped it.
    pub fn is_cut_short(&self, act: &Act) -> bool {
        let next = self.reading.steps.get(act.step + 1 - self.reading.steps[0].index);
        act.has_failed() && next.is_some_and(|next| next.meta.event == event::INTERRUPT && next.meta.reason.is_none())
    }

    /// What the calls say that they wrote, and what else the snapshots show.
    fn find_edits(&self, db: &Reader) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for (index, act) in self.acts.iter().enumerate().filter(|(_, act)| act.has_written()) {
            edits.extend(act.paths.iter().map(|path| Edit { act: Some(index), ..Edit::new(act.step, path.clone()) }));
        }
        let (mut unnamed, mut seen_at) = (Vec::new(), 0);
        for [before, step] in self.reading.steps.array_windows() {
            let Some((old, new)) = before.files.zip(step.files).filter(|(old, new)| old != new) else { continue };
            let changes = workspace::changes_between(db, old, new)?;
            if changes.is_empty() {
                seen_at = step.index;
                continue;
            }
            let authors = self.authors(step, &Vec::from_iter(changes.iter().map(|it| it.path.as_str())));
            // Calls that run side by side may show each other's work.
            let last =
                self.acts_in(&(step.index..=step.index)).first().map_or(step.index, |act| self.last_of_reply(act));
            let since =
                edits.partition_point(|edit| edit.step <= seen_at)..edits.partition_point(|edit| edit.step <= last);
            for (FileChange { path, before, after, .. }, author) in changes.into_iter().zip(authors) {
                let versions = Some([before, after].map(version_of));
                match edits[since.clone()].iter_mut().rfind(|edit| edit.path == path.as_str()) {
                    Some(named) if matches!(author, Author::Step | Author::NoTool) => named.versions = versions,
                    _ => unnamed.push(Edit { versions, author, ..Edit::new(step.index, path.to_string()) }),
                }
            }
            seen_at = step.index;
        }
        edits.extend(unnamed);
        edits.sort_by_key(|edit| edit.step);
        Ok(edits)
    }

    fn last_of_reply(&self, act: &Act) -> usize {
        let later = self.acts_in(&(act.step..=usize::MAX)).iter();
        later.take_while(|other| other.asked_at == act.asked_at).last().map_or(act.step, |last| last.step)
    }
}

impl Edit {
    /// Whether it came between turns, or with a restore or a snapshot by hand.
    pub fn is_by_person(&self) -> bool {
        matches!(self.author, Author::Person | Author::Restore | Author::Apart)
    }

    fn new(step: usize, path: String) -> Self {
        Self { step, path, act: None, versions: None, author: Author::Step, other: None }
    }
}

impl<'a> From<Exchange<'a>> for Act<'a> {
    fn from(Exchange { call, asked_at, result, ended_at, typed }: Exchange<'a>) -> Self {
        Self {
            step: ended_at,
            asked_at,
            call,
            result: if typed.as_ref().is_none_or(|typed| typed.has_exit_code) { result } else { None },
            is_by_person: typed.is_some(),
            kind: ToolKind::Other,
            paths: Vec::new(),
            script: typed.map(|typed| Script::parse(&typed.command)),
            verdict: None,
            trial: None,
        }
    }
}

impl Act<'_> {
    pub fn has_failed(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.has_failed)
    }

    /// It failed, or ran a check that failed behind a pipe.
    pub fn has_gone_wrong(&self) -> bool {
        self.has_failed() || self.verdict == Some(Verdict::Failed)
    }

    pub fn has_found_nothing(&self) -> bool {
        self.script.as_ref().is_some_and(Script::is_search) && shell::found_nothing(&self.output())
    }

    pub fn has_passed_check(&self) -> bool {
        self.verdict == Some(Verdict::Passed) && self.script.as_ref().is_some_and(Script::is_check)
    }

    fn has_written(&self) -> bool {
        matches!(self.kind, ToolKind::Edit | ToolKind::Write) && self.result.is_some() && !self.has_failed()
    }

    pub fn output(&self) -> Cow<'_, str> {
        self.result.as_ref().and_then(|result| result.output).map_or("".into(), |output| text_in(output).into())
    }

    /// Whether it is known to leave everything as it was.
    pub fn only_looks(&self) -> bool {
        self.script.as_ref().map_or(self.kind == ToolKind::Read, Script::only_looks)
    }
}

/// Not a lone command such as `/mode`, nor a tag that a program put there.
pub fn is_request(prompt: &str) -> bool {
    let is_command = prompt.strip_prefix('/').is_some_and(|name| !name.contains([' ', '/']));
    let tag = prompt.strip_prefix('<').and_then(|rest| rest.split_once('>')).map(|(tag, _)| tag);
    !prompt.is_empty() && !is_command && !tag.is_some_and(|tag| tag.contains(['-', '_']) && !tag.contains(' '))
}

/// What a prompt such as `<task>…</task>` has inside. It may be cut short before its closing tag.
fn without_tags(prompt: &str) -> &str {
    let Some((tag, rest)) = prompt.strip_prefix('<').and_then(|rest| rest.split_once('>')) else { return prompt };
    let inside =
        rest.split_once(&format!("</{tag}>")).map(|(inside, _)| inside).or(rest.ends_with('…').then_some(rest));
    inside.map(str::trim).filter(|inside| !inside.is_empty()).map_or(prompt, without_tags)
}

fn root_around(cwd: &Path) -> PathBuf {
    if cwd.is_absolute() && cwd.is_dir() { project::find_root(cwd) } else { cwd }.into()
}

fn version_of(entry: Option<Entry>) -> Option<u64> {
    entry.map(|entry| xxh3_64(String::from(entry).as_bytes()))
}

fn within<T>(items: &[T], steps: &RangeInclusive<usize>, step_of: impl Fn(&T) -> usize) -> Range<usize> {
    let start = items.partition_point(|item| step_of(item) < *steps.start());
    start..items.partition_point(|item| step_of(item) <= *steps.end()).max(start)
}
