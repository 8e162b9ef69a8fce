//! What the plainest commands that change a file in place make of its content. They are read, and never run.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use regex::bytes::{Regex, RegexBuilder};

use crate::workspace::{MAX_FILE_BYTES, text};

const LARGEST_PATTERN: usize = 1 << 20;

#[derive(Debug)]
pub(super) enum Script {
    Append(String),
    Sed(Vec<Rule>),
}

/// One `s` or `d` of a sed script.
#[derive(Debug)]
pub(super) struct Rule {
    lines: Lines,
    /// `None` deletes the line.
    substitution: Option<Substitution>,
}

#[derive(Debug)]
enum Lines {
    Numbered(RangeInclusive<usize>),
    Matching(Regex),
}

#[derive(Debug)]
struct Substitution {
    pattern: Regex,
    /// In the form that `regex` expands.
    replacement: String,
    is_global: bool,
}

impl Script {
    /// From the arguments of `sed`, with the files that it changes. Nothing unless it edits in place, and all is understood.
    pub fn of_sed<'a>(arguments: &[&'a str]) -> Option<(Self, Vec<&'a str>)> {
        let (mut scripts, mut files) = (Vec::new(), Vec::new());
        let (mut is_in_place, mut is_extended) = (false, false);
        let mut words = arguments.iter().copied().peekable();
        while let Some(word) = words.next() {
            match word {
                "-i" | "--in-place" | "-Ei" | "-ri" => {
                    (is_in_place, is_extended) = (true, is_extended || word.contains(['E', 'r']));
                    // On macOS the ending for a backup is an argument of its own.
                    words.next_if_eq(&"");
                }
                "-E" | "-r" => is_extended = true,
                "-e" => scripts.push(words.next()?),
                _ if word.starts_with('-') => return None,
                _ => files.push(word),
            }
        }
        if scripts.is_empty() && !files.is_empty() {
            scripts.push(files.remove(0));
        }
        let (script, mut rules) = (scripts.join("\n"), Vec::new());
        let mut rest = script.trim_start();
        while !rest.is_empty() {
            rules.push(Rule::take(&mut rest, is_extended)?);
            let after = rest.trim_start_matches(' ');
            rest = if after.is_empty() { after } else { after.strip_prefix([';', '\n'])?.trim_start() };
        }
        is_in_place.then_some((Self::Sed(rules), files))
    }

    /// Whether it makes a file that is not there.
    pub fn makes_file(&self) -> bool {
        matches!(self, Self::Append(_))
    }

    /// Nothing if the result is too large to keep.
    pub fn apply(&self, before: &[u8]) -> Option<Vec<u8>> {
        let rules = match self {
            Self::Append(text) => return Some([before, text.as_bytes()].concat()),
            Self::Sed(rules) => rules,
        };
        let mut after = Vec::new();
        for (number, whole) in (1..).zip(before.split_inclusive(|byte| *byte == b'\n')) {
            let line = whole.strip_suffix(b"\n").unwrap_or(whole);
            if let Some(edited) = rules.iter().try_fold(Cow::from(line), |line, rule| rule.apply(number, line)) {
                after.extend(edited.iter().chain(&whole[line.len()..]));
            }
            if after.len() as u64 > MAX_FILE_BYTES {
                return None;
            }
        }
        Some(after)
    }

    /// What was there before, where that can be told. Of sed, only what it did to the `supposed` content is undone.
    pub fn undo(&self, after: &[u8], supposed: Option<&[u8]>) -> Option<Vec<u8>> {
        if let Self::Append(text) = self
            && let Some(before) = after.strip_suffix(text.as_bytes())
        {
            return (!before.is_empty()).then(|| before.into());
        }
        let before = text::merge(&self.apply(supposed?)?, after, supposed?).ok()?;
        (self.apply(&before)? == after).then_some(before)
    }
}

impl Rule {
    fn take(rest: &mut &str, is_extended: bool) -> Option<Self> {
        let lines = if let Some(after) = rest.strip_prefix('/') {
            *rest = after;
            Lines::Matching(pattern(&take_until(rest, '/')?, is_extended)?)
        } else {
            let (range, after) = rest.split_at(rest.find(|sign: char| !sign.is_ascii_digit() && sign != ',')?);
            *rest = after;
            let (first, last) = range.split_once(',').unwrap_or((range, range));
            Lines::Numbered(if range.is_empty() { 1..=usize::MAX } else { first.parse().ok()?..=last.parse().ok()? })
        };
        if let Some(after) = rest.strip_prefix('d') {
            *rest = after;
            return Some(Self { lines, substitution: None });
        }
        let mut signs = rest.strip_prefix('s')?.chars();
        let end = signs.next()?;
        *rest = signs.as_str();
        let pattern = pattern(&take_until(rest, end)?, is_extended)?;
        let replacement = replacement(&take_until(rest, end)?)?;
        let is_global = rest.starts_with('g');
        *rest = &rest[usize::from(is_global)..];
        Some(Self { lines, substitution: Some(Substitution { pattern, replacement, is_global }) })
    }

