//! Rebuilt states, within a memory budget.
//!
//! The states between two full copies share most of their nodes, so they are weighed and dropped together, as a
//! chain. A chain keeps evenly spread waypoints and the states last asked for.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::checkpoints::Row;
use super::{CheckpointId, Lineage};
use crate::value::Value;

const BUDGET_BYTES: i64 = 96 << 20;
/// Memory per byte of patch text: the nodes themselves, and the lists that each waypoint has its own copy of.
const BYTES_PER_REPLAYED_BYTE: i64 = 6;
const SMALLEST_CHAIN_BYTES: i64 = 64 << 10;
/// However large they are, so that comparing two states does not rebuild them in turn.
const CHAINS_ALWAYS_KEPT: usize = 2;
const RECENT_STATES: usize = 3;
const WAYPOINTS: u64 = 32;
const SMALLEST_WAYPOINT_GAP: u64 = 8 << 10;

/// The branch, and the position of the full copy.
type ChainKey = (u64, usize);

#[derive(Default)]
pub(super) struct Cache {
    chains: HashMap<ChainKey, Chain>,
    bytes: i64,
    clock: u64,
}

#[derive(Default)]
struct Chain {
    states: BTreeMap<CheckpointId, (Row, Value)>,
    /// The states that are no waypoints, oldest first.
    recent: VecDeque<CheckpointId>,
    bytes: i64,
    last_used: u64,
}

impl Cache {
    pub fn get(&mut self, row: &Row) -> Option<Value> {
        let (cached, state) = self.touch(key_of(row))?.states.get(&row.id)?;
        (cached.state_checksum == row.state_checksum).then(|| state.clone())
    }

    /// The latest cached state on the lineage, from the full copy at that position on.
    pub fn nearest(&mut self, lineage: &Lineage, full_copy: usize) -> Option<(Row, Value)> {
        lineage.segments.iter().rev().find_map(|segment| {
            let chain = self.touch((segment.keeper.uid, full_copy))?;
            let mut earlier = chain.states.range(..segment.keeper.id_at(segment.positions.end));
            earlier.next_back().map(|(_, cached)| cached.clone())
        })
    }

    /// Keeps the state if it was asked for or is a waypoint.
    pub fn offer(&mut self, parent: Option<&Row>, row: &Row, state: &Value, was_asked_for: bool) {
        let gap = ((row.replay as u64).next_power_of_two() / WAYPOINTS).max(SMALLEST_WAYPOINT_GAP);
        // The first patch opens the full copy, and later states should share what it opened.
        let is_waypoint =
            row.depth == 1 || parent.is_some_and(|parent| parent.replay as u64 / gap != row.replay as u64 / gap);
        if !is_waypoint && !was_asked_for {
            return;
        }
        self.clock += 1;
        let chain = self.chains.entry(key_of(row)).or_default();
        chain.last_used = self.clock;
        if chain.states.insert(row.id, (*row, state.clone())).is_none() && !is_waypoint {
            chain.recent.push_back(row.id);
        }
        if chain.recent.len() > RECENT_STATES {
            chain.recent.pop_front().and_then(|oldest| chain.states.remove(&oldest));
        }
        let growth = ((row.replay * BYTES_PER_REPLAYED_BYTE).max(SMALLEST_CHAIN_BYTES) - chain.bytes).max(0);
        chain.bytes += growth;
        self.bytes += growth;
        self.evict();
    }

    fn touch(&mut self, key: ChainKey) -> Option<&Chain> {
        self.clock += 1;
        let chain = self.chains.get_mut(&key)?;
        chain.last_used = self.clock;
        Some(chain)
    }

    fn evict(&mut self) {
        while self.bytes > BUDGET_BYTES && self.chains.len() > CHAINS_ALWAYS_KEPT {
            let oldest = self.chains.iter().min_by_key(|(_, chain)| chain.last_used).map(|(key, _)| *key);
            self.bytes -= oldest.and_then(|key| self.chains.remove(&key)).map_or(0, |chain| chain.bytes);
        }
    }
}

fn key_of(row: &Row) -> ChainKey {
    (row.id.branch(), row.id.index().saturating_sub(row.depth as usize))
}
