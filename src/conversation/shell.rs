//! Splits a shell line into its commands, well enough to tell what it runs. Nothing is expanded or run.

use std::path::{Path, PathBuf};

const LOOKING: [&str; 24] = [
    "basename", "cat", "cd", "cut", "date", "df", "diff", "dirname", "du", "echo", "file", "grep", "head", "jq", "ls",
    "nl", "printf", "pwd", "sleep", "stat", "tail", "true", "wc", "which",
];
const LOOKING_GIT: [&str; 8] = ["blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"];

#[derive(Debug, Default)]
pub struct Command {
    /// Without quotes, and without redirections.
    pub words: Vec<String>,
    /// The same words as they were typed.
    pub typed: String,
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
    Pipe,
    Background,
    #[default]
    Other,
}

pub fn commands(line: &str) -> Vec<Command> {
    let (mut all, mut open, mut rest) = (Vec::new(), Command::default(), line);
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
            let (name, after) = word(target.trim_start_matches(' '));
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
                ("||", Joint::Other),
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
                all.get_mut(reader).into_iter().for_each(|command: &mut Command| command.document = document.into());
            }
        } else {
            let (text, after) = word(rest);
            open.typed.extend([if open.words.is_empty() { "" } else { " " }, &rest[..rest.len() - after.len()]]);
            open.words.push(text);
            rest = after;
        }
    }
}

/// The files that a line which starts in `cwd` plainly names to change or delete.
pub fn overwritten(line: &str, cwd: &Path) -> Vec<PathBuf> {
    let (mut cwd, mut files) = (cwd.to_owned(), Vec::new());
    for Command { words, outputs, .. } in commands(line) {
        let leads_in = |word: &&String| ["if", "then", "else", "do", "{", "sudo"].contains(&word.as_str());
        let words = &words[words.iter().take_while(leads_in).count()..];
        let operands: Vec<_> = words.iter().skip(1).filter(|word| !word.starts_with('-')).collect();
        let edits_in_place = || words.iter().any(|word| word.starts_with("-i") || word.starts_with("--in-place"));
        let named = match (words.first().map_or("", String::as_str), &operands[..]) {
            ("cd", [folder]) => {
                cwd.push(folder);
                continue;
            }
            ("cp", [.., target]) => std::slice::from_ref(target),
            ("mv" | "rm" | "tee" | "truncate", all) => all,
            ("sed", all) if edits_in_place() => all,
            _ => &[],
        };
        if let ("cp" | "mv", [sources @ .., folder]) = (words.first().map_or("", String::as_str), &operands[..]) {
            files.extend(
                sources.iter().filter_map(|source| Some(cwd.join(folder).join(Path::new(source).file_name()?))),
            );
        }
        files.extend(named.iter().copied().chain(&outputs).map(|name| cwd.join(name)));
    }
    files
}

/// Whether the line surely changes no file.
pub fn only_looks(line: &str) -> bool {
    !["$(", "`", "<>", ">& "].iter().any(|unclear| line.contains(unclear)) && commands(line).iter().all(looks)
}

fn looks(command: &Command) -> bool {
    let words = Vec::from_iter(command.words.iter().map(String::as_str));
    let lacks = |starts: &[&str]| words.iter().all(|word| !starts.iter().any(|start| word.starts_with(start)));
    match words[..] {
        _ if command.outputs.iter().any(|file| file != "/dev/null") => false,
        [] => true,
        ["git", action, ..] => LOOKING_GIT.contains(&action) && lacks(&["--output", "--ext-diff", "-O"]),
        ["find", ..] => lacks(&["-delete", "-exec", "-ok", "-fprint", "-fls"]),
        ["rg", ..] => lacks(&["--pre"]),
        ["sed", "-n", script, _] => script.trim_end_matches('p').chars().all(|it| it.is_ascii_digit() || it == ','),
        [program, ..] => LOOKING.contains(&program),
    }
}

fn is_separator(c: char) -> bool {
    matches!(c, '\n' | ';' | '&' | '|' | '(' | ')')
}

/// The first word, and what follows it. A `$(…)` stays in its word.
fn word(text: &str) -> (String, &str) {
    let (mut word, mut quote, mut depth) = (String::new(), None, 0);
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match (c, quote) {
            _ if Some(c) == quote => quote = None,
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

/// A here-document, and what follows the line that ends it.
fn split_document<'a>(text: &'a str, end: &str) -> (&'a str, &'a str) {
    let mut lines = text.split_inclusive('\n');
    let inside: usize = lines.by_ref().take_while(|line| line.trim() != end).map(str::len).sum();
    (&text[..inside], text[inside..].split_once('\n').map_or("", |(_, after)| after))
}
