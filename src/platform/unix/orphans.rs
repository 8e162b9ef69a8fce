//! Descendants that leave their process group, as a daemon does. Only Linux lets a process keep hold of them.

use std::process::Command;

/// While this lives, descendants whose parent has gone become this process's children. Dropping it ends them.
///
/// It cannot tell them from other children started meanwhile, so it is not for a process that hosts us.
pub struct Orphans {
    /// A shell that replaced itself with this process may have left it some.
    earlier_children: Vec<libc::pid_t>,
}

impl Orphans {
    pub fn adopt() -> Self {
        set_adopting(true);
        Self { earlier_children: children() }
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        // SAFETY: neither call follows a pointer, and a child's id is not reused until it has been waited for.
        let end =
            |pid| unsafe { libc::kill(pid, libc::SIGKILL) == 0 && libc::waitpid(pid, std::ptr::null_mut(), 0) > 0 };
        // Ending one hands us its own children.
        while children().into_iter().filter(|pid| !self.earlier_children.contains(pid) && end(*pid)).count() > 0 {}
        set_adopting(false);
    }
}

fn children() -> Vec<libc::pid_t> {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists: String = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children"))).collect();
    lists.split_whitespace().flat_map(str::parse).collect()
}

#[cfg(target_os = "linux")]
fn set_adopting(is_on: bool) {
    // SAFETY: this option takes a number.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, libc::c_ulong::from(is_on)) };
}

/// Asks the child to end if the thread that starts it dies first, even by SIGKILL.
#[cfg(target_os = "linux")]
pub fn end_with_this_thread(command: &mut Command) -> &mut Command {
    use std::os::unix::process::CommandExt;
    // SAFETY: the closure makes one system call, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong);
            Ok(())
        })
    }
}

#[cfg(not(target_os = "linux"))]
fn set_adopting(_: bool) {}

#[cfg(not(target_os = "linux"))]
pub fn end_with_this_thread(command: &mut Command) -> &mut Command {
    command
}
