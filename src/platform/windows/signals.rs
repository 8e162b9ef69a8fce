use std::sync::atomic::{AtomicBool, Ordering};

use super::SIGINT;

static PENDING: AtomicBool = AtomicBool::new(false);

#[link(name = "kernel32")]
unsafe extern "system" {
    fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, add: i32) -> i32;
}

/// While this lives, Ctrl-C and Ctrl-Break are noted instead of ending the process.
pub struct Interrupts(());

extern "system" fn note(_: u32) -> i32 {
    PENDING.store(true, Ordering::SeqCst);
    1
}

impl Interrupts {
    pub fn catch() -> Self {
        // SAFETY: the handler only stores to an atomic.
        unsafe { SetConsoleCtrlHandler(note, 1) };
        Self(())
    }

    /// The number of the signal that came since the last call.
    pub fn take(&self) -> Option<i32> {
        PENDING.swap(false, Ordering::SeqCst).then_some(SIGINT)
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        // SAFETY: this removes the handler that `catch` added.
        unsafe { SetConsoleCtrlHandler(note, 0) };
    }
}
