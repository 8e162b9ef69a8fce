//! What ends children early.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::platform::Interrupts;

/// Ends every child that runs under it once told to, and each one that outlasts the timeout.
#[derive(Default)]
pub struct Stop {
    interrupts: Option<Interrupts>,
    first_signal: OnceLock<i32>,
    cancel: Cancel,
    pub timeout: Option<Duration>,
}

/// Tells a [`Stop`] from another thread.
#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Stop {
    /// Takes over Ctrl-C and its kin while it lives, so it is not for a process that hosts us.
    pub fn on_signals() -> Self {
        Self { interrupts: Some(Interrupts::catch()), ..Self::default() }
    }

    pub fn on(cancel: Cancel) -> Self {
        Self { cancel, ..Self::default() }
    }

    pub fn or_after(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    pub fn is_asked(&self) -> bool {
        self.signal().is_some() || self.cancel.0.load(Ordering::Relaxed)
    }

    /// The signal that interrupted the work, if one has.
    pub fn signal(&self) -> Option<i32> {
        self.next_signal();
        self.first_signal.get().copied()
    }

    /// One that has come since the last look.
    pub(super) fn next_signal(&self) -> Option<i32> {
        let signal = self.interrupts.as_ref()?.take()?;
        self.first_signal.get_or_init(|| signal);
        Some(signal)
    }
}
