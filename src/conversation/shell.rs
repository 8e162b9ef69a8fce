//! Splits a shell line into its commands, well enough to tell what it runs. Nothing is expanded or run.

use std::path::{Path, PathBuf};

/// These change no file, whatever they are given.
pub const LOOKING: &str =
    "basename cat cd cut date df diff dirname du echo file grep head jq ls nl printf pwd stat tail true wc which";
pub const LOOKING_GIT: &str = "blame diff grep log ls-files rev-parse show status";
/// Each runs the command that follows it: at once, after `exec`, or after `run` too.
const WRAPPERS: &str = "sudo time timeout env nice nohup command exec xargs npx bunx uvx if then else do while ! {";
const EXECUTORS: &str = "bundle pnpm yarn npm hatch";
const RUNNERS: &str = "uv poetry pipenv pdm";

#[derive(Debug, Default)]
pub struct Command {
    /// Without quotes, and without redirections.
    pub words: Vec<String>,
    /// The same words as they were typed.
    pub typed: String,
    /// Whether the shell fills in any part of it, such as a variable.
    pub expands: bool,
    /// Whether a word of it has a `*` that stands for files.
    pub has_pattern: bool,
    /// Whether its output goes to a file.
    pub is_redirected: bool,
    /// The files that its redirections write to.
    pub outputs: Vec<String>,
    /// Those that they read.
    pub inputs: Vec<String>,
    pub has_document: bool,
    /// The text of its here-document, as typed.
    pub document: String,
    /// Whether a redirection adds to its file.
    pub appends: bool,
    pub then: Joint,
}

/// What leads to the next command.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Joint {
    And,
    Or,
    Pipe,
    Background,
    #[default]
    Other,
}

impl Command {
    /// The program's name without its folder, and its arguments. What only wraps it, such as `sudo`, is passed over.
    pub fn program(&self) -> (&str, &[String]) {
        let mut words = &self.words[..];
        loop {
            let is_wrapped = words.len() < self.words.len();
            words = match words {
                [runner, run, rest @ ..] if is_in(RUNNERS, runner) && is_in("run exec", run) => rest,
                [runner, run, rest @ ..] if is_in(EXECUTORS, runner) && run == "exec" => rest,
                [wrapper, rest @ ..] if is_in(WRAPPERS, wrapper) || wrapper.contains('=') => rest,
                [option, rest @ ..] if is_wrapped && option.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => {
                    rest
                }
                [program, arguments @ ..] => return (program.rsplit('/').next().unwrap_or_default(), arguments),
                [] => return ("", &[]),
            };
        }
    }

    /// The first word, and what follows it. A `$(…)` stays in its word.
    fn word<'a>(&mut self, text: &'a str) -> (String, &'a str) {
        let (mut word, mut quote, mut depth) = (String::new(), None, 0);
        let mut chars = text.char_indices();
        while let Some((at, c)) = chars.next() {
            self.expands |= quote != Some('\'') && "$`".contains(c) || quote.is_none() && "?[{~".contains(c);
            self.has_pattern |= quote.is_none() && c == '*';
            match (c, quote) {
                _ if Some(c) == quote => quote = None,
                ('\\', Some('"')) if !text[at + 1..].starts_with(['$', '`', '"', '\\', '\n']) => word.push(c),
                ('\\', None | Some('"')) => word.extend(chars.next().map(|(_, escaped)| escaped)),
                (_, Some(_)) => word.push(c),
                ('"' | '\'', None) => quote = Some(c),
                ('(', None) if depth > 0 || word.ends_with('$') => depth += 1,
                (')', None) if depth > 0 => depth -= 1,
                _ if depth == 0 && (matches!(c, ' ' | '\t' | '\r' | '<' | '>') || is_separator(c)) => {
                    return (word, &text[at..]);
                }
                _ => word.push(c),
            }
        }
        (word, "")
    }
}

