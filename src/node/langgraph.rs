//! What `RetreadSaver` calls.

use napi::bindgen_prelude::{AsyncTask, ToNapiValue, TypeName};
use napi::{Either, Env, JsError, Task};
use napi_derive::napi;
use serde::Serialize;

use super::checkpoints::{NativeStore, NativeTracker};
use super::{Promised, promise, wire};
use crate::langgraph::{self, Put, Query};
use crate::store::{Reader, Store, Writer};
use crate::value::{from_json, to_json};
use crate::{Result, contain_panic};

type Read<T> = Box<dyn FnMut(&Reader) -> Result<T> + Send>;

/// A read on Node's pool, since a server may take its time.
pub struct Reading<T>(Store, Read<T>);

impl<T: ToNapiValue + TypeName + Send + 'static> Task for Reading<T> {
    type Output = Result<T>;
    type JsValue = T;

    fn compute(&mut self) -> napi::Result<Result<T>> {
        Ok(contain_panic(|| self.0.read(&mut self.1)))
    }

    fn resolve(&mut self, env: Env, outcome: Result<T>) -> napi::Result<T> {
        outcome.map_err(|error| JsError::from(error).into_unknown(env).into())
    }
}

#[napi]
impl NativeStore {
    #[napi(catch_unwind)]
    pub fn put_graph_checkpoint<'env>(
        &self,
        env: &'env Env,
        thread: String,
        put: String,
        tracker: &mut NativeTracker,
        is_awaited: bool,
    ) -> Result<Either<String, Promised<'env>>> {
        let (put, draft, session): (Put, _, _) = (from_json(&put)?, tracker.take_draft()?, thread.clone());
        self.write_thread(env, session, is_awaited, move |tx| put.save(tx, &thread, draft.clone()))
    }

    #[napi(catch_unwind)]
    pub fn put_graph_writes<'env>(
        &self,
        env: &'env Env,
        thread: String,
        namespace: String,
        id: String,
        writes: String,
        is_awaited: bool,
    ) -> Result<Either<String, Promised<'env>>> {
        let (writes, session) = (wire(&writes)?, thread.clone());
        self.write_thread(env, session, is_awaited, move |tx| {
            langgraph::put_writes(tx, &thread, (&namespace, &id), &writes)
        })
    }

    #[napi(catch_unwind, ts_return_type = "Promise<string>")]
    pub fn graph_checkpoints(&self, thread: String, query: String) -> Result<AsyncTask<Reading<String>>> {
        let query: Query = from_json(&query)?;
        let read = move |db: &Reader| Ok(to_json(&query.run(db, &thread)?));
        Ok(AsyncTask::new(Reading(self.project.store.clone(), Box::new(read))))
    }

    #[napi(catch_unwind, ts_return_type = "Promise<NativeTracker>")]
    pub fn tracker_at(&self, id: String) -> AsyncTask<Reading<NativeTracker>> {
        let read = move |db: &Reader| Ok(db.tracker_at(id.parse()?)?.into());
        AsyncTask::new(Reading(self.project.store.clone(), Box::new(read)))
    }

    /// Unless the graph waits for it, a save that came back later would delay the next, whose state may change meanwhile.
    fn write_thread<'env, T: Serialize + Send + 'static>(
        &self,
        env: &'env Env,
        thread: String,
        is_awaited: bool,
        work: impl Fn(&mut Writer) -> Result<T> + Send + 'static,
    ) -> Result<Either<String, Promised<'env>>> {
        if !is_awaited {
            return Ok(Either::A(to_json(&self.project.store.write_session(&thread, work)?)));
        }
        let (settle, promise) = promise(env)?;
        self.project.store.enqueue_session(thread, work, settle);
        Ok(Either::B(promise))
    }
}
