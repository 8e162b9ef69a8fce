//! Takes in new transcripts, and tells open pages what has changed. With no page open, nothing runs.

use std::convert::Infallible;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use axum::response::sse::Event;
use futures_util::{Stream, stream};
use tokio::sync::watch;

use super::Viewer;
use super::page::Import;
use crate::contain_panic;
use crate::ops::import::{self, Seen};
use crate::store::{Store, Watch};

const PAUSE: Duration = Duration::from_millis(15);
/// Longer, so that a busy recorder does not keep the pages asking without a break.
const PAUSE_AFTER_CHANGE: Duration = Duration::from_millis(60);
const IDLE_PAUSE: Duration = Duration::from_millis(150);
const IDLE_AFTER: Duration = Duration::from_secs(10);
const IMPORT_PAUSE: Duration = Duration::from_secs(1);
/// A look that finds nothing is followed by a pause of this many times its length, up to the longest.
const IMPORT_REST: u32 = 100;
const LONGEST_IMPORT_PAUSE: Duration = Duration::from_secs(5);

/// Has a receiver for each open page.
#[derive(Clone)]
pub struct Imports(watch::Sender<()>);

impl Imports {
    /// Works on a thread of its own, for as long as the viewer lives.
    pub fn start(viewer: &Arc<Viewer>) -> Self {
        viewer.import.lock().is_importing = true;
        let (sender, viewer) = (watch::Sender::new(()), Arc::downgrade(viewer));
        let pages = sender.clone();
        thread::spawn(move || {
            let mut seen = Seen::default();
            while let Some(viewer) = viewer.upgrade() {
                let pause = if pages.is_closed() { IDLE_PAUSE } else { import(&viewer, &mut seen, &pages) };
                drop(viewer);
                thread::sleep(pause);
            }
        });
        Self(sender)
    }

    /// The first comes at once, for what happened while the page was not listening.
    pub fn events(&self, store: &Store) -> impl Stream<Item = Result<Event, Infallible>> + use<> {
        let (sender, mut receiver) = watch::channel(());
        let (mut store, mut imports) = (Watch::new(store), self.0.subscribe());
        thread::spawn(move || {
            let mut changed_at = Instant::now();
            while !sender.is_closed() {
                // A store that cannot be read says so in the answer to the page's own question.
                let is_written = contain_panic(|| store.has_changed()).unwrap_or(false);
                if is_written || imports.borrow_and_update().has_changed() {
                    sender.send_replace(());
                    changed_at = Instant::now();
                    thread::sleep(PAUSE_AFTER_CHANGE);
                } else {
                    thread::sleep(if changed_at.elapsed() > IDLE_AFTER { IDLE_PAUSE } else { PAUSE });
                }
            }
        });
        receiver.mark_changed();
        stream::unfold(receiver, |mut receiver| async {
            receiver.changed().await.ok()?;
            Some((Ok(Event::default().data("changed")), receiver))
        })
    }
}

/// Gives how long to wait before the next.
fn import(viewer: &Viewer, seen: &mut Seen, pages: &watch::Sender<()>) -> Duration {
    let start = Instant::now();
    let grown = contain_panic(|| import::what_is_new(&viewer.scope, viewer.all_projects, seen));
    let state =
        Import { is_importing: false, import_error: grown.as_ref().err().map(|it| format!("Cannot import: {it}")) };
    let has_grown = grown.is_ok_and(|sessions| sessions > 0);
    if std::mem::replace(&mut *viewer.import.lock(), state.clone()) != state || has_grown {
        pages.send_replace(());
    }
    if has_grown { IMPORT_PAUSE } else { (IMPORT_REST * start.elapsed()).clamp(IMPORT_PAUSE, LONGEST_IMPORT_PAUSE) }
}
