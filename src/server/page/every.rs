//! All that a page with no server behind it can be asked. web/api.ts makes the same keys.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Viewer;
use super::conversation::PAGE_MESSAGES;
use super::run::PAGE_ROWS;
use crate::Result;
use crate::conversation::message_list;
use crate::ops::show;
use crate::store::MAIN;
use crate::value::{from_json, to_json};
use crate::whatif::ORIGINAL;

/// Beyond this many scenarios, each is compared only with the original.
const MOST_PAIRED: usize = 6;

struct Asker<'a> {
    viewer: &'a Viewer,
    keep: &'a mut dyn FnMut(String, String),
}

impl Viewer {
    /// Gives `keep` the key and the JSON of each answer, for every session in the store. `first` is the one to open.
    pub fn every_answer(&self, first: &str, keep: &mut dyn FnMut(String, String)) -> Result<()> {
        keep(key("start", json!({})), to_json(&self.start(super::run::Wanted { session: Some(first.into()) })?));
        let mut asker = Asker { viewer: self, keep };
        asker.ask("sessions", Self::sessions, json!({}))?;
        self.store().read(|db| db.sessions())?.iter().try_for_each(|session| asker.session(&session.session_id))
    }
}

impl Asker<'_> {
    fn ask<Given: DeserializeOwned, Answer: Serialize>(
        &mut self,
        name: &str,
        call: fn(&Viewer, Given) -> Result<Answer>,
        values: Value,
    ) -> Result<Answer> {
        let answer = call(self.viewer, from_json(&values.to_string())?)?;
        (self.keep)(key(name, values), to_json(&answer));
        Ok(answer)
    }

    fn session(&mut self, session: &str) -> Result<()> {
        self.ask("start", Viewer::start, json!({ "session": session }))?;
        let run = self.ask("run", Viewer::run, json!({ "session": session, "branch": MAIN }))?;
        for branch in &run.branches {
            self.branch(session, &branch.name, branch.end)?;
            // A step that it shares is kept under the branch that saved it.
            (branch.start..branch.end).try_for_each(|step| self.step(session, &branch.name, step))?;
        }
        let finished = run.scenarios.iter().filter(|scenario| scenario.is_finished).map(|scenario| &*scenario.name);
        let names = Vec::from_iter([ORIGINAL].into_iter().chain(finished));
        let firsts = if names.len() > MOST_PAIRED { &names[..1] } else { &names };
        for (a, b) in firsts.iter().flat_map(|a| names.iter().map(move |b| (a, b))).filter(|(a, b)| a != b) {
            for file in self.ask("comparison", Viewer::comparison, json!({ "session": session, "a": a, "b": b }))?.files
            {
                let values = json!({ "session": session, "a": a, "b": b, "path": file.path });
                self.ask("compared-file", Viewer::compared_file, values)?;
            }
        }
        Ok(())
    }

    fn branch(&mut self, session: &str, branch: &str, total: usize) -> Result<()> {
        let whole = json!({ "session": session, "branch": branch });
        if branch != MAIN {
            self.ask("run", Viewer::run, whole.clone())?;
        }
        self.ask("chart", Viewer::chart, whole.clone())?;
        for file in self.ask("summary", Viewer::summary, whole)?.files {
            let values = json!({ "session": session, "branch": branch, "path": file.path });
            self.ask("changed-file", Viewer::changed_file, values)?;
        }
        for page in 0..total.div_ceil(PAGE_ROWS) {
            self.ask("rows", Viewer::rows, json!({ "session": session, "branch": branch, "page": page }))?;
        }
        let timeline = self.viewer.timeline(session, branch)?;
        let messages = message_list(&timeline.state(timeline.current_id()?)?).items().len();
        for page in 0..messages.div_ceil(PAGE_MESSAGES) {
            let values = json!({ "session": session, "branch": branch, "step": total, "page": page });
            let messages = self.ask("earlier", Viewer::earlier, values)?;
            for message in messages.iter().filter(|message| message.is_cut || message.has_images) {
                let (index, part) = (message.index, message.part);
                let values =
                    json!({ "session": session, "branch": branch, "step": total, "index": index, "part": part });
                self.ask("message", Viewer::message, values)?;
            }
        }
        Ok(())
    }

    fn step(&mut self, session: &str, branch: &str, step: usize) -> Result<()> {
        let at = json!({ "session": session, "branch": branch, "step": step });
        self.ask("readings", Viewer::readings, at.clone())?;
        self.ask("step", Viewer::step, at)?;
        for tab in ["conversation", "state", "files"] {
            self.ask("step", Viewer::step, json!({ "session": session, "branch": branch, "step": step, "tab": tab }))?;
        }
        let changed = show::changed_files(&self.viewer.timeline_at(session, branch, step)?)?;
        for path in changed.iter().take(super::files::MOST_FILES).map(|change| &change.path) {
            let values = json!({ "session": session, "branch": branch, "step": step, "path": path, "blame": false });
            self.ask("file", Viewer::file, values)?;
        }
        Ok(())
    }
}

/// The name, and the values in the order of their names. A message is kept only as it is at the end of its branch.
fn key(name: &str, mut values: Value) -> String {
    if let (Some(values), "earlier" | "message") = (values.as_object_mut(), name) {
        values.remove("step");
    }
    values.sort_all_objects();
    format!("{name}{values}")
}
