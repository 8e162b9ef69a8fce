//! One version of a file as pieces of the version before and new bytes.
//!
//! A delta is the version's length, then its pieces. Each is twice its length followed by the new bytes, or that
//! plus one followed by its offset in the older version. Numbers are LEB128.

/// The shortest stretch that is found again after it has moved.
const BLOCK: usize = 32;
/// Bounds the index of a large file, which then has longer blocks.
const MOST_BLOCKS: usize = 1 << 20;
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
/// A damaged header must not decide how much memory to take.
const LONGEST_VERSION: usize = 512 << 20;

#[derive(Default)]
pub(super) struct Delta {
    pub bytes: Vec<u8>,
    /// How many pieces come from the older version.
    pub copies: usize,
}

pub(super) fn encode(old: &[u8], new: &[u8]) -> Delta {
    let head = common_start(old, new);
    let tail = common_end(&old[head..], &new[head..]);
    let mut delta = Delta::default();
    delta.number(new.len());
    delta.copy(0, head);
    delta.find_moved(old, head..old.len() - tail, &new[head..new.len() - tail]);
    delta.copy(old.len() - tail, tail);
    delta
}

impl Delta {
    /// Adds `new`, as far as it can from blocks of that part of `old`.
    fn find_moved(&mut self, old: &[u8], part: std::ops::Range<usize>, new: &[u8]) {
        let block = BLOCK.max(part.len() / MOST_BLOCKS);
        if part.len() < block || new.len() < block {
            return self.insert(new);
        }
        let roll = |hash: u64, byte: &u8| hash.wrapping_add(u64::from(*byte) + 1).wrapping_mul(MULTIPLIER);
        let hash_of = |bytes: &[u8]| bytes.iter().fold(0, roll);
        let oldest_weight = MULTIPLIER.wrapping_pow(block as u32);
        let bits = (2 * part.len() / block).next_power_of_two().ilog2();
        let slot = |hash: u64| (hash >> (64 - bits)) as usize;
        let mut starts = vec![part.start as u32; 1 << bits];
        for (number, bytes) in old[part.clone()].chunks_exact(block).enumerate().rev() {
            starts[slot(hash_of(bytes))] = (part.start + number * block) as u32;
        }

        let (mut done, mut at, mut hash) = (0, 0, hash_of(&new[..block]));
        while at + block <= new.len() {
            let start = starts[slot(hash)] as usize;
            if old[start] == new[at] && old[start..start + block] == new[at..at + block] {
                let (before, after) =
                    (common_end(&old[..start], &new[done..at]), common_start(&old[start..], &new[at..]));
                self.insert(&new[done..at - before]);
                self.copy(start - before, before + after);
                at += after;
                done = at;
                hash = new.get(at..at + block).map_or(0, hash_of);
            } else {
                let rest = hash.wrapping_sub((u64::from(new[at]) + 1).wrapping_mul(oldest_weight));
                hash = new.get(at + block).map_or(0, |next| roll(rest, next));
                at += 1;
            }
        }
        self.insert(&new[done..]);
    }

    fn copy(&mut self, offset: usize, length: usize) {
        if length > 0 {
            self.number(length << 1 | 1);
            self.number(offset);
            self.copies += 1;
        }
    }

    fn insert(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.number(bytes.len() << 1);
            self.bytes.extend_from_slice(bytes);
        }
    }

    fn number(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }
}

fn common_start(a: &[u8], b: &[u8]) -> usize {
    let whole = a.chunks_exact(64).zip(b.chunks_exact(64)).take_while(|(a, b)| a == b).count() * 64;
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

fn common_end(a: &[u8], b: &[u8]) -> usize {
    let whole = a.rchunks_exact(64).zip(b.rchunks_exact(64)).take_while(|(a, b)| a == b).count() * 64;
    let (a, b) = (&a[..a.len() - whole], &b[..b.len() - whole]);
    whole + a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}

/// Rebuilds a version from its deltas, newest first. It follows each stretch back to where its bytes are, so no
/// version in between is ever made. The methods give `None` for what does not fit.
pub(super) struct Assembly {
    content: Vec<u8>,
    missing: Vec<Stretch>,
}

struct Stretch {
    /// In the version at hand.
    from: usize,
    /// In the content.
    to: usize,
    length: usize,
}

enum Source<'a> {
    Older(usize),
    New(&'a [u8]),
}

impl Assembly {
    pub fn begin(mut newest: &[u8]) -> Option<Self> {
        let length = take_number(&mut newest).filter(|length| *length <= LONGEST_VERSION)?;
        Some(Self { content: vec![0; length], missing: vec![Stretch { from: 0, to: 0, length }] })
    }

    pub fn pass(&mut self, delta: &[u8]) -> Option<()> {
        let pieces = pieces_of(delta)?;
        let mut missing = Vec::with_capacity(self.missing.len() + pieces.len());
        for &Stretch { mut from, mut to, mut length } in &self.missing {
            let mut rest = pieces[pieces.partition_point(|(range, _)| range.end <= from)..].iter();
            while length > 0 {
                let (range, source) = rest.next()?;
                let (skipped, taken) = (from - range.start, length.min(range.end - from));
                match source {
                    Source::Older(offset) => missing.push(Stretch { from: offset + skipped, to, length: taken }),
                    Source::New(bytes) => self.content[to..to + taken].copy_from_slice(&bytes[skipped..][..taken]),
                }
                (from, to, length) = (from + taken, to + taken, length - taken);
            }
        }
        self.missing = missing;
        Some(())
    }

    pub fn finish(mut self, oldest: &[u8]) -> Option<Vec<u8>> {
        for Stretch { from, to, length } in self.missing {
            self.content[to..to + length].copy_from_slice(oldest.get(from..from + length)?);
        }
        Some(self.content)
    }
}

fn pieces_of(mut delta: &[u8]) -> Option<Vec<(std::ops::Range<usize>, Source<'_>)>> {
    take_number(&mut delta)?;
    let (mut pieces, mut start) = (Vec::new(), 0);
    while !delta.is_empty() {
        let header = take_number(&mut delta)?;
        let length = header >> 1;
        let source = match header & 1 {
            1 => Source::Older(take_number(&mut delta)?),
            _ => Source::New(delta.split_off(..length)?),
        };
        pieces.push((start..start + length, source));
        start += length;
    }
    Some(pieces)
}

fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let last = bytes.iter().take(5).position(|byte| *byte < 0x80)?;
    Some(bytes.split_off(..=last)?.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7F)))
}
