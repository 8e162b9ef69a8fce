//! Each tool's answer as text. Nothing recorded goes into one but through a [`Discretion`].

use std::fmt::Write;
use std::path::Path;

use super::page;
use super::tools::Arguments;
use crate::ops::files::{self, Comparison, DiffOptions};
use crate::ops::search::{Match, Options};
use crate::ops::sessions::{self, Filter};
use crate::ops::summary::LogFilter;
use crate::ops::{self, Scope, for_model};
use crate::questions::{Discretion, SignalKind};
use crate::timeline::Timeline;
use crate::value::to_json;
use crate::view::format::{counted, local_minute};
use crate::view::{self, Line};
use crate::workspace::Grade;
use crate::{Result, bail};

/// Wide enough that no view cuts what it shows.
const WIDTH: usize = 400;
const HITS_A_PAGE: usize = 20;

/// A question about one branch of one session.
struct Asked<'a> {
    scope: Scope,
    /// At its end.
    timeline: Timeline,
    discretion: Discretion,
    arguments: &'a Arguments,
}

pub(super) fn answer(scope: &Scope, tool: &str, arguments: &Arguments) -> Result<String> {
    let page = arguments.page.map_or(1, usize::from);
    let session = arguments.session.clone().or(scope.session.clone());
    let scope = Scope { cwd: scope.project.root.clone(), session, ..scope.clone() };
    match tool {
        "sessions" => page::of(&list(&scope, arguments)?, page),
        "search" => search(&scope, arguments, page),
        _ => page::of(&Asked::new(scope, arguments)?.answer(tool)?, page),
    }
}

fn joined(lines: Vec<Line>) -> String {
    lines.iter().map(|line| line.render(false) + "\n").collect()
}

fn list(scope: &Scope, Arguments { file, since, .. }: &Arguments) -> Result<String> {
    let listed = sessions::list(scope, &Filter { file: file.clone(), since: *since, all_projects: false })?;
    let text =
        if listed.is_empty() { "No session matches".into() } else { joined(view::listing::sessions(&listed, WIDTH)) };
    Ok(Discretion::in_project(&scope.project.root).previews(&text))
}

fn search(scope: &Scope, Arguments { text, regex, .. }: &Arguments, page: usize) -> Result<String> {
    let (offset, limit) = ((page - 1).saturating_mul(HITS_A_PAGE), Some(HITS_A_PAGE));
    let options = Options { session_id: scope.named_session()?, offset, limit, ..Options::for_person(text, *regex) };
    let found = for_model::search(scope, text, &options)?;
    let mut lines = Vec::new();
    for group in found.matches.chunk_by(|a, b| a.hit.session_id == b.hit.session_id) {
        let Match { hit, timestamp, title, .. } = &group[0];
        let title = title.as_deref().unwrap_or_default();
        lines.push(format!("Session {}  {}  {title}", hit.session_id, local_minute(*timestamp)));
        for Match { hit, step, is_on_active_branch, .. } in group {
            let branch = if *is_on_active_branch { String::new() } else { format!(" of branch {}", hit.branch) };
            let file = hit.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
            lines.extend([
                format!("  #{}{branch} {}", hit.index + 1, step.summary),
                format!("      {file}{}", hit.excerpt),
            ]);
        }
    }
    let text = joined(lines.iter().map(|line| Line::plain(line).cut(WIDTH)).collect());
    Ok(match (lines.is_empty(), found.has_more) {
        (true, _) => {
            let place = if page > 1 { " on that page" } else { "" };
            format!("Nothing was found{place} in {}.", counted(found.sessions, "session"))
        }
        (_, true) => format!("{}\nThere is more. Ask for page {} to go on.", page::as_data(&text), page + 1),
        (_, false) => page::as_data(&text),
    })
}

impl<'a> Asked<'a> {
    fn new(mut scope: Scope, arguments: &'a Arguments) -> Result<Self> {
        scope.session = scope.session.take().map_or_else(|| sessions::latest(&scope), |named| Ok(Some(named)))?;
        let mut timeline = scope.timeline()?;
        timeline.switch_branch(&arguments.branch.clone().unwrap_or_else(|| timeline.branch().into()))?;
        let discretion = Discretion::in_project(&scope.project.root).about(&timeline.store, timeline.lineage())?;
        Ok(Self { scope, timeline, discretion, arguments })
    }

    fn answer(&self, tool: &str) -> Result<String> {
        let (session, branch) = (self.timeline.session(), self.timeline.branch());
        let body = match tool {
            "summary" => self.summary(),
            "log" => self.log(),
            "step" => for_model::step(&self.at(&self.arguments.step)?, &self.discretion),
            "diff" => self.diff(),
            "blame" => self.blame(),
            _ => self.file(),
        };
        let heading = format!("Session {session}, branch {branch}, {} steps", self.timeline.len());
        Ok(format!("{}\n\n{}", self.discretion.text(&heading), body?))
    }

    /// The discretion knows this branch alone.
    fn at(&self, step: &Option<String>) -> Result<Timeline> {
        let there = step.as_ref().map_or_else(|| Ok(self.timeline.clone()), |step| self.timeline.locate(step))?;
        if !self.timeline.lineage().contains(there.current_id()?) {
            bail!(InvalidArgument, "That step is on another branch", hint = "Give its session, branch and number");
        }
        Ok(there)
    }

