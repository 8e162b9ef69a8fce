//! Windows has no signals to send, so every one of them ends the process and its children.

use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

pub const SIGTERM: i32 = 15;
pub const SIGINT: i32 = 2;
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

pub fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    command.args(["/d", "/s", "/c"]).raw_arg(format!("\"{line}\""));
    command
}

pub fn lead_own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

/// Ending the child already ends its whole tree.
pub fn supervise(command: &mut Command, _grace: Duration) {
    lead_own_group(command);
}

pub fn can_fence() -> bool {
    false
}

pub fn fence(command: Command, _read_only: &[PathBuf], _writable: &[PathBuf]) -> Command {
    command
}

pub fn signal_process(pid: u32, _: i32) {
    Command::new("taskkill").args(["/f", "/t", "/pid", &pid.to_string()]).output().ok();
}

pub fn is_alive(pid: u32) -> bool {
    let listed = Command::new("tasklist").args(["/nh", "/fo", "csv", "/fi", &format!("PID eq {pid}")]).output();
    listed.map_or(true, |listed| String::from_utf8_lossy(&listed.stdout).contains(&format!("\"{pid}\"")))
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

pub fn browser(address: &str) -> Command {
    let mut command = Command::new("rundll32");
    command.args(["url.dll,FileProtocolHandler", address]);
    command
}

/// For PowerShell, whose single quotes expand nothing.
pub fn shell_word(text: &str) -> String {
    let is_bare = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:\\".contains(c));
    if is_bare { text.into() } else { format!("'{}'", text.replace(['\'', '‘', '’'], "''")) }
}

/// The standard library already hands a child inheritable copies.
pub fn let_children_inherit_streams() {}
