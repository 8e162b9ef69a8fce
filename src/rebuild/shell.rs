//! What a shell command can be told to do by reading it. It is never run.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::reach::{self, Reach};
use super::script::Script;
use crate::conversation::programs::{Stashing, stashing};
use crate::conversation::shell::{Command, Joint, commands, is_in, looks};

/// After one of these it is unknown which commands run, or where.
const STRAYING: [&str; 8] = ["cd", "pushd", "for", "while", "until", "if", "case", "function"];
/// In a line that fails, these are not taken to be the cause unless they come last.
const SELDOM_FAILING: &str = "cd mkdir echo printf touch chmod cat cp mv rm sed";
pub(super) const EXPANDING: [char; 7] = ['$', '`', '*', '?', '[', '{', '~'];

/// As in `sed -i.bak` or `perl -0pi`.
static IN_PLACE: LazyLock<Regex> = LazyLock::new(|| Regex::new("^(-[0-9Enprlw]*i|--in-place)").expect("valid"));

/// How one of the seldom failing programs, or git, starts to say that it has failed.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let programs = SELDOM_FAILING.replace(' ', "|");
    Regex::new(&format!(r"(?m)^(?:\S*sh: (?:line \d+: )?)?({programs}|fatal): ")).expect("valid")
});

/// What a call's result tells of how far its commands got.
#[derive(Clone, Default)]
pub(super) struct Ending {
    pub has_failed: bool,
    /// The programs that printed an error.
    complainers: Vec<String>,
}

pub(super) struct Reading {
    /// What its plainest commands do, with paths from the folder that it started in.
    pub effects: Vec<Effect>,
    /// Of the commands whose effects do not tell all that they do.
    pub rest: Reach,
    /// It throws away files or edits that it does not name.
    pub wipes: bool,
}

#[derive(Debug)]
pub(super) enum Effect {
    /// `was_file` if the command would else have failed.
    Remove {
        path: PathBuf,
        was_file: bool,
    },
    Copy {
        from: PathBuf,
        to: PathBuf,
        is_move: bool,
    },
    Write(PathBuf, String),
    /// git puts back what it has of that file or folder.
    Discard(PathBuf),
    /// It is not known whether the command that changes it was run.
    Perhaps(PathBuf),
    /// The file's name may have a `*`.
    Change(PathBuf, Rc<Script>),
    /// It is not known how. One that is changed in place may be no file at all, but a folder or a part of a script.
    Alter {
        path: PathBuf,
        is_in_place: bool,
    },
}

pub(super) fn read(line: &str, ending: &Ending) -> Reading {
    let all = commands(line);
    let is_quoted = line.split("<<").skip(1).all(|rest| rest.trim_start().starts_with(['\'', '"']));
    let outside = all
        .iter()
        .filter(|it| it.has_document)
        .fold(line.to_owned(), |line, command| line.replacen(&command.document, "", 1));
    let have_run = known_to_have_run(&all, ending);
    let (mut here, mut effects, mut is_understood) = (PathBuf::new(), Vec::new(), vec![false; all.len()]);
    for (place, command) in all.iter().enumerate() {
        let words = Vec::from_iter(command.words.iter().map(String::as_str));
        match words[..] {
            ["cd", to]
                if !command.expands && !command.has_pattern && !to.starts_with('-') && !outside.contains('(') =>
            {
                here.push(to)
            }
            [first, ..] if STRAYING.contains(&first) => break,
            _ => {
                let is_literal = !command.expands && (is_quoted || !command.document.contains(['$', '`', '\\']));
                let is_fed = place > 0 && all[place - 1].then == Joint::Pipe;
                let plain = if is_literal && !is_fed { effects_of(command, &words, &here) } else { None };
                if !have_run[place] && !looks(command) {
                    let supposed = plain.unwrap_or_else(|| alterations(command, &here));
                    effects.extend(supposed.into_iter().flat_map(Effect::into_paths).map(Effect::Perhaps));
                    continue;
                }
                let Some(plain) = plain.or_else(|| (!command.expands && looks(command)).then(Vec::new)) else {
                    effects.extend(alterations(command, &here));
                    continue;
                };
                effects.extend(plain);
            }
        }
        is_understood[place] = !command.has_pattern && command.then != Joint::Background;
    }
    Reading {
        effects,
        rest: Reach::of(all.iter().zip(is_understood).filter_map(|(it, is_clear)| (!is_clear).then_some(it))),
        wipes: all.iter().any(reach::wipes),
    }
}

