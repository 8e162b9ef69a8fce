//! The answers of `blame`.

use super::Line;
use super::format::{bytes, count, counted};
use super::style::{self, ACCENT, BOLD, DIM, PLAIN, WARNING};
use crate::ops::questions::{LastChanges, Steps};
use crate::questions::BlamedLine;
use crate::store::{MAIN, event};
use crate::timeline::{Entry, short_id};
use crate::value::{Kind, Pointer, Value};
use crate::workspace::Grade;

/// A list or object larger than this is shown by its length.
const LARGEST_SHOWN: usize = 200;
/// A value that is edited in place would have to be written out whole at every change.
const LARGEST_DESCRIBED: usize = 4096;

/// What a value was, in a few words.
pub fn in_short(pointer: &Pointer, value: Option<&Value>) -> String {
    match value.map(|value| super::format::without_noise(pointer, value)) {
        None => "(removed)".into(),
        Some(value) if value.size() > LARGEST_SHOWN && value.kind() == Kind::Array => {
            format!("[{}]", counted(value.items().len(), "item"))
        }
        Some(value) if value.size() > LARGEST_DESCRIBED && value.unparsed().is_none() => {
            format!("({})", bytes(value.size() as u64))
        }
        Some(value) if value.kind() == Kind::String => format!("\"{}\"", value.describe()),
        Some(value) => Some(value.describe()).filter(|text| !text.is_empty()).unwrap_or_else(|| "undefined".into()),
    }
}

pub(super) fn step(entry: &Entry) -> Line {
    let (sign, color) = style::of_event(&entry.event);
    Line::new(format!("#{}", entry.index + 1), ACCENT).and(format!(" {sign} "), color).and(&entry.summary, PLAIN)
}

/// Each change has [`in_short`] of its value.
pub fn history(pointer: &Pointer, changes: &LastChanges<String>, width: usize) -> Vec<Line> {
    let (shown, total) = (&changes.last, changes.total);
    let subject = if pointer.tokens().is_empty() { "The state".into() } else { pointer.to_string() };
    let mut lines = vec![Line::new(subject, BOLD).and(format!(" changed {}", counted(total, "time")), PLAIN)];
    if total > shown.len() {
        lines.push(Line::new(format!("  … {} earlier (--all shows them)", count(total - shown.len())), DIM));
    }
    let column = shown.iter().map(|(_, value)| Line::plain(value).width()).max().unwrap_or(0).min(width / 2);
    lines.extend(shown.iter().map(|(entry, value)| {
        Line::plain("  ").append(Line::plain(value).fit(column)).and("  ", PLAIN).append(step(entry))
    }));
    lines.extend(shown.last().map(|(entry, _)| Line::plain("Last changed by ").append(step(entry))));
    lines.into_iter().map(|line| line.cut(width)).collect()
}

pub fn blame(blamed: &[BlamedLine], steps: &Steps, width: usize) -> Vec<Line> {
    let writer = |line: &BlamedLine| match line.source_id.map(|id| &steps[&id]) {
        Some(source) if !line.is_by_person => {
            let is_brought = [event::ROLLBACK, event::SNAPSHOT].contains(&&*steps[&line.checkpoint_id].event);
            let way = if is_brought { "brought here by" } else { "before" };
            let carrier = Line::new(format!(", {way} #{}", line.index + 1), DIM);
            let place = match &line.source_session {
                Some(session) if *source.branch == *MAIN => format!("session {} ", short_id(session)),
                Some(session) => format!("session {} {} ", short_id(session), source.branch),
                None => format!("{} ", source.branch),
            };
            Line::new(place, ACCENT).append(step(source)).append(carrier)
        }
        _ => step(&steps[&line.checkpoint_id]),
    };
    let lines = if let [line] = blamed {
        let lead = match (line.is_from_start, line.is_by_person) {
            (true, _) if line.grade.is_some() => "Already there when the run first shows the file, ",
            (true, _) => "Already there in the first snapshot, ",
            _ if line.is_disputed => "Written by you, or by ",
            (false, true) => "Written by you, before ",
            _ if line.is_between_tools => "Written by you or another program, before ",
            (false, false) => "Written by ",
        };
        vec![Line::new(format!("{} │ ", line.line), DIM).and(&line.text, PLAIN), Line::plain(lead).append(writer(line))]
    } else {
        let digits = blamed.len().to_string().len();
        let row = |line: &BlamedLine| {
            let origin = match (line.is_from_start, line.is_by_person) {
                _ if line.is_first_shown_later() => Line::new(format!("there by #{}", line.index + 1), DIM),
                (true, _) => Line::new("from the start", DIM),
                _ if line.is_disputed => Line::plain("you, or ").append(writer(line)),
                (false, true) => Line::plain("you, before ").and(format!("#{}", line.index + 1), ACCENT),
                _ if line.is_between_tools => {
                    Line::plain("no tool, before ").and(format!("#{}", line.index + 1), ACCENT)
                }
                (false, false) => writer(line),
            };
            let bar = if line.grade == Some(Grade::Likely) { "~" } else { "│" };
            origin.fit(width / 3).and(format!(" {:>digits$} {bar} ", line.line), DIM).and(&line.text, PLAIN)
        };
        blamed.iter().map(row).collect()
    };
    let likely = blamed.iter().filter(|line| line.grade == Some(Grade::Likely)).count();
    let grade = blamed.iter().any(|line| line.grade.is_some()).then(|| match (likely, blamed.len()) {
        (0, _) => Line::new("Rebuilt from the transcript: exact", DIM),
        (likely, all) if likely == all => Line::new("Rebuilt from the transcript: likely", WARNING),
        _ => Line::new("Rebuilt from the transcript: exact, but likely where marked ~", WARNING),
    });
    lines.into_iter().chain(grade).map(|line| line.cut(width)).collect()
}
