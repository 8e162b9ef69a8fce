//! Makes SQLite lock by open file instead of by process.
//!
//! POSIX locks belong to the process: two installed copies of this package would both be granted the write lock,
//! and any `readFile` of the database would drop it. The open-file locks of Linux and macOS have neither fault, and
//! still exclude programs that use the POSIX kind.

use std::sync::Once;

use rusqlite::ffi;

unsafe extern "C" {
    /// In locks.c.
    static retread_fcntl: ffi::sqlite3_syscall_ptr;
}

pub(super) fn install() {
    static INSTALLED: Once = Once::new();
    // SAFETY: this runs before the first file is opened, and SQLite casts the pointer back to the type that it has.
    INSTALLED.call_once(|| unsafe {
        let vfs = ffi::sqlite3_vfs_find(c"unix".as_ptr());
        if let Some(set_system_call) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) {
            set_system_call(vfs, c"fcntl".as_ptr(), retread_fcntl);
        }
    });
}
