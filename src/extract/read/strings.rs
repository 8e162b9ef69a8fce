//! Strings: other quotes, raw control characters, and backslashes that were never meant as escapes.

use super::{Fault, Reader, Step};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Quote {
    open: char,
    close: char,
}

const STRAIGHT: Quote = Quote { open: '"', close: '"' };

impl Quote {
    #[inline]
    pub fn opening(text: &str) -> Option<Self> {
        let open = text.chars().next()?;
        let close = match open {
            '"' | '\'' | '”' => open,
            '“' => '”',
            '‘' => '’',
            _ => return None,
        };
        Some(Self { open, close })
    }

    /// The length of the escape that `text` begins with, if it is one.
    fn escape_length(self, text: &[u8]) -> Option<usize> {
        match text {
            [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(2),
            [_, b'\'', ..] if self.open == '\'' => Some(2),
            [_, b'u', digits @ ..] if digits.get(..4)?.iter().all(u8::is_ascii_hexdigit) => Some(6),
            _ => None,
        }
    }
}

/// What the backslashes of a string with an invalid escape are for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strays {
    Paths,
    /// LaTeX or a pattern, beside which `\n` still means a new line.
    Commands,
}

impl Strays {
    fn of(text: &str) -> Self {
        let has_drive = text.starts_with(|c: char| c.is_ascii_alphabetic()) && text[1..].starts_with(":\\");
        let is_math = [r"\(", r"\[", "$", "^", "{", "="].iter().any(|sign| text.contains(sign));
        let follows_name = |(at, _)| text[..at].ends_with(|c: char| c.is_alphanumeric() || ":.%".contains(c));
        let names_drive = text.match_indices(":\\").any(|(at, _)| {
            text[..at].strip_suffix(char::is_uppercase).is_some_and(|before| before.ends_with([' ', '=', '\'']))
        });
        let is_path = has_drive || names_drive || !is_math && text.match_indices('\\').any(follows_name);
        if is_path { Self::Paths } else { Self::Commands }
    }

    /// Whether the backslash that `text` begins with stands for itself.
    fn is_literal(self, text: &str) -> bool {
        const STARTING_WITH_N: &str = "nabla ne neg neq newline ngeq ni nleq nmid not notin nu";
        let word = text[1..].split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        let goes_on_in_lower_case = word.len() > 1 && word.as_bytes()[1].is_ascii_lowercase();
        match text.as_bytes() {
            _ if STRAIGHT.escape_length(text.as_bytes()).is_none() => true,
            [_, b'n', next, ..] if self == Self::Paths => next.is_ascii_lowercase() || b"_-".contains(next),
            [_, b'r', b'\\', b'n', ..] | [_, b'n'] => false,
            _ if self == Self::Paths => true,
            [_, b'n', ..] => STARTING_WITH_N.split(' ').any(|command| command == word),
            [_, b't' | b'r', ..] => goes_on_in_lower_case,
            [_, b'b' | b'f', ..] => true,
            // LaTeX ends a row with two.
            [_, b'\\', rest @ ..] => rest.first().is_none_or(|next| b" \r\n\\".contains(next)),
            _ => false,
        }
    }
}

impl Reader<'_> {
    #[inline]
    pub(super) fn string(&mut self, quote: Quote) -> Step {
        match (quote == STRAIGHT).then(|| valid_string_end(self.text.as_bytes(), self.at + 1)).flatten() {
            Some(end) => self.at = end,
            None => self.mend_string(quote)?,
        }
        Ok(())
    }

    #[cold]
    fn mend_string(&mut self, quote: Quote) -> Step {
        let body_start = self.at + quote.open.len_utf8();
        let (length, has_bad_escape) = measure(&self.text[body_start..], quote).ok_or(Fault::CutOff)?;
        let mut rest = &self.text[body_start..body_start + length];
        let end = body_start + length + quote.close.len_utf8();
        self.repair(self.at, end, "\"");
        self.at = end;
        let strays = has_bad_escape.then(|| Strays::of(rest));

        while let Some(plain) = rest.bytes().position(needs_care) {
            self.mended.push_str(&rest[..plain]);
            rest = &rest[plain..];
            let (written, taken) = match rest.as_bytes() {
                [b'\\', b'"', ..] if quote == STRAIGHT => ("\\\"", 2),
                [b'\\', b'\'', ..] if quote.open == '\'' => ("'", 2),
                // Half of a surrogate pair can be written in no other way.
                [b'\\', b'u', b'd', b'8' | b'9' | b'a'..=b'f', ..]
                    if quote.escape_length(rest.as_bytes()).is_some() =>
                {
                    (&rest[..6], 6)
                }
                [b'\\', b'\\', ..] if strays.is_some_and(|strays| strays.is_literal(rest)) => (r"\\\\", 2),
                [b'\\', ..] if strays.is_some_and(|strays| strays.is_literal(rest)) => (r"\\", 1),
                [b'\\', ..] => (&rest[..2], 2),
                [b'"', ..] => ("\\\"", 1),
                [b'\n', ..] if self.in_block_quote && rest[1..].starts_with("> ") => ("\\n", 3),
                [b'\n', ..] => ("\\n", 1),
                control => (&*format!("\\u{:04x}", control[0]), 1),
            };
            self.mended.push_str(written);
            rest = &rest[taken..];
        }
        self.mended.push_str(rest);
        self.mended.push('"');
        Ok(())
    }
}

#[inline]
fn needs_care(byte: u8) -> bool {
    matches!(byte, b'"' | b'\\' | ..0x20)
}

/// Just past the closing quote, if the string whose content starts at `at` is valid JSON.
#[inline]
fn valid_string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = skip_plain(bytes, at);
        match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += STRAIGHT.escape_length(&bytes[at..])?,
            _ => return None,
        }
    }
}

/// The first byte from `at` that [`needs_care`], testing eight at a time.
#[inline]
fn skip_plain(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 0xFF;
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    while let Some(chunk) = bytes[at..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let found = below(word, 0x20) | below(word ^ (ONES * b'"' as u64), 1) | below(word ^ (ONES * b'\\' as u64), 1);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + bytes[at..].iter().take_while(|byte| !needs_care(**byte)).count()
}

/// The length of a string's content, and whether it has an invalid escape. None if it never closes.
fn measure(body: &str, quote: Quote) -> Option<(usize, bool)> {
    let (mut has_bad_escape, mut has_escaped_quote, mut nested) = (false, false, 0);
    let mut chars = body.char_indices();
    while let Some((at, c)) = chars.next() {
        let after = chars.as_str();
        if c == '\\' {
            if let Some(past_quote) = after.strip_prefix(quote.close) {
                // `"D:\Projects\"` is a path that ends in a backslash.
                if has_bad_escape && !has_escaped_quote && ends_item(past_quote) {
                    return Some((at + 1, true));
                }
                has_escaped_quote = true;
            }
            match quote.escape_length(&body.as_bytes()[at..]) {
                Some(_) => _ = chars.next(),
                None => has_bad_escape = true,
            }
        } else if c == quote.close && !(c == '’' && after.starts_with(char::is_alphabetic)) {
            if nested == 0 {
                return Some((at, has_bad_escape));
            }
            nested -= 1;
        } else if c == quote.open {
            nested += 1;
        }
    }
    None
}

fn ends_item(after: &str) -> bool {
    let after = after.trim_ascii_start();
    let next_item = after.strip_prefix(',').map(str::trim_ascii_start);
    next_item.unwrap_or(after).starts_with(['}', ']']) || next_item.and_then(Quote::opening).is_some()
}
