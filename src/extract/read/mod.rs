//! Reads one value, mending slips of syntax and nothing else. Valid JSON is never copied or changed.

mod strings;

use std::borrow::Cow;

use memchr::{memchr, memmem};

use crate::value::MAX_DEPTH;
pub(super) use strings::Quote;

pub(super) struct Whole<'a> {
    /// Valid JSON.
    pub json: Cow<'a, str>,
    pub end: usize,
    pub repaired: bool,
}

pub(super) struct Failure {
    pub fault: Fault,
    pub at: usize,
    /// How many brackets are open there.
    pub depth: usize,
    /// Whether a key or a second item was reached, which a stray bracket in a sentence never gets to.
    pub was_data: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The text ends inside the value.
    CutOff,
    Expected(&'static str),
    TooDeep,
}

type Step<T = ()> = Result<T, Fault>;

/// Reads the value at `start`. In a block quote, the `>` before each line is no part of it.
pub(super) fn read(text: &str, start: usize, in_block_quote: bool) -> Result<Whole<'_>, Failure> {
    let mut reader = Reader { text, at: start, copied: start, in_block_quote, ..Reader::default() };
    match reader.value() {
        Ok(()) => {
            let rest = &text[reader.copied..reader.at];
            let json = if reader.copied == start { rest.into() } else { (reader.mended + rest).into() };
            Ok(Whole { json, end: reader.at, repaired: reader.repaired })
        }
        Err(fault) => {
            let at = if fault == Fault::CutOff { text.len() } else { reader.at };
            Err(Failure { fault, at, depth: reader.closers.len(), was_data: reader.was_data })
        }
    }
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// The value up to `copied`, with its repairs.
    mended: String,
    copied: usize,
    closers: Vec<u8>,
    in_block_quote: bool,
    repaired: bool,
    was_data: bool,
}

impl<'a> Reader<'a> {
    fn value(&mut self) -> Step {
        loop {
            let mut has_item = match self.next_token()? {
                opener @ (b'{' | b'[') => {
                    if self.closers.len() == MAX_DEPTH {
                        self.was_data = true;
                        return Err(Fault::TooDeep);
                    }
                    self.closers.push(if opener == b'{' { b'}' } else { b']' });
                    self.at += 1;
                    false
                }
                first => self.scalar(first).map(|()| true)?,
            };
            loop {
                let Some(&closer) = self.closers.last() else { return Ok(()) };
                if !self.closes(closer, has_item)? {
                    if closer == b'}' {
                        self.key()?;
                    }
                    break;
                }
                self.closers.pop();
                self.at += 1;
                has_item = true;
            }
        }
    }

    /// Moves to the closing bracket, or else to the next item.
    #[inline]
    fn closes(&mut self, closer: u8, has_item: bool) -> Step<bool> {
        let next = self.next_token()?;
        if next == closer || !has_item {
            return Ok(next == closer);
        }
        if next != b',' {
            return Err(Fault::Expected(if closer == b'}' { "a comma or }" } else { "a comma or ]" }));
        }
        let (comma, comma_if_copied) = (self.at, self.mended.len() + self.at - self.copied);
        self.at += 1;
        self.was_data = true;
        let is_trailing = self.next_token()? == closer;
        if is_trailing && self.copied > comma {
            self.mended.remove(comma_if_copied);
            self.repaired = true;
        } else if is_trailing {
            self.repair(comma, comma + 1, "");
        }
        Ok(is_trailing)
    }

    #[inline]
    fn key(&mut self) -> Step {
        if let Some(quote) = Quote::opening(self.rest()) {
            self.string(quote)?;
        } else {
            let (start, name) = (self.at, self.word());
            if name.is_empty() {
                return Err(Fault::Expected("a key"));
            }
            self.at += name.len();
            self.repair(start, start, "\"");
            self.repair(self.at, self.at, "\"");
        }
        if self.next_token()? != b':' {
            return Err(Fault::Expected("a colon"));
        }
        self.at += 1;
        self.was_data = true;
        Ok(())
    }

