//! A value as an indented outline, with text shown as text rather than as an escaped literal.

use crate::value::{Kind, Value};

/// A list or object up to this size stays on one line.
const INLINE_BYTES: usize = 72;
const DEEPEST: usize = 32;

/// At most `limit` lines, and whether there was more.
pub(super) fn outline(value: &Value, limit: usize) -> (Vec<String>, bool) {
    let mut writer = Outliner { lines: Vec::new(), limit };
    writer.value(String::new(), 0, value);
    let is_cut = writer.lines.len() > limit;
    writer.lines.truncate(limit);
    (writer.lines, is_cut)
}

/// The value on one line, if it is short or has no parts.
pub(super) fn inline(value: &Value) -> Option<String> {
    match value.kind() {
        Kind::String if value.as_str()?.contains('\n') => None,
        _ if value.tag().is_some() && value.is_nullish() => Some("undefined".into()),
        Kind::Array | Kind::Object if value.size() > INLINE_BYTES => None,
        _ => Some(value.plain_json().into_owned()),
    }
}

struct Outliner {
    lines: Vec<String>,
    limit: usize,
}

impl Outliner {
    /// `lead` is the indentation and the key or dash. `depth` is that of the value's parts.
    fn value(&mut self, lead: String, depth: usize, value: &Value) {
        if let Some(text) = inline(value).or_else(|| (depth > DEEPEST).then(|| value.describe())) {
            return self.lines.push(format!("{lead}{text}"));
        }
        if let Some((_, payload)) = value.tag() {
            return self.value(lead, depth, &payload);
        }
        self.lines.extend((!lead.is_empty()).then(|| lead.trim_end().into()));
        let indent = "  ".repeat(depth);
        let room = self.limit.saturating_add(1).saturating_sub(self.lines.len());
        self.lines
            .extend(value.as_str().unwrap_or_default().lines().take(room).map(|line| format!("{indent}│ {line}")));
        let (items, fields) = (value.items(), value.fields());
        let items = items.iter().map(|item| ("-".into(), item));
        for (label, part) in items.chain(fields.iter().map(|field| (format!("{}:", field.key.name()), &field.value))) {
            if self.lines.len() > self.limit {
                return;
            }
            self.value(format!("{indent}{label} "), depth + 1, part);
        }
    }
}
