//! What Claude Code calls a session, in lines outside its tree.

use super::line::Line;
use crate::value::{Json, text_of};

#[derive(Default)]
pub(super) struct Titles {
    /// By `/rename`.
    given: Option<String>,
    generated: Option<String>,
    /// Older versions write these about other sessions too, so each has the id of the line that it ends at, as JSON.
    summaries: Vec<(String, String)>,
}

impl Titles {
    pub fn hear(&mut self, line: &Line) {
        let text = |name| text_of(line.pick([name])[0]).filter(|text| !text.trim().is_empty());
        match &*line.kind {
            "custom-title" => self.given = text("customTitle"),
            "ai-title" => self.generated = text("aiTitle"),
            "summary" => {
                self.summaries.extend(line.pick(["leafUuid"])[0].map(|id| id.text().into()).zip(text("summary")))
            }
            _ => {}
        }
    }

    pub fn best(&self, has_line: impl Fn(Json) -> bool) -> Option<String> {
        let summary = self.summaries.iter().rfind(|(id, _)| has_line(Json::trusted(id))).map(|(_, summary)| summary);
        self.given.as_ref().or(self.generated.as_ref()).or(summary).cloned()
    }
}
