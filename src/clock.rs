//! Where the time and new ids come from. Code that holds a [`Clock`] can be tested without waiting or masking.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::time::Time;

#[derive(Clone, Default)]
pub enum Clock {
    #[default]
    System,
    /// Stands still until it is advanced, and draws the same numbers every time. Its clones share both.
    Manual(Arc<Mutex<(Time, fastrand::Rng)>>),
}

impl Clock {
    pub fn manual(start: Time) -> Self {
        Self::Manual(Arc::new(Mutex::new((start, fastrand::Rng::with_seed(0)))))
    }

    /// The system's moves by itself.
    pub fn advance(&self, millis: i64) {
        if let Self::Manual(state) = self {
            let (time, _) = &mut *state.lock();
            *time = Time::from_millis(time.millis() + millis).unwrap_or(*time);
        }
    }

    pub fn now(&self) -> Time {
        match self {
            Self::System => Time::now(),
            Self::Manual(state) => state.lock().0,
        }
    }

    /// For ids, not for secrets. The system seeds it, so processes that start together still differ.
    pub fn random(&self) -> u64 {
        match self {
            Self::System => RandomState::new().hash_one(()),
            Self::Manual(state) => state.lock().1.u64(..),
        }
    }

    /// Of version 4.
    pub fn uuid(&self) -> String {
        let hex = format!("{:016x}{:016x}", self.random(), self.random());
        format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
    }
}
