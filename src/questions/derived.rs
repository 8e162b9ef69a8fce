//! What is worked out once for a session, and again when it changes.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Digest, search};
use crate::record::Source;
use crate::store::{Reader, Session, Store};
use crate::value::to_json;
use crate::{Result, error};

/// It depends on that session's steps and source alone, and is kept in postcard's form.
pub trait Derived: Serialize + DeserializeOwned + Send {
    /// Names its files. The number in it goes up whenever the same session would give another value.
    const KIND: &str;

    fn derive(store: &Store, db: &Reader, session: &str) -> Result<Self>;
}

/// A session as of one moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    pub session: Session,
    pub source: Option<Source>,
    /// Changes when the session or its source does, and with each release.
    pub(super) stamp: u64,
}

impl Head {
    /// Oldest first.
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        store.read_or_recall("heads", |db| {
            let mut sources: HashMap<_, _> = Source::all(db)?.into_iter().collect();
            let with_source = |head: crate::store::Head| Self::new(sources.remove(&*head.session.session_id), head);
            Ok(db.heads()?.into_iter().map(with_source).collect())
        })
    }

    pub fn of(store: &Store, session: &str) -> Result<Option<Self>> {
        store.read(|db| db.head(session)?.map(|head| Ok(Self::new(Source::of(db, session)?, head))).transpose())
    }

    fn new(source: Option<Source>, head: crate::store::Head) -> Self {
        let stamp = xxh3_64_with_seed(to_json(&(env!("CARGO_PKG_VERSION"), &source)).as_bytes(), head.stamp);
        Self { session: head.session, source, stamp }
    }

    pub fn id(&self) -> &str {
        &self.session.session_id
    }
}

pub fn of<T: Derived>(store: &Store, head: &Head) -> Result<T> {
    let derive = || store.read(|db| T::derive(store, db, head.id()));
    let bytes = store.derived(T::KIND, head.id(), head.stamp, |_| encode(&derive()?))?;
    postcard::from_bytes(&bytes).or_else(|_| derive())
}

/// Derives all there is for those sessions, so that the first question about them is as quick as the next.
pub fn warm(store: &Store, sessions: &[String]) -> Result<()> {
    for session in sessions {
        if let Some(head) = Head::of(store, session)? {
            of::<Digest>(store, &head)?;
            search::warm(store, &head)?;
        }
    }
    Ok(())
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_allocvec(value).map_err(|cause| error!(Internal, "Cannot encode: {cause}"))
}
