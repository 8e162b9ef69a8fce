//! Whether a name announces a secret, and whether a value is one or is code, prose or an example.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::pattern;

/// What a name says about its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Named {
    /// A person chose it, so it may be a plain word.
    Password,
    /// A program made it, so a plain word is something else: a lexer's token, the name of a secret.
    Key,
    /// It may well be no secret, as in `CACHE_KEY`. Only a random value counts.
    Vague,
}

impl Named {
    /// `accessToken` and `DB_PASSWORD_2` name secrets. `tokens`, `tokenizer` and `TOKEN_URL` do not.
    pub fn of(name: &[u8]) -> Option<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            let password = r"(?i:pass(?:word|wd|[-_]?phrase)|[-_.](?:pass|pwd|pw))";
            let owners = "api|access|private|secret|signing|encryption|master|auth|license|account|client|app|service";
            let key = format!(r"(?i:^pass|^pwd?|token|secret|credentials?|(?:{owners})[-_. ]?key)");
            let vague = r"_KEY|(?i:(?:^|[-_.])(?:auth|authorization|salt|sig|pat)|key-data)";
            let variant = r"(?i:[-_.]?(?:\d+|key|base|value|prod|production|dev|staging|test|live|old|new))*";
            pattern(&format!("(?:({password})|({key})|({vague})){variant}$"))
        });
        let groups = NAME.captures(name)?;
        [Self::Password, Self::Key, Self::Vague]
            .into_iter()
            .zip(1..)
            .find_map(|(named, at)| groups.get(at).and(Some(named)))
    }

    pub fn kind(self) -> &'static str {
        if self == Self::Password { "password" } else { "named-secret" }
    }

    /// For a value that is certainly data: one in quotes, or a string in JSON.
    pub fn fits(self, value: &[u8]) -> bool {
        if value.len() < 4 || is_stand_in(value) {
            return false;
        }
        match self {
            _ if looks_random(value) => true,
            Self::Password => !is_wording(value),
            Self::Key => is_mixed(value) && value.split(|&byte| byte == b' ').count() < 3 && !is_wording(value),
            Self::Vague => false,
        }
    }
}

/// It stands for a secret: a variable, a template, a path, a type, a mask or an example.
pub(super) fn is_stand_in(value: &[u8]) -> bool {
    static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
        let reference =
            r"^\$[A-Za-z_]+\d?$|^\$\d$|\$[{(]|\{\{|#\{|^\{.*\}$|^<.*>$|^\[.*\]$|^%[\w()]+%?$|^%[sd]\b|^!\w+$|^\(\?";
        let place = r"^(?:~|\.{1,2})/|^/[A-Z]?[a-z]+\d?(?:/|$)|^[A-Z]:\\|^[a-z]+://";
        let word = "true|false|null|none|nil|undefined|str|string|text|bytes|number|boolean|required|optional|\
                    pass|pwd|user|empty|unset|hidden|include|omit|same-origin";
        pattern(&format!(r"{reference}|{place}|^(?i:{word})$|^\W*$"))
    });
    STAND_IN.is_match(value) || is_made_up(value)
}

/// As manuals write keys, and as a mask leaves them.
pub(super) fn is_made_up(value: &[u8]) -> bool {
    static MADE_UP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"xxxxx|XXXXX|^(?i:x+)$|\*\*\*|\.\.\.|\xE2\x80\xA6|(?i:redacted|example|placeholder|change_?me|\byour[-_ ])",
        )
    });
    MADE_UP.is_match(value)
}

/// Words about a secret, as in `"Enter a password"`, `"OPENAI_API_KEY"` and `newPassword2`.
pub(super) fn is_wording(value: &[u8]) -> bool {
    static WORDING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\D*(?i:passw|token|secret|key|credential)\D*\d?$|^[A-Z][a-z]* \D+ \D+$"));
    WORDING.is_match(value)
}

/// Letters and digits, as in `hunter2`.
pub(super) fn is_mixed(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

/// Random text keeps switching between capitals, small letters and digits. Names and words stay with one for long.
pub(super) fn looks_random(value: &[u8]) -> bool {
    if value.len() < 10 || value.iter().any(|byte| !byte.is_ascii_graphic()) {
        return false;
    }
    let (mut pairs, mut switches) = (0, 0);
    for pair in value.windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric)) {
        let starts_word = pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        pairs += 1;
        switches += usize::from(starts_word || pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    }
    let is_long_hex = value.len() >= 32 && value.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-');
    let longest_word = value.split(|byte| !byte.is_ascii_lowercase()).map(<[u8]>::len).max().unwrap_or(0);
    let capitals = value.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let is_jumbled = value.len() >= 20 && longest_word > 0 && capitals * 10 >= value.len() * 3 && switches * 7 >= pairs;
    (is_long_hex && is_mixed(value)) || is_jumbled || (switches >= 4 && switches * 4 >= pairs)
}
