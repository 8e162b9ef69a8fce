//! Long JSON text on its way to JavaScript.

use std::fmt::Write;

use napi::Either;
use napi::bindgen_prelude::Latin1String;

const BLOCK: usize = 64;
/// Escapes are longer than what they stand for, so they pay only while they are rare.
const MOST_GROWTH: f64 = 1.15;

pub(super) type JsonText = Either<Latin1String, String>;

/// One character outside ASCII makes V8 decode and parse the whole text at two bytes each, so a few are escaped.
pub(super) fn for_javascript(json: String) -> JsonText {
    if json.is_ascii() {
        return Either::A(json.into());
    }
    let most = (json.len() as f64 * MOST_GROWTH) as usize;
    let (mut escaped, mut rest) = (String::with_capacity(most), json.as_str());
    while escaped.len() + rest.len() <= most {
        let clean = rest.as_bytes().chunks_exact(BLOCK).take_while(|block| block.is_ascii()).count() * BLOCK;
        let Some((at, wide)) = rest[clean..].char_indices().find(|(_, c)| !c.is_ascii()) else {
            return Either::A((escaped + rest).into());
        };
        escaped.push_str(&rest[..clean + at]);
        wide.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(escaped, "\\u{unit:04x}"));
        rest = &rest[clean + at + wide.len_utf8()..];
    }
    Either::B(json)
}
