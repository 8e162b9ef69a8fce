//! Makes folders read-only to a child, with `sandbox-exec`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

/// Not inside another sandbox, nor on the other systems that share this file.
pub fn can_fence() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let trial = || fence(Command::new("true"), &[std::env::temp_dir()], &[]).output();
    *ANSWER.get_or_init(|| trial().is_ok_and(|output| output.status.success()))
}

/// `writable` are inside `read_only`. Only the command's program and arguments are kept.
pub fn fence(command: Command, read_only: &[PathBuf], writable: &[PathBuf]) -> Command {
    let mut fenced = Command::new("/usr/bin/sandbox-exec");
    let mut profile = String::from("(version 1) (allow default)");
    // The last rule that matches decides. Paths go in as parameters, which need no quoting.
    let rules = read_only.iter().map(|folder| ("deny", folder)).chain(writable.iter().map(|folder| ("allow", folder)));
    for (number, (verb, folder)) in rules.enumerate() {
        profile += &format!(" ({verb} file-write* (subpath (param \"FOLDER{number}\")))");
        let mut parameter = OsString::from(format!("FOLDER{number}="));
        parameter.push(folder);
        fenced.arg("-D").arg(parameter);
    }
    fenced.args(["-p", &profile]).arg(command.get_program()).args(command.get_args());
    fenced
}
