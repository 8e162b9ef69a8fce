//! Starting an agent again from a stored conversation: in a scratch copy, or for the person to carry on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Result;
use crate::conversation::{Message, Role};
use crate::time::Time;
use crate::value::Json;

pub trait Forking: Sync {
    /// Writes what the agent needs into [`Fork::folder`], and says how to start it for one prompt.
    fn launch(&self, fork: &Fork) -> Result<Launch>;

    /// Removes what a run left outside [`Fork::folder`].
    fn clean_up(&self, _transcript: &Path) {}

    /// The calls that a line of its output says it was denied.
    fn denials(&self, _line: &str) -> Vec<Need> {
        Vec::new()
    }

    /// What a person types in the running agent to go to the session in that file.
    fn typed_resume(&self, _file: &Path) -> Option<String> {
        None
    }

    /// A new session of the person's with that conversation, for where the agent looks for its latest one.
    fn continuation(&self, past: &[Told], cwd: &Path, cost: f64) -> Continuation;

    /// Tells the agent of a continuation that has just been written.
    fn register(&self, _file: &Path) {}

    /// Only for an agent whose latest session is not the one whose file changed last: what goes on with that one.
    fn way_to(&self, _session: &str) -> Option<String> {
        None
    }
}

/// A stored message, with the paths of the place where it is to be told again.
#[derive(Clone)]
pub struct Told {
    pub json: String,
    pub written_at: Time,
    /// As in [`crate::conversation::Facts`].
    pub kept_from: Option<usize>,
    pub asides: Vec<String>,
}

pub struct Fork<'a> {
    pub past: &'a [Told],
    /// The real run, through the reply that the fork's first stands in for. Its latest settings are the fork's.
    pub original: &'a [Told],
    /// The rest of the real run.
    pub later: &'a [Told],
    /// The asides of the real run's next message, which the prompt stands in for.
    pub pending: &'a [String],
    /// The JSON of each of its blocks.
    pub prompt: &'a [String],
    /// In place of the original's.
    pub model: Option<&'a str>,
    /// Permission rules, in the agent's own notation.
    pub allowed: &'a [String],
    pub cwd: &'a Path,
    /// Each real folder with its counterpart. The first is the workspace.
    pub stand_ins: &'a [(PathBuf, PathBuf)],
    /// Empty, private, and removed with the copy.
    pub folder: &'a Path,
    pub package_root: &'a Path,
}

pub struct Launch {
    /// The program and its arguments. It records itself, and prints a stream.
    pub words: Vec<OsString>,
    pub input: String,
    /// `None` removes one.
    pub variables: Vec<(&'static str, Option<String>)>,
    /// Where it writes the conversation.
    pub transcript: PathBuf,
    /// What the real run may have had, and this one lacks.
    pub not_carried: Vec<String>,
}

pub struct Continuation {
    pub file: PathBuf,
    pub text: String,
    /// Goes on with it, whichever session is the latest by then.
    pub command: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[ts(rename = "DeniedCall")]
pub struct Need {
    /// Such as `Bash: npm test`.
    pub call: String,
    /// What `--allow` takes to let it through.
    pub rule: String,
}

impl Told {
    pub fn role(&self) -> Role {
        Message::parse(&self.json).map_or(Role::Other, |message| message.role)
    }

    pub fn message(&self) -> Json<'_> {
        Json::trusted(&self.json)
    }

    pub fn asides(&self) -> impl DoubleEndedIterator<Item = Json<'_>> {
        self.asides.iter().map(|aside| Json::trusted(aside))
    }
}

impl Fork<'_> {
    /// The latest value of that field in the real run's asides.
    pub(super) fn setting(&self, name: &str) -> Option<Json<'_>> {
        self.original.iter().rev().flat_map(|told| told.asides().rev()).find_map(|aside| aside.field(name))
    }

    /// The real run's latest reply that names its model.
    pub(super) fn reply(&self) -> Option<&Told> {
        self.original.iter().rfind(|told| told.role() == Role::Assistant && told.message().field("model").is_some())
    }
}
