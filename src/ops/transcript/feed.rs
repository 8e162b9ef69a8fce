//! One transcript, wherever it is kept, and the way from it to its subagents and workers.

use std::path::PathBuf;

use super::file::FileReader;
use super::stored::StoredReader;
use crate::agents::Subagent;
use crate::conversation::{Entry, Link};
use crate::crew::log;
use crate::crew::run::{Run, project_runs, runs_at};
use crate::ops::Scope;
use crate::project::Project;
use crate::store::{Checkpoint, MAIN, Store};
use crate::timeline::choose_session;
use crate::value::Value;
use crate::{Result, bail, error};

enum Source {
    File(FileReader),
    Stored(StoredReader),
    /// A worker's file changes when its transcript appears, or its task is tried again.
    Worker(Box<Run>, String, FileReader),
    /// A run's tasks, an entry each.
    Run(Run, Vec<Entry>),
}

pub struct Feed {
    pub title: String,
    source: Source,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Nothing,
    /// Entries were added or revised.
    Grown,
    /// They were made anew, and are mostly the same.
    Revised,
    /// The entries are other ones.
    Replaced,
}

impl Feed {
    /// `target` is a transcript file, a crew's run folder or a task id. Without one, the stored session.
    pub fn open(scope: &Scope, target: Option<&str>) -> Result<Self> {
        let (project, cwd, session) = (&scope.project, &scope.cwd, scope.session.as_deref());
        let latest_run = || project_runs(cwd).last().map(|folder| Run::open(folder)).transpose();
        let Some(target) = target.filter(|target| !target.is_empty()) else {
            return match scope.timeline() {
                Ok(timeline) => Self::stored(&project.store, timeline.session(), timeline.branch()),
                Err(none) if session.is_none() && none.code == crate::Code::NotFound => {
                    Self::run(latest_run()?.ok_or(none)?)
                }
                Err(error) => Err(error),
            };
        };
        let path = cwd.join(target);
        if let Some(folder) = runs_at(&path).last() {
            return Self::run(Run::open(folder)?);
        }
        if path.is_file() {
            return Self::file(path, None);
        }
        let run = if session.is_none() { latest_run()? } else { None };
        Self::task(project, run, session, target)?.ok_or_else(|| {
            error!(NotFound, "{target} is no file, and no task of the latest crew run or of the session in use")
        })
    }

    /// The latest run's task, unless another imported run was chosen since that one was imported.
    fn task(project: &Project, latest: Option<Run>, session: Option<&str>, task: &str) -> Result<Option<Self>> {
        let store = &project.store;
        let (worker, is_latest_passed_over) = store.read(|db| {
            if session.is_none() && db.sessions()?.is_empty() {
                return Ok((None, false));
            }
            let in_use = choose_session(db, &project.worktree(), session)?;
            let lineage = db.lineage(&in_use, MAIN)?;
            let steps = db.checkpoints(&lineage, 0..lineage.len())?.into_iter().map(|checkpoint| checkpoint.meta);
            let worker = steps
                .filter(|meta| meta.node_id.as_ref().and_then(Value::as_str).is_some_and(|id| id == task))
                .filter_map(|meta| meta.linked_session)
                .next_back();
            let other = latest.as_ref().map(|run| &run.manifest.run_id).filter(|id| **id != in_use);
            Ok((worker, other.map(|id| db.find_branch(id, MAIN)).transpose()?.flatten().is_some()))
        })?;
        let named = |run: &Run| -> Result<Option<String>> {
            let by_task = run.tasks()?.into_iter().map(|task| (task.id, task.step_id.unwrap_or_default()));
            let mut names = by_task.chain(run.agents()?.into_iter().map(|agent| (agent.task_id, agent.id)));
            Ok(names.find(|(id, alias)| id == task || alias == task).map(|(id, _)| id))
        };
        let on_disk = latest.as_ref().map(named).transpose()?.flatten().zip(latest);
        match (worker, on_disk) {
            (Some(worker), on_disk) if is_latest_passed_over || on_disk.is_none() => {
                Self::stored(store, &worker, MAIN).map(Some)
            }
            (_, on_disk) => on_disk.map(|(task, run)| Self::worker(run, &task)).transpose(),
        }
    }

    fn new(title: String, source: Source) -> Result<Self> {
        let mut feed = Self { title, source };
        feed.refresh().map(|_| feed)
    }

    fn file(path: PathBuf, shown: Option<String>) -> Result<Self> {
        let title = path.file_name().unwrap_or_default().to_string_lossy().into();
        Self::new(title, Source::File(FileReader::new(path, shown)))
    }

