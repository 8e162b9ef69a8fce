//! Compression and checksums.

use std::cell::RefCell;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{find_frame_compressed_size, get_frame_content_size};

use super::failures::damaged;
use crate::{Result, error};

/// A zstd frame of less text than this is longer than the text.
const SMALLEST_COMPRESSED: usize = 96;
const LEVEL: i32 = 1;
/// The most that one frame holds.
const FRAME_BYTES: usize = 256 << 10;

thread_local! {
    // Setting a context up costs more than using it on a small patch.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(LEVEL).unwrap_or_default());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// A patch's stored bytes: a zstd frame, or its own text, which starts with `[`.
pub(super) fn pack(patch: &str) -> Result<Vec<u8>> {
    if patch.len() < SMALLEST_COMPRESSED { Ok(patch.into()) } else { compress(patch.as_bytes()) }
}

pub(super) fn unpack(stored: &[u8]) -> Result<String> {
    String::from_utf8(if stored.starts_with(b"[") { stored.to_vec() } else { decompress(stored)? }).map_err(damaged)
}

/// One zstd frame, or for a large value several in a row, made side by side.
pub(super) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    let frame = |part: &[u8]| {
        COMPRESSOR
            .with_borrow_mut(|zstd| zstd.compress(part))
            .map_err(|cause| error!(Internal, "Cannot compress: {cause}"))
    };
    if bytes.len() <= FRAME_BYTES {
        return frame(bytes);
    }
    let part_bytes = bytes.len().div_ceil(bytes.len().div_ceil(FRAME_BYTES));
    Ok(bytes.par_chunks(part_bytes).map(frame).collect::<Result<Vec<_>>>()?.concat())
}

pub(super) fn decompress(mut frames: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while !frames.is_empty() {
        let unreadable = || damaged("a compressed value is unreadable");
        // A damaged header must not decide how much memory to take.
        let size = get_frame_content_size(frames)
            .ok()
            .flatten()
            .filter(|size| *size <= FRAME_BYTES as u64)
            .ok_or_else(unreadable)?;
        let frame;
        (frame, frames) = find_frame_compressed_size(frames)
            .ok()
            .and_then(|end| frames.split_at_checked(end))
            .ok_or_else(unreadable)?;
        let start = bytes.len();
        bytes.resize(start + size as usize, 0);
        DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress_to_buffer(frame, &mut bytes[start..])).map_err(damaged)?;
    }
    Ok(bytes)
}

/// XXH3 of each part in turn, seeded with the result so far: the numbers as 8 little-endian bytes, then the texts.
pub(super) fn checksum(numbers: &[i64], texts: &[&[u8]]) -> i64 {
    let seed = numbers.iter().fold(0, |seed, number| xxh3_64_with_seed(&number.to_le_bytes(), seed));
    texts.iter().fold(seed, |seed, text| xxh3_64_with_seed(text, seed)).cast_signed()
}
