//! What a list of sessions says of each.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::derived::Derived;
use crate::Result;
use crate::conversation::Usage;
use crate::record::Source;
use crate::store::{MAIN, Reader, event};
use crate::timeline::summarize;
use crate::value::Json;

/// How far into a session its first decision is sought.
const TITLE_SEARCH_STEPS: usize = 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Digest {
    pub title: Option<String>,
    /// Where it ran.
    pub cwd: String,
    /// Those that it wrote, as absolute paths.
    pub files: Vec<String>,
    /// Of its own replies, in dollars.
    pub cost: Option<f64>,
    pub is_estimate: bool,
    pub signals: usize,
}

impl Derived for Digest {
    const KIND: &str = "digest-0";

    fn derive(db: &Reader, session: &str) -> Result<Self> {
        let lineage = db.lineage(session, MAIN)?;
        let first = db.checkpoints(&lineage, 0..TITLE_SEARCH_STEPS)?;
        let decision = first.iter().find(|step| step.meta.event == event::DECISION).map(|step| summarize(&step.meta));
        let state = lineage.head().map(|head| db.state(head)).transpose()?.unwrap_or_default();
        let cwd: String = state.field("cwd").and_then(|cwd| cwd.read().ok()).unwrap_or_default();
        let paths = |name| state.field(name).and_then(|list| list.read::<Vec<String>>().ok()).unwrap_or_default();
        let files = [paths("filesCreated"), paths("filesModified")].concat();
        let usage = state.field("usage").map(|usage| Usage::parse(Json::trusted(&usage.json())));
        Ok(Self {
            title: Source::of(db, session)?.and_then(|source| source.label).or(decision),
            files: files.iter().map(|file| Path::new(&cwd).join(file).to_string_lossy().into()).collect(),
            cwd,
            cost: usage.map(|usage| usage.cost).filter(|cost| *cost > 0.0),
            ..Self::default()
        })
    }
}
