//! What a shell line did: whether it checked the work, how that went, and whether it destroyed anything.

mod output;
mod programs;

use std::borrow::Cow;

use programs::Purpose;

use crate::conversation::shell::{Command, Joint, commands};

pub struct Script(Vec<(Purpose, Command)>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
}

impl Script {
    pub fn parse(line: &str) -> Self {
        Self(commands(line).into_iter().map(|command| (Purpose::of(&command), command)).collect())
    }

    pub fn only_looks(&self) -> bool {
        self.0.iter().all(|(purpose, _)| matches!(purpose, Purpose::Prepare | Purpose::Look))
    }

    /// Whether things may be different after it, other than by running the project's own code.
    pub fn changes_things(&self) -> bool {
        self.has(Purpose::Change)
    }

    pub fn is_check(&self) -> bool {
        self.has(Purpose::Check)
    }

    /// What it tried, without what filters the output: a line to run again, with paths from `cwd`.
    pub fn trial(&self, cwd: &str) -> String {
        let (Some(tried), Some(last)) = (self.tried(), self.last_tried()) else { return String::new() };
        let kept = self.0[..=last].iter().filter(|(purpose, _)| [Purpose::Prepare, tried].contains(purpose));
        let kept = kept.filter(|(_, command)| command.words != ["cd", cwd]).map(|(_, command)| &*command.typed);
        let line = kept.collect::<Vec<_>>().join(" && ");
        if cwd.len() > 1 { line.replace(&format!(" {cwd}/"), " ./").replace("cd ./", "cd ") } else { line }
    }

    /// `None` if it tried nothing, or there is no telling.
    pub fn verdict<'a>(&self, has_failed: bool, output: impl FnOnce() -> Cow<'a, str>) -> Option<Verdict> {
        let from_tried = &self.0[self.last_tried()?..];
        let joints = || from_tried.iter().map(|(_, command)| command.then);
        let output = output();
        if joints().any(|joint| joint == Joint::Background) || output::is_unfinished(&output) {
            return None;
        }
        let is_status_its_own = joints().rev().skip(1).all(|joint| joint == Joint::And);
        if is_status_its_own {
            return Some(if has_failed { Verdict::Failed } else { Verdict::Passed });
        }
        if !self.is_check() {
            return None;
        }
        let pipeline =
            &from_tried[..=joints().take_while(|joint| *joint == Joint::Pipe).count().min(from_tried.len() - 1)];
        let would_show = pipeline.iter().all(|(_, command)| !command.is_redirected)
            && programs::lets_failures_through(pipeline[1..].iter().map(|(_, filter)| filter), output.lines().count());
        output::verdict(&output).or(would_show.then_some(Verdict::Passed))
    }

    /// The first of its commands that destroys work or data.
    pub fn destructive(&self) -> Option<&str> {
        let mut commands = self.0.iter().map(|(_, command)| command);
        commands.find(|command| programs::destroys(command, self.is_check())).map(|command| &*command.typed)
    }

    fn has(&self, wanted: Purpose) -> bool {
        self.0.iter().any(|(purpose, _)| *purpose == wanted)
    }

    fn tried(&self) -> Option<Purpose> {
        if self.is_check() { Some(Purpose::Check) } else { (!self.changes_things()).then_some(Purpose::Run) }
    }

    fn last_tried(&self) -> Option<usize> {
        let tried = self.tried()?;
        self.0.iter().rposition(|(purpose, _)| *purpose == tried)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_line_is_read(line in r#"(npm test|rm -rf|git|cd|tail|é|<<|[ \n'"\\$()|&;<>#2=-]){0,24}"#) {
            let script = Script::parse(&line);
            script.verdict(false, || "".into());
            prop_assert!(script.trial("").is_empty() == script.last_tried().is_none());
            prop_assert!(script.destructive().is_none() || line.contains("rm") || line.contains("git"));
        }

        #[test]
        fn what_is_quoted_is_not_run(text in r#"(npm test|rm -rf x|[ \n"\\$()|&;<>#]){0,24}"#) {
            let script = Script::parse(&format!("echo '{text}'"));
            prop_assert!(script.only_looks());
        }
    }
}
