//! What `CheckpointManager`'s `summary`, `log`, `stats` and `context` call.

use napi_derive::napi;
use serde::Deserialize;

use super::checkpoints::NativeStore;
use crate::ops::{Scope, summary};
use crate::questions::By;
use crate::store::{CheckpointId, MAIN};
use crate::timeline::Timeline;
use crate::value::{from_json, to_json};
use crate::{Result, bail, project};

#[napi]
impl NativeStore {
    #[napi(catch_unwind)]
    pub fn summary(&self, session: String, options: String) -> Result<String> {
        let (scope, timeline) = self.line_of(session, &options)?;
        Ok(to_json(&summary::summary(&scope, &timeline)?))
    }

    #[napi(catch_unwind)]
    pub fn log(&self, session: String, options: String) -> Result<String> {
        let (scope, timeline) = self.line_of(session, &options)?;
        Ok(to_json(&summary::log(&scope, &timeline, &from_json(&options)?)?))
    }

    #[napi(catch_unwind)]
    pub fn stats(&self, options: String) -> Result<String> {
        let StatsOptions { session_id, by, all_projects } = from_json(&options)?;
        Ok(to_json(&summary::stats(&self.scope_of(session_id)?, by, all_projects)?))
    }

    #[napi(catch_unwind)]
    pub fn context(&self, id: String) -> Result<String> {
        let id = id.parse::<CheckpointId>()?.to_string();
        Ok(to_json(&summary::context(&Timeline::new(&self.project).locate(&id)?)?))
    }
}

#[derive(Deserialize)]
struct BranchOption {
    branch: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct StatsOptions {
    session_id: Option<String>,
    #[serde(default)]
    by: By,
    #[serde(default)]
    all_projects: bool,
}

impl NativeStore {
    /// The library takes whole ids only.
    fn scope_of(&self, session: Option<String>) -> Result<Scope> {
        if let Some(session) = &session
            && self.project.store.read(|db| db.find_branch(session, MAIN))?.is_none()
        {
            bail!(NotFound, "Session {session} not found");
        }
        Ok(Scope { project: self.project.clone(), cwd: project::current_dir()?, session })
    }

    fn line_of(&self, session: String, options: &str) -> Result<(Scope, Timeline)> {
        let BranchOption { branch } = from_json(options)?;
        let (scope, mut timeline) = (self.scope_of(Some(session.clone()))?, Timeline::new(&self.project));
        timeline.open(&session, branch.as_deref().unwrap_or(MAIN))?;
        Ok((scope, timeline))
    }
}
