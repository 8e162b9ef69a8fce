//! What pi hands a component, read as keys: plain characters, and xterm's and kitty's escape sequences.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const PASTE: (&str, &str) = ("\x1b[200~", "\x1b[201~");
const KITTY_RELEASE: u32 = 3;
const KITTY_KEYPAD_ENTER: u32 = 57414;

pub enum Input<'a> {
    Key(KeyEvent),
    Paste(&'a str),
}

impl Input<'_> {
    pub fn key(self) -> Option<KeyEvent> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

/// Sequences that it does not know, and the release of a key, give nothing.
pub fn decode(mut data: &str) -> Vec<Input<'_>> {
    let mut inputs = Vec::new();
    while let Some(first) = data.chars().next() {
        if let Some(pasted) = data.strip_prefix(PASTE.0) {
            let text;
            (text, data) = pasted.split_once(PASTE.1).unwrap_or((pasted, ""));
            inputs.push(Input::Paste(text));
        } else if let Some(sequence) = data.strip_prefix("\x1b[").or(data.strip_prefix("\x1bO")) {
            let Some(end) = sequence.find(|c| ('@'..='~').contains(&c)) else { break };
            inputs.extend(escaped(&sequence[..end], sequence.as_bytes()[end]).map(Input::Key));
            data = &sequence[end + 1..];
        } else {
            data = &data[first.len_utf8()..];
            match data.chars().next().filter(|next| first == '\x1b' && *next != '\x1b') {
                Some(with_alt) => data = &data[with_alt.len_utf8()..],
                None => inputs.push(Input::Key(character(first, KeyModifiers::NONE))),
            }
        }
    }
    inputs
}

/// Whether this is Ctrl-C, which leaves any view.
pub fn is_interrupt(key: KeyEvent) -> bool {
    key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL
}

/// The key, unless Ctrl or Alt is held.
pub fn unmodified(key: KeyEvent) -> Option<KeyCode> {
    (!key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT)).then_some(key.code)
}

fn character(c: char, modifiers: KeyModifiers) -> KeyEvent {
    let code = match c {
        '\r' | '\n' => KeyCode::Enter,
        '\t' if modifiers.contains(KeyModifiers::SHIFT) => KeyCode::BackTab,
        '\t' => KeyCode::Tab,
        '\x1b' => KeyCode::Esc,
        '\x7f' | '\x08' => KeyCode::Backspace,
        '\x01'..='\x1a' => return KeyEvent::new(KeyCode::Char((c as u8 - 1 + b'a').into()), KeyModifiers::CONTROL),
        _ if modifiers.contains(KeyModifiers::SHIFT) => KeyCode::Char(c.to_ascii_uppercase()),
        _ => KeyCode::Char(c),
    };
    KeyEvent::new(code, modifiers)
}

/// `parameters` are `key:shifted;modifiers:event;character`, each part optional.
fn escaped(parameters: &str, last: u8) -> Option<KeyEvent> {
    let number =
        |group: usize, part: usize| parameters.split(';').nth(group)?.split(':').nth(part)?.parse::<u32>().ok();
    if number(1, 1) == Some(KITTY_RELEASE) {
        return None;
    }
    let held = number(1, 0).unwrap_or(1).saturating_sub(1);
    let bits = [(1, KeyModifiers::SHIFT), (2, KeyModifiers::ALT), (4, KeyModifiers::CONTROL)];
    let modifiers = bits.into_iter().filter(|(bit, _)| held & bit != 0).map(|(_, modifier)| modifier).collect();
    // kitty numbers its other special keys in a private use area.
    let typed = |point: u32| char::from_u32(point).filter(|c| !('\u{e000}'..='\u{f8ff}').contains(c));
    let code = match (last, number(0, 0)) {
        (b'u', Some(KITTY_KEYPAD_ENTER)) => KeyCode::Enter,
        (b'u', key) => return Some(character(typed(number(0, 1).or(key)?)?, modifiers)),
        (b'~', Some(27)) => return Some(character(typed(number(2, 0)?)?, modifiers)),
        (b'A', _) => KeyCode::Up,
        (b'B', _) => KeyCode::Down,
        (b'C', _) => KeyCode::Right,
        (b'D', _) => KeyCode::Left,
        (b'H', _) | (b'~', Some(1 | 7)) => KeyCode::Home,
        (b'F', _) | (b'~', Some(4 | 8)) => KeyCode::End,
        (b'Z', _) => KeyCode::BackTab,
        (b'~', Some(3)) => KeyCode::Delete,
        (b'~', Some(5)) => KeyCode::PageUp,
        (b'~', Some(6)) => KeyCode::PageDown,
        _ => return None,
    };
    Some(KeyEvent::new(code, modifiers))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(data: &str) -> Vec<KeyCode> {
        decode(data).into_iter().filter_map(Input::key).map(|key| key.code).collect()
    }

    #[test]
    fn every_spelling_of_a_key_reads_the_same() {
        for (code, spellings) in [
            (KeyCode::Esc, &["\x1b", "\x1b[27u", "\x1b[27;1:1u", "\x1b[27;1;27~"][..]),
            (KeyCode::Enter, &["\r", "\x1b[13u", "\x1b[57414u"]),
            (KeyCode::Char('G'), &["G", "\x1b[103:71;2u", "\x1b[103;2u", "\x1b[27;2;71~"]),
            (KeyCode::Char('j'), &["j", "\x1b[106;1:2u", "\x1b[106;129u"]),
            (KeyCode::Up, &["\x1b[A", "\x1bOA", "\x1b[1;1:1A"]),
            (KeyCode::BackTab, &["\x1b[Z", "\x1b[9;2u"]),
            (KeyCode::PageDown, &["\x1b[6~", "\x1b[6;1:2~"]),
        ] {
            spellings.iter().for_each(|data| assert_eq!(codes(data), [code], "{data:?}"));
        }
    }

    #[test]
    fn releases_pastes_and_unknown_sequences_are_no_keys() {
        assert_eq!(codes("\x1b[106;1:3u\x1b[200~q q\x1b[201~\x1b[57441;2u\x1b[99~\x1bqk\x1b[1;"), [KeyCode::Char('k')]);
    }
}
