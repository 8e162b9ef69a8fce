//! Rewrites the paths in a text from some folders to others.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::value::to_json;

#[derive(Debug, Clone, Default)]
pub struct Relocation(Vec<(String, String)>);

impl Relocation {
    /// Each move is from the first folder to the second.
    pub fn new<'a>(moves: impl IntoIterator<Item = (&'a Path, &'a Path)>) -> Self {
        let spelled = |folder: &Path| folder.components().as_path().to_string_lossy().into_owned();
        // Every path starts with the root. An export writes `~` for the home folder.
        let is_folder = |from: &Path| (from.is_absolute() || from.starts_with("~")) && from.components().count() > 1;
        let real = moves.into_iter().filter(|(from, to)| from != to && is_folder(from));
        let mut moves: Vec<_> = real.map(|(from, to)| (spelled(from), spelled(to))).collect();
        moves.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        Self(moves)
    }

    pub fn reversed(&self) -> Self {
        Self::new(self.0.iter().map(|(from, to)| (Path::new(to), Path::new(from))))
    }

    /// For messages, or a transcript's lines. Signed thinking stays as it is: its provider refuses it once changed.
    pub fn apply_to_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        // A short signature only names the field that a provider sent the thinking in.
        static SIGNED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""thinking":"(?:[^"\\]|\\.)*","(?:thinkingS|s)ignature":"[^"]{32}"#).expect("it is valid")
        });
        let paths = self.in_json();
        let Cow::Owned(_) = paths.apply(json) else { return json.into() };
        let (mut moved, mut done) = (String::with_capacity(json.len()), 0);
        for signed in SIGNED.find_iter(json) {
            moved.extend([&paths.apply(&json[done..signed.start()]), signed.as_str()]);
            done = signed.end();
        }
        (moved + &paths.apply(&json[done..])).into()
    }

    /// The same moves, for paths as they are written inside JSON strings.
    fn in_json(&self) -> Self {
        let escaped = |text: &String| {
            let quoted = to_json(text);
            quoted[1..quoted.len() - 1].to_owned()
        };
        Self(self.0.iter().map(|(from, to)| (escaped(from), escaped(to))).collect())
    }

    /// Only whole paths move: for `/shop`, neither `/shop-2` nor `/old/shop`.
    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found: Vec<_> = (self.0.iter())
            .flat_map(|(from, to)| text.match_indices(from).map(move |(start, _)| (start, start + from.len(), to)))
            .filter(|(start, end, _)| can_start_path(&text[..*start]) && can_end_name(&text[*end..]))
            .collect();
        if found.is_empty() {
            return text.into();
        }
        found.sort_by_key(|(start, ..)| *start);
        let (mut moved, mut copied) = (String::with_capacity(text.len()), 0);
        for (start, end, to) in found {
            if start >= copied {
                moved.extend([&text[copied..start], to]);
                copied = end;
            }
        }
        (moved + &text[copied..]).into()
    }
}

fn is_in_names(character: char) -> bool {
    character.is_alphanumeric() || "-_+@~".contains(character)
}

fn can_start_path(before: &str) -> bool {
    let is_after_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
    let is_after_flag = [" -I", " -L", " -C"].iter().any(|flag| before.ends_with(flag));
    let is_after_mention = before.ends_with('@');
    is_after_escape || is_after_flag || is_after_mention || !before.ends_with(|last| is_in_names(last) || last == '.')
}

/// A full stop ends a sentence, unless more of a name follows it.
fn can_end_name(after: &str) -> bool {
    !after.trim_start_matches('.').starts_with(is_in_names)
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn relocation(moves: &[(&str, &str)]) -> Relocation {
        Relocation::new(moves.iter().map(|(from, to)| (Path::new(from), Path::new(to))))
    }

    #[test]
    fn only_whole_paths_move() {
        let moves = relocation(&[("/shop/", "/copy"), ("/shop/old", "/shop"), ("/", "/never")]);
        assert_eq!(moves.apply("cd /shop && cat /shop/a file:///shop/b"), "cd /copy && cat /copy/a file:///copy/b");
        assert_eq!(moves.apply(r#""In /shop.\n/shop/old/c @/shop/d""#), r#""In /copy.\n/shop/c @/copy/d""#);
        let others = "/shop-2 /shop.bak /shopping /old/shop ./shop ~/shop https://a.example/shop";
        assert_eq!(moves.apply(others), others);
    }

    #[test]
    fn signed_thinking_stays() {
        let thought = |signature: &str| format!(r#"{{"thinking":"In \"/shop\"","signature":"{signature}"}}"#);
        let (signed, unsigned) = (thought(&"x".repeat(40)), thought("reasoning"));
        let json = format!(r#"["/shop",{signed},{unsigned}]"#);
        let moved = format!(r#"["/copy",{signed},{}]"#, unsigned.replace("/shop", "/copy"));
        assert_eq!(relocation(&[("/shop", "/copy")]).apply_to_json(&json), moved);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn json_stays_json_and_comes_back(name in "[a-z\"\\\\ ñ]{1,6}", around in "[a-z\n\"\\\\ ./]{0,8}") {
            let (folder, copy) = (format!("/real/{name}"), format!("/COPY/{name}"));
            let json = to_json(&format!("{around} {folder}/{around}"));
            let there = relocation(&[(&folder, &copy)]).in_json().apply(&json).into_owned();
            prop_assert_eq!(serde_json::from_str::<String>(&there).unwrap(), format!("{around} {copy}/{around}"));
            prop_assert_eq!(relocation(&[(&copy, &folder)]).in_json().apply(&there), json);
        }
    }
}
