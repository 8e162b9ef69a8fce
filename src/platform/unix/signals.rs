use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};

const CAUGHT: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

static PENDING: AtomicI32 = AtomicI32::new(0);

/// While this lives, Ctrl-C and its kin are noted instead of ending the process.
///
/// It replaces Node's own handlers. Libraries for this would go on to call them, and they exit at once.
pub struct Interrupts([libc::sigaction; CAUGHT.len()]);

extern "C" fn note(signal: c_int) {
    PENDING.store(signal, Ordering::SeqCst);
}

impl Interrupts {
    pub fn catch() -> Self {
        // SAFETY: all zeroes is a valid `sigaction`, and the handler only stores to an atomic.
        Self(CAUGHT.map(|signal| unsafe {
            let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            action.sa_sigaction = note as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(signal, &action, &mut previous);
            previous
        }))
    }

    /// The number of the signal that came since the last call.
    pub fn take(&self) -> Option<i32> {
        Some(PENDING.swap(0, Ordering::SeqCst)).filter(|signal| *signal != 0)
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        for (signal, previous) in CAUGHT.into_iter().zip(&self.0) {
            // SAFETY: `previous` is what the kernel gave for this signal.
            unsafe { libc::sigaction(signal, previous, std::ptr::null_mut()) };
        }
    }
}
