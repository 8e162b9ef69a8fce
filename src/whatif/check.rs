//! A command whose exit status judges the files of a scratch copy.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Result;
use crate::process::{Activity, Ending, Job, Program, Stop, Stream};
use crate::workspace::scratch::Scratch;

const KEPT_LINES: usize = 200;
const LONGEST_LINE: usize = 1000;
const LONGEST_UNBROKEN: usize = 1 << 20;
/// What a test runner prints after the line that names a failure usually explains it.
const LINES_AFTER_FAILURE: usize = 8;
const GAP: &str = "…";

#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "ScenarioCheck")]
pub struct Check {
    pub command: String,
    pub passed: bool,
    /// `None` if it timed out.
    pub exit_code: Option<i32>,
    /// The end of what it printed, and the first failures that it named before that.
    pub output: String,
}

/// Keeps the last lines of an output, and as many again of the failures before them.
struct Excerpt {
    most: usize,
    earlier: Vec<String>,
    last: VecDeque<String>,
    still_wanted: usize,
}

impl Check {
    /// Runs in the counterpart of `cwd`. `None` if it was interrupted.
    pub(super) fn run(program: &Program, scratch: &Scratch, cwd: &Path, stop: &Stop) -> Result<Option<Self>> {
        let mut excerpt = Excerpt::new(KEPT_LINES);
        let job = scratch.job(program.clone(), cwd, String::new());
        let ending = run_by_lines(job, stop, |_, line| excerpt.push(line))?;
        Ok((ending != Ending::Interrupted).then(|| Self {
            command: program.shown(),
            passed: ending == Ending::Exited(0),
            exit_code: ending.exit_code(),
            output: excerpt.finish().join("\n").trim_end().into(),
        }))
    }

    pub fn verdict(&self) -> String {
        match self.exit_code {
            Some(0) => "passed".into(),
            Some(code) => format!("failed with status {code}"),
            None => "timed out".into(),
        }
    }

    /// The last `most` lines of its output, after at most as many that show failures.
    pub fn excerpt(&self, most: usize) -> Vec<String> {
        let mut excerpt = Excerpt::new(most);
        self.output.lines().for_each(|line| excerpt.push(line));
        excerpt.finish()
    }

    /// But for the times that it prints.
    pub(super) fn fails_like(&self, other: &Self) -> bool {
        static TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]+([.:][0-9]+)+|[0-9]+ ?m?s").expect("valid"));
        self.exit_code == other.exit_code && TIME.replace_all(&self.output, "") == TIME.replace_all(&other.output, "")
    }
}

/// Hands on each line that the job prints.
pub(super) fn run_by_lines(job: Job, stop: &Stop, mut heard: impl FnMut(Stream, &str)) -> Result<Ending> {
    let mut unfinished = [Vec::new(), Vec::new()];
    let mut hear = |stream, line: &mut Vec<u8>| {
        heard(stream, String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']));
        line.clear();
    };
    let exit = job.run(stop, |activity| {
        let Activity::Printed(stream, chunk) = activity else { return Ok(()) };
        let line = &mut unfinished[stream as usize];
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(part);
            if part.ends_with(b"\n") || line.len() >= LONGEST_UNBROKEN {
                hear(stream, line);
            }
        }
        Ok(())
    })?;
    let last_lines = [Stream::Out, Stream::Err].into_iter().zip(&mut unfinished);
    last_lines.filter(|(_, line)| !line.is_empty()).for_each(|(stream, line)| hear(stream, line));
    Ok(exit.ending)
}

impl Excerpt {
    fn new(most: usize) -> Self {
        Self { most, earlier: Vec::new(), last: VecDeque::new(), still_wanted: 0 }
    }

    fn push(&mut self, line: &str) {
        self.last.push_back(line[..line.floor_char_boundary(LONGEST_LINE)].into());
        if self.last.len() <= self.most {
            return;
        }
        let leaving = self.last.pop_front().unwrap_or_default();
        let has_room = self.earlier.len() < self.most;
        if has_room && names_failure(&leaving) {
            self.still_wanted = 1 + LINES_AFTER_FAILURE;
        }
        if has_room && self.still_wanted > 0 {
            self.still_wanted -= 1;
            self.earlier.push(leaving);
        } else if self.earlier.last().is_none_or(|line| line != GAP) {
            self.earlier.push(GAP.into());
        }
    }

    fn finish(mut self) -> Vec<String> {
        self.earlier.extend(self.last);
        self.earlier
    }
}

/// As test runners and compilers mark one. The name of a test that passed may hold any word.
fn names_failure(line: &str) -> bool {
    static MARKS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let failure =
            r"(?-u:\b)(FAIL|ERROR|not ok |panicked|Traceback|[A-Za-z]*Error:|error(:|\[| TS)|[0-9]+ failing)|[✖✗✘✕×●]";
        [failure, r"^ *(ok |# Subtest)|[✔✓]|PASS|\.\.\. ok$"].map(|marks| Regex::new(marks).expect("it is valid"))
    });
    MARKS[0].is_match(line) && !MARKS[1].is_match(line)
}
