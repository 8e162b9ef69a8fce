//! What a shell line did: whether it checked the work, how that went, and whether it destroyed anything.

pub mod named;
mod output;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub use output::{found_nothing, was_refused};

use crate::conversation::programs::{self, Purpose, Stashing};
use crate::conversation::shell::{Command, Joint, commands};
use crate::files::tidy;
use crate::platform::shell_word;

pub struct Script(Vec<(Purpose, Command)>);

/// A command to run again, without what filtered its output.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Trial {
    /// From the workspace, or absolute if it is outside.
    folder: PathBuf,
    pub line: String,
}

impl Trial {
    /// For a shell that is in that folder of the workspace.
    pub fn typed_in(&self, here: &Path) -> String {
        let way =
            self.folder.strip_prefix(here).map_or_else(|_| Path::new(&up_from(here)).join(&self.folder), Into::into);
        if way.as_os_str().is_empty() {
            self.line.clone()
        } else {
            format!("cd {} && {}", shell_word(&way.to_string_lossy()), self.line)
        }
    }
}

fn up_from(folder: &Path) -> String {
    "../".repeat(folder.components().count())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
}

impl Script {
    pub fn parse(line: &str) -> Self {
        let unwrap = |command: Command| programs::inner_line(&command).map(commands).unwrap_or_else(|| vec![command]);
        Self(commands(line).into_iter().flat_map(unwrap).map(|command| (Purpose::of(&command), command)).collect())
    }

    pub fn only_looks(&self) -> bool {
        self.0.iter().all(|(purpose, _)| matches!(purpose, Purpose::Prepare | Purpose::Look))
    }

    /// Whether things may be different after it, other than by running the project's own code.
    pub fn changes_things(&self) -> bool {
        self.has(Purpose::Change)
    }

    /// Whether it is one command that works on one file, so that its failure means that nothing has changed.
    pub fn is_lone_file_command(&self) -> bool {
        let [(_, command)] = &self.0[..] else { return false };
        let operands = |arguments: &[String]| arguments.iter().filter(|word| !word.starts_with('-')).count();
        match command.program() {
            ("rm", arguments) => operands(arguments) == 1,
            ("mv" | "cp", arguments) => operands(arguments) == 2,
            _ => false,
        }
    }

    pub fn is_check(&self) -> bool {
        self.has(Purpose::Check)
    }

    /// What it tried, for a line that starts in `start`. Paths inside `root` are made relative.
    pub fn trial(&self, start: &Path, root: &Path) -> Trial {
        let (mut folder, mut kept) = (start.to_owned(), Vec::new());
        let (Some(tried), Some(last)) = (self.tried(), self.last_tried()) else { return Trial::default() };
        for (purpose, command) in &self.0[..=last] {
            match &command.words[..] {
                [cd, to] if cd == "cd" && kept.is_empty() && !to.contains(['$', '~', '`']) => folder.push(to),
                _ if [Purpose::Prepare, tried].contains(purpose) => kept.push(programs::without_timer(command)),
                _ => {}
            }
        }
        let (folder, mut line) = (tidy(&folder), kept.join(" && "));
        let folder = folder.strip_prefix(root).unwrap_or(&folder).to_owned();
        if folder.is_relative() && root.parent().is_some() {
            line = line.replace(&format!(" {}/", root.display()), &format!(" {}", up_from(&folder)));
        }
        Trial { folder, line }
    }

    /// Whether it is a search, which fails by finding nothing.
    pub fn is_search(&self) -> bool {
        self.only_looks() && self.0.last().is_some_and(|(_, command)| programs::searches(command))
    }

    /// `None` if it tried nothing, or there is no telling.
    pub fn verdict<'a>(&self, has_failed: bool, output: impl FnOnce() -> Cow<'a, str>) -> Option<Verdict> {
        let (before, from_tried) = self.0.split_at(self.last_tried()?);
        // It says nothing of the work that was put away for it.
        if before.iter().rev().find_map(|(_, command)| programs::stashing(command)) == Some(Stashing::Away) {
            return None;
        }
        let joints = || from_tried.iter().map(|(_, command)| command.then);
        let output = output();
        if joints().any(|joint| joint == Joint::Background) || output::is_unfinished(&output) {
            return None;
        }
        let is_status_its_own = joints().rev().skip(1).all(|joint| joint == Joint::And);
        if is_status_its_own {
            return Some(if has_failed { Verdict::Failed } else { Verdict::Passed });
        }
        if let [_, (_, echo)] = from_tried
            && echo.typed.starts_with("echo ")
            && echo.typed.contains("$?")
        {
            return output::echoed_status(&output);
        }
        if !self.is_check() {
            return None;
        }
        let pipeline =
            &from_tried[..=joints().take_while(|joint| *joint == Joint::Pipe).count().min(from_tried.len() - 1)];
        let would_show = pipeline.iter().all(|(_, command)| !command.is_redirected && command.then != Joint::Or)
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
            prop_assert!(script.trial("".as_ref(), "".as_ref()).line.is_empty() == script.last_tried().is_none());
            prop_assert!(script.destructive().is_none() || line.contains("rm") || line.contains("git"));
        }

        #[test]
        fn what_is_quoted_is_not_run(text in r#"(npm test|rm -rf x|[ \n"\\$()|&;<>#]){0,24}"#) {
            let script = Script::parse(&format!("echo '{text}'"));
            prop_assert!(script.only_looks());
        }
    }
}
