//! Pictures, in the formats that hold no script.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use ts_rs::TS;

const LARGEST_BYTES: usize = 20 << 20;

/// A `data:` address.
#[derive(Serialize, TS)]
pub struct Image(String);

impl Image {
    /// The bytes tell the format, whatever a name or a message says.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let format = match bytes {
            _ if bytes.len() > LARGEST_BYTES => return None,
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xff, 0xd8, 0xff, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
            _ => return None,
        };
        Some(Self(format!("data:image/{format};base64,{}", STANDARD.encode(bytes))))
    }

    pub fn decode(base64: &str) -> Option<Self> {
        Self::of(&STANDARD.decode(base64).ok()?)
    }
}
