//! A process between us and a child. It outlives even our SIGKILL, and ends all that the child has started.
//!
//! It is forked from a process with threads and never executes a program, so it must not allocate or lock.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use libc::pid_t;

const TICK: Duration = Duration::from_millis(50);

static IS_ASKED_TO_END: AtomicBool = AtomicBool::new(false);
static TICKS: AtomicU32 = AtomicU32::new(0);

/// The process that `command` spawns exits as a shell would for the program, once nothing of it is left. On SIGTERM,
/// or when this process has gone, the program's group gets SIGTERM, and SIGKILL after `grace`.
pub fn supervise(command: &mut Command, grace: Duration) {
    let parent = std::process::id() as pid_t;
    let split = move || {
        // SAFETY: the calls here and below are all allowed between fork and exec, and point only to locals.
        unsafe {
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong);
            // Before the fork, which lets the spawn return. Executing the program resets them.
            catch(libc::SIGTERM);
            catch(libc::SIGALRM);
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(_ = libc::setpgid(0, 0)),
                child => libc::_exit(watch(child, parent, grace)),
            }
        }
    };
    // SAFETY: see above.
    unsafe { command.process_group(0).pre_exec(split) };
}

extern "C" fn note(signal: c_int) {
    if signal == libc::SIGALRM {
        TICKS.fetch_add(1, Ordering::Relaxed);
    } else {
        IS_ASKED_TO_END.store(true, Ordering::Relaxed);
    }
}

/// Without `SA_RESTART`, so that the signal interrupts a wait.
unsafe fn catch(signal: c_int) {
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = note as extern "C" fn(c_int) as usize;
        libc::sigaction(signal, &action, null_mut());
        libc::sigaddset(&mut action.sa_mask, signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &action.sa_mask, null_mut());
    }
}

unsafe fn watch(child: pid_t, parent: pid_t, grace: Duration) -> c_int {
    unsafe {
        libc::setpgid(child, child);
        close_every_file();
        let tick = libc::timeval { tv_sec: 0, tv_usec: TICK.subsec_micros() as _ };
        libc::setitimer(libc::ITIMER_REAL, &libc::itimerval { it_interval: tick, it_value: tick }, null_mut());
        let (mut status, mut asked_at) = (0, None);
        while libc::waitpid(-1, &mut status, 0) != child {
            let now = TICK * TICKS.load(Ordering::Relaxed);
            match asked_at {
                None if IS_ASKED_TO_END.load(Ordering::Relaxed) || libc::getppid() != parent => {
                    libc::killpg(child, libc::SIGTERM);
                    asked_at = Some(now);
                }
                Some(asked_at) if now >= asked_at + grace => {
                    libc::killpg(child, libc::SIGKILL);
                    // It may have left its group.
                    libc::kill(child, libc::SIGKILL);
                }
                _ => {}
            }
        }
        libc::killpg(child, libc::SIGKILL);
        // Ending one hands us its own children.
        while kill_adopted() {
            libc::waitpid(-1, null_mut(), 0);
        }
        super::exit_code(ExitStatus::from_raw(status))
    }
}

/// They hold our locks, and other children's pipes.
unsafe fn close_every_file() {
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, 0, libc::c_uint::MAX, 0) == 0 {
            return;
        }
        (0..libc::getdtablesize().min(1 << 16)).for_each(|file| _ = libc::close(file));
    }
}

/// Whether there were any. Only Linux hands a process the descendants whose parents have gone.
unsafe fn kill_adopted() -> bool {
    let mut list = [0; 4096];
    unsafe {
        let file = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
        let length = libc::read(file, list.as_mut_ptr().cast(), list.len()).max(0) as usize;
        libc::close(file);
        // A number without its space was cut short.
        let whole = str::from_utf8(&list[..length]).unwrap_or_default().rsplit_once(' ').unwrap_or_default().0;
        whole.split(' ').flat_map(str::parse).filter(|pid| libc::kill(*pid, libc::SIGKILL) == 0).count() > 0
    }
}
