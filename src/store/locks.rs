//! Makes SQLite lock by open file instead of by process.
//!
//! POSIX locks belong to the process: two installed copies of this package would both be granted the write lock,
//! and any `readFile` of the database would drop it. Linux's open-file locks have neither fault, and still
//! exclude programs that use the POSIX kind.

use std::ffi::{c_int, c_void};
use std::sync::Once;

use rusqlite::ffi;

pub(super) fn install() {
    static INSTALLED: Once = Once::new();
    // SAFETY: this runs before the first file is opened, and SQLite casts the pointer back to `fcntl`'s type.
    INSTALLED.call_once(|| unsafe {
        let vfs = ffi::sqlite3_vfs_find(c"unix".as_ptr());
        if let Some(set_system_call) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) {
            let replacement: unsafe extern "C" fn(c_int, c_int, *mut c_void) -> c_int = fcntl;
            let erased = std::mem::transmute::<unsafe extern "C" fn(_, _, _) -> _, unsafe extern "C" fn()>(replacement);
            set_system_call(vfs, c"fcntl".as_ptr(), Some(erased));
        }
    });
}

/// On Linux a variadic call passes integers and pointers as a fixed one does.
unsafe extern "C" fn fcntl(fd: c_int, command: c_int, argument: *mut c_void) -> c_int {
    let by_open_file = match command {
        libc::F_GETLK => libc::F_OFD_GETLK,
        libc::F_SETLK => libc::F_OFD_SETLK,
        libc::F_SETLKW => libc::F_OFD_SETLKW,
        // SAFETY: the call is passed on as SQLite made it.
        _ => return unsafe { libc::fcntl(fd, command, argument) },
    };
    // SAFETY: for the three lock commands the argument is SQLite's own `flock`.
    unsafe {
        (*argument.cast::<libc::flock>()).l_pid = 0;
        libc::fcntl(fd, by_open_file, argument)
    }
}