/// Whether the line puts uncommitted work away, and whether it brings that back.
pub(super) fn read_stash(line: &str) -> (bool, bool) {
    let all = if line.contains("stash") { commands(line) } else { Vec::new() };
    let has = |wanted| all.iter().any(|command| stashing(command) == Some(wanted));
    (has(Stashing::Away), has(Stashing::Back))
}

/// For each command, whether it has run to its end. A line's status tells only of its last chain of `&&`.
fn known_to_have_run(all: &[Command], Ending { has_failed, complainers }: &Ending) -> Vec<bool> {
    let mut known = Vec::new();
    let mut chains = all.split_inclusive(|it| matches!(it.then, Joint::Other | Joint::Background)).peekable();
    while let Some(chain) = chains.next() {
        let is_last = chains.peek().is_none();
        let has_passed = is_last && !has_failed && chain.iter().all(|it| it.then != Joint::Or);
        let mut is_reached = true;
        for (place, command) in chain.iter().enumerate() {
            let has_complained = complainers.iter().any(|program| program == command.program().0);
            // Else a failure is most often the last command's.
            let is_at_fault = has_complained || is_last && *has_failed && place + 1 == chain.len();
            known.push(has_passed || is_reached && !is_at_fault);
            is_reached &= match (command.then, command.program()) {
                (Joint::And, _) if has_complained => false,
                (Joint::And, ("git", [verb, ..])) => is_in("add mv rm", verb),
                (Joint::And, (program, _)) => is_in(SELDOM_FAILING, program),
                (joint, _) => joint != Joint::Or,
            };
        }
    }
    known
}

impl Ending {
    pub fn of(has_failed: bool, output: &str) -> Self {
        let program = |name: &str| if name == "fatal" { "git".into() } else { name.to_owned() };
        Self { has_failed, complainers: COMPLAINT.captures_iter(output).map(|it| program(&it[1])).unique().collect() }
    }
}

impl Effect {
    fn into_paths(self) -> Vec<PathBuf> {
        match self {
            Self::Copy { from, to, is_move } => [to].into_iter().chain(is_move.then_some(from)).collect(),
            Self::Remove { path, .. }
            | Self::Write(path, _)
            | Self::Discard(path)
            | Self::Perhaps(path)
            | Self::Change(path, _)
            | Self::Alter { path, .. } => vec![path],
        }
    }
}

/// The files that a command which is not understood plainly writes.
fn alterations(command: &Command, here: &Path) -> Vec<Effect> {
    let discarded = match &Vec::from_iter(command.words.iter().map(String::as_str).filter(|it| *it != "-q"))[..] {
        _ if command.expands || command.has_pattern => Vec::new(),
        ["git", "reset", "--hard"] | ["git", "reset", "--hard", "HEAD"] | ["git", "checkout", "."] => vec!["."],
        ["git", "checkout", "--", paths @ ..] | ["git", "checkout", "HEAD", "--", paths @ ..] => paths.into(),
        ["git", "restore", paths @ ..] if paths.iter().all(|path| !path.starts_with('-')) => paths.into(),
        _ => Vec::new(),
    };
    if !discarded.is_empty() {
        return discarded.into_iter().map(|path| Effect::Discard(here.join(path))).collect();
    }
    let (program, arguments) = command.program();
    let (flags, operands): (Vec<_>, Vec<_>) = arguments.iter().partition(|word| word.starts_with('-'));
    let is_in_place = ["sed", "perl"].contains(&program) && flags.iter().any(|flag| IN_PLACE.is_match(flag));
    let named = operands.into_iter().filter(|_| is_in_place || program == "tee").map(|file| (file, is_in_place));
    let target = arguments.last().filter(|_| is_in("mv cp", program)).map(|file| (file, true));
    let files = named.chain(target).chain(command.outputs.iter().map(|file| (file, false)));
    let literal = files.filter(|(file, _)| !file.is_empty() && !file.contains(EXPANDING));
    literal.map(|(file, is_in_place)| Effect::Alter { path: here.join(file), is_in_place }).collect()
}

