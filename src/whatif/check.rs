//! A command whose exit status judges the files of a scratch copy.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::process::{Activity, Ending, Program, Stop, Tail};
use crate::workspace::scratch::Scratch;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub command: String,
    pub passed: bool,
    /// `None` if it timed out.
    pub exit_code: Option<i32>,
    /// The end of what it printed.
    pub output: String,
}

impl Check {
    /// Runs in the counterpart of `cwd`. `None` if it was interrupted.
    pub(super) fn run(program: &Program, scratch: &Scratch, cwd: &Path, stop: &Stop) -> Result<Option<Self>> {
        let mut tail = Tail::default();
        let exit = scratch.job(program.clone(), cwd, String::new()).run(stop, |activity| {
            if let Activity::Printed(_, chunk) = activity {
                tail.push(chunk);
            }
            Ok(())
        });
        let ending = exit?.ending;
        let (passed, exit_code) = (ending == Ending::Exited(0), ending.exit_code());
        Ok((ending != Ending::Interrupted).then(|| Self {
            command: program.shown(),
            passed,
            exit_code,
            output: tail.text(),
        }))
    }

    pub fn verdict(&self) -> String {
        match self.exit_code {
            Some(0) => "passed".into(),
            Some(code) => format!("failed with status {code}"),
            None => "timed out".into(),
        }
    }
}
