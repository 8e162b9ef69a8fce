//! What a shell command can be told to do by reading it. It is never run.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

const LOOKING: [&str; 24] = [
    "basename", "cat", "cd", "cut", "date", "df", "diff", "dirname", "du", "echo", "file", "grep", "head", "jq", "ls",
    "nl", "printf", "pwd", "sleep", "stat", "tail", "true", "wc", "which",
];
const LOOKING_GIT: [&str; 8] = ["blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"];
/// After one of these it is unknown which commands run.
const BRANCHING: [&str; 6] = ["for", "while", "until", "if", "case", "function"];

static REWRITING: LazyLock<Regex> = LazyLock::new(|| {
    let words = "sed|perl|awk|patch|tee|rm|mv|cp|delete|python3?|node -e|fmt|format|prettier|biome|ruff|black|lint|check|fix\
        |write|version|install|checkout|restore|reset|stash|clean|apply|merge|rebase|pull|dos2unix|unix2dos";
    Regex::new(&format!(r"(?-u:\b)(?:{words})(?-u:\b)|[^0-9&=-]>")).expect("valid")
});
/// A word's next piece, a blank, or an operator.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let harmless = r"[0-9&]?>>? *(?:&[0-9]|/dev/null)";
    Regex::new(&format!(r#"(?s)^(?:{harmless}|'[^']*'|"(?:[^"\\]|\\.)*"|\\.|&&|\|\||<<-?|>>|[^ \t\n'"\\;&|<>()]+|.)"#))
        .expect("valid")
});

#[derive(Debug, Default)]
pub(super) struct Reading {
    /// What its plainest commands do, with paths from the folder that it started in.
    pub effects: Vec<Effect>,
    pub may_write: bool,
    /// It is of a kind that is run to change files.
    pub rewrites: bool,
    /// It leaves something running.
    pub goes_on: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Effect {
    Remove(PathBuf),
    Copy { from: PathBuf, to: PathBuf, is_move: bool },
    Write(PathBuf, String),
}

#[derive(Default)]
struct Command {
    words: Vec<String>,
    /// The shell would expand a word.
    expands: bool,
    /// The place among the words of the file that its output replaces.
    output: Option<usize>,
    /// The place of the word that ends its here-document, and whether that is quoted.
    document: Option<(usize, bool)>,
}

pub(super) fn read(line: &str, has_failed: bool) -> Reading {
    let mut reading = Reading { rewrites: REWRITING.is_match(line), ..Reading::default() };
    let (mut rest, mut command, mut is_in_word) = (line.trim(), Command::default(), false);
    // `None` once it is unknown where, or whether, commands run.
    let mut folder = Some(PathBuf::new());
    loop {
        let token = TOKEN.find(rest).map_or("", |token| token.as_str());
        rest = &rest[token.len()..];
        let was_in_word = std::mem::replace(&mut is_in_word, false);
        match token {
            " " | "\t" | "\\\n" | "<" => {}
            "" | "\n" | ";" | "&&" | "||" | "|" | "&" | "(" | ")" => {
                let body = command.document.and_then(|(end, is_quoted)| {
                    let body = take_document(&mut rest, command.words.get(end)?, token == "\n")?;
                    (is_quoted || !body.contains(['$', '`', '\\'])).then_some(body)
                });
                reading.may_write |= !command.only_looks() || token == "(";
                reading.goes_on |=
                    token == "&" || command.words.iter().take(1).any(|it| it == "nohup" || it == "setsid");
                // A failure is most often the last command's.
                if !(has_failed && rest.trim().is_empty()) {
                    std::mem::take(&mut command).carry_out(body, &mut folder, &mut reading.effects);
                }
                match token {
                    "" => return reading,
                    "||" | "(" => folder = None,
                    _ => {}
                }
            }
            ">" => (command.output, reading.may_write) = (Some(command.words.len()), true),
            "<<" => command.document = Some((command.words.len(), rest.trim_start().starts_with(['\'', '"']))),
            ">>" | "<<-" | "'" | "\"" => (folder, reading.may_write) = (None, true),
            _ if token.contains('>') && !token.starts_with(['\'', '"', '\\']) => {}
            _ if token.starts_with('#') && !was_in_word => rest = &rest[rest.find('\n').unwrap_or(rest.len())..],
            _ => {
                let (piece, special) = match token.as_bytes() {
                    [b'\'', .., b'\''] => (&token[1..token.len() - 1], ""),
                    [b'"', .., b'"'] => (&token[1..token.len() - 1], "$`\\"),
                    [b'\\', _, ..] => (&token[1..], ""),
                    _ => (token, "$`*?[{~"),
                };
                command.expands |= piece.contains(|sign| special.contains(sign));
                reading.may_write |= !special.is_empty() && (piece.contains('`') || piece.contains("$("));
                match command.words.last_mut() {
                    Some(word) if was_in_word => word.push_str(piece),
                    _ => command.words.push(piece.into()),
                }
                is_in_word = true;
            }
        }
    }
}

/// Cuts a here-document out of `rest`. It starts on the next line, and what is left of this one is passed over.
fn take_document(rest: &mut &str, end: &str, is_at_start: bool) -> Option<String> {
    let whole = std::mem::take(rest);
    let lines = if is_at_start { whole } else { whole.split_once('\n')?.1 };
    let mut length = 0;
    for line in lines.split_inclusive('\n') {
        if line.trim_end_matches('\n') == end {
            *rest = &lines[length + line.len()..];
            return Some(lines[..length].into());
        }
        length += line.len();
    }
    None
}

impl Command {
    fn only_looks(&self) -> bool {
        let words = Vec::from_iter(self.words.iter().map(String::as_str));
        let lacks = |starts: &[&str]| words.iter().all(|word| !starts.iter().any(|start| word.starts_with(start)));
        match words[..] {
            _ if self.document.is_some() => false,
            [] => true,
            ["git", action, ..] => LOOKING_GIT.contains(&action) && lacks(&["--output", "--ext-diff", "-O"]),
            ["find", ..] => lacks(&["-delete", "-exec", "-ok", "-fprint", "-fls"]),
            ["rg", ..] => lacks(&["--pre"]),
            ["sed", "-n", script, _] => script.trim_end_matches('p').chars().all(|it| it.is_ascii_digit() || it == ','),
            [program, ..] => LOOKING.contains(&program),
        }
    }

