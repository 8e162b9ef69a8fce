//! "Which step did this?", answered from the patches: one state is edited in place, and only edits are looked at.

mod blame;
mod history;
mod search;

pub use blame::{BlamedLine, blame_file, is_by_person};
pub use history::{ValueChange, history, visit_changes};
pub use search::{Hit, search};
