//! A file that a shell line prints.

use std::path::Path;

use super::shell::EXPANDING;
use crate::agents::{Evidence, Excerpt, Sight};
use crate::conversation::shell::{Joint, commands, only_looks};

/// What a line that prints one file, or some of its lines, shows of it. `cwd` is where it started.
pub(super) fn shown(line: &str, cwd: &Path, printed: &str) -> Option<Evidence> {
    let all = commands(line);
    if !only_looks(line) || line.contains(EXPANDING) || all.iter().any(|command| command.is_redirected) {
        return None;
    }
    let mut words = Vec::new();
    for command in &all {
        words.extend(command.words.iter().map(String::as_str));
        words.push(if command.then == Joint::Pipe { "|" } else { ";" });
    }
    let (cwd, words) = match &words[..] {
        ["cd", folder, ";", rest @ ..] => (cwd.join(folder), rest),
        all => (cwd.into(), all),
    };
    let range = |script: &str| {
        let (first, last) = script.strip_suffix('p')?.split_once(',')?;
        Some((first.parse::<u32>().ok()?.max(1) as usize, last.parse().ok()?))
    };
    let (file, (first_line, last_line), text) = match words {
        ["cat", file, ";"] => (file, (1, usize::MAX), printed.into()),
        ["head", "-n", count, file, ";"] => (file, (1, count.parse().ok()?), printed.into()),
        ["sed", "-n", script, file, ";"] => (file, range(script)?, printed.into()),
        ["nl", "-ba", file, ";"] => (file, (1, usize::MAX), without_numbers(printed)?),
        ["nl", "-ba", file, "|", "sed", "-n", script, ";"] => (file, range(script)?, without_numbers(printed)?),
        _ => return None,
    };
    // Nothing is printed of an empty file, nor from beyond the end of any.
    if file.starts_with('-') || last_line < first_line || (text.is_empty() && first_line > 1) {
        return None;
    }
    let reached = first_line + text.matches('\n').count();
    let (text, total_lines) =
        if reached > last_line { (text.strip_suffix('\n')?.into(), None) } else { (text, Some(reached)) };
    let excerpt = Excerpt { first_line, text, total_lines, sight: Sight::GuessedBytes };
    Some(Evidence::Excerpt { path: cwd.join(file).to_str()?.into(), excerpt })
}

/// The lines that `nl` has numbered, if there are any.
fn without_numbers(printed: &str) -> Option<String> {
    let lines = printed.split_inclusive('\n').map(|line| Some(line.split_once('\t')?.1));
    lines.collect::<Option<String>>().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_prints_one_file_shows_it() {
        let shown = |line, printed| match shown(line, Path::new(""), printed)? {
            Evidence::Excerpt { path, excerpt } => Some((path, excerpt.first_line, excerpt.text, excerpt.total_lines)),
            _ => None,
        };
        let some = |first_line, text: &str, total_lines| Some(("a".into(), first_line, text.into(), total_lines));
        assert_eq!(shown("cat a", "x\r\ny"), some(1, "x\r\ny", Some(2)));
        assert_eq!(shown("head -n 2 a", "x\ny\n"), some(1, "x\ny", None));
        assert_eq!(shown("sed -n '3,9p' a", "x\n"), some(3, "x\n", Some(4)));
        assert_eq!(shown("nl -ba a | sed -n '3,4p'", "     3\t\tx\n     4\t\n"), some(3, "\tx\n", None));
        assert_eq!(shown("sed -n '3,9p' a", ""), None);
        for line in ["cat a b", "cat -n a", "cat a | head", "cat a; ls", "cat *", "cat a >/dev/null", "cat -"] {
            assert_eq!(shown(line, "x\n"), None, "{line}");
        }
    }
}
