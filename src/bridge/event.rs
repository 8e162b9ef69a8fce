//! The few fields of a stream's line that anyone wants.

use super::scanner::Scanner;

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
    pub role: Option<&'a str>,
    tokens: Tokens<'a>,
}

type Tokens<'a> = [Option<&'a str>; 2];

impl<'a> Event<'a> {
    /// `None` unless the line is a JSON object.
    pub fn scan(line: &'a str) -> Option<Self> {
        let mut event = Self { line, ..Self::default() };
        let (mut own_tokens, mut partial) = (None, None::<InnerMessage>);
        Scanner::whole_object(line, |scanner, key| {
            match key {
                "type" => event.kind = Some(scanner.skip()?),
                "usage" => own_tokens = Some(usage(scanner)?).filter(|(text, _)| *text != "null"),
                "assistantMessageEvent" => {
                    event.delta = None;
                    scanner.fields(|scanner, key| match key {
                        "delta" => scanner.skip().map(|delta| event.delta = Some(delta)),
                        "partial" => message(scanner).map(|message| partial = Some(message)),
                        _ => scanner.skip().map(drop),
                    })?;
                }
                "message" => {
                    // pi 0.73 prints the growing message twice in every update, and comparing beats scanning.
                    let repeated = partial.filter(|partial| scanner.skip_repeat(partial.text));
                    event.message = Some(repeated.or_else(|| message(scanner))?);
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

fn message<'a>(scanner: &mut Scanner<'a>) -> Option<InnerMessage<'a>> {
    let (mut role, mut tokens) = Default::default();
    let text = scanner.fields(|scanner, key| match key {
        "role" => scanner.skip().map(|found| role = Some(found)),
        "usage" => usage(scanner).map(|(_, found)| tokens = found),
        _ => scanner.skip().map(drop),
    })?;
    Some(InnerMessage { text, role, tokens })
}

fn usage<'a>(scanner: &mut Scanner<'a>) -> Option<(&'a str, Tokens<'a>)> {
    let [mut input, mut output] = Tokens::default();
    let text = scanner.fields(|scanner, key| {
        let value = scanner.skip()?;
        match key {
            "input" => input = Some(value),
            "output" => output = Some(value),
            _ => {}
        }
        Some(())
    })?;
    Some((text, [input, output]))
}
