//! What a shell command can be told to do by reading it. It is never run.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::script::Script;
use crate::agents::{Evidence, Excerpt, Sight};
use crate::conversation::shell::{Command, Joint, commands, looks, only_looks};

/// After one of these it is unknown which commands run, or where.
const STRAYING: [&str; 8] = ["cd", "pushd", "for", "while", "until", "if", "case", "function"];
const EXPANDING: [char; 7] = ['$', '`', '*', '?', '[', '{', '~'];

/// These change the files that they are given.
static EDITING: LazyLock<Regex> =
    LazyLock::new(|| any_word("sed|perl|awk|tee|rm|mv|cp|dos2unix|unix2dos", "|[^0-9&=-]>"));
/// These find files to change by themselves.
static SWEEPING: LazyLock<Regex> = LazyLock::new(|| {
    let words = "patch|delete|python3?|node -e|fmt|format|prettier|biome|ruff|black|lint|check|fix|write|version|install\
        |checkout|restore|reset|stash|clean|apply|merge|rebase|pull|xargs|exec|for";
    any_word(words, "")
});

/// As in `sed -i.bak` or `perl -0pi`.
static IN_PLACE: LazyLock<Regex> = LazyLock::new(|| Regex::new("^(-[0-9Enprlw]*i|--in-place)").expect("valid"));

fn any_word(words: &str, more: &str) -> Regex {
    Regex::new(&format!(r"(?-u:\b)(?:{words})(?-u:\b){more}")).expect("valid")
}

pub(super) struct Reading {
    /// What its plainest commands do, with paths from the folder that it started in.
    pub effects: Vec<Effect>,
    /// It is of a kind that is run to change files.
    pub rewrites: bool,
    /// And it may change some that it does not name.
    pub rewrites_unnamed: bool,
    /// The commands whose effects do not tell all that they do.
    pub rest: String,
    /// Whether it puts uncommitted work away, and whether it brings that back.
    pub stashes: bool,
    pub unstashes: bool,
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
    /// The file's name may have a `*`.
    Change(PathBuf, Rc<Script>),
    /// It is not known how. One that is edited in place may be no file at all, but a part of a script.
    Alter {
        path: PathBuf,
        is_in_place: bool,
    },
}

pub(super) fn read(line: &str, has_failed: bool) -> Reading {
    let all = commands(line);
    let is_quoted = line.split("<<").skip(1).all(|rest| rest.trim_start().starts_with(['\'', '"']));
    let outside = all
        .iter()
        .filter(|it| it.has_document)
        .fold(line.to_owned(), |line, command| line.replacen(&command.document, "", 1));
    // A failure is most often the last command's, and after `||` it is unknown which ran.
    let certain = if outside.contains("||") { 1 } else { all.len().saturating_sub(usize::from(has_failed)) };
    let (mut here, mut effects, mut is_understood) = (PathBuf::new(), Vec::new(), vec![false; all.len()]);
    for (place, command) in all.iter().enumerate().take(certain) {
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
                let Some(plain) = plain.or_else(|| (!command.expands && looks(command)).then(Vec::new)) else {
                    effects.extend(alterations(command, &here));
                    continue;
                };
                effects.extend(plain);
            }
        }
        is_understood[place] = !command.has_pattern && command.then != Joint::Background;
    }
    let spelled = |it: &Command| {
        format!("{}{}\n{}", it.typed, it.outputs.iter().map(|file| format!(" > {file}")).join(""), it.document)
    };
    let rest: String =
        all.iter().zip(is_understood).filter(|(_, is_understood)| !is_understood).map(|(it, _)| spelled(it)).collect();
    let (sweeps, edits) = (SWEEPING.is_match(&rest), EDITING.is_match(&rest));
    let stash_verbs = all.iter().filter_map(|command| match command.program() {
        ("git", [stash, more @ ..]) if stash == "stash" => {
            Some(more.first().map(String::as_str).filter(|verb| !verb.starts_with('-')).unwrap_or("push"))
        }
        _ => None,
    });
    Reading {
        effects,
        rewrites: sweeps || edits,
        rewrites_unnamed: sweeps || (edits && rest.contains(['$', '*'])),
        rest,
        stashes: stash_verbs.clone().any(|verb| ["push", "save"].contains(&verb)),
        unstashes: stash_verbs.clone().any(|verb| ["pop", "apply"].contains(&verb)),
    }
}

