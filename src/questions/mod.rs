//! "Which step did this?", answered from the patches: one state is edited in place, and only edits are looked at.

mod account;
mod authors;
mod blame;
pub mod context;
pub mod derived;
mod digest;
mod discretion;
mod history;
pub mod log;
mod manifests;
mod named;
mod other_runs;
mod own_changes;
mod reading;
mod run;
pub mod search;
mod shell;
mod signals;
mod stats;
pub mod summary;

pub use account::Account;
pub use authors::{Author, Outsiders, changed_by_others, has_changed_unseen, saved_by_hand};
pub use blame::{BlamedLine, blame_file};
pub use context::{Context, context};
pub use digest::{Digest, digest_of, spent_on, subagents_of};
pub use discretion::Discretion;
pub use history::{ValueChange, history, visit_changes};
pub use other_runs::{OtherEdit, Unexplained, edits_behind};
pub use own_changes::{Cause, OwnChange, own_changes, own_changes_and_edits};
pub use reading::Reading;
pub use run::{Edit, Run, is_request};
pub use signals::{Closer, Signal, SignalKind, signals};
pub use stats::{By, Ledger, PricedUsage, Row, Spent, rounded};
pub use summary::Summary;
