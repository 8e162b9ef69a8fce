//! Records a running pi from its session's entries, the very lines of its file, so that an import adds nothing.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Deserialize;

use super::SessionReader;
use crate::agents::live::{follow, snapshot_around};
use crate::agents::merge::merge_line;
use crate::agents::recorder::{Recorder, Run};
use crate::agents::waiting::{Cue, Waiting, WaitingFiles};
use crate::agents::{Agent, Message, Role, Source, Usage};
use crate::lines::Line;
use crate::project::Project;
use crate::store::{SnapshotId, Writer};
use crate::timeline::{Timeline, use_session};
use crate::{Result, bail, error};

const READING_TOOLS: [&str; 4] = ["read", "grep", "find", "ls"];

/// When entries are handed over, which says what the files on disk belong to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Moment {
    /// pi has opened the session. The files are not those of its history.
    Opened,
    /// The entries have just been made.
    Running,
    /// A person's shell command is about to run, perhaps before the first message.
    BeforeShell,
}

pub struct LiveSession {
    project: Project,
    cwd: PathBuf,
    reader: SessionReader,
    /// How many of the reader's messages have had their moment.
    seen: usize,
    has_begun: bool,
    /// Stands on the last stored message, if a branch ends there.
    recorder: Option<Recorder>,
    followed: Option<String>,
    files_stored_at: Option<Instant>,
    /// What pi has spent beside its replies since the last stored message. The next one carries it.
    late_usage: Usage,
}

impl LiveSession {
    /// `file` is where pi keeps the session, if it does.
    pub fn new(project: Project, cwd: PathBuf, header: &str, file: Option<&Path>) -> Result<Self> {
        let mut reader = SessionReader::start(header, Path::new(""))
            .ok_or_else(|| error!(InvalidTranscript, "pi's session has no header"))?;
        reader.transcript.source = Source::new(Agent::Pi, file);
        Ok(Self {
            project,
            cwd,
            reader,
            seen: 0,
            has_begun: false,
            recorder: None,
            followed: None,
            files_stored_at: None,
            late_usage: Usage::default(),
        })
    }

    /// Takes in the next entries, and says whether the session is stored. What fails is tried again with the next.
    pub fn record(&mut self, entries: &[String], moment: Moment, handed_over: Instant) -> Result<bool> {
        let last_seen = self.seen.checked_sub(1);
        let spent = |reader: &SessionReader| last_seen.map(|last| reader.transcript.nodes[last].item.other_usage);
        let counted = spent(&self.reader).unwrap_or_default();
        for entry in entries {
            self.reader.line(Line { number: self.reader.entries + 1, text: Ok(entry) })?;
        }
        self.late_usage += spent(&self.reader).unwrap_or_default();
        self.late_usage.remove(counted);
        let new = self.seen..self.reader.transcript.nodes.len();
        self.seen = new.end;
        let is_due = !new.is_empty() || (moment == Moment::BeforeShell && !self.has_begun);
        if is_due && self.project.config.enabled {
            let session = self.reader.transcript.session_id.clone();
            // A reply changes no files, so a snapshot that was still under way when it came serves it too.
            let is_covered = self.files_stored_at.take().is_some_and(|stored| stored > handed_over)
                && self.reader.transcript.nodes[new.clone()]
                    .iter()
                    .all(|node| node.item.message.role == Role::Assistant);
            let wants_files = moment != Moment::Opened && !is_covered;
            let files = wants_files.then(|| snapshot_around(&self.project, &session, &self.cwd));
            // The conversation is worth keeping even where its files cannot be.
            self.store(&session, new, files.clone().and_then(Result::ok))?;
            self.files_stored_at = files.transpose()?.map(|_| Instant::now());
        }
        if let Some(skipped) = std::mem::take(&mut self.reader.transcript.skipped).pop() {
            bail!(InvalidTranscript, "Entry {} was left out. {}", skipped.line, skipped.reason);
        }
        Ok(self.has_begun)
    }

    fn store(&mut self, session: &str, new: Range<usize>, files: Option<SnapshotId>) -> Result<()> {
        let nodes = &self.reader.transcript.nodes;
        // Tools of one reply run side by side, so their changes cannot be told apart. Reading made none of them.
        let only_reads =
            |message: &Message| message.answers.as_ref().is_some_and(|call| READING_TOOLS.contains(&&*call.name));
        let with_files = new.clone().find(|&node| !only_reads(&nodes[node].item.message)).unwrap_or(new.start);
        let goes_straight_on = new.clone().all(|node| nodes[node].parent == node.checked_sub(1));
        let recorder = self.recorder.take().filter(|_| goes_straight_on);
        let mut late_usage = std::mem::take(&mut self.late_usage);
        self.recorder = self.project.store.write(|tx| {
            if nodes[new.clone()].iter().any(|node| node.item.message.role == Role::User) {
                use_session(tx, session)?;
            }
            match recorder {
                Some(mut recorder) if tx.find_branch(session, recorder.branch())?.is_some() => {
                    for node in new.clone() {
                        let mut item = nodes[node].item.clone();
                        item.other_usage += std::mem::take(&mut late_usage);
                        recorder.append(tx, item, files.filter(|_| node == with_files))?;
                    }
                    Ok(Some(recorder))
                }
                _ => self.merge(tx, with_files, files),
            }
        })?;
        self.has_begun = true;
        match self.recorder.as_ref().map(Recorder::branch) {
            Some(branch) if self.followed.as_deref() != Some(branch) => {
                follow(&self.project, session, self.followed.insert(branch.into()))
            }
            _ => Ok(()),
        }
    }

    /// Stores all that pi has, wherever in the tree, and finds the branch that its last message ends.
    fn merge(&self, tx: &mut Writer, with_files: usize, files: Option<SnapshotId>) -> Result<Option<Recorder>> {
        let mut transcript = self.reader.transcript.clone();
        transcript.leaf = self.reader.last.node;
        transcript.files = files.filter(|_| with_files == 0);
        let session = transcript.session_id.clone();
        if let Some((node, files)) = transcript.nodes.get(with_files).zip(files) {
            let cue = Cue::Identity(node.item.message.identity);
            WaitingFiles::add(tx, &session, Waiting { cue, files, summary: String::new() })?;
        }
        let ends_on_last = transcript.leaf == transcript.nodes.len().checked_sub(1);
        let (source, cwd) = (transcript.source.clone(), transcript.cwd.clone());
        let (_, branch) = merge_line(tx, transcript, &mut drop)?;
        let run = |branch| Run { session, branch: Some(branch), source, cwd, model: None, started_at: None };
        Ok(branch.filter(|_| ends_on_last).map(run).map(Recorder::new))
    }

    /// The entry at which pi's conversation is that of the named checkpoint. `None` if pi's tree does not hold it.
    pub fn entry_at(&self, checkpoint: &str) -> Result<Option<String>> {
        let timeline = Timeline::resume(&self.project, Some(&self.reader.transcript.session_id))?;
        let messages = timeline.state(timeline.resolve(checkpoint)?)?.field("messages").unwrap_or_default();
        let nodes = &self.reader.transcript.nodes;
        let mut at = None;
        for identity in messages.items().iter().map(Message::identity_of) {
            let mut later = at.map_or(0, |parent| parent + 1)..nodes.len();
            at = later.find(|&node| nodes[node].parent == at && nodes[node].item.message.identity == identity);
            if at.is_none() {
                return Ok(None);
            }
        }
        // pi goes to the place before a prompt, so the first prompt stands for the start.
        Ok(self.reader.entry_ids.get(at.unwrap_or(0)).cloned())
    }
}