/// `list` has its words apart by spaces.
pub fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub fn commands(line: &str) -> Vec<Command> {
    let (mut all, mut open, mut rest) = (Vec::<Command>::new(), Command::default(), line);
    let mut document_ends = Vec::new();
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r']);
        let undirected = rest.strip_prefix(['1', '2', '&']).filter(|it| it.starts_with('>')).unwrap_or(rest);
        if let Some(after) = rest.strip_prefix("\\\n") {
            rest = after;
        } else if rest.starts_with('#') {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        } else if undirected.starts_with(['<', '>']) {
            let target = undirected.trim_start_matches(['<', '>', '&', '-']);
            let sign = &undirected[..undirected.len() - target.len()];
            let (name, after) = open.word(target.trim_start_matches(' '));
            open.is_redirected |= matches!(sign, ">" | ">>") && !rest.starts_with('2');
            if matches!(sign, "<<" | "<<-") {
                open.has_document = true;
                document_ends.push((all.len(), name));
            } else if matches!(sign, ">" | ">>") {
                open.appends |= sign == ">>";
                open.outputs.push(name);
            } else if sign == "<" {
                open.inputs.push(name);
            }
            rest = after;
        } else if rest.is_empty() || rest.starts_with(is_separator) {
            let joints = [
                ("&&", Joint::And),
                ("||", Joint::Or),
                ("|&", Joint::Pipe),
                ("|", Joint::Pipe),
                ("&", Joint::Background),
            ];
            let (sign, then) =
                joints.into_iter().find(|(sign, _)| rest.starts_with(sign)).unwrap_or((";", Joint::Other));
            if !open.words.is_empty() || !open.outputs.is_empty() {
                all.push(Command { then, ..std::mem::take(&mut open) });
            }
            let Some(after) = rest.get(sign.len()..) else { return all };
            let starting = if rest.starts_with('\n') { std::mem::take(&mut document_ends) } else { Vec::new() };
            rest = after;
            for (reader, end) in starting {
                let document;
                (document, rest) = split_document(rest, &end);
                if let Some(command) = all.get_mut(reader) {
                    command.document = document.into();
                }
            }
        } else {
            let (text, after) = open.word(rest);
            open.typed.extend([if open.words.is_empty() { "" } else { " " }, &rest[..rest.len() - after.len()]]);
            open.words.push(text);
            rest = after;
        }
    }
}

/// The files that a line which starts in `cwd` plainly names to change or delete.
pub fn overwritten(line: &str, cwd: &Path) -> Vec<PathBuf> {
    let (mut cwd, mut files) = (cwd.to_owned(), Vec::new());
    for command in commands(line) {
        let (program, arguments) = command.program();
        let operands: Vec<_> = arguments.iter().filter(|word| !word.starts_with('-')).collect();
        let edits_in_place = || arguments.iter().any(|word| word.starts_with("-i") || word.starts_with("--in-place"));
        let named = match (program, &operands[..]) {
            ("cd", [folder]) => {
                cwd.push(folder);
                continue;
            }
            ("cp", [.., target]) => std::slice::from_ref(target),
            ("mv" | "rm" | "tee" | "truncate", all) => all,
            ("sed", all) if edits_in_place() => {
                // Each `-e` has a script, and without one the first word is. macOS wants an empty word after `-i`.
                let scripts = arguments.iter().filter(|word| *word == "-e").count().max(1);
                all.get(scripts + all.iter().filter(|word| word.is_empty()).count()..).unwrap_or_default()
            }
            _ => &[],
        };
        if let ("cp" | "mv", [sources @ .., folder]) = (program, &operands[..]) {
            files.extend(
                sources.iter().filter_map(|source| Some(cwd.join(folder).join(Path::new(source).file_name()?))),
            );
        }
        files.extend(named.iter().copied().chain(&command.outputs).map(|name| cwd.join(name)));
    }
    files
}

/// Whether the line surely changes no file.
pub fn only_looks(line: &str) -> bool {
    !["$(", "`", "<>", ">& "].iter().any(|unclear| line.contains(unclear)) && commands(line).iter().all(looks)
}

pub fn looks(command: &Command) -> bool {
    let words = Vec::from_iter(command.words.iter().map(String::as_str));
    let lacks = |starts: &[&str]| words.iter().all(|word| !starts.iter().any(|start| word.starts_with(start)));
    match words[..] {
        _ if command.outputs.iter().any(|file| file != "/dev/null") => false,
        [] | ["sleep", ..] => true,
        ["git", action, ..] => is_in(LOOKING_GIT, action) && lacks(&["--output", "--ext-diff", "-O"]),
        ["find", ..] => lacks(&["-delete", "-exec", "-ok", "-fprint", "-fls"]),
        ["rg", ..] => lacks(&["--pre"]),
        ["sed", "-n", script] | ["sed", "-n", script, _] => {
            script.trim_end_matches('p').chars().all(|it| it.is_ascii_digit() || it == ',')
        }
        [program, ..] => is_in(LOOKING, program),
    }
}

fn is_separator(c: char) -> bool {
    matches!(c, '\n' | ';' | '&' | '|' | '(' | ')')
}

/// A here-document, and what follows the line that ends it.
fn split_document<'a>(text: &'a str, end: &str) -> (&'a str, &'a str) {
    let mut lines = text.split_inclusive('\n');
    let inside: usize = lines.by_ref().take_while(|line| line.trim() != end).map(str::len).sum();
    (&text[..inside], text[inside..].split_once('\n').map_or("", |(_, after)| after))
}
