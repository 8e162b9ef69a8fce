//! The Node.js binding. It converts and decides nothing; `js/native.ts` is its only caller.
//!
//! Anything larger than a scalar crosses as JSON text.

mod bridge;
mod checkpoints;
mod cli;
mod crew_views;
mod dependencies;
mod extension;
mod extract;
mod files;
mod history;
mod langgraph;
mod mailbox;
mod questions;
mod replay;
mod share;
mod summary;
mod text;
mod timeline;
mod whatif;

use napi::bindgen_prelude::Object;
use napi::{Env, JsError};
use serde::Serialize;

use crate::store::Store;
use crate::value::{Value, from_json, to_json};
use crate::{Error, Result, error};

/// A promise of JSON text.
type Promised<'env> = Object<'env>;

/// napi throws an object with a `code`, a `message` and a `cause`, so the hint travels as that last one.
impl From<Error> for JsError<String> {
    fn from(Error { code, cause, hint }: Error) -> Self {
        let mut thrown = napi::Error::new(to_json(&code).replace('"', ""), cause);
        thrown.cause = hint.map(|hint| Box::new(napi::Error::from_reason(hint)));
        thrown.into()
    }
}

/// A value that `js/values` encoded.
fn wire(text: &str) -> Result<Value> {
    from_json(text)
}

/// A promise, and the function that settles it from any thread. Until then the process stays alive.
fn promise<T: Serialize>(env: &Env) -> Result<(impl FnOnce(Result<T>) + Send + use<T>, Promised<'_>)> {
    let (deferred, promise) = env.create_deferred().map_err(|cause| error!(Internal, "{cause}"))?;
    let settle = move |outcome: Result<T>| {
        let outcome = outcome.map(|value| to_json(&value));
        deferred.resolve(move |env| outcome.map_err(|error| JsError::from(error).into_unknown(env).into()));
    };
    Ok((settle, promise))
}

/// Runs `work` on the store's writer thread, in its turn among the saves.
fn in_turn<'env, T: Serialize + 'static>(
    env: &'env Env,
    store: &Store,
    work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
) -> Result<Promised<'env>> {
    let (settle, promise) = promise(env)?;
    store.enqueue_alone(work, settle);
    Ok(promise)
}
