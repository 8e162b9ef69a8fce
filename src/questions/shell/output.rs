//! What the usual test runners, compilers and linters print.

use std::sync::LazyLock;

use anstream::adapter::strip_str;
use regex::bytes::Regex;

use super::Verdict;

static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"\b[1-9]\d* (failed|failing|fail|failures?|errors?)([,;.)]| in | \(| \||\s*$)",
        r"^(#|ℹ) fail [1-9]",
        r"^\s*(not ok \d|FAIL\b|FAILED\b|--- FAIL|Failed!|✖ failing tests)",
        r"test result: FAILED|BUILD FAIL|ELIFECYCLE|error TS\d+|\b(Failures|Errors): [1-9]",
        r"^(error(\[E\d+\])?:|npm (ERR!|error)|make.*\*\*\*|Traceback \(most|AssertionError)",
    ])
});
static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"\b[1-9]\d* (passed|passing|pass\b)",
        r"^(#|ℹ) fail 0|^ok\s+[^\d\s]|^OK\b|test result: ok|BUILD SUCCESS|All checks passed",
    ])
});
/// A test's name may speak of failures.
static PASSED_TEST: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"^\s*(✓|✔|√|▶|ok \d|# Subtest|PASS|\(pass\))", r"(\.\.\. ok|PASSED.*|# TODO.*)$"]));

pub fn verdict(output: &str) -> Option<Verdict> {
    let output = strip_str(output).to_string();
    let mut lines = output.lines().map(str::as_bytes);
    if FAILURE.is_match(output.as_bytes()) && lines.any(|line| FAILURE.is_match(line) && !PASSED_TEST.is_match(line)) {
        return Some(Verdict::Failed);
    }
    SUCCESS.is_match(output.as_bytes()).then_some(Verdict::Passed)
}

/// From `echo $?`.
pub fn echoed_status(output: &str) -> Option<Verdict> {
    let status = output.trim_end().rsplit(|c: char| !c.is_ascii_digit()).next()?.parse::<u8>().ok()?;
    Some(if status == 0 { Verdict::Passed } else { Verdict::Failed })
}

/// Whether the agent says that the command never ran.
pub fn was_refused(output: &str) -> bool {
    let signs = [
        "requires approval",
        "requested permissions",
        "has been denied",
        "doesn't want to proceed",
        "rejected by",
        "user rejected",
        "<tool_use_error>",
    ];
    output.lines().next().is_some_and(|line| signs.iter().any(|sign| line.contains(sign)))
}

/// Whether it was refused or stopped, or still runs.
pub fn is_unfinished(output: &str) -> bool {
    let mut ends = output.lines().take(1).chain(output.lines().next_back());
    was_refused(output) || ends.any(|line| line.contains("Command aborted") || line.contains("running in background"))
}

/// Whether a search that failed said nothing but its status.
pub fn found_nothing(output: &str) -> bool {
    output.lines().all(|line| matches!(line.trim(), "" | "Error" | "(no output)") || line.ends_with(" code 1"))
}

fn any_of(patterns: &[&str]) -> Regex {
    Regex::new(&format!("(?m-u){}", patterns.join("|"))).expect("the patterns are valid")
}
