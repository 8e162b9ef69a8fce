//! What `CheckpointManager` calls to import, list and search many sessions.

use napi::Env;
use napi_derive::napi;
use serde::Serialize;

use super::checkpoints::NativeStore;
use super::{Promised, in_turn};
use crate::ops::{Scope, import, search, sessions};
use crate::record::Imported;
use crate::value::{from_json, to_json};
use crate::{Result, project};

#[derive(Serialize)]
struct ImportedHistory {
    imported: Vec<Imported>,
    failures: Vec<String>,
}

#[napi]
impl NativeStore {
    #[napi(catch_unwind)]
    pub fn import_history<'env>(&self, env: &'env Env, options: String) -> Result<Promised<'env>> {
        let (scope, request) = (self.whole_project()?, import::Request { is_background: true, ..from_json(&options)? });
        in_turn(env, &self.project.store, move |_| {
            let report = import::run(&scope, &request, &drop)?;
            let imported = report.imported.into_iter().map(|(_, imported)| imported).collect();
            Ok(ImportedHistory { imported, failures: report.failures.iter().map(ToString::to_string).collect() })
        })
    }

    #[napi(catch_unwind)]
    pub fn describe_sessions(&self, options: String) -> Result<String> {
        Ok(to_json(&sessions::list(&self.whole_project()?, &from_json(&options)?)?))
    }

    #[napi(catch_unwind)]
    pub fn search(&self, text: String, options: String) -> Result<String> {
        Ok(to_json(&search::run(&self.whole_project()?, &text, &from_json(&options)?)?.matches))
    }

    fn whole_project(&self) -> Result<Scope> {
        Ok(Scope { project: self.project.clone(), cwd: project::current_dir()?, session: None })
    }
}
