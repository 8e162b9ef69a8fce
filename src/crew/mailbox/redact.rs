//! Masks secrets before they reach the disk.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::Message;
use crate::value::{Json, Kind, MAX_DEPTH, Value, from_json, to_json};
use crate::{Result, bail};

const MASK: &str = "***";
/// Mail is found and routed by these, so they stay as they are.
const ADDRESSES: [&str; 8] = ["id", "runId", "from", "to", "taskId", "questionId", "replyTo", "replyFrom"];
const SECRET_WORD: &str = "(?:token|api[-_ ]?key|passw(?:or)?d|secret|credentials?|private[-_]?key|authorization)";
/// In lower case. Text with none of these has no secret, and need not wait for the patterns to compile.
const HINTS: [&str; 14] = [
    "token",
    "key",
    "passw",
    "secret",
    "credential",
    "authorization",
    "bearer",
    "eyj",
    "akia",
    "sk-",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
];

/// `accessToken` and `DB_PASSWORD_2` name secrets. `tokens` and `tokenizer` do not.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i){SECRET_WORD}(?:key)?(?:$|[-_.])")));

/// The groups are what is kept before the mask.
static SECRET_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let assignment = format!(r#"(?i:{SECRET_WORD}(?:key)?(?:[-_.][\w.-]{{0,40}})?)["']?[ \t]*[=:][ \t]*"#);
    let forms = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)",
        r#"((?i:authorization["']?[ \t]*:[ \t]*["']?(?:(?:bearer|basic|token) +)?))[^\r\n"']+"#,
        r"(\bBearer +)[\w.~+/=-]{8,}",
        &format!(
            r#"({assignment}")(?:[^"\\\r\n]|\\.)+|({assignment}')[^'\r\n]+|({assignment})[^\s,;"'}}=:][^\s,;"'}}]*"#
        ),
        r"\b(?:eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+|AKIA[A-Z0-9]{16}|sk-[\w-]{20,}|gh[pos]_\w{30,}|github_pat_\w{30,})",
    ];
    pattern(&forms.join("|"))
});

fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).build().expect("the patterns above are valid")
}

/// The line to store for a message.
pub(super) fn message(message: &Message) -> Result<Cow<'_, str>> {
    let json = Json::parse(&message.json)?;
    if json.is_deeper_than(MAX_DEPTH) {
        bail!(LimitExceeded, "The message is nested deeper than the limit of {MAX_DEPTH} levels");
    }
    Ok(if may_hold_secret(json.text()) { masked_object(json, &ADDRESSES).into() } else { json.text().into() })
}

pub(super) fn text(string: &Value) -> Result<Value> {
    from_json(&masked(Json::parse(&string.json())?))
}

fn may_hold_secret(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    HINTS.iter().any(|hint| lower.contains(hint))
}

fn masked(json: Json<'_>) -> Cow<'_, str> {
    match json.kind() {
        Kind::Object => masked_object(json, &[]).into(),
        Kind::Array => format!("[{}]", json.items().into_iter().map(masked).collect::<Vec<_>>().join(",")).into(),
        Kind::String if may_hold_secret(json.text()) => {
            let text = json.as_str().unwrap_or_default();
            match SECRET_TEXT.replace_all(text.as_bytes(), format!("$1$2$3$4${{5}}{MASK}").as_bytes()) {
                Cow::Borrowed(_) => json.text().into(),
                Cow::Owned(bytes) => to_json(&String::from_utf8_lossy(&bytes)).into(),
            }
        }
        _ => json.text().into(),
    }
}

fn masked_object(object: Json, exempt: &[&str]) -> String {
    let fields = object.fields().into_iter().map(|(key, value)| {
        let value = match key.as_str().unwrap_or_default() {
            name if exempt.contains(&&*name) => value.text().into(),
            name if may_hold_secret(&name) && SECRET_NAME.is_match(name.as_bytes()) => to_json(MASK).into(),
            _ => masked(value),
        };
        format!("{}:{value}", key.text())
    });
    format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
}
