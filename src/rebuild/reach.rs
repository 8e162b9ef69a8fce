//! How suspect the commands are whose effects cannot be read.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::chain::Suspicion;
use crate::conversation::programs::{Purpose, destroys, git_command};
use crate::conversation::shell::{Command, is_in};

/// What a package manager writes.
const MANIFESTS: &str = "package.json *-lock.json *-lock.yaml *.lock Cargo.toml go.mod go.sum pyproject.toml";
const CHECKING_OUT: &str = "checkout switch restore reset stash clean merge rebase pull revert cherry-pick";

/// These change the files that they are given.
static EDITING: LazyLock<Regex> =
    LazyLock::new(|| any_word("sed|perl|awk|python3?|node -e|tee|rm|mv|cp|dos2unix|unix2dos", "|[^0-9&=-]>"));
/// These find files to change by themselves.
static SWEEPING: LazyLock<Regex> = LazyLock::new(|| {
    let words = "patch|apply|delete|clean|fmt|format|prettier|biome|black|fix|codemod|write(_text|File|FileSync)?";
    any_word(&format!("{words}|xargs|exec|for"), "")
});
/// Such a check may mend what it finds.
static MENDING: LazyLock<Regex> = LazyLock::new(|| any_word("lint|check|ruff", ""));
static SETS_PACKAGES: LazyLock<Regex> = LazyLock::new(|| {
    any_word("(npm|pnpm|yarn|bun|cargo|go|uv|poetry) (i|install|add|get|remove|uninstall|update|upgrade|version)", "")
});

pub(super) struct Reach {
    /// The commands, each with how suspect it is of the files that it names.
    pub named: Vec<(String, Suspicion)>,
    /// And of all others.
    pub unnamed: Suspicion,
}

impl Reach {
    pub fn of<'a>(commands: impl Iterator<Item = &'a Command>) -> Self {
        // One command may name the files that another changes, as in a loop or a pipe.
        let (mut line, mut named, mut worst) = (String::new(), Vec::new(), Suspicion::Plain);
        for command in commands {
            let outputs = command.outputs.iter().map(|file| format!(" > {file}")).join("");
            let text = format!("{}{outputs}\n{}", command.typed, command.document);
            worst = worst.max(match command.program() {
                // A commit's message may hold any word.
                ("git" | "gh", arguments) => {
                    let (rewrites, unnamed) = of_git(git_command(arguments));
                    named.push((text, of_named(rewrites)));
                    unnamed
                }
                _ if SETS_PACKAGES.is_match(&command.typed) => {
                    named.push((MANIFESTS.into(), of_named(true)));
                    Suspicion::Any
                }
                _ => {
                    line += &text;
                    if is_program(command) { Suspicion::Program } else { Suspicion::Any }
                }
            });
        }
        let (sweeps, edits) = (SWEEPING.is_match(&line), EDITING.is_match(&line));
        let unnamed = if sweeps || edits && line.contains(['$', '*']) { Suspicion::Rewrite } else { worst };
        named.push((line, of_named(sweeps || edits)));
        Self { named, unnamed }
    }
}

fn of_named(rewrites: bool) -> Suspicion {
    if rewrites { Suspicion::NamedRewrite } else { Suspicion::Named }
}

/// Whether it is run to change files, and how suspect it is of those that it does not name.
fn of_git(words: &[String]) -> (bool, Suspicion) {
    match words {
        [verb, option, _] if is_in("checkout switch", verb) && is_in("-b -B -c -C", option) => (false, Suspicion::Any),
        [verb, rest @ ..] if verb == "reset" && !rest.iter().any(|it| is_in("--hard --merge --keep", it)) => {
            (false, Suspicion::Any)
        }
        [verb, ..] if is_in(CHECKING_OUT, verb) => (true, Suspicion::Checkout),
        [verb, ..] if is_in("apply am", verb) => (true, Suspicion::Rewrite),
        [verb, ..] => (is_in("rm mv", verb), Suspicion::Any),
        [] => (false, Suspicion::Any),
    }
}

fn is_program(command: &Command) -> bool {
    match Purpose::of(command) {
        Purpose::Run => true,
        Purpose::Check => MENDING.is_match(&command.typed),
        Purpose::Change => command.has_document && !is_in("cat tee", command.program().0),
        Purpose::Prepare | Purpose::Look => false,
    }
}

pub(super) fn wipes(command: &Command) -> bool {
    let is_of_branch = command.words.iter().any(|word| is_in("push branch", word));
    is_in("rm find git", command.program().0) && !is_of_branch && destroys(command, true)
}

fn any_word(words: &str, more: &str) -> Regex {
    Regex::new(&format!(r"(?-u:\b)(?:{words})(?-u:\b){more}")).expect("valid")
}