    fn path(&self) -> Result<&Path> {
        let path = self.arguments.path.as_deref().unwrap_or(Path::new(""));
        if self.discretion.hides(path) {
            bail!(UnsafePath, "{} is an ignored file, and those are not served", path.display());
        }
        Ok(path)
    }

    fn summary(&self) -> Result<String> {
        let mut summary = ops::summary::summary(&self.scope, &self.timeline)?;
        // The others speak of files by name alone.
        for signal in
            summary.signals.iter_mut().filter(|it| !matches!(it.kind, SignalKind::Unverified | SignalKind::Churn))
        {
            if let Some(note) = [signal.from, signal.to].into_iter().find_map(|step| self.discretion.withheld(step)) {
                (signal.text, signal.command) =
                    (note, format!("{} show {}", self.scope.command(self.timeline.session()), signal.to + 1));
            }
        }
        Ok(self.discretion.previews(&joined(view::summary::summary(&summary, view::summary::Limits::NONE, WIDTH))))
    }

    fn log(&self) -> Result<String> {
        let Arguments { prompts, errors, file, tool, .. } = self.arguments;
        let filter = LogFilter { prompts: *prompts, errors: *errors, file: file.clone(), tool: tool.clone() };
        let mut entries = ops::summary::log(&self.scope, &self.timeline, &filter)?;
        entries.iter_mut().for_each(|entry| entry.summary = self.discretion.summary(entry));
        Ok(if entries.is_empty() {
            "No step matches".into()
        } else {
            joined(view::timeline::list(&self.timeline, &entries, WIDTH))
        })
    }

    fn diff(&self) -> Result<String> {
        let Arguments { from, to, path, .. } = self.arguments;
        let id = |step| self.at(step)?.current_id();
        let (from, to) = match (from, to) {
            (Some(_), None) => (id(from)?.into(), None),
            (Some(_), _) => (id(from)?.into(), Some(id(to)?)),
            (None, _) => {
                let first = ops::summary::whole_run(&self.timeline)?.and_then(|whole| whole.from);
                (first.unwrap_or(self.timeline.id_at(0)?.into()), Some(id(to)?))
            }
        };
        let options = DiffOptions { paths: path.clone().map(|path| vec![path]) };
        let comparison = Comparison { from: Some(from), to: to.map(String::from), options };
        let (parts, _) = comparison.each_file(&self.scope, |mut file| {
            if self.discretion.hides(file.change.path.as_str().as_ref()) {
                return format!("{} is ignored, so its change is not served\n", file.change.path);
            }
            if let Some(sides) = file.texts().map(|sides| sides.map(|side| self.discretion.file(&side))) {
                [file.before, file.after] = sides.map(String::into_bytes);
            }
            joined(view::files::diff(&file, usize::MAX))
        })?;
        Ok(if parts.is_empty() { "No file changed".into() } else { self.discretion.file(&parts.join("\n")) })
    }

    fn blame(&self) -> Result<String> {
        let there = self.at(&self.arguments.step)?;
        let (mut lines, steps) = ops::questions::blame(&there, self.path()?, None)?;
        self.discretion.lines(lines.iter_mut().map(|line| &mut line.text).collect());
        let total = lines.len();
        lines.retain(|line| self.arguments.line.is_none_or(|wanted| line.line == wanted));
        if let Some(line) = self.arguments.line
            && lines.is_empty()
        {
            bail!(NotFound, "There is no line {line}. The file has {total}");
        }
        let mut text = String::new();
        for run in lines.chunk_by(|a, b| a.has_writer_of(b)) {
            let entry = &steps[&run[0].checkpoint_id];
            let writer = match run[0].source_session.as_ref().zip(run[0].source_id) {
                Some((session, id)) => {
                    format!("session {session} #{} {}", id.index() + 1, self.discretion.summary(&steps[&id]))
                }
                None => format!("#{} {}", entry.index + 1, self.discretion.summary(entry)),
            };
            _ = match (run[0].is_from_start, run[0].is_by_person) {
                _ if run[0].is_first_shown_later() => writeln!(text, "There by #{}:", entry.index + 1),
                (true, _) => writeln!(text, "There from the start:"),
                _ if run[0].is_disputed => writeln!(text, "By the person, or by {writer}:"),
                (_, true) => writeln!(text, "By the person, before #{}:", entry.index + 1),
                _ if run[0].is_between_tools => writeln!(text, "By no tool, before #{}:", entry.index + 1),
                _ => writeln!(text, "By {writer}:"),
            };
            for line in run {
                let doubt = if line.grade == Some(Grade::Likely) { "  (likely)" } else { "" };
                _ = writeln!(text, "{:>6}  {}{doubt}", line.line, line.text);
            }
        }
        Ok(text)
    }

    fn file(&self) -> Result<String> {
        let id = self.at(&self.arguments.step)?.current_id()?;
        let file = files::cat(&self.scope, &id.to_string(), self.path()?)?;
        let content = if file.bytes.contains(&0) {
            format!("(binary, {} bytes)", file.bytes.len())
        } else {
            self.discretion.file(&String::from_utf8_lossy(&file.bytes))
        };
        Ok(format!("At step {} ({}):\n{content}", id.index() + 1, to_json(&file.grade).trim_matches('"')))
    }
}
