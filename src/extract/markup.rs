//! Where fences, reasoning blocks and broken values begin and end.

use super::rank::starts_with_line_end;
use super::read::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Json,
    Untagged,
    /// Only a marker makes a value in it a candidate.
    Plain,
    Other,
}

/// A run of three or more backticks or tildes, with the tag after it.
#[derive(Clone, Copy)]
pub(super) struct Fence<'a> {
    pub run: &'a str,
    pub language: Language,
    /// From the start of the run to the content.
    pub length: usize,
    /// Whether the line goes on as a sentence would, so that the run is only being mentioned.
    pub runs_into_prose: bool,
}

impl<'a> Fence<'a> {
    pub fn opening(text: &'a str, run: usize) -> Self {
        let (run, rest) = text.split_at(run);
        let info = rest.trim_start_matches(' ');
        let is_tag_part = |c: char| c.is_ascii_alphanumeric() || "+#-/_".contains(c);
        let has_tag = info.starts_with(|c: char| c.is_ascii_alphabetic());
        let (tag, rest) = info.split_at(if has_tag { info.find(|c| !is_tag_part(c)).unwrap_or(info.len()) } else { 0 });
        let language = match tag.to_ascii_lowercase().as_str() {
            "json" | "jsonc" | "json5" | "application/json" => Language::Json,
            "" => Language::Untagged,
            "text" | "txt" | "plaintext" => Language::Plain,
            _ => Language::Other,
        };
        // Attributes such as `title="plan.json"` belong to the opening line.
        let words = rest.trim_start_matches(' ');
        let has_attributes = language == Language::Json && words.starts_with(|c: char| c.is_alphabetic() || c == ':');
        let attributes = if has_attributes { rest.find(['\n', '`', '~', '{', '[']).unwrap_or(rest.len()) } else { 0 };
        let attributes = if words.starts_with("{.") { rest.find('\n').unwrap_or(rest.len()) } else { attributes };
        let runs_into_prose = !starts_with_line_end(rest) && !words.starts_with(['{', '[']);
        Self { run, language, length: text.len() - rest.len() + attributes, runs_into_prose }
    }

    /// The length of `content` up to the end of the closing run. Fences inside it are passed over in pairs.
    pub fn content_length(self, content: &str) -> usize {
        let (mut at, mut depth) = (0, 1);
        while let Some(found) = content[at..].find(&self.run[..3]) {
            let start = at + found;
            at = start + run_length(&content[start..]);
            let starts_line = content[..start].trim_end_matches([' ', '\t', '>']).ends_with('\n');
            if at - start < self.run.len() {
                continue;
            }
            if starts_line && content[at..].starts_with(char::is_alphabetic) {
                depth += 1;
            } else if starts_line || starts_with_line_end(&content[at..]) {
                depth -= 1;
            }
            if depth == 0 {
                return at;
            }
        }
        content.len()
    }
}

/// How often the first byte of `text` repeats.
pub(super) fn run_length(text: &str) -> usize {
    text.bytes().take_while(|byte| *byte == text.as_bytes()[0]).count()
}

const REASONING_TAGS: [&str; 5] = ["think", "thinking", "thought", "reasoning", "scratchpad"];

pub(super) enum ReasoningTag {
    Opens,
    Closes,
}

/// The tag that `text` begins with, and its length.
pub(super) fn reasoning_tag(text: &str) -> Option<(ReasoningTag, usize)> {
    let (kind, name) = match text.strip_prefix("</") {
        Some(name) => (ReasoningTag::Closes, name),
        None => (ReasoningTag::Opens, text.strip_prefix('<')?),
    };
    let length = name.bytes().take_while(u8::is_ascii_alphabetic).count();
    let after = name[length..].strip_prefix('>')?;
    let is_only_named = [" tag", " block", " element", " marker"].iter().any(|noun| after.starts_with(noun));
    let is_reasoning = REASONING_TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(&name[..length]));
    (is_reasoning && !is_only_named).then_some((kind, text.len() - after.len()))
}

/// Where the first closing tag of a reasoning block starts in `text`.
pub(super) fn reasoning_end(text: &str) -> Option<usize> {
    memchr::memchr_iter(b'<', text.as_bytes())
        .find(|at| matches!(reasoning_tag(&text[*at..]), Some((ReasoningTag::Closes, _))))
}

pub(super) fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t', '>']).len()
}

/// Where a value that does not parse ends, so that no part of it is taken for a value, and whether it closes there.
///
/// Past a stray quote, brackets no longer pair up. So a value that is set off at some `indent` ends by its layout, with a
/// bracket that ends a line which is no deeper, and one in a sentence with its line at the latest.
pub(super) fn broken_value_end(text: &str, failure: &Failure, indent: Option<usize>) -> (usize, bool) {
    const INTERRUPTIONS: [&str; 6] = ["```", "~~~", "ADAPTIVE_PLAN_JSON_", "RESULT:", "OUTPUT:", "ANSWER:"];
    // The blank line that ends an abandoned value lies before the word at which reading failed.
    let start = text[..failure.at].trim_ascii_end().len();
    let Some(indent) = indent else {
        let mut depth = failure.depth;
        for (at, byte) in text.bytes().enumerate().skip(start) {
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth <= 1 => return (at + 1, true),
                b'}' | b']' => depth -= 1,
                b'\n' => return (at, false),
                _ => {}
            }
        }
        return (text.len(), false);
    };
    let mut at = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let mut closer = None;
    for line in text[at..].split_inclusive('\n') {
        let starts_anew =
            line.starts_with(['{', '[']) && ["\n\n", "\n\r\n"].iter().any(|gap| text[..at].ends_with(gap));
        if at >= start && (starts_anew || INTERRUPTIONS.iter().any(|mark| line.trim_ascii_start().starts_with(mark))) {
            return (closer.unwrap_or(at - 1), closer.is_some() && !starts_anew);
        }
        let content = line.trim_end_matches([' ', '\t', '\r', '\n', '`', '.', ';']);
        if !content.is_empty() {
            closer = (content.ends_with(['}', ']']) && at + content.len() > start).then_some(at + content.len());
        }
        at += line.len();
        if closer.is_some() && indent_of(line) <= indent {
            break;
        }
    }
    closer.map_or((at.max(start), false), |end| (end, true))
}
