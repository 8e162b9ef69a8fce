//! What one call of Claude Code's hook records: the files now, and the messages that the transcript has so far.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::transcript::subagent_session;
use crate::agents::live::{follow, snapshot_around};
use crate::agents::merge::merge_line;
use crate::agents::message::preview;
use crate::agents::recorder::{Recorder, Run};
use crate::agents::waiting::{Cue, Waiting, WaitingFiles};
use crate::agents::{Agent, Role, Source, ToolCall, Transcript, read};
use crate::project::Project;
use crate::store::{MAIN, Meta, SnapshotId, Writer, event};
use crate::timeline::use_session;
use crate::value::{Json, text_of};
use crate::workspace::{FileChange, Files};
use crate::{Result, bail};

/// The events that `retread init claude` asks for.
pub(super) const EVENTS: [(&str, Moment); 8] = [
    ("SessionStart", Moment::Start),
    ("UserPromptSubmit", Moment::Prompt),
    ("PreToolUse", Moment::BeforeTool),
    ("PostToolUse", Moment::AfterTool),
    ("PostToolUseFailure", Moment::AfterTool),
    ("SubagentStop", Moment::Stop),
    ("Stop", Moment::Stop),
    ("SessionEnd", Moment::End),
];

/// Within a turn, a longer transcript is read only every so many calls. No files are lost: they wait.
const BYTES_READ_PER_CALL: usize = 1 << 20;
const PROGRESS: &str = "hook";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    Start,
    Prompt,
    BeforeTool,
    AfterTool,
    Stop,
    End,
}

/// What Claude Code writes to a hook's standard input.
pub struct Hook {
    pub cwd: Option<PathBuf>,
    moment: Moment,
    session: String,
    /// The subagent's session if one is at work, else `session`.
    speaker: String,
    transcript: Option<PathBuf>,
    subagent_transcript: Option<PathBuf>,
    is_fresh: bool,
    prompt: String,
    call: ToolCall,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The size of the messages when the transcript was last read, less a share for each call since.
    unearned_bytes: usize,
    branch: Option<String>,
}

impl Hook {
    /// `None` for an event that records nothing.
    pub fn parse(payload: &str) -> Result<Option<Self>> {
        #[rustfmt::skip]
        let [name, session, agent, transcript, subagent_transcript, cwd, source, prompt, call, tool, input] =
            Json::parse_fields(payload.trim_start_matches('\u{feff}'), [
                "hook_event_name", "session_id", "agent_id", "transcript_path", "agent_transcript_path", "cwd", "source",
                "prompt", "tool_use_id", "tool_name", "tool_input",
            ])?;
        let named = |json| text_of(json).filter(|name| !name.is_empty());
        let (Some(name), Some(session)) = (named(name), named(session)) else {
            bail!(InvalidArgument, "The hook's input lacks hook_event_name or session_id")
        };
        Ok(EVENTS.iter().find(|(event, _)| *event == name).map(|&(_, moment)| Self {
            cwd: named(cwd).map(PathBuf::from),
            moment,
            speaker: named(agent).map_or_else(|| session.clone(), |agent| subagent_session(&session, &agent)),
            session,
            transcript: named(transcript).map(PathBuf::from),
            subagent_transcript: named(subagent_transcript).map(PathBuf::from),
            is_fresh: matches!(text_of(source).as_deref(), Some("startup" | "clear")),
            prompt: prompt.and_then(preview).unwrap_or_default(),
            call: ToolCall::new(text_of(call).unwrap_or_default(), text_of(tool).unwrap_or_default(), input),
        }))
    }

    /// `folder` is where Claude Code was started.
    pub fn record(&self, project: &Project, folder: &Path) -> Result<()> {
        if !project.config.enabled {
            return Ok(());
        }
        // The conversation is worth keeping even where its files cannot be.
        let snapshot = snapshot_around(project, &self.speaker, folder);
        let files = snapshot.clone().ok();
        let (mut progress, has_begun) = project.store.read(|db| {
            let progress: Progress = db.record(&self.session, PROGRESS, "")?.unwrap_or_default();
            Ok((progress, db.find_branch(&self.speaker, MAIN)?.is_some()))
        })?;
        progress.unearned_bytes = progress.unearned_bytes.saturating_sub(BYTES_READ_PER_CALL);
        let ends_turn = self.moment == Moment::End || (self.moment == Moment::Stop && self.speaker == self.session);
        let transcripts = (ends_turn || !has_begun || progress.unearned_bytes == 0).then(|| self.read(folder));
        let followed = progress.branch.clone();
        project.store.write(|tx| {
            if !has_begun || self.moment == Moment::Prompt || self.moment == Moment::Start {
                use_session(tx, &self.session)?;
            }
            match transcripts {
                Some(transcripts) => self.merge(tx, transcripts, files, &mut progress)?,
                None => self.leave_waiting(tx, None, files)?,
            }
            tx.put_record(&self.session, PROGRESS, "", &progress)
        })?;
        if let Some(branch) = progress.branch.filter(|branch| branch != followed.as_deref().unwrap_or(MAIN)) {
            follow(project, &self.session, &branch)?;
        }
        snapshot.map(drop)
    }

