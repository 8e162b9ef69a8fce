//! Tells open pages that the store has changed. They then ask again for what they show.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::Event;
use futures_util::{Stream, stream};
use tokio::sync::watch;

use crate::contain_panic;
use crate::store::{Store, Watch};

const QUIET_PAUSE: Duration = Duration::from_millis(15);
/// Longer, so that a busy recorder does not keep the pages asking without a break.
const PAUSE_AFTER_CHANGE: Duration = Duration::from_millis(60);

#[derive(Clone)]
pub struct Changes(watch::Receiver<()>);

impl Changes {
    /// Watches on a thread of its own, until the last clone is dropped.
    pub fn of(store: &Store) -> Self {
        let (sender, receiver) = watch::channel(());
        let mut store = Watch::new(store);
        std::thread::spawn(move || {
            while !sender.is_closed() {
                // A store that cannot be read says so in the answer to the page's own question.
                let has_changed = contain_panic(|| store.has_changed()).unwrap_or(false);
                if has_changed {
                    sender.send_replace(());
                }
                std::thread::sleep(if has_changed { PAUSE_AFTER_CHANGE } else { QUIET_PAUSE });
            }
        });
        Self(receiver)
    }

    /// The first comes at once, for what happened while the page was not listening.
    pub fn events(mut self) -> impl Stream<Item = Result<Event, Infallible>> {
        self.0.mark_changed();
        stream::unfold(self.0, |mut receiver| async {
            receiver.changed().await.ok()?;
            Some((Ok(Event::default().data("changed")), receiver))
        })
    }
}
