//! Compression and checksums.

use std::borrow::Cow;
use std::cell::RefCell;

use xxhash_rust::xxh3::xxh3_64_with_seed;
use zstd::bulk::{Compressor, Decompressor};

use super::connection::damaged;
use crate::{Result, error};

/// A zstd frame of less text than this is longer than the text.
const SMALLEST_COMPRESSED: usize = 96;
const LEVEL: i32 = 1;
/// Above anything that is stored. A damaged header must not decide how much memory to take.
const LARGEST_FRAME: u64 = 2 << 30;

thread_local! {
    // Setting a context up costs more than using it on a small patch.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(LEVEL).unwrap_or_default());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// A patch's stored bytes: a zstd frame, or its own text, which starts with `[`.
pub(super) fn pack(patch: &str) -> Result<Cow<'_, [u8]>> {
    if patch.len() < SMALLEST_COMPRESSED {
        Ok(patch.as_bytes().into())
    } else {
        compress(patch.as_bytes()).map(Cow::Owned)
    }
}

pub(super) fn unpack(stored: &[u8]) -> Result<String> {
    String::from_utf8(if stored.starts_with(b"[") { stored.to_vec() } else { decompress(stored)? }).map_err(damaged)
}

pub(super) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    COMPRESSOR
        .with_borrow_mut(|zstd| zstd.compress(bytes))
        .map_err(|cause| error!(Internal, "Cannot compress: {cause}"))
}

pub(super) fn decompress(frame: &[u8]) -> Result<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten().filter(|size| *size <= LARGEST_FRAME);
    let size = size.ok_or_else(|| damaged("a compressed value has no believable size"))?;
    DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(frame, size as usize)).map_err(damaged)
}

/// XXH3 of each part in turn, seeded with the result so far: the numbers as 8 little-endian bytes, then the texts.
pub(super) fn checksum(numbers: &[i64], texts: &[&[u8]]) -> i64 {
    let seed = numbers.iter().fold(0, |seed, number| xxh3_64_with_seed(&number.to_le_bytes(), seed));
    texts.iter().fold(seed, |seed, text| xxh3_64_with_seed(text, seed)).cast_signed()
}
