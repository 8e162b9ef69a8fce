//! Whether the wait for a reply is over. The caller owns the file watcher and the timer.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::boxes::Contents;
use super::replies::mark;
use super::{Mailbox, Message, not_found};
use crate::time::Time;
use crate::value::{Value, from_json};
use crate::{Error, Result, error};

/// Some file systems report no changes, so the boxes are read at least this often.
const LONGEST_SLEEP_MILLIS: f64 = 500.0;
/// A replier takes two steps, the message and the mark. This is how long it gets for the second.
const SECOND_STEP: Duration = Duration::from_millis(250);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waits {
    /// One for each question asked about.
    outcomes: Vec<Outcome>,
    /// Look again when one of these changes, or else after `sleep` milliseconds.
    folders: Vec<PathBuf>,
    sleep: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome {
    Reply(Message),
    Error(Error),
    /// The milliseconds left.
    Waiting(f64),
}

impl Mailbox {
    /// Reads the boxes once for any number of questions.
    pub fn check_waits(&self, ids: &[String]) -> Result<Waits> {
        // Taken first, so that a reply that came in time is never missed.
        let now = Time::now();
        let mut folders = self.box_folders()?;
        let contents = Contents::read(&folders, None)?;
        let outcomes: Vec<_> =
            ids.iter().map(|id| self.check(&contents, id, now).unwrap_or_else(Outcome::Error)).collect();
        let left =
            outcomes.iter().filter_map(|outcome| if let Outcome::Waiting(left) = outcome { Some(*left) } else { None });
        folders.extend(Some(self.tasks_folder()?).filter(|tasks| tasks.exists()));
        Ok(Waits { sleep: left.fold(LONGEST_SLEEP_MILLIS, f64::min), outcomes, folders })
    }

    fn check(&self, contents: &Contents, id: &str, now: Time) -> Result<Outcome> {
        let (file, question) = contents.find(id).ok_or_else(|| not_found(id))?;
        let replies = contents.mentioning(id, |message| message.text("replyTo").as_deref() == Some(id));
        let marked_at = question.text("repliedAt");
        let string =
            |message: &Message, name| from_json::<Value>(message.field(name).map_or(r#""""#, |json| json.text()));
        if let Some(reply) = replies.into_iter().next() {
            if marked_at.is_none() {
                // The woken asker must find its question closed, even if the replier was killed before marking it.
                mark(file, id, &string(&reply, "body")?, &reply.created_at, SECOND_STEP).ok();
            }
            return Ok(Outcome::Reply(reply));
        }
        let left = question.deadline().unwrap_or(f64::MAX) - now.millis() as f64;
        let Some(marked_at) = marked_at else {
            return if left > 0.0 {
                Ok(Outcome::Waiting(left))
            } else {
                Err(error!(Deadline, "No reply to mailbox message '{id}' came before its deadline"))
            };
        };
        let age = marked_at.parse().map_or(f64::MAX, |time| now.millis_since(time).abs() as f64);
        match SECOND_STEP.as_millis() as f64 - age {
            grace if grace > 0.0 => Ok(Outcome::Waiting(grace)),
            // The mark is all the answer there is.
            _ => {
                let draft = self.draft_reply(&question, None, &string(&question, "replyContent")?);
                Message::compose(&question.text("runId").unwrap_or_default(), &draft).map(Outcome::Reply)
            }
        }
    }
}
