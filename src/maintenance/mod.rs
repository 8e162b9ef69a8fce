//! Looking after a store: finding damage, and giving space back.

mod limits;
mod prune;
mod space;
mod stores;
mod verify;

pub use limits::{Age, Limits, Size};
pub use prune::{Pruned, Spared, keep_retention, prune};
pub use space::{Collected, Removed, collect_garbage, delete_session, delete_sessions};
pub use stores::{Leftover, Orphan, Place, leftover, orphans, place_of};
pub use verify::{Hurt, Verified, verify};