/// Nothing unless it is one of the plainest commands that change files.
fn effects_of(command: &Command, words: &[&str], here: &Path) -> Option<Vec<Effect>> {
    if let ["sed", arguments @ ..] = words {
        let (script, files) = Script::of_sed(arguments).filter(|_| command.outputs.is_empty())?;
        let script = Rc::new(script);
        return Some(files.iter().map(|file| Effect::Change(here.join(file), script.clone())).collect());
    }
    let words = words.strip_prefix(&["git"]).filter(|it| matches!(it, ["mv" | "rm", ..])).unwrap_or(words);
    let (flags, operands): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| word.starts_with('-'));
    if command.has_pattern || flags.iter().any(|flag| flag.chars().any(|letter| !"-frRpavq".contains(letter))) {
        return None;
    }
    let printed = match &operands[..] {
        ["rm", paths @ ..] => {
            let remove = |path: &&str| Effect::Remove { path: here.join(path), was_file: flags.is_empty() };
            return Some(paths.iter().map(remove).collect());
        }
        [program @ ("mv" | "cp"), sources @ .., to] => {
            let copy =
                |from: &&str| Effect::Copy { from: here.join(from), to: here.join(to), is_move: *program == "mv" };
            return Some(sources.iter().map(copy).collect());
        }
        ["cat"] if command.has_document => command.document.clone(),
        // Shells differ in what `echo` makes of a backslash.
        ["echo", said @ ..] if flags.is_empty() && !said.concat().contains('\\') => said.join(" ") + "\n",
        _ => return None,
    };
    let file = here.join(command.outputs.first().filter(|_| command.is_redirected)?);
    let appended = |text| Effect::Change(file.clone(), Script::Append(text).into());
    Some(vec![if command.appends { appended(printed) } else { Effect::Write(file.clone(), printed) }])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::shell::only_looks;

    #[test]
    fn only_commands_that_look_are_no_barrier() {
        for line in [
            "cd a && ls -l | head -3",
            "grep -r 'a > b' . 2>/dev/null",
            "git diff 2>&1",
            "sed -n 1,9p a # rm",
            "nl a | sed -n 1,9p",
        ] {
            assert!(only_looks(line), "{line}");
        }
        let writing =
            ["ls; make", "echo a >b", "echo a>>b", "ls 2>log", "cat $(make)", "echo \"`make`\"", "find . -delete"];
        for line in writing.into_iter().chain(["sed -n 'w b' a", "git diff --output=a", "A=1 ls", "ls\nmake"]) {
            assert!(!only_looks(line), "{line}");
        }
    }

    #[test]
    fn only_literal_commands_have_effects() {
        let line =
            "cd src && git mv a 'b c'; rm -f $x; cat > d <<'EOF'\n$1\nrm e\nEOF\nrm f; for i in 1; do rm g; done";
        let effects = |line, has_failed| format!("{:?}", read(line, &Ending::of(has_failed, "")).effects);
        let moved = Effect::Copy { from: "src/a".into(), to: "src/b c".into(), is_move: true };
        let written = Effect::Write("src/d".into(), "$1\nrm e\n".into());
        let removed = |path: &str| Effect::Remove { path: path.into(), was_file: true };
        assert_eq!(effects(line, false), format!("{:?}", [moved, written, removed("src/f")]));
        let perhaps = |path: &str| Effect::Perhaps(path.into());
        assert_eq!(effects("rm a && rm b", true), format!("{:?}", [removed("a"), perhaps("b")]));
        for (line, has_failed) in [("make && rm b; true", false), ("make && rm b && ls", true), ("make || rm b", false)]
        {
            assert_eq!(effects(line, has_failed), format!("{:?}", [perhaps("b")]), "{line}");
        }
        for line in ["make && rm b", "mkdir a && rm b; ls", "make || true; rm b"] {
            assert_eq!(effects(line, false), format!("{:?}", [removed("b")]), "{line}");
        }
        for (line, output) in [("git mv a b && ls", "fatal: no"), ("mv a b; ls", "mv: cannot stat 'a'")] {
            let effects = read(line, &Ending::of(true, output)).effects;
            assert_eq!(format!("{effects:?}"), format!("{:?}", [perhaps("b"), perhaps("a")]), "{line}");
        }
        assert_eq!(effects("git rm --cached a; rm *.o; sed -i \"s/a/$b/\" $c", false), "[]");
    }

    #[test]
    fn a_line_is_understood_if_each_of_its_commands_is() {
        let is_understood =
            |line| read(line, &Ending::default()).rest.unnamed == crate::rebuild::chain::Suspicion::Plain;
        for line in ["cd a && sed -i 's/$a*/b/' c; cat c", "echo 'a?' >> b", "cp a b && rm a"] {
            assert!(is_understood(line), "{line}");
        }
        for line in ["sed -i s/a/b/ *.js", "rm a; make", "rm a || rm b", "echo $(make) > a", "sed -i 1ax a"] {
            assert!(!is_understood(line), "{line}");
        }
    }
}
