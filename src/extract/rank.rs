//! How strongly the text around a value says that it is the answer.

use regex::Regex;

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
    /// An input, a log or a file that the writer shows.
    Material,
    /// In the middle of a sentence.
    Mentioned,
    /// Something that a sentence talks about. Only a schema can make it the answer.
    Reported,
    /// An example or a draft. It is the answer only if there is nothing else.
    Example,
}

/// Cues are sought this far back, which keeps the work for each value constant.
const LEAD_BYTES: usize = 300;
/// With less prose than this around it, a value is what the reply is for.
const SHORT_REPLY_BYTES: usize = 160;
const COLONS: [char; 4] = [':', '：', '>', '→'];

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
            Shape::Scalar if !ends_statement(self.after) => return None,
            _ if self.is_fenced => Rank::Fenced,
            Shape::Checkbox if !self.ends_line() => return None,
            Shape::Citation if self.starts_line() && !self.ends_line() => return None,
            Shape::Empty | Shape::Citation if self.after.starts_with(['(', '[']) => return None,
            _ if self.has_next_member() => return None,
            _ if is_marked => Rank::Marked,
            _ if self.is_fragment(sentence) || self.is_code(sentence) => return None,
            _ => self.rank_in_prose(sentence, shape, value.is_some_and(|value| value.has_bare_keys))?,
        };
        let says = |cue: &Regex| !sentence.is_empty() && cue.is_match(sentence);
        let is_labelled = sentence.ends_with(COLONS);
        let is_own_work = || says(&cues::AUTHORSHIP) && !says(&cues::ECHO);
        let is_set_off = self.is_fenced || is_marked || self.starts_line();
        match shape {
            _ if says(&cues::EXAMPLE) && !says(&cues::CORRECTION) => {
                let is_data = !matches!(shape, Shape::Schema | Shape::Template);
                (is_set_off && is_data && (!is_labelled || is_own_work())).then_some(Rank::Example)
            }
            Shape::Template => {
                (if is_set_off { !says(&cues::ECHO) } else { says(&cues::ANSWER) }).then_some(Rank::Example)
            }
            _ if is_marked => Some(Rank::Marked),
            Shape::Schema => ((sentence.is_empty() && self.is_last_word()) || is_own_work()).then_some(Rank::Example),
            _ if is_labelled && says(&cues::MATERIAL) && !says(&cues::ANSWER) => Some(placed.max(Rank::Material)),
            _ => Some(placed),
        }
    }

    fn rank_in_prose(&self, sentence: &str, shape: Shape, has_bare_keys: bool) -> Option<Rank> {
        if self.starts_line() && self.ends_line() {
            return (shape != Shape::Checkbox).then_some(Rank::Presented);
        }
        let says = |cue: &Regex| !sentence.is_empty() && cue.is_match(sentence);
        let follows_colon = sentence.ends_with(COLONS);
        let is_introduced = follows_colon || says(&cues::COPULA);
        let is_called_answer = is_introduced && says(&cues::ANSWER);
        let is_left_standing = if self.is_quoted { self.ends_line() } else { self.ends_sentence() };
        let is_offered = is_called_answer || (follows_colon && is_left_standing);
        let is_candidate = match shape {
            Shape::Checkbox => false,
            Shape::Scalar => is_called_answer,
            Shape::Empty => is_offered && self.ends_sentence(),
            Shape::Citation => is_introduced && self.ends_line() && !says(&cues::NOT_A_LIST),
            Shape::Numbers if says(&cues::NOT_A_LIST) => false,
            Shape::Numbers if is_introduced => true,
            Shape::Numbers => return Some(Rank::Reported),
            _ if is_offered => true,
            _ if self.is_quoted || (has_bare_keys && !self.is_last_word()) => {
                return (!self.is_talked_about(sentence)).then_some(Rank::Reported);
            }
            _ if follows_colon || self.starts_line() => true,
            _ if says(&cues::ANSWER) && !says(&cues::DESCRIBING) => return Some(Rank::Presented),
            _ if self.is_talked_about(sentence) => return Some(Rank::Reported),
            _ => true,
        };
        let opens_line = shape == Shape::Data && self.starts_line();
        is_candidate.then_some(if is_offered || opens_line { Rank::Presented } else { Rank::Mentioned })
    }

    fn is_talked_about(&self, sentence: &str) -> bool {
        if sentence.is_empty() {
            return false;
        }
        let (is_last_word, is_narrated) = (self.is_last_word(), cues::NARRATING.is_match(sentence));
        let is_in_report = !is_last_word && self.before.len() + self.after.len() > SHORT_REPLY_BYTES;
        let is_condition =
            self.after.starts_with(',') && ["If ", "When "].iter().any(|word| sentence.starts_with(word));
        let around = [self.near(), &self.after[..self.after.floor_char_boundary(LEAD_BYTES)]];
        is_condition
            || (is_in_report && (is_narrated || !self.ends_sentence()))
            || (!is_last_word && cues::DESCRIBING.is_match(sentence))
            || cues::LISTING.is_match(sentence)
            || (is_narrated && around.iter().any(|prose| cues::FAILURE.is_match(prose)))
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

    /// Whether another member follows, as when a bracket was closed too early or never opened.
    fn has_next_member(&self) -> bool {
        let next = self.after.trim_ascii_start().strip_prefix(',');
        next.is_some_and(|next| next.trim_ascii_start().starts_with(['"', '{']))
    }

    /// A member of a larger value whose start is missing or broken.
    fn is_fragment(&self, sentence: &str) -> bool {
        let (before, after) = (self.before.trim_ascii_end(), self.after.trim_ascii_start());
        let is_closed = after.starts_with([']', '}']);
        let is_continued = after.strip_prefix(',').is_some_and(|next| self.starts_line() || next.starts_with(" ["));
        if before.ends_with("\":") {
            // Unlike a key, the name in `Verdict for "lint":` is part of a sentence.
            return is_closed || sentence.starts_with('"') || !self.ends_line();
        }
        before.ends_with("},") || (before.ends_with([',', '[', '{']) && (is_closed || is_continued))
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
        let before = self.before.trim_end_matches('*').trim_end_matches([' ', '\t', '\u{feff}']);
        let unquoted = before.trim_end_matches([' ', '>']);
        unquoted.is_empty() || unquoted.ends_with('\n') || before.ends_with("</think>")
    }

    fn ends_line(&self) -> bool {
        starts_with_line_end(self.after.trim_start_matches(['*', '.', '。', '`']))
    }

    fn is_last_word(&self) -> bool {
        self.after.len() < 12 && !self.after.contains(char::is_alphanumeric)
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

/// Whether what comes `after` a scalar leaves it standing on its own.
pub(super) fn ends_statement(after: &str) -> bool {
    after.starts_with(" (") || starts_with_line_end(after.trim_start_matches(['.', '*']))
}

pub(super) fn starts_with_line_end(text: &str) -> bool {
    let rest = text.trim_start_matches([' ', '\t', '\r']);
    rest.is_empty() || rest.starts_with('\n') || rest.starts_with("</") || rest.starts_with("``")
}