    /// The session's transcript, then its subagents'. One that is not written yet is empty.
    fn read(&self, folder: &Path) -> Vec<Transcript> {
        let read = |path: &Option<PathBuf>| read(&folder.join(path.as_ref()?), drop).ok();
        let mut all: Vec<_> = read(&self.transcript).into_iter().collect();
        if let Some(first) = all.first_mut() {
            if first.source.parent.is_none() {
                first.session_id = self.session.clone();
            }
            let linked = std::mem::take(&mut first.linked);
            all.extend(linked);
        }
        for (session, path) in [(&self.session, &self.transcript), (&self.speaker, &self.subagent_transcript)] {
            if all.iter().all(|transcript| transcript.session_id != *session) {
                let parent = Some(self.session.clone()).filter(|parent| parent != session);
                let source = Source { parent, ..Source::new(Agent::ClaudeCode, path.as_deref()) };
                let mut transcript = Transcript::new(session.clone(), source);
                transcript.cwd = self.cwd.as_deref().unwrap_or(folder).to_str().map(Into::into);
                if let Some(written) = transcript.source.parent.as_ref().and_then(|_| read(path)) {
                    (transcript.nodes, transcript.leaf) = (written.nodes, written.leaf);
                }
                all.push(transcript);
            }
        }
        all
    }

    fn merge(
        &self,
        tx: &mut Writer,
        all: Vec<Transcript>,
        files: Option<SnapshotId>,
        progress: &mut Progress,
    ) -> Result<()> {
        progress.unearned_bytes = all.iter().flat_map(|one| &one.nodes).map(|node| node.item.message.json.size()).sum();
        for mut transcript in all {
            let (is_main, is_speaker) = (transcript.session_id == self.session, transcript.session_id == self.speaker);
            let is_at_rest = !matches!(self.moment, Moment::BeforeTool | Moment::AfterTool);
            if !(is_at_rest && (is_speaker || self.speaker == self.session)) {
                hold_back_unfinished_reply(&mut transcript);
            }
            let branch = match is_speaker {
                true => self.merge_with_files(tx, transcript, files)?,
                false => merge_line(tx, transcript, &mut drop)?.1,
            };
            progress.branch = branch.filter(|_| is_main).or(progress.branch.take());
        }
        Ok(())
    }

    fn merge_with_files(
        &self,
        tx: &mut Writer,
        mut transcript: Transcript,
        files: Option<SnapshotId>,
    ) -> Result<Option<String>> {
        let messages = || transcript.nodes.iter().map(|node| &node.item.message);
        let is_untouched = matches!(self.moment, Moment::Start | Moment::Prompt | Moment::BeforeTool)
            && messages().all(|message| message.role != Role::ToolResult)
            && messages().filter(|message| message.role == Role::User).count() <= 1;
        let answer = transcript.leaf.map(|leaf| &transcript.nodes[leaf].item.message);
        let answer =
            answer.filter(|last| last.role == Role::Assistant && last.calls.is_empty()).map(|last| last.identity);
        let result = Cue::Result(self.call.id.clone());
        let has_result = messages().any(|message| result.matches(message));
        let (is_empty, source) = (transcript.nodes.is_empty(), transcript.source.clone());
        transcript.files = files.filter(|_| self.is_fresh || is_untouched);
        self.leave_waiting(tx, answer, files)?;
        let (_, branch) = merge_line(tx, transcript, &mut drop)?;

        let mut waiting = WaitingFiles::load(tx, &self.speaker)?;
        let waits_in_vain = match self.moment {
            Moment::AfterTool => has_result,
            Moment::Stop => is_empty || (answer.is_some() && waiting.list.len() == 1),
            moment => moment == Moment::End,
        };
        if waits_in_vain {
            let branch = Some(branch.clone().unwrap_or_else(|| MAIN.into()));
            let run = Run { session: self.speaker.clone(), branch, source, cwd: None, model: None, started_at: None };
            save_apart(tx, Recorder::new(run), waiting.list.drain(..))?;
            waiting.save(tx, &self.speaker)?;
        }
        Ok(branch)
    }

    /// `answer` is the identity of the final answer that the transcript ends in.
    fn leave_waiting(&self, tx: &mut Writer, answer: Option<u64>, files: Option<SnapshotId>) -> Result<()> {
        let between_steps = || "Files changed between steps".to_owned();
        let (cue, summary) = match self.moment {
            Moment::Start => return Ok(()),
            Moment::Prompt => (Cue::Prompt(self.prompt.clone()), between_steps()),
            Moment::BeforeTool => (Cue::Call(self.call.id.clone()), between_steps()),
            Moment::AfterTool => {
                let cwd = self.cwd.as_deref().and_then(|cwd| cwd.to_str()).unwrap_or_default();
                (Cue::Result(self.call.id.clone()), self.call.describe(cwd))
            }
            Moment::Stop | Moment::End => (Cue::Identity(answer.unwrap_or_default()), between_steps()),
        };
        files.map_or(Ok(()), |files| WaitingFiles::add(tx, &self.speaker, Waiting { cue, files, summary }))
    }
}

/// In the middle of a turn, a reply without calls is one whose calls are not written yet.
fn hold_back_unfinished_reply(transcript: &mut Transcript) {
    let is_last = transcript.leaf == transcript.nodes.len().checked_sub(1);
    let held = transcript
        .nodes
        .pop_if(|last| is_last && last.item.message.role == Role::Assistant && last.item.message.calls.is_empty());
    transcript.leaf = held.map_or(transcript.leaf, |held| held.parent);
}

/// Gives each snapshot that changed something a checkpoint of its own.
fn save_apart(tx: &mut Writer, mut recorder: Recorder, snapshots: impl Iterator<Item = Waiting>) -> Result<()> {
    for Waiting { files, summary, .. } in snapshots {
        let head = tx.lineage(recorder.session(), recorder.branch())?.head();
        let before = head.map(|head| Files::at(tx, head)).transpose()?.flatten();
        if !FileChange::between(before.as_ref(), Some(&Files::load(tx, files)?))?.is_empty() {
            recorder.mark(tx, Meta::with_summary(event::SNAPSHOT, &summary), Some(files))?;
        }
    }
    Ok(())
}
