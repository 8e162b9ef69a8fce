//! What the usual programs are for.

use super::shell::{Command, Joint, LOOKING, LOOKING_GIT, is_in};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Such as `cd`: the commands after it depend on it.
    Prepare,
    Look,
    /// Changes files or the world, or waits for it to change.
    Change,
    /// Tests, builds or lints.
    Check,
    /// Any other program.
    Run,
}

/// These mostly look, beside those that can do nothing else.
const LOOKERS: &str = "egrep rg ag find fd type tree sort uniq tr awk sed less test [ [[ false ps lsof realpath tee xxd od \
    for done fi }";
const CHANGERS: &str = "mkdir rmdir cp mv rm touch ln chmod chown tar unzip patch git gh sleep wait kill pkill curl wget \
    open code ssh scp rsync docker kubectl pip pip3 brew apt apt-get apply_patch perl";
const CHECKERS: &str = "pytest py.test tox nox jest vitest mocha ava tap rspec phpunit pest ctest tsc tsgo vue-tsc eslint \
    oxlint mypy pyright flake8 pylint rubocop shellcheck golangci-lint ninja xcodebuild unittest";
/// Their first words say what they do.
const TASK_RUNNERS: &str = "npm pnpm yarn bun deno cargo go make just task mvn mvnw gradle gradlew dotnet swift mix rake \
    rails zig bazel turbo nx flutter dart composer ruff biome playwright next vite cmake sbt hatch";
const INTERPRETERS: &str = "node tsx ts-node python python3 ruby php sh bash zsh";
const CHECK_TASKS: &str =
    "test tests t check checks typecheck lint build verify validate clippy vet nextest compile spec e2e";
const CHANGE_TASKS: &str =
    "install i ci add remove uninstall update upgrade publish version init new sync fmt format clean";
const LOOK_TASKS: &str = "ls list view info why outdated tree metadata";
/// Deleting these loses nothing.
const CACHES: &str =
    "node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .cache .next .turbo .venv coverage";
const OUTPUTS: &str = "dist build out target";

impl Purpose {
    pub fn of(command: &Command) -> Self {
        let (program, arguments) = command.program();
        let operands = || arguments.iter().filter(|word| !word.starts_with('-'));
        let names_check = |word: &str| {
            word.split(|c: char| !c.is_ascii_alphanumeric()).any(|part| part != "t" && is_in(CHECK_TASKS, part))
        };
        let file_name = |path: &str| path.rsplit('/').next().is_some_and(names_check) && !path.starts_with("/tmp/");
        let looks = is_in(LOOKING, program) || is_in(LOOKERS, program);
        match program {
            "" | "cd" | "pushd" | "source" | "." | "export" | "set" => Self::Prepare,
            _ if has_option(arguments, "--version") || has_option(arguments, "--help") => Self::Look,
            "sed" if has_option(arguments, "-i") || has_option(arguments, "--in-place") => Self::Change,
            "find" if arguments.iter().any(|word| word == "-delete" || word == "-exec") => Self::Change,
            "git" if git_command(arguments).first().is_some_and(|it| is_in(LOOKING_GIT, it)) => Self::Look,
            _ if looks && !command.is_redirected => Self::Look,
            _ if looks || is_in(CHANGERS, program) || command.has_document => Self::Change,
            _ if is_in(CHECKERS, program) => Self::Check,
            _ if is_in(TASK_RUNNERS, program) => match operands().next() {
                Some(task) if is_in(CHANGE_TASKS, task) && program != "mvn" => Self::Change,
                Some(task) if is_in(LOOK_TASKS, task) && !command.is_redirected => Self::Look,
                Some(task) if task == "t" || is_in(CHECKERS, task) => Self::Check,
                None if program == "make" => Self::Check,
                _ if operands().take(3).any(|task| names_check(task)) => Self::Check,
                _ => Self::Run,
            },
            _ if is_in(INTERPRETERS, program) => match (arguments.first().map(String::as_str), operands().next()) {
                (Some("-e" | "-c"), Some(code)) if code.contains("assert") || code.contains("exit(") => Self::Check,
                (Some("-e" | "-c" | "-p"), _) => Self::Run,
                _ if has_option(arguments, "--test") || has_option(arguments, "--check") => Self::Check,
                (_, Some(script)) if is_in(CHECKERS, script) || file_name(script) => Self::Check,
                _ => Self::Run,
            },
            _ if names_check(program) => Self::Check,
            _ => Self::Run,
        }
    }
}

/// Whether a runner's report of a failure would be among the `lines` that these filters left.
pub fn lets_failures_through<'a>(mut filters: impl Iterator<Item = &'a Command>, lines: usize) -> bool {
    filters.all(|filter| {
        let (program, arguments) = filter.program();
        let seeks_failures =
            |word: &String| ["error", "fail"].iter().any(|sought| word.to_lowercase().contains(sought));
        match program {
            "tail" | "tee" | "cat" => true,
            "head" => arguments
                .last()
                .map_or(Ok(10), |most| most.trim_start_matches(['-', 'n']).parse())
                .is_ok_and(|most: usize| lines < most),
            "grep" | "egrep" | "rg" => {
                !has_option(arguments, "-c") && arguments.iter().any(seeks_failures) != has_option(arguments, "-v")
            }
            _ => false,
        }
    })
}

