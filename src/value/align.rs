//! Lines up two lists, so that a sliding window or an insert at the front is a small change.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::{Field, Node, Value};

/// A stretch of the old list that became a stretch of the new one. What lies between gaps is matched in order.
pub(super) struct Gap {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub(super) trait Matchable {
    fn matches(&self, other: &Self) -> bool;
    /// Equal whenever `matches` is true.
    fn fingerprint(&self) -> u64;
}

impl Matchable for Value {
    fn matches(&self, other: &Self) -> bool {
        self.is_same(other)
    }

    fn fingerprint(&self) -> u64 {
        match &self.0 {
            Node::Raw(text) => xxh3_64(text.as_bytes()),
            Node::Array(list) => Arc::as_ptr(list) as u64,
            Node::Object(list) => Arc::as_ptr(list) as u64,
            Node::Text(text) => Arc::as_ptr(text) as u64,
        }
    }
}

impl Matchable for Field {
    fn matches(&self, other: &Self) -> bool {
        self.key == other.key
    }

    fn fingerprint(&self) -> u64 {
        xxh3_64(self.key.literal().as_bytes())
    }
}

/// The gaps, in order. Takes O(n log n) time whatever the lists hold.
pub(super) fn align<T: Matchable>(old: &[T], new: &[T]) -> Vec<Gap> {
    let whole = trim(old, new, Gap { old: 0..old.len(), new: 0..new.len() });
    let mut gaps = Vec::new();
    let (mut from_old, mut from_new) = (whole.old.start, whole.new.start);
    for (at_old, at_new) in anchors(old, new, &whole).into_iter().chain([(whole.old.end, whole.new.end)]) {
        let gap = trim(old, new, Gap { old: from_old..at_old, new: from_new..at_new });
        if !gap.old.is_empty() || !gap.new.is_empty() {
            gaps.push(gap);
        }
        (from_old, from_new) = (at_old + 1, at_new + 1);
    }
    gaps
}

fn trim<T: Matchable>(old: &[T], new: &[T], mut gap: Gap) -> Gap {
    let both_left = |gap: &Gap| !gap.old.is_empty() && !gap.new.is_empty();
    while both_left(&gap) && old[gap.old.start].matches(&new[gap.new.start]) {
        gap.old.start += 1;
        gap.new.start += 1;
    }
    while both_left(&gap) && old[gap.old.end - 1].matches(&new[gap.new.end - 1]) {
        gap.old.end -= 1;
        gap.new.end -= 1;
    }
    gap
}

/// Matching positions that ascend in both lists.
fn anchors<T: Matchable>(old: &[T], new: &[T], gap: &Gap) -> Vec<(usize, usize)> {
    if gap.old.is_empty() || gap.new.is_empty() {
        return Vec::new();
    }
    // Scattered edits in place are the usual case, and need no hashing.
    let diagonal = gap.old.clone().zip(gap.new.clone());
    let in_place: Vec<_> = diagonal.filter(|&(at_old, at_new)| old[at_old].matches(&new[at_new])).collect();
    if in_place.len() * 4 >= gap.new.len() * 3 {
        return in_place;
    }
    let places: HashMap<u64, usize> = gap.old.clone().rev().map(|at| (old[at].fingerprint(), at)).collect();
    let found = gap.new.clone().filter_map(|at_new| Some((*places.get(&new[at_new].fingerprint())?, at_new)));
    let moved =
        longest_ascending(&found.filter(|&(at_old, at_new)| old[at_old].matches(&new[at_new])).collect::<Vec<_>>());
    if moved.len() > in_place.len() { moved } else { in_place }
}

fn longest_ascending(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = Vec::with_capacity(pairs.len());
    for (index, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].0 < pair.0);
        previous.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let backwards = std::iter::successors(ends.last().copied(), |&index| previous[index]);
    let mut chain: Vec<_> = backwards.map(|index| pairs[index]).collect();
    chain.reverse();
    chain
}
