//! A workspace's files: snapshots, restore and revert.

pub mod scratch;