/// What `bash -c` is given, unless its output is piped on.
pub fn inner_line(command: &Command) -> Option<&str> {
    match command.program() {
        ("sh" | "bash" | "zsh", [option, line]) if option.ends_with('c') && command.then != Joint::Pipe => Some(line),
        _ => None,
    }
}

pub fn without_timer(command: &Command) -> &str {
    let skipped = match &command.words[..] {
        [timer, limit, _, ..] if timer == "timeout" && !limit.starts_with('-') => 2,
        [timer, program, ..] if timer == "time" && !program.starts_with('-') => 1,
        _ => 0,
    };
    command.typed.splitn(skipped + 1, ' ').last().unwrap_or_default()
}

pub fn searches(command: &Command) -> bool {
    is_in("grep egrep rg ag which", command.program().0)
}

/// `rebuilds` says that the same line goes on to build or test.
pub fn destroys(command: &Command, rebuilds: bool) -> bool {
    let (program, arguments) = command.program();
    let has = |option| has_option(arguments, option);
    let is_disposable = |path: &String| {
        let is_temporary =
            ["/tmp/", "/var/tmp/", "/var/folders/", "$TMPDIR"].iter().any(|start| path.starts_with(start));
        is_temporary || path.split('/').any(|name| is_in(CACHES, name) || (rebuilds && is_in(OUTPUTS, name)))
    };
    let mut operands = arguments.iter().filter(|word| !word.starts_with('-')).peekable();
    match (program, operands.peek().map_or("", |word| word.as_str())) {
        ("rm", first) => {
            (has("-r") || has("-R") || has("--recursive")) && (first.is_empty() || !operands.all(is_disposable))
        }
        ("find", _) => {
            arguments.iter().any(|word| word == "-delete" || word == "rm")
                && !operands.any(|word| is_disposable(word) || word == "*.pyc")
        }
        ("git", _) => destroys_in_git(git_command(arguments)),
        ("psql" | "mysql" | "sqlite3", _) => operands.any(|sql| {
            ["drop table", "drop database", "drop schema", "truncate "].iter().any(|it| sql.to_lowercase().contains(it))
        }),
        ("dd", _) => operands.any(|word| word.starts_with("of=/dev/") && word != "of=/dev/null"),
        ("terraform", "destroy") | ("kubectl", "delete") | ("dropdb" | "shred", _) => true,
        _ => program.starts_with("mkfs"),
    }
}

fn destroys_in_git(words: &[String]) -> bool {
    let Some((command, arguments)) = words.split_first() else { return false };
    let has = |option| has_option(arguments, option);
    let is_forced = has("-f") || has("--force");
    match command.as_str() {
        "reset" => has("--hard"),
        "clean" => is_forced && !has("-n") && !has("--dry-run"),
        "push" => {
            is_forced
                || has("--force-with-lease")
                || has("--delete")
                || arguments.iter().any(|it| it.starts_with(['+', ':']))
        }
        "checkout" => {
            let names_paths = arguments.len() > 1 && arguments.iter().all(|word| !word.starts_with('-'));
            is_forced || names_paths || arguments.iter().any(|word| word == "--" || word == ".")
        }
        "restore" => !has("--staged") || has("--worktree"),
        "branch" => has("-D"),
        "stash" => arguments.first().is_some_and(|word| word == "drop" || word == "clear"),
        _ => false,
    }
}

/// Without the options of git itself.
pub fn git_command(arguments: &[String]) -> &[String] {
    match arguments {
        [option, _, rest @ ..] if option == "-C" || option == "-c" => git_command(rest),
        [option, rest @ ..] if option.starts_with('-') => git_command(rest),
        _ => arguments,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stashing {
    Away,
    Back,
}

/// What a `git stash` does with the work that is not committed.
pub fn stashing(command: &Command) -> Option<Stashing> {
    let ("git", [stash, more @ ..]) = command.program() else { return None };
    match more.first().map(String::as_str).filter(|verb| !verb.starts_with('-')) {
        _ if stash != "stash" => None,
        None | Some("push" | "save") => Some(Stashing::Away),
        Some("pop" | "apply") => Some(Stashing::Back),
        Some(_) => None,
    }
}

/// A short option may stand in a group, as in `-rf`.
fn has_option(arguments: &[String], option: &str) -> bool {
    arguments.iter().any(|word| match option.strip_prefix("--") {
        Some(_) => word.split('=').next() == Some(option),
        None => word.starts_with('-') && !word.starts_with("--") && word.contains(&option[1..]),
    })
}
