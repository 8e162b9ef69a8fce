//! The index of an agent's session. It holds no text: for each block of steps, a bitmap has a bit set for every four
//! bytes in a row of their words. Only the blocks that have all of a text's bits are read from the store.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::words;
use crate::Result;
use crate::questions::derived::{Head, encode};
use crate::store::{Branch, CheckpointId, Lineage, Reader, Store};

const KIND: &str = "index-1";
/// A block ends with the step that brings its words, or what must be unpacked to get at them, to this.
const BLOCK_TEXT_BYTES: usize = 32 << 10;
const BLOCK_PATCH_BYTES: usize = 256 << 10;
/// A bitmap has a bit for each byte of text, of which about a third get set.
const FEWEST_BITS: usize = 512;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Index<'a> {
    #[serde(borrow)]
    pub branches: Vec<Indexed<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Indexed<'a> {
    pub name: &'a str,
    /// `None` for a branch with states that are no conversation.
    #[serde(borrow)]
    pub blocks: Option<Vec<Block<&'a [u8]>>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Block<Bits> {
    first: usize,
    last: CheckpointId,
    #[serde(serialize_with = "in_one_piece", bound(serialize = "Bits: AsRef<[u8]>"))]
    bits: Bits,
}

/// What a block must have to be worth reading.
pub(super) enum Need {
    Gram(u32),
    All(Vec<Need>),
    Any(Vec<Need>),
}

impl Need {
    pub fn grams(text: &str) -> impl Iterator<Item = Self> {
        hashes(text.as_bytes()).map(Self::Gram)
    }
}

impl Block<&[u8]> {
    pub fn positions_from(&self, start: usize) -> Range<usize> {
        self.first.max(start)..self.last.index() + 1
    }

    pub fn meets(&self, need: &Need) -> bool {
        match need {
            Need::Gram(hash) => {
                let bit = bit_of(*hash, self.bits.len());
                self.bits[bit / 8] & 1 << (bit % 8) != 0
            }
            Need::All(needs) => needs.iter().all(|need| self.meets(need)),
            Need::Any(needs) => needs.iter().any(|need| self.meets(need)),
        }
    }
}

impl<'a> Index<'a> {
    /// The bytes for [`Index::read`]. A session that has grown is indexed from its last block on.
    pub fn bytes(store: &Store, head: &Head) -> Result<Vec<u8>> {
        store.derived(KIND, head.id(), head.stamp, |earlier| {
            let earlier = earlier.as_deref().and_then(Index::read).unwrap_or_default();
            store.read(|db| {
                let branches = db.branches(head.id())?;
                let blocks = branches.iter().map(|branch| earlier.renew(db, branch)).collect::<Result<Vec<_>>>()?;
                encode(&branches.iter().map(|branch| &*branch.name).zip(blocks).collect::<Vec<_>>())
            })
        })
    }

    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    fn renew(&self, db: &Reader, branch: &Branch) -> Result<Option<Vec<Block<Vec<u8>>>>> {
        let lineage = db.lineage_to_end(branch)?;
        let known = self.branches.iter().find(|known| *known.name == *branch.name);
        // The last block may not be full.
        let full = known.and_then(|known| known.blocks.as_deref()?.split_last()).map_or(&[][..], |(_, full)| full);
        let kept = full.iter().take_while(|block| lineage.contains(block.last));
        let kept = kept.map(|&Block { first, last, bits }| Block { first, last, bits: bits.to_vec() });
        let mut blocks: Vec<_> = kept.collect();
        let first = blocks.last().map_or(branch.start(), |block| block.last.index() + 1);
        Ok(add_blocks(db, &lineage, first, &mut blocks)?.then_some(blocks))
    }
}

/// False if a state is no conversation.
fn add_blocks(db: &Reader, lineage: &Lineage, mut first: usize, blocks: &mut Vec<Block<Vec<u8>>>) -> Result<bool> {
    let (mut text, mut patch_bytes, mut is_conversation) = (Vec::new(), 0, true);
    db.patches(lineage, first..usize::MAX, |step| {
        is_conversation = is_conversation && words::visit(db, lineage, &step, &mut |_, it| text.extend(it.as_bytes()))?;
        patch_bytes += step.patch.len();
        if text.len() >= BLOCK_TEXT_BYTES || patch_bytes >= BLOCK_PATCH_BYTES || Some(step.id) == lineage.head() {
            blocks.push(Block { first, last: step.id, bits: bitmap(&text) });
            (first, patch_bytes) = (step.id.index() + 1, 0);
            text.clear();
        }
        Ok(())
    })?;
    Ok(is_conversation)
}

fn bitmap(text: &[u8]) -> Vec<u8> {
    let length = text.len().max(FEWEST_BITS).div_ceil(8);
    // Setting a byte is quicker than setting a bit, which has to read first.
    let mut marks = vec![0u8; 8 * length];
    hashes(text).for_each(|hash| marks[bit_of(hash, length)] = 1);
    let gather = |eight: &[u8; 8]| (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    marks.as_chunks().0.iter().map(gather).collect()
}

/// Of every four bytes in a row. The mask folds ASCII's case.
fn hashes(text: &[u8]) -> impl Iterator<Item = u32> {
    text.array_windows().map(|gram| (u32::from_le_bytes(*gram) | 0x2020_2020).wrapping_mul(0x9E37_79B1))
}

fn bit_of(hash: u32, bitmap_bytes: usize) -> usize {
    ((u64::from(hash) * 8 * bitmap_bytes as u64) >> 32) as usize
}

fn in_one_piece<S: serde::Serializer>(bits: &impl AsRef<[u8]>, to: S) -> std::result::Result<S::Ok, S::Error> {
    to.serialize_bytes(bits.as_ref())
}
