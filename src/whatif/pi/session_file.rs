//! A checkpoint's conversation as a session file that pi can go on from.

use std::borrow::Cow;
use std::path::Path;

use crate::Result;
use crate::store::{CheckpointId, Reader};
use crate::time::Time;
use crate::value::{Json, Value, to_json};
use crate::workspace::scratch::Relocation;

/// Shorter ones only name the field that a provider sent the thinking in.
const SHORTEST_SIGNATURE: usize = 32;

/// In format 3, with every path moved and a final newline. `cwd` decides where pi's tools work.
pub(super) fn session_text(db: &Reader, end: CheckpointId, id: &str, cwd: &Path, paths: &Relocation) -> Result<String> {
    let steps = db.checkpoints(&db.lineage_of(end)?, 0..usize::MAX)?;
    let kept_from: Vec<_> = steps.iter().filter_map(|step| step.meta.kept_from).collect();
    let (now, paths) = (to_json(&Time::now()), paths.in_json());
    let (id, cwd) = (to_json(id), to_json(&cwd.to_string_lossy()));
    let mut text = format!(r#"{{"type":"session","version":3,"id":{id},"timestamp":{now},"cwd":{cwd}}}"#) + "\n";
    let entry_id = |index: usize| format!("\"{index:08x}\"");
    let messages = db.state(end)?.field("messages").unwrap_or_default();
    let messages = messages.items();
    let is_each_cut_known = kept_from.len() == messages.iter().filter(|it| has_role(it, "compactionSummary")).count();
    let mut kept_from = kept_from.into_iter().filter(|_| is_each_cut_known);
    for (index, message) in messages.iter().enumerate() {
        let stored = message.json();
        let moved = relocated(&stored, &paths)?;
        let message = Json::parse(&moved)?;
        let fields = |names: &[&str]| -> String {
            names.iter().filter_map(|name| Some(format!(",\"{name}\":{}", message.field(name)?.text()))).collect()
        };
        let (kind, body) = match message.field("role").and_then(Json::as_str).as_deref() {
            Some("compactionSummary") => {
                // A stream does not say what a compaction kept. The turn that it came in is a safe guess.
                let last_prompt = || messages[..index].iter().rposition(|earlier| has_role(earlier, "user"));
                let first_kept = entry_id(kept_from.next().or_else(last_prompt).unwrap_or(index));
                ("compaction", format!("{},\"firstKeptEntryId\":{first_kept}", fields(&["summary", "tokensBefore"])))
            }
            Some("branchSummary") => ("branch_summary", fields(&["summary", "fromId"])),
            Some("custom" | "hookMessage") => {
                ("custom_message", fields(&["customType", "content", "display", "details"]))
            }
            _ => ("message", format!(",\"message\":{moved}")),
        };
        let (id, parent) = (entry_id(index), index.checked_sub(1).map_or("null".into(), entry_id));
        // pi tells by these times which replies came after a compaction.
        let dated = |message: &Value| Time::from_millis(message.field("timestamp")?.as_f64()? as i64);
        let time = messages[..=index].iter().rev().take(3).find_map(dated).map_or(now.clone(), |time| to_json(&time));
        text += &format!(r#"{{"type":"{kind}","id":{id},"parentId":{parent},"timestamp":{time}{body}}}"#);
        text.push('\n');
    }
    Ok(text)
}

fn has_role(message: &Value, role: &str) -> bool {
    message.field("role").is_some_and(|own| own.as_str().is_some_and(|own| own == role))
}

/// A message with its paths moved. Signed thinking stays as it is: its provider refuses it once changed.
pub(super) fn relocated<'a>(message: &'a str, paths: &Relocation) -> Result<Cow<'a, str>> {
    let moved = paths.apply(message);
    if matches!(moved, Cow::Borrowed(_)) {
        return Ok(moved);
    }
    let is_signed =
        |block: &Json| block.field("thinkingSignature").is_some_and(|it| it.text().len() > SHORTEST_SIGNATURE);
    let blocks = Json::parse(message)?.field("content").map(Json::items).unwrap_or_default();
    let unmove = |moved: String, block: Json| moved.replacen(&*paths.apply(block.text()), block.text(), 1);
    Ok(blocks.into_iter().filter(is_signed).fold(moved.into_owned(), unmove).into())
}