    #[inline]
    fn scalar(&mut self, first: u8) -> Step {
        if matches!(first, b'-' | b'0'..=b'9') {
            return self.number();
        }
        if let Some(quote) = Quote::opening(self.rest()) {
            return self.string(quote);
        }
        let rest = self.rest();
        if let Some(literal) = ["true", "false", "null"].iter().find(|literal| rest.starts_with(**literal)) {
            self.at += literal.len();
            return Ok(());
        }
        let python = [("True", "true"), ("False", "false"), ("None", "null")];
        if let Some((written, meant)) = python.iter().find(|(written, _)| rest.starts_with(written)) {
            self.at += written.len();
            self.repair(self.at - written.len(), self.at, meant);
            return Ok(());
        }
        let is_cut = python.iter().any(|(written, meant)| written.starts_with(rest) || meant.starts_with(rest));
        Err(if is_cut { Fault::CutOff } else { Fault::Expected("a value") })
    }

    #[inline]
    fn number(&mut self) -> Step {
        self.skip(b"-");
        if !self.skip(b"0") {
            self.digits()?;
        }
        if self.skip(b".") {
            self.digits()?;
        }
        if self.skip(b"eE") {
            self.skip(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    #[inline]
    fn digits(&mut self) -> Step {
        let rest = &self.text.as_bytes()[self.at..];
        match rest.iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 if rest.is_empty() => return Err(Fault::CutOff),
            0 => return Err(Fault::Expected("a digit")),
            count => self.at += count,
        }
        Ok(())
    }

    /// The first byte past white space and comments.
    #[inline]
    fn next_token(&mut self) -> Step<u8> {
        loop {
            match *self.text.as_bytes().get(self.at).ok_or(Fault::CutOff)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                b'/' | b'#' | b'>' | 0xC2 if self.drop_filler()? => {}
                token => return Ok(token),
            }
        }
    }

    /// Drops a comment, a no-break space or the mark of a block quote, if one is here.
    #[cold]
    fn drop_filler(&mut self) -> Step<bool> {
        let (start, rest) = (self.at, self.rest());
        let length = match rest.as_bytes() {
            [b'>', ..] if self.in_block_quote => {
                self.at += 1;
                self.replace(start, self.at, "");
                return Ok(true);
            }
            [b'/'] => return Err(Fault::CutOff),
            [b'/', b'*', body @ ..] => memmem::find(body, b"*/").ok_or(Fault::CutOff)? + 4,
            line @ ([b'/', b'/', ..] | [b'#', b' ', ..]) => memchr(b'\n', line).ok_or(Fault::CutOff)?,
            [0xC2, 0xA0, ..] => 2,
            _ => return Ok(false),
        };
        // `// ... 38 more` stands for data that was left out.
        let remark = rest[..length].trim_start_matches(['/', '*', '#', ' ']);
        if remark.starts_with("...") || remark.starts_with('…') {
            return Err(Fault::Expected("the items that the comment stands for"));
        }
        self.at += length;
        self.repair(start, self.at, "");
        Ok(true)
    }

    #[inline]
    fn skip(&mut self, any_of: &[u8]) -> bool {
        let found = self.text.as_bytes().get(self.at).is_some_and(|next| any_of.iter().any(|byte| byte == next));
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.find(|c: char| !c.is_alphanumeric() && !"_$-".contains(c)).unwrap_or(rest.len())]
    }

    fn repair(&mut self, from: usize, to: usize, with: &str) {
        self.replace(from, to, with);
        self.repaired = true;
    }

    fn replace(&mut self, from: usize, to: usize, with: &str) {
        self.mended.push_str(&self.text[self.copied..from]);
        self.mended.push_str(with);
        self.copied = to;
    }
}
