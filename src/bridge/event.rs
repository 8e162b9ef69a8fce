//! The few fields of a stream's line that anyone wants.

use std::ops::Range;

use crate::value::Scanner;

/// The top-level fields that only tool events and their like have.
const DETAILS: [&str; 5] = ["toolName", "toolCallId", "args", "intent", "isError"];

/// One line that is a JSON object. Each part is JSON text, of whatever kind the line gave it.
#[derive(Debug, Default)]
pub struct Event<'a> {
    pub line: &'a str,
    /// Its `type`.
    pub kind: Option<&'a str>,
    /// From `assistantMessageEvent`.
    pub delta: Option<&'a str>,
    /// `input` and `output` of its `usage`, or else of its message's.
    pub tokens: Tokens<'a>,
    pub(super) message: Option<InnerMessage<'a>>,
    details: [Option<&'a str>; DETAILS.len()],
}

#[derive(Debug, Clone, Copy)]
pub(super) struct InnerMessage<'a> {
    pub text: &'a str,
    tokens: Tokens<'a>,
}

type Tokens<'a> = [Option<&'a str>; 2];

/// Every update of a reply repeats its usage, which is most of a pi 1.x line. Comparing beats scanning.
#[derive(Default)]
pub(super) struct LastUsage {
    text: String,
    tokens: [Option<Range<usize>>; 2],
}

impl<'a> Event<'a> {
    /// `None` unless the line is a JSON object.
    pub(super) fn scan(line: &'a str, usage: &mut LastUsage) -> Option<Self> {
        let mut event = Self { line, ..Self::default() };
        let (mut own_tokens, mut partial) = (None, None::<InnerMessage>);
        Scanner::whole_object(line, |scanner, key| {
            match key {
                "type" => event.kind = Some(scanner.skip()?),
                "usage" => own_tokens = Some(usage.scan(scanner)?).filter(|(text, _)| *text != "null"),
                "assistantMessageEvent" => {
                    event.delta = None;
                    scanner.fields(|scanner, key| match key {
                        "delta" => scanner.skip().map(|delta| event.delta = Some(delta)),
                        "partial" => message(scanner, usage).map(|message| partial = Some(message)),
                        _ => scanner.skip().map(drop),
                    })?;
                }
                "message" => {
                    // pi 0.73 prints the growing message twice in every update.
                    let repeated = partial.filter(|partial| scanner.skip_repeat(partial.text).is_some());
                    event.message = Some(repeated.or_else(|| message(scanner, usage))?);
                }
                _ => {
                    let value = scanner.skip()?;
                    if let Some(slot) = DETAILS.iter().position(|name| *name == key) {
                        event.details[slot] = Some(value);
                    }
                }
            }
            Some(())
        })?;
        event.tokens =
            own_tokens.map(|(_, tokens)| tokens).or(event.message.map(|message| message.tokens)).unwrap_or_default();
        Some(event)
    }

    /// Those of `toolName`, `toolCallId`, `args`, `intent` and `isError` that it has.
    pub fn details(&self) -> impl Iterator<Item = (&'static str, &'a str)> {
        DETAILS.into_iter().zip(self.details).filter_map(|(name, value)| Some((name, value?)))
    }
}

fn message<'a>(scanner: &mut Scanner<'a>, usage: &mut LastUsage) -> Option<InnerMessage<'a>> {
    let mut tokens = Tokens::default();
    let text = scanner.fields(|scanner, key| match key {
        "usage" => usage.scan(scanner).map(|(_, found)| tokens = found),
        _ => scanner.skip().map(drop),
    })?;
    Some(InnerMessage { text, tokens })
}

impl LastUsage {
    /// Consumes a `usage`, and gives its text and tokens.
    fn scan<'a>(&mut self, scanner: &mut Scanner<'a>) -> Option<(&'a str, Tokens<'a>)> {
        let text = scanner.skip_repeat(&self.text).or_else(|| self.scan_anew(scanner))?;
        Some((text, self.tokens.clone().map(|place| text.get(place?))))
    }

    fn scan_anew<'a>(&mut self, scanner: &mut Scanner<'a>) -> Option<&'a str> {
        let mut tokens = Tokens::default();
        let text = scanner.fields(|scanner, key| {
            match (key, scanner.skip()?) {
                ("input", input) => tokens[0] = Some(input),
                ("output", output) => tokens[1] = Some(output),
                _ => {}
            }
            Some(())
        })?;
        let start_of = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
        self.tokens = tokens.map(|part| part.map(|part| start_of(part)..start_of(part) + part.len()));
        text.clone_into(&mut self.text);
        Some(text)
    }
}