    fn stored(store: &Store, session: &str, branch: &str) -> Result<Self> {
        let title = if branch == MAIN { session.into() } else { format!("{session} ({branch})") };
        Self::new(title, Source::Stored(StoredReader::new(store.clone(), session, branch)))
    }

    fn worker(run: Run, task: &str) -> Result<Self> {
        let reader = FileReader::new(log::locate(&run, Some(task)).1, None);
        Self::new(format!("{}:{task}", run.manifest.run_id), Source::Worker(run.into(), task.into(), reader))
    }

    fn run(run: Run) -> Result<Self> {
        Self::new(run.manifest.run_id.clone(), Source::Run(run, Vec::new()))
    }

    pub fn entries(&self) -> &[Entry] {
        match &self.source {
            Source::File(reader) | Source::Worker(.., reader) => &reader.lines.entries,
            Source::Stored(reader) => &reader.entries,
            Source::Run(_, tasks) => tasks,
        }
    }

    /// The checkpoint at an entry's `step`.
    pub fn checkpoint(&self, position: usize) -> Result<Checkpoint> {
        let Source::Stored(reader) = &self.source else { bail!(NotFound, "This transcript is not from the store") };
        reader.checkpoint(position)
    }

    /// Where the agent worked, or nothing.
    pub fn cwd(&self) -> &str {
        match &self.source {
            Source::File(reader) | Source::Worker(.., reader) => &reader.lines.cwd,
            Source::Stored(reader) => &reader.cwd,
            Source::Run(..) => "",
        }
    }

    /// Takes in what was written since the last call.
    pub fn refresh(&mut self) -> Result<Update> {
        let grown = |has_grown| if has_grown { Update::Grown } else { Update::Nothing };
        let (reader, path) = match &mut self.source {
            Source::Stored(reader) => return reader.read_on(),
            Source::Run(run, tasks) => return list_tasks(run, tasks).map(grown),
            Source::Worker(run, task, reader) => (reader, Some(log::locate(run, Some(task)).1)),
            Source::File(reader) => (reader, None),
        };
        let path = path.filter(|path| path.exists()).unwrap_or_else(|| reader.path().clone());
        let is_replaced = reader.restart_if_replaced(path)?;
        let update = grown(reader.read_on(false)?);
        Ok(if is_replaced { Update::Replaced } else { update })
    }

    /// Stops waiting for the rest of a file's last line, and takes it as it is.
    pub fn finish(&mut self) -> Result<()> {
        match &mut self.source {
            Source::File(reader) | Source::Worker(.., reader) => reader.read_on(true).map(drop),
            Source::Stored(_) | Source::Run(..) => Ok(()),
        }
    }

    pub fn follow(&mut self, link: &Link) -> Result<Self> {
        match (link, &mut self.source) {
            (Link::Session(session), Source::Stored(StoredReader { store, .. })) => {
                if store.read(|db| db.find_branch(session, MAIN))?.is_none() {
                    bail!(NotFound, "Session {session} is not in the store");
                }
                Self::stored(store, session, MAIN)
            }
            (Link::Session(session), Source::File(reader)) => match reader.lines.subagent(session) {
                Some((_, true)) => Self::file(reader.path().clone(), Some(session.clone())),
                Some((Subagent { file: Some(path), .. }, _)) => Self::file(path, None),
                Some((Subagent { id, .. }, _)) => {
                    bail!(NotFound, "The transcript of subagent {id} is not beside this one")
                }
                None => bail!(NotFound, "That transcript is not kept with this one"),
            },
            (Link::Task(task), Source::Run(run, _)) => Self::worker(run.clone(), task),
            _ => bail!(NotFound, "That transcript is not kept with this one"),
        }
    }
}

/// False if no task changed.
fn list_tasks(run: &Run, entries: &mut Vec<Entry>) -> Result<bool> {
    let mut has_changed = false;
    for (index, task) in run.tasks()?.into_iter().enumerate() {
        let error = task.error.map(|error| format!("\n{error}")).unwrap_or_default();
        let mut entry = Entry::system(&task.id, format!("{} · {}{error}", task.agent, task.status));
        (entry.time, entry.link) = (task.started_at, Some(Link::Task(task.id)));
        match entries.get_mut(index) {
            Some(old) if old.name == entry.name && old.text == entry.text => continue,
            Some(old) => *old = Entry { revision: old.revision + 1, ..entry },
            None => entries.push(entry),
        }
        has_changed = true;
    }
    Ok(has_changed)
}