    fn carry_out(self, body: Option<String>, folder: &mut Option<PathBuf>, effects: &mut Vec<Effect>) {
        let Some(here) = folder.clone() else { return };
        let is_redirection = |at: &usize| self.output == Some(*at) || self.document.is_some_and(|(end, _)| end == *at);
        let words = Vec::from_iter((0..self.words.len()).filter(|at| !is_redirection(at)).map(|at| &*self.words[at]));
        let words = words.strip_prefix(&["git"]).filter(|it| matches!(it, ["mv" | "rm", ..])).unwrap_or(&words);
        let (flags, operands): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| word.starts_with('-'));
        let has_plain_flags = flags.iter().all(|flag| flag.chars().all(|letter| "-frRpavq".contains(letter)));
        let output = self.output.and_then(|at| self.words.get(at)).map(|file| here.join(file));
        match (&operands[..], output) {
            (["cd", to], _) if !self.expands && flags.is_empty() => *folder = Some(here.join(to)),
            ([first, ..], _) if ["cd", "pushd"].contains(first) || BRANCHING.contains(first) => *folder = None,
            _ if self.expands || !has_plain_flags => {}
            (["rm", paths @ ..], _) => effects.extend(paths.iter().map(|path| Effect::Remove(here.join(path)))),
            ([program @ ("mv" | "cp"), sources @ .., to], _) => {
                effects.extend(sources.iter().map(|from| Effect::Copy {
                    from: here.join(from),
                    to: here.join(to),
                    is_move: *program == "mv",
                }))
            }
            (["cat"], Some(file)) => effects.extend(body.map(|body| Effect::Write(file, body))),
            (["echo", said @ ..], Some(file)) if flags.is_empty() => {
                effects.push(Effect::Write(file, said.join(" ") + "\n"))
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_that_look_are_no_barrier() {
        for line in ["cd a && ls -l | head -3", "grep -r 'a > b' . 2>/dev/null", "git diff 2>&1", "sed -n 1,9p a # rm"]
        {
            assert!(!read(line, false).may_write, "{line}");
        }
        let writing =
            ["ls; make", "echo a >b", "echo a>>b", "ls 2>log", "cat $(make)", "echo \"`make`\"", "find . -delete"];
        for line in writing.into_iter().chain(["sed -n 'w b' a", "git diff --output=a", "ls 'a", "A=1 ls", "ls\nmake"])
        {
            assert!(read(line, false).may_write, "{line}");
        }
        assert!(read("serve &", false).goes_on && !read("a && b 2>&1", false).goes_on);
    }

    #[test]
    fn only_literal_commands_have_effects() {
        let line =
            "cd src && git mv a 'b c'; rm -f $x; cat > d <<'EOF'\n$1\nrm e\nEOF\nrm f; for i in 1; do rm g; done";
        let moved = Effect::Copy { from: "src/a".into(), to: "src/b c".into(), is_move: true };
        let written = Effect::Write("src/d".into(), "$1\nrm e\n".into());
        assert_eq!(read(line, false).effects, [moved, written, Effect::Remove("src/f".into())]);
        assert_eq!(read("rm a && rm b", true).effects, [Effect::Remove("a".into())]);
        assert_eq!(read("git rm --cached a; rm *.o", false).effects, []);
    }
}