/// The files that a command which is not understood plainly writes.
fn alterations(command: &Command, here: &Path) -> Vec<Effect> {
    let (program, arguments) = command.program();
    let (flags, operands): (Vec<_>, Vec<_>) = arguments.iter().partition(|word| word.starts_with('-'));
    let is_in_place = ["sed", "perl"].contains(&program) && flags.iter().any(|flag| IN_PLACE.is_match(flag));
    let named = operands.into_iter().filter(|_| is_in_place || program == "tee").map(|file| (file, is_in_place));
    let files = named.chain(command.outputs.iter().map(|file| (file, false)));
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

/// What a line that prints one file, or some of its lines, shows of it. `cwd` is where it started.
pub(super) fn shown(line: &str, cwd: &Path, printed: &str) -> Option<Evidence> {
    let all = commands(line);
    if !only_looks(line) || line.contains(EXPANDING) || all.iter().any(|command| command.is_redirected) {
        return None;
    }
    let mut words = Vec::new();
    for command in &all {
        words.extend(command.words.iter().map(String::as_str));
        words.push(if command.then == Joint::Pipe { "|" } else { ";" });
    }
    let (cwd, words) = match &words[..] {
        ["cd", folder, ";", rest @ ..] => (cwd.join(folder), rest),
        all => (cwd.into(), all),
    };
    let range = |script: &str| {
        let (first, last) = script.strip_suffix('p')?.split_once(',')?;
        Some((first.parse::<u32>().ok()?.max(1) as usize, last.parse().ok()?))
    };
    let (file, (first_line, last_line), text) = match words {
        ["cat", file, ";"] => (file, (1, usize::MAX), printed.into()),
        ["head", "-n", count, file, ";"] => (file, (1, count.parse().ok()?), printed.into()),
        ["sed", "-n", script, file, ";"] => (file, range(script)?, printed.into()),
        ["nl", "-ba", file, ";"] => (file, (1, usize::MAX), without_numbers(printed)?),
        ["nl", "-ba", file, "|", "sed", "-n", script, ";"] => (file, range(script)?, without_numbers(printed)?),
        _ => return None,
    };
    // Nothing is printed of an empty file, nor from beyond the end of any.
    if file.starts_with('-') || last_line < first_line || (text.is_empty() && first_line > 1) {
        return None;
    }
    let reached = first_line + text.matches('\n').count();
    let (text, total_lines) =
        if reached > last_line { (text.strip_suffix('\n')?.into(), None) } else { (text, Some(reached)) };
    let excerpt = Excerpt { first_line, text, total_lines, sight: Sight::GuessedBytes };
    Some(Evidence::Excerpt { path: cwd.join(file).to_str()?.into(), excerpt })
}

/// The lines that `nl` has numbered, if there are any.
fn without_numbers(printed: &str) -> Option<String> {
    let lines = printed.split_inclusive('\n').map(|line| Some(line.split_once('\t')?.1));
    lines.collect::<Option<String>>().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn a_command_that_prints_one_file_shows_it() {
        let shown = |line, printed| match shown(line, Path::new(""), printed)? {
            Evidence::Excerpt { path, excerpt } => Some((path, excerpt.first_line, excerpt.text, excerpt.total_lines)),
            _ => None,
        };
        let some = |first_line, text: &str, total_lines| Some(("a".into(), first_line, text.into(), total_lines));
        assert_eq!(shown("cat a", "x\r\ny"), some(1, "x\r\ny", Some(2)));
        assert_eq!(shown("head -n 2 a", "x\ny\n"), some(1, "x\ny", None));
        assert_eq!(shown("sed -n '3,9p' a", "x\n"), some(3, "x\n", Some(4)));
        assert_eq!(shown("nl -ba a | sed -n '3,4p'", "     3\t\tx\n     4\t\n"), some(3, "\tx\n", None));
        assert_eq!(shown("sed -n '3,9p' a", ""), None);
        for line in ["cat a b", "cat -n a", "cat a | head", "cat a; ls", "cat *", "cat a >/dev/null", "cat -"] {
            assert_eq!(shown(line, "x\n"), None, "{line}");
        }
    }

    #[test]
    fn only_literal_commands_have_effects() {
        let line =
            "cd src && git mv a 'b c'; rm -f $x; cat > d <<'EOF'\n$1\nrm e\nEOF\nrm f; for i in 1; do rm g; done";
        let effects = |line, has_failed| format!("{:?}", read(line, has_failed).effects);
        let moved = Effect::Copy { from: "src/a".into(), to: "src/b c".into(), is_move: true };
        let written = Effect::Write("src/d".into(), "$1\nrm e\n".into());
        let removed = |path: &str| Effect::Remove { path: path.into(), was_file: true };
        assert_eq!(effects(line, false), format!("{:?}", [moved, written, removed("src/f")]));
        assert_eq!(effects("rm a && rm b", true), format!("{:?}", [removed("a")]));
        assert_eq!(effects("git rm --cached a; rm *.o; sed -i \"s/a/$b/\" $c", false), "[]");
    }

    #[test]
    fn a_line_is_understood_if_each_of_its_commands_is() {
        for line in ["cd a && sed -i 's/$a*/b/' c; cat c", "echo 'a?' >> b", "cp a b && rm a"] {
            assert!(read(line, false).rest.is_empty(), "{line}");
        }
        for line in ["sed -i s/a/b/ *.js", "rm a; make", "rm a || rm b", "echo $(make) > a", "sed -i 1ax a"] {
            assert!(!read(line, false).rest.is_empty(), "{line}");
        }
    }
}
