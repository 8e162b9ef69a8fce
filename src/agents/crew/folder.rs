//! Everything that an import needs from a run's files, read before the store is locked.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use super::log::{self, Event, Skips};
use super::worker::{Worker, Workers};
use crate::Result;
use crate::agents::{Skipped, Transcript};
use crate::crew::mailbox::{Mailbox, Message, Status};
use crate::crew::run::{MANIFEST_FILE, Run, Task, is_task_id};
use crate::extract::extract;
use crate::time::Time;
use crate::value::Value;

pub(super) struct Folder {
    pub run: Run,
    /// `manifest.json` as it was written.
    pub record: Value,
    pub tasks: Vec<TaskRecord>,
    task_places: HashMap<String, usize>,
    pub events: Vec<Event>,
    /// Oldest first.
    pub mail: Vec<Letter>,
    pub transcripts: Vec<Transcript>,
    pub skipped: Vec<Skipped>,
}

pub(super) struct TaskRecord {
    pub task: Task,
    /// The structured result in its answer.
    pub result: Option<Value>,
    pub worker: Option<Worker>,
}

pub(super) struct Letter {
    pub message: Message,
    pub value: Value,
    /// What has become of it.
    pub status: Status,
}

impl Folder {
    /// `progress` hears what share has been read.
    pub fn read(path: &Path, progress: &mut dyn FnMut(f64)) -> Result<Self> {
        let run = Run::open(path)?;
        let mut skips = Skips { run: &run, all: Vec::new() };
        // The log comes first: while the run goes on, the records then know all that it tells.
        let events = log::read(&run, &mut skips)?;
        let record = Value::parse(&run.read::<Value>(MANIFEST_FILE)?.unwrap_or_default().json())?;
        let mail = read_mail(&run, &mut skips);
        let mail = skips.unless_failed(mail).unwrap_or_default();

        let (listed, workers) = (run.tasks()?, Workers::find(&run, &mut skips));
        let (mut tasks, mut transcripts, total) = (Vec::new(), Vec::new(), listed.len());
        for mut task in listed {
            task.record = Value::parse(&task.record.json())?;
            let (worker, transcript) = workers.read(&task, &mut skips)?.unzip();
            transcripts.extend(transcript);
            tasks.push(TaskRecord { result: structured_result(&run, &task, &mut skips), task, worker });
            progress(tasks.len() as f64 / total as f64);
        }
        let task_places = tasks.iter().enumerate().map(|(place, record)| (record.task.id.clone(), place)).collect();
        let skipped = skips.all;
        Ok(Self { run, record, tasks, task_places, events, mail, transcripts, skipped })
    }

    pub fn task(&self, id: &str) -> Option<&TaskRecord> {
        self.task_places.get(id).map(|&place| &self.tasks[place])
    }

    pub fn began_at(&self) -> Time {
        self.run.manifest.created_at.or(self.events.first().map(|event| event.time)).unwrap_or_else(Time::now)
    }
}

fn read_mail(run: &Run, skips: &mut Skips) -> Result<Vec<Letter>> {
    let mailbox = Mailbox::of(&run.manifest.state_root)?;
    for issue in mailbox.validate(false)?.issues {
        issue.line.inspect(|line| skips.add(&issue.path, *line, &issue.message));
    }
    let messages = mailbox.read_all(None)?;
    mailbox.peek_delivery(|delivery| {
        let statuses = delivery.statuses();
        let letters = messages.into_iter().filter_map(|message| {
            let status = statuses.get(&*message.id).copied().unwrap_or(message.status);
            Some(Letter { value: skips.unless_failed(Value::parse(&message.json))?, message, status })
        });
        letters.collect()
    })
}

fn structured_result(run: &Run, task: &Task, skips: &mut Skips) -> Option<Value> {
    let usual = || is_task_id(&task.id).then(|| format!("results/{}.txt", task.id).into());
    let stored = task.result_artifact.as_ref().map(|artifact| artifact.path.clone()).or_else(usual)?;
    let bytes = fs::read(skips.unless_failed(run.artifact_file(stored))?).ok()?;
    Value::parse(&extract(&String::from_utf8_lossy(&bytes), None).ok()?.json).ok()
}