    fn apply<'a>(&self, number: usize, line: Cow<'a, [u8]>) -> Option<Cow<'a, [u8]>> {
        let is_chosen = match &self.lines {
            Lines::Numbered(range) => range.contains(&number),
            Lines::Matching(pattern) => pattern.is_match(&line),
        };
        if !is_chosen {
            return Some(line);
        }
        let Substitution { pattern, replacement, is_global } = self.substitution.as_ref()?;
        // Rules that each multiply a line must not fill the memory.
        if line.len().saturating_mul(replacement.len()) as u64 > MAX_FILE_BYTES {
            return Some(line);
        }
        Some(pattern.replacen(&line, usize::from(!is_global), replacement.as_bytes()).into_owned().into())
    }
}

/// Takes the text before the next `end` that has no backslash, and that sign.
fn take_until(rest: &mut &str, end: char) -> Option<String> {
    let (mut text, mut signs) = (String::new(), rest.chars());
    loop {
        match signs.next()? {
            '\\' => {
                let escaped = signs.next()?;
                text.extend((escaped != end).then_some('\\').into_iter().chain([escaped]));
            }
            sign if sign == end => break,
            sign => text.push(sign),
        }
    }
    *rest = signs.as_str();
    Some(text)
}

/// In a basic expression, a backslash gives these the meaning that an extended one takes from them.
const SWITCHED: &str = "(){}|+?";

fn pattern(posix: &str, is_extended: bool) -> Option<Regex> {
    let (mut own, mut signs) = (String::new(), posix.chars());
    while let Some(sign) = signs.next() {
        let is_inside = |edge| match edge {
            '^' => !own.is_empty() && !own.ends_with(['(', '|']),
            _ => !signs.as_str().is_empty() && !["\\)", "\\|"].iter().any(|end| signs.as_str().starts_with(end)),
        };
        match sign {
            '\\' => match signs.next()? {
                escaped if SWITCHED.contains(escaped) && !is_extended => own.push(escaped),
                class @ ('b' | 'B' | 's' | 'S' | 'w' | 'W' | 't' | 'r' | '<' | '>') => own.extend(['\\', class]),
                escaped if escaped.is_alphanumeric() || "`'".contains(escaped) => return None,
                escaped => own.push_str(&regex::escape(&escaped.to_string())),
            },
            '[' => {
                let rest = signs.as_str();
                let class = &rest
                    [..rest.find("]]").filter(|_| rest.contains("[:")).map_or(rest.find(']'), |at| Some(at + 1))?];
                // Such a class means something else to `regex`.
                if ["", "^"].contains(&class)
                    || class.contains(['\\', '&', '~'])
                    || class.replace("[:", "").contains('[')
                {
                    return None;
                }
                own.extend(["[", class, "]"]);
                signs = rest[class.len() + 1..].chars();
            }
            '^' | '$' if !is_extended && is_inside(sign) => own.extend(['\\', sign]),
            _ if SWITCHED.contains(sign) && !is_extended => own.extend(['\\', sign]),
            _ => own.push(sign),
        }
    }
    // An empty one stands for the last.
    RegexBuilder::new(&own).size_limit(LARGEST_PATTERN).build().ok().filter(|_| !own.is_empty())
}

fn replacement(posix: &str) -> Option<String> {
    let (mut own, mut signs) = (String::new(), posix.chars());
    while let Some(sign) = signs.next() {
        let is_escaped = sign == '\\';
        match (if is_escaped { signs.next()? } else { sign }, is_escaped) {
            ('&', false) => own.push_str("${0}"),
            ('$', _) => own.push_str("$$"),
            ('n', true) => own.push('\n'),
            ('t', true) => own.push('\t'),
            ('r', true) => own.push('\r'),
            (group @ '0'..='9', true) => own.extend(['$', '{', group, '}']),
            (letter, true) if letter.is_alphabetic() => return None,
            (plain, _) => own.push(plain),
        }
    }
    Some(own)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sed(arguments: &[&str], before: &str) -> Option<String> {
        String::from_utf8(Script::of_sed(arguments)?.0.apply(before.as_bytes())?).ok()
    }

    #[test]
    fn substitutions_and_deletions_are_those_of_sed() {
        for (script, before, after) in [
            ("s/a/b/", "aa\r\na", "ba\r\nb"),
            ("s|a.b|[&] $1 \\&|g", "a/b a.b\n", "[a/b] $1 & [a.b] $1 &\n"),
            ("s/f(\\([a-z]*\\)+1)/\\1\\n/", "f(x+1)\n", "x\n\n"),
            ("s/^\\/\\/ $a$//; 2d", "// $a\nb\nc\n", "\nc\n"),
            ("/\\<x\\>/d;2,3s/[[:digit:]]/n/g", "1 y\n2 x\n33\n4\n", "1 y\nnn\n4\n"),
        ] {
            assert_eq!(sed(&["-i", script, "file"], before).as_deref(), Some(after), "{script}");
        }
        assert_eq!(sed(&["-i", "", "-E", "-e", "s/(a|b)+\\(/\\1/", "file"], "ab(\n").as_deref(), Some("b\n"));
    }

    #[test]
    fn anything_else_is_not_understood() {
        for script in
            ["s/a/b/w out", "s/a/b/2", "1a text", "s/\\(a\\)\\1//", "s/a/\\U&/", "s//b/", "$d", "s/a/b", "1e ls"]
        {
            assert_eq!(sed(&["-i", script, "file"], "a\n"), None, "{script}");
        }
        for arguments in [&["s/a/b/", "file"][..], &["-i.bak", "s/a/b/", "file"], &["-i", "-n", "s/a/b/", "file"]] {
            assert_eq!(sed(arguments, "a\n"), None, "{arguments:?}");
        }
    }
}
