//! What `CheckpointManager`'s questions call.

use std::path::Path;

use napi_derive::napi;
use serde::Deserialize;

use super::checkpoints::NativeStore;
use crate::Result;
use crate::questions;
use crate::store::MAIN;
use crate::value::{from_json, to_json};

/// JavaScript fetches the values beyond this when they are read.
const EAGER_HISTORY_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HistoryOptions {
    branch: Option<String>,
}

#[napi]
impl NativeStore {
    #[napi(catch_unwind)]
    pub fn history(&self, session: String, pointer: String, options: String) -> Result<String> {
        let HistoryOptions { branch } = from_json(&options)?;
        Ok(to_json(&self.project.store.read(|db| {
            let lineage = db.lineage(&session, branch.as_deref().unwrap_or(MAIN))?;
            questions::history(db, &lineage, &pointer.parse()?, EAGER_HISTORY_BYTES)
        })?))
    }

    #[napi(catch_unwind)]
    pub fn blame_file(&self, id: String, path: String) -> Result<String> {
        Ok(to_json(&questions::blame_file(&self.project.store, id.parse()?, Path::new(&path), None)?))
    }
}
