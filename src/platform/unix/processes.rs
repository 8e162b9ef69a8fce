use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

pub const SIGTERM: i32 = libc::SIGTERM;
pub const SIGINT: i32 = libc::SIGINT;

/// A command line for the system's shell.
pub fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

/// The child no longer hears the terminal's Ctrl-C.
pub fn lead_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

pub fn signal_process(pid: u32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid as libc::pid_t, signal) };
}

pub fn is_alive(pid: u32) -> bool {
    // SAFETY: signal 0 only asks. Not being allowed to ask means that someone is there.
    i32::try_from(pid).is_ok_and(|pid| {
        pid > 0
            && (unsafe { libc::kill(pid, 0) } == 0
                || std::io::Error::last_os_error().raw_os_error() == Some(libc::EPERM))
    })
}

/// As a shell reports it: 128 and the signal, for a child that one ended.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// The command that opens an address in the user's browser.
pub fn browser(address: &str) -> Command {
    let mut command = Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
    command.arg(address);
    command
}

/// One word for the user's shell, quoted only if it needs to be.
pub fn shell_word(text: &str) -> String {
    let is_bare = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@%+,".contains(c));
    if is_bare { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Node marks the standard streams close-on-exec, so a child that inherits one would find it closed.
pub fn let_children_inherit_streams() {
    // SAFETY: `F_SETFD` takes no pointers.
    (0..=2).for_each(|stream| _ = unsafe { libc::fcntl(stream, libc::F_SETFD, 0) });
}
