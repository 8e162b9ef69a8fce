//! The Node.js binding. It converts and decides nothing; `js/native.ts` is its only caller.
//!
//! Anything larger than a scalar crosses as JSON text. An error crosses as `CODE: message`.

mod bridge;
mod checkpoints;
mod cli;
mod crew_views;
mod dependencies;
mod extension;
mod extract;
mod files;
mod mailbox;
mod questions;
mod replay;
mod text;
mod timeline;
mod whatif;

use napi::Env;
use napi::bindgen_prelude::Object;
use serde::Serialize;

use crate::store::Store;
use crate::value::{Value, from_json, to_json};
use crate::{Error, Result};

impl From<Error> for napi::Error {
    fn from(Error { code, message }: Error) -> Self {
        Self::from_reason(format!("{}: {message}", to_json(&code).trim_matches('"')))
    }
}

/// A value that `js/values` encoded.
fn wire(text: &str) -> Result<Value> {
    from_json(text)
}

/// A promise of JSON text, and the function that settles it from any thread. Until then the process stays alive.
fn promise<T: Serialize>(env: &Env) -> napi::Result<(impl FnOnce(Result<T>) + Send + use<T>, Object<'_>)> {
    let (deferred, promise) = env.create_deferred()?;
    let settle = move |outcome: Result<T>| match outcome.map(|value| to_json(&value)) {
        Ok(text) => deferred.resolve(move |_| Ok(text)),
        Err(error) => deferred.reject(error.into()),
    };
    Ok((settle, promise))
}

/// Runs `work` on the store's writer thread, in its turn among the saves.
fn in_turn<'env, T: Serialize + 'static>(
    env: &'env Env,
    store: &Store,
    work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
) -> napi::Result<Object<'env>> {
    let (settle, promise) = promise(env)?;
    store.enqueue_alone(work, settle);
    Ok(promise)
}
