//! How strongly the text around a value says that it is the answer.

use super::cues;
use super::read::Whole;
use super::shape::{self, Shape};

/// The strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    WholeText,
    Marked,
    Fenced,
    /// On lines of its own, after a colon, or called the result.
    Presented,
    /// In the middle of a sentence.
    Mentioned,
    /// An input, a log or a file that the writer shows.
    Material,
    /// Something that a sentence talks about. Only a schema can make it the answer.
    Reported,
    /// An example or a draft. It is the answer only if there is nothing else.
    Example,
}

/// Cues are sought this far back, which keeps the work for each value constant.
const LEAD_BYTES: usize = 300;

pub(super) struct Setting<'a> {
    /// The prose since the last value, without reasoning and code blocks.
    pub lead: &'a str,
    pub before: &'a str,
    pub after: &'a str,
    /// It opens a JSON or untagged fence.
    pub is_fenced: bool,
    /// It is all that stands between a pair of backticks or quotes, which `before` and `after` leave out.
    pub is_quoted: bool,
}

impl Setting<'_> {
    /// None if this is no candidate at all. `value` is None if it does not parse.
    pub fn rank(&self, value: Option<&Whole>) -> Option<Rank> {
        if is_blank(self.before) && is_blank(self.after) {
            return Some(Rank::WholeText);
        }
        let shape = value.map_or(Shape::Data, |value| shape::of(&value.json));
        let sentence = self.sentence();
        let is_marked = self.is_marked();
        let placed = match shape {
            Shape::Scalar if !self.ends_line() => return None,
            _ if self.is_fenced => Rank::Fenced,
            Shape::Empty | Shape::Citation if self.after.starts_with(['(', '[']) => return None,
            _ if is_marked => Rank::Marked,
            _ if self.is_fragment() || self.is_code(sentence) => return None,
            _ => self.rank_in_prose(sentence, shape, value.is_some_and(|value| value.has_bare_keys))?,
        };
        let says = |cue: &regex::Regex| !sentence.is_empty() && cue.is_match(sentence);
        match shape {
            _ if says(&cues::EXAMPLE) && !says(&cues::CORRECTION) => {
                (shape != Shape::Schema && (self.is_fenced || is_marked || self.starts_line())).then_some(Rank::Example)
            }
            Shape::Template => Some(Rank::Example),
            _ if is_marked => Some(Rank::Marked),
            Shape::Schema => {
                let is_own_work = sentence.is_empty() || (says(&cues::AUTHORSHIP) && !says(&cues::ECHO));
                is_own_work.then_some(Rank::Example)
            }
            _ if says(&cues::MATERIAL) && !says(&cues::ANSWER) => Some(placed.max(Rank::Material)),
            _ => Some(placed),
        }
    }

    fn rank_in_prose(&self, sentence: &str, shape: Shape, has_bare_keys: bool) -> Option<Rank> {
        if self.starts_line() && self.ends_line() {
            return Some(Rank::Presented);
        }
        let follows_colon = sentence.ends_with([':', '：', '>', '→']);
        let follows_verb = !sentence.is_empty() && cues::COPULA.is_match(sentence);
        let is_called_answer = (follows_colon || follows_verb) && cues::ANSWER.is_match(sentence);
        let is_offered = is_called_answer || (follows_colon && self.ends_sentence());
        let is_presented = match shape {
            Shape::Scalar => is_called_answer,
            Shape::Empty => is_offered && self.ends_sentence(),
            Shape::Citation => is_offered && self.ends_line() && !cues::NOT_A_LIST.is_match(sentence),
            Shape::Numbers => (follows_colon || follows_verb) && !cues::NOT_A_LIST.is_match(sentence),
            _ if self.is_quoted || has_bare_keys => is_offered,
            _ if follows_colon || is_called_answer || self.starts_line() => true,
            _ => return Some(if self.is_talked_about(sentence) { Rank::Reported } else { Rank::Mentioned }),
        };
        is_presented.then_some(Rank::Presented)
    }

    fn is_talked_about(&self, sentence: &str) -> bool {
        if sentence.is_empty() || cues::ANSWER.is_match(sentence) {
            return false;
        }
        let is_last_word = self.after.len() < 8 && self.ends_line();
        let is_in_long_report = !self.ends_sentence() && self.before.len() + self.after.len() > LEAD_BYTES;
        is_in_long_report
            || (cues::REPORTING.is_match(sentence) && (!is_last_word || cues::FAILURE.is_match(self.near())))
    }

    pub fn is_marked(&self) -> bool {
        let near = self.near();
        if is_blank(near) {
            return false;
        }
        let section = near.rsplit_once('#').map(|(_, section)| section);
        let under_heading = section.and_then(|section| Some(&section[cues::MARKER_HEADING.find(section)?.end()..]));
        under_heading.is_some_and(|rest| self.is_fenced || is_blank(rest) || self.starts_line())
            || cues::MARKER.is_match(near)
    }

    /// A member of a larger value whose start is missing or broken.
    fn is_fragment(&self) -> bool {
        let (before, after) = (self.before.trim_ascii_end(), self.after.trim_ascii_start());
        let next_member = after.strip_prefix(',').map(str::trim_ascii_start);
        let follows_key = before.ends_with("\":") && (after.starts_with([',', '}']) || !self.starts_line());
        follows_key
            || next_member.is_some_and(|next| next.starts_with(['"', '{']))
            || before.ends_with("},")
            || (before.ends_with([',', '[', '{']) && after.starts_with([']', '}']))
            || (before.ends_with([',', '[']) && next_member.is_some_and(|next| next.starts_with('[')))
    }

    /// An argument, an assignment, a statement or the text of a link.
    fn is_code(&self, sentence: &str) -> bool {
        let is_call = self.before.trim_ascii_end().strip_suffix('(').is_some_and(|name| name.ends_with(is_name_part));
        let is_assigned = sentence.ends_with('=') || sentence.ends_with("=>");
        let is_statement = self.after.strip_prefix(';').is_some_and(starts_with_line_end);
        is_call || is_statement || self.after.starts_with('(') || (is_assigned && !cues::ANSWER.is_match(sentence))
    }

    fn near(&self) -> &str {
        &self.lead[self.lead.ceil_char_boundary(self.lead.len().saturating_sub(LEAD_BYTES))..]
    }

    /// The sentence that the value is in, or that introduces it.
    fn sentence(&self) -> &str {
        let near = self.near().trim_end_matches([' ', '\t', '\r', '\n', '*', '`', '(']);
        let is_set_off = self.is_fenced || self.starts_line();
        let near = if is_set_off { near.trim_end_matches(['\n', '\r', ' ', '.']) } else { near };
        let ends_sentence = |&(at, mark): &(usize, &str)| {
            let is_followed_by_space = near[at + mark.len()..].chars().next().is_none_or(|next| next == ' ');
            matches!(mark, "\n" | "。") || (is_followed_by_space && !near[..at].ends_with("e.g"))
        };
        let last_end = near.rmatch_indices(['.', '!', '?', '\n', '。']).find(ends_sentence);
        near[last_end.map_or(0, |(at, mark)| at + mark.len())..].trim_start_matches([' ', '>'])
    }

    fn starts_line(&self) -> bool {
        let before = self.before.trim_end_matches([' ', '\t', '*', '\u{feff}']);
        let unquoted = before.trim_end_matches([' ', '>']);
        unquoted.is_empty() || unquoted.ends_with('\n') || before.ends_with("</think>")
    }

    fn ends_line(&self) -> bool {
        starts_with_line_end(self.after.trim_start_matches(['*', '.', '。', '`']))
    }

    fn ends_sentence(&self) -> bool {
        self.ends_line() || self.after.trim_start_matches('*').starts_with(['.', '!', '。'])
    }
}

pub(super) fn is_blank(text: &str) -> bool {
    // From both ends, because it is asked of all that precedes a value and all that follows it.
    let is_space = |c: char| c.is_whitespace() || c == '\u{feff}';
    text.chars().zip(text.chars().rev()).all(|(first, last)| is_space(first) && is_space(last))
}

pub(super) fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '!')
}

pub(super) fn starts_with_line_end(text: &str) -> bool {
    let rest = text.trim_start_matches([' ', '\t', '\r']);
    rest.is_empty() || rest.starts_with('\n') || rest.starts_with("</") || rest.starts_with("``")
}
