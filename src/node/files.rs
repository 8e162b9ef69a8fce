//! What `CheckpointManager`'s methods on files call.

use std::path::{Path, PathBuf};

use napi::Env;
use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use serde::Deserialize;

use super::checkpoints::NativeStore;
use super::{Promised, in_turn};
use crate::Result;
use crate::value::{from_json, to_json};
use crate::workspace;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RestoreOptions {
    paths: Option<Vec<PathBuf>>,
    dry_run: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RevertOptions {
    dry_run: Option<bool>,
}

#[napi]
impl NativeStore {
    #[napi(catch_unwind)]
    pub fn diff_files(&self, from: String, to: String) -> Result<String> {
        Ok(to_json(&self.project.store.read(|db| workspace::diff_files(db, from.parse()?, to.parse()?))?))
    }

    #[napi(catch_unwind)]
    pub fn read_file_at(&self, id: String, path: String) -> Result<Option<Buffer>> {
        Ok(workspace::read_file_at(&self.project.store, id.parse()?, Path::new(&path))?.map(Buffer::from))
    }

    #[napi(catch_unwind)]
    pub fn restore<'env>(&self, env: &'env Env, id: String, options: String) -> Result<Promised<'env>> {
        let RestoreOptions { paths, dry_run } = from_json(&options)?;
        in_turn(env, &self.project.store, move |store| {
            workspace::restore(store, id.parse()?, paths.as_deref(), dry_run == Some(true))
        })
    }

    #[napi(catch_unwind)]
    pub fn revert<'env>(&self, env: &'env Env, id: String, options: String) -> Result<Promised<'env>> {
        let RevertOptions { dry_run } = from_json(&options)?;
        in_turn(env, &self.project.store, move |store| workspace::revert(store, id.parse()?, dry_run == Some(true)))
    }
}
