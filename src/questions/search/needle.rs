//! What is searched for.

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};

use super::index::Need;
use crate::value::to_json;
use crate::{Result, bail, error};

const CHARS_BEFORE: usize = 30;
const CHARS_AFTER: usize = 70;
const MOST_MATCHED_CHARS: usize = 200;
const MOST_TEXT_BYTES: usize = 10_000;

#[derive(Debug, Clone, Copy, Default)]
pub struct Manner {
    pub is_regex: bool,
    pub ignores_case: bool,
    /// Where the states are no agent's conversation: whether the files' changes count, and the keys do not.
    pub is_for_words: bool,
}

pub struct Needle {
    pub(super) pattern: Regex,
    /// What a block of the index must have.
    pub(super) need: Need,
    pub(super) is_for_words: bool,
    /// The text as it stands in a JSON string. A regular expression has no such form.
    escaped: Option<Regex>,
    /// Whether another program might have written it with other escapes.
    has_other_spellings: bool,
    length: usize,
}

/// A match with some of what surrounds it, on one line.
pub struct Excerpt {
    pub text: String,
    pub matched: String,
}

impl Needle {
    pub fn new(text: &str, Manner { is_regex, ignores_case, is_for_words }: Manner) -> Result<Self> {
        if text.is_empty() {
            bail!(InvalidArgument, "The text to search for is empty");
        }
        if text.len() > MOST_TEXT_BYTES {
            bail!(LimitExceeded, "The text to search for is over the limit of {MOST_TEXT_BYTES} bytes");
        }
        let compile = |source: &str| {
            let built = RegexBuilder::new(source).case_insensitive(ignores_case).multi_line(true).crlf(true).build();
            built.map_err(|cause| {
                let cause = cause.to_string();
                let why = cause.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
                error!(InvalidArgument, "{text} is not a regular expression: {why}")
            })
        };
        let (source, literal) = (if is_regex { text.into() } else { regex::escape(text) }, to_json(text));
        Ok(Self {
            pattern: compile(&source)?,
            need: regex_syntax::parse(&source).map_or(Need::All(Vec::new()), |it| need_of(&it, ignores_case)),
            is_for_words,
            escaped: (!is_regex).then(|| compile(&regex::escape(&literal[1..literal.len() - 1]))).transpose()?,
            has_other_spellings: text.chars().any(|c| !c.is_ascii() || c.is_control() || "/<>&'+`=\"".contains(c)),
            length: if is_regex { MOST_MATCHED_CHARS } else { text.len() },
        })
    }

    pub(super) fn may_be_in(&self, json: &str) -> bool {
        self.escaped.as_ref().is_none_or(|escaped| escaped.is_match(json))
            || (self.has_other_spellings && (json.contains("\\u") || json.contains("\\/")))
    }

    pub(super) fn finds_key(&self, key: &str) -> bool {
        !self.is_for_words && self.pattern.is_match(key)
    }

    /// How far from a place in a text a match that touches it, and its excerpt, may go.
    pub(super) fn reach(&self) -> usize {
        self.length + CHARS_AFTER
    }

    /// Around the first occurrence in `text` beyond as many as `earlier` had.
    pub fn new_occurrence(&self, earlier: &str, text: &str) -> Option<Excerpt> {
        let found = self.pattern.find_iter(text).nth(self.pattern.find_iter(earlier).count())?;
        let after = |at: usize, chars| text[at..].char_indices().nth(chars).map_or(text.len(), |(to, _)| at + to);
        let (at, end) = (found.start(), found.end().min(after(found.start(), self.length)));
        let from = text[..at].char_indices().nth_back(CHARS_BEFORE - 1).map_or(0, |(from, _)| from);
        let to = after(end, CHARS_AFTER);
        let (lead, trail) = (if from > 0 { "…" } else { "" }, if to < text.len() { "…" } else { "" });
        let flat = |part: &str| part.replace(['\n', '\r', '\t'], " ");
        Some(Excerpt { text: format!("{lead}{}{trail}", flat(&text[from..to])), matched: flat(&text[at..end]) })
    }
}

/// The literal texts that any match holds.
fn need_of(pattern: &Hir, ignores_case: bool) -> Need {
    let each = |parts: &[Hir]| parts.iter().map(|part| need_of(part, ignores_case)).collect();
    match pattern.kind() {
        HirKind::Literal(literal) => {
            // The index folds the case of ASCII alone.
            let is_unsure = |c: char| ignores_case && !c.is_ascii() && !c.to_uppercase().eq(c.to_lowercase());
            Need::All(String::from_utf8_lossy(&literal.0).split(is_unsure).flat_map(Need::grams).collect())
        }
        HirKind::Concat(parts) => Need::All(each(parts)),
        HirKind::Alternation(parts) => Need::Any(each(parts)),
        HirKind::Capture(group) => need_of(&group.sub, ignores_case),
        HirKind::Repetition(repeated) if repeated.min > 0 => need_of(&repeated.sub, ignores_case),
        _ => Need::All(Vec::new()),
    }
}
