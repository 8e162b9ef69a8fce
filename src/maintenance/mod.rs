//! Looking after a store: finding damage, and giving space back.

mod space;
mod verify;

pub use space::{Collected, collect_garbage, delete_session};
pub use verify::{Hurt, Verified, verify};
