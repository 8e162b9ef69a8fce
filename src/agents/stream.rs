//! What an agent's printed output tells as it runs.

use crate::Result;
use crate::conversation::{Call, Item};
use crate::time::Time;

pub trait Stream: Send {
    /// Passes over a line that is not this agent's.
    fn line(&mut self, line: &StreamLine, tell: &mut dyn FnMut(News)) -> Result<()>;

    /// Tells what it was holding back.
    fn finish(&mut self, _tell: &mut dyn FnMut(News)) -> Result<()> {
        Ok(())
    }
}

/// A line that is a JSON object. Each part is JSON text.
pub struct StreamLine<'a> {
    pub text: &'a str,
    /// Its `type`.
    pub kind: &'a str,
    pub message: Option<&'a str>,
}

pub enum News<'a> {
    Header(Header),
    /// More is due until an answer or [`News::Idle`].
    Busy,
    Idle,
    Message(Item),
    /// The last message again, with what was learnt since.
    Revised(Item),
    ToolStarted(&'a Call<'a>),
    /// The moment to look at the files. The result's message follows, perhaps only once its turn is over.
    ToolEnded(&'a str),
    /// The run's answer, where the agent names one.
    Answer(String),
    /// Why the run failed.
    Failure(String),
}

/// What an agent says of its run before the first message.
#[derive(Debug, Clone)]
pub struct Header {
    pub agent: &'static str,
    pub session: Option<String>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub started_at: Option<Time>,
}
