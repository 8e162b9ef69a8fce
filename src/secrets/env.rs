//! The secrets in a `.env` file.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::judge::{Named, is_stand_in, looks_random};
use super::pattern;

/// `.env`, `.env.local`, `prod.env` and `.envrc`, but not a template such as `.env.example`.
pub fn is_env_file(path: &str) -> bool {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path).to_ascii_lowercase();
    let is_template = name.split('.').any(|part| ["example", "sample", "template", "dist"].contains(&part));
    (name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc" || name == ".dev.vars") && !is_template
}

/// The values that have a secret's name or look random. A line that is commented out counts too.
pub(super) fn secrets_in(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?m)^(?:\xEF\xBB\xBF)?[ \t#]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*";
        pattern(&format!(r#"{name}(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`|(\S+(?:[ \t]+[^\s#]\S*)*))"#))
    });
    LINE.captures_iter(file).filter_map(|groups| {
        let value = groups.iter().flatten().last()?.as_bytes();
        let is_named = match Named::of(groups.get(1)?.as_bytes()) {
            Some(Named::Vague) => value.len() >= 12,
            named => named.is_some(),
        };
        ((is_named || value.len() >= 16 && looks_random(value)) && !is_stand_in(value)).then_some(value)
    })
}
