//! Makes folders read-only to a child, with bind mounts in a mount namespace of its own.

use std::ffi::{CStr, CString, c_long};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::ptr::null;
use std::sync::OnceLock;

/// Some systems and most containers forbid it, and it needs Linux 5.12.
pub fn can_fence() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| {
        let mut trial = fence(Command::new("true"), &[std::env::temp_dir()], &[]);
        // SAFETY: exiting is allowed between fork and exec.
        unsafe { trial.pre_exec(|| libc::_exit(0)) }.status().is_ok()
    })
}

/// `writable` are inside `read_only`. All must exist.
pub fn fence(mut command: Command, read_only: &[PathBuf], writable: &[PathBuf]) -> Command {
    let for_c =
        |paths: &[PathBuf]| Vec::from_iter(paths.iter().flat_map(|path| CString::new(path.as_os_str().as_bytes())));
    let (read_only, writable) = (for_c(read_only), for_c(writable));
    // SAFETY: these take no pointers and cannot fail.
    let [user, group] = unsafe { [libc::geteuid(), libc::getegid()] }.map(|id| format!("{id} {id} 1"));
    let enter = move || {
        enter_namespace(&user, &group)?;
        read_only.iter().try_for_each(|folder| mount_again(folder, libc::MOUNT_ATTR_RDONLY, 0))?;
        writable.iter().try_for_each(|folder| mount_again(folder, 0, libc::MOUNT_ATTR_RDONLY))
    };
    // SAFETY: the closure makes only system calls, which are allowed between fork and exec.
    unsafe { command.pre_exec(enter) };
    command
}

fn enter_namespace(user: &str, group: &str) -> io::Result<()> {
    // SAFETY: every pointer is to a string that ends in NUL, or is null where that is allowed.
    unsafe {
        // Root needs no user namespace, and in one would lose its rights over other users' files.
        if libc::unshare(libc::CLONE_NEWNS) != 0 {
            checked(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS))?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", user)?;
            write(c"/proc/self/gid_map", group)?;
        }
        // Or the mounts would spread to every other process.
        checked(libc::mount(null(), c"/".as_ptr(), null(), libc::MS_REC | libc::MS_SLAVE, null()))
    }
}

fn mount_again(folder: &CStr, attr_set: u64, attr_clr: u64) -> io::Result<()> {
    let (path, change) = (folder.as_ptr(), libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 });
    // SAFETY: `path` ends in NUL, and `change` is passed with its size.
    unsafe {
        checked(libc::mount(path, path, null(), libc::MS_BIND | libc::MS_REC, null()))?;
        let size = size_of_val(&change);
        checked(libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path, libc::AT_RECURSIVE, &change, size))
    }
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    // SAFETY: `path` ends in NUL, and `text` is passed with its length. Executing the program closes the file.
    unsafe {
        let file = libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC);
        checked(file)?;
        checked(libc::write(file, text.as_ptr().cast(), text.len()) as c_long)
    }
}

fn checked(result: impl Into<c_long>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
