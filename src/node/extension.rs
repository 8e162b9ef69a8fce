//! What the pi extension calls. Nothing here runs on pi's own thread for long.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use napi::Env;
use napi_derive::napi;
use parking_lot::Mutex;
use serde::Serialize;

use super::{Promised, in_turn, promise};
use crate::Result;
use crate::agents::LiveSession;
use crate::cli::{self, Console, Status};
use crate::project::Project;
use crate::store::{Durability, Store};
use crate::value::{from_json, to_json};
use crate::{IoContext, contain_panic};

#[napi]
pub struct PiRecording {
    store: Store,
    session: Arc<Mutex<LiveSession>>,
}

#[napi]
impl PiRecording {
    #[napi(constructor, catch_unwind)]
    pub fn new(cwd: String, header: String, file: Option<String>) -> Result<Self> {
        let project = Project::open(Path::new(&cwd), None, Durability::Full)?;
        let store = project.store.clone();
        let session = LiveSession::new(project, cwd.into(), &header, file.as_deref().map(Path::new))?;
        Ok(Self { store, session: Arc::new(Mutex::new(session)) })
    }

    #[napi(catch_unwind)]
    pub fn record<'env>(&self, env: &'env Env, entries: Vec<String>, moment: String) -> Result<Promised<'env>> {
        let (session, moment, now) = (self.session.clone(), from_json(&to_json(&moment))?, Instant::now());
        in_turn(env, &self.store, move |_| session.lock().record(&entries, moment, now))
    }

    #[napi(catch_unwind)]
    pub fn entry_at<'env>(&self, env: &'env Env, checkpoint: String) -> Result<Promised<'env>> {
        let session = self.session.clone();
        in_turn(env, &self.store, move |_| session.lock().entry_at(&checkpoint))
    }

    /// Blocks until all that was handed over is stored.
    #[napi(catch_unwind)]
    pub fn close(&self) {
        self.store.close();
    }
}

#[derive(Serialize)]
struct Finished {
    status: Status,
    output: String,
}

/// Runs a command on a thread of its own, and keeps what it prints.
#[napi(catch_unwind)]
pub fn capture_command(
    env: &Env,
    arguments: Vec<String>,
    cwd: String,
    package_root: String,
    width: u32,
    color: bool,
) -> Result<Promised<'_>> {
    let (settle, promise) = promise(env)?;
    let mut console = Console::capturing(PathBuf::from(&cwd), package_root.into(), width as usize, color);
    let run = move || Ok(Finished { status: cli::run(arguments, &mut console), output: console.into_captured() });
    // The stack of a main thread, which the commands are written for.
    let thread = std::thread::Builder::new().name("retread-command".into()).stack_size(8 << 20);
    thread.spawn(move || settle(contain_panic(run))).cannot("start a command in", Path::new(&cwd))?;
    Ok(promise)
}
