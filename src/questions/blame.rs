//! The step that wrote each line of a file.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use ts_rs::TS;

use super::authors::{Lookback, is_by_person};
use super::manifests::values_in;
use crate::rebuild::{self, History};
use crate::record::Source;
use crate::store::{Checkpoint, CheckpointId, Lineage, Reader, Store};
use crate::workspace::{
    ChangeKind, Entry, FileChange, Files, Grade, Held, PastRewrite, RelativePath, changes_between, likest, rewrites_on,
    text,
};
use crate::{Result, bail, error};

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct BlamedLine {
    /// From 1.
    pub line: usize,
    pub text: String,
    pub checkpoint_id: CheckpointId,
    pub index: usize,
    /// The line was already there in the first snapshot, so that step may not have written it.
    pub is_from_start: bool,
    /// The person wrote it, before the prompt, snapshot or restore that this checkpoint is.
    pub is_by_person: bool,
    /// It came during a turn, and no tool can have written it: the person has, or another program.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<_>", optional)]
    pub is_between_tools: bool,
    /// The file was rebuilt, and the run does not tell whether that step's command wrote the line or the person did.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<_>", optional)]
    pub is_disputed: bool,
    /// The step of another branch or session that wrote it, where this checkpoint only brought it here.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub source_id: Option<CheckpointId>,
    /// That step's session, if it is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub source_session: Option<Arc<str>>,
    /// Where the file was rebuilt: the worst grade among the versions that the answer rests on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub grade: Option<Grade>,
}

/// A file, with the writers of its lines as far as its own run tells.
pub(super) struct Blamed {
    pub path: RelativePath,
    pub content: Vec<u8>,
    pub lines: Vec<BlamedLine>,
}

struct Version {
    moment: Moment,
    entry: Option<Entry>,
    /// When it began, and when it ended.
    grades: [Grade; 2],
}

#[derive(Clone, Copy)]
enum Moment {
    After(CheckpointId),
    /// What a restore or revert found, with the last step that the files stem from.
    Before(CheckpointId, Option<CheckpointId>),
}

impl BlamedLine {
    /// Whether it has no writer only because the rebuilt steps before its own do not show the file.
    pub fn is_first_shown_later(&self) -> bool {
        self.is_from_start && self.grade.is_some() && self.index > 0
    }

    pub fn has_writer_of(&self, other: &Self) -> bool {
        let writer = |it: &Self| (it.checkpoint_id, it.source_id, it.is_by_person, it.is_disputed);
        writer(self) == writer(other)
    }
}

impl Moment {
    fn step(self) -> CheckpointId {
        let (Self::After(step) | Self::Before(step, _)) = self;
        step
    }
}

/// Lines whose writer is sought on one line of steps.
struct Trail<'a> {
    path: RelativePath,
    versions: Vec<Version>,
    /// Each with its place in the last version.
    lines: Vec<(usize, &'a mut BlamedLine)>,
    /// The step that brought them to the line that was asked about, from this one.
    carrier: Option<CheckpointId>,
    end: Moment,
}

struct Search<'a> {
    store: &'a Store,
    history: Option<&'a History>,
    db: &'a Reader<'a>,
    asked: &'a Lineage,
    files: &'a Files,
    /// Of the file that was asked about.
    grade: Grade,
}

/// The file's lines as of that checkpoint, or only line `only`. `path` is absolute or from the workspace.
pub fn blame_file(store: &Store, id: CheckpointId, path: &Path, only: Option<usize>) -> Result<Vec<BlamedLine>> {
    let mut blamed = Blamed::of(store, id, path, only)?;
    blamed.credit_other_runs(store, id)?;
    Ok(blamed.lines)
}

impl Blamed {
    pub fn of(store: &Store, id: CheckpointId, path: &Path, only: Option<usize>) -> Result<Self> {
        let (mut files, mut history) = (rebuild::required_at(store, id)?, History::up_to(store, id)?);
        let number = id.index() + 1;
        let missing =
            |path: &dyn Display| error!(NotFound, "{path} is not a file in the snapshot of checkpoint #{number}");
        let path = &RelativePath::inside(&files.workspace(store), path)?.ok_or_else(|| missing(&path.display()))?;
        if files.past().is_some_and(|past| !past.paths.contains_key(path)) {
            files = rebuild::whole(store, &store.read(|db| db.checkpoint(id))?, files)?;
        }
        // A line that a command may have written names that command.
        let held = |history: &History| history.past().spans(path, id.index()).last().map(|span| span.entry.clone());
        if let Some(own) = &history
            && let rival = own.suspecting(|other| other == path)
            && held(&rival) == held(own)
        {
            history = Some(rival);
        }
        let grade = files.grade(path);
        if grade == Grade::Unknown {
            return Err(rebuild::unknown(id, path));
        }
        let (asked, files) = (&store.read(|db| db.lineage_of(id))?, &files);
        let (versions, content, mut blamed) = store.read(|db| {
            let search = Search { store, history: history.as_ref(), db, asked, files, grade };
            let mut versions = search.versions(path, Moment::After(id), history.as_ref())?;
            if versions.is_empty() && grade == Grade::Likely {
                let moment = Moment::After(search.asked.id_at(0).unwrap_or(id));
                versions.push(Version { moment, entry: files.tree.get(path)?, grades: [grade; 2] });
            }
            let Some(content) = search.content(versions.last())? else {
                let Some(step) = search.remover(path, &versions)? else { return Err(missing(path)) };
                let hint =
                    format!("It was removed or renamed at #{}, and `cat` gives it as it was before", step.index() + 1);
                return Err(missing(path).with_hint(hint));
            };
            if content.contains(&0) {
                bail!(InvalidArgument, "{path} is a binary file, which has no lines");
            }
            let (first, all) = (&versions[0], lines(&content));
            if let Some(line) = only.filter(|line| !(1..=all.len()).contains(line)) {
                bail!(NotFound, "{path} has no line {line}: it has {} at checkpoint #{number}", all.len());
            }
            let unblamed = |line: usize| BlamedLine {
                line,
                text: String::from_utf8_lossy(all[line - 1]).trim_end_matches('\r').into(),
                checkpoint_id: first.moment.step(),
                index: first.moment.step().index(),
                is_from_start: true,
                is_by_person: false,
                is_between_tools: false,
                is_disputed: false,
                source_id: None,
                source_session: None,
                grade: search.worst(first.grades),
            };
            let blamed = Vec::from_iter(only.map_or(1..=all.len(), |line| line..=line).map(unblamed));
            Ok((versions, content, blamed))
        })?;
        let lines = blamed.iter_mut().map(|blamed| (blamed.line - 1, blamed)).collect();
        let mut trails = vec![Trail { path: path.clone(), versions, lines, carrier: None, end: Moment::After(id) }];
        while let Some(mut trail) = trails.pop() {
            let step = trail.end.step();
            let other = if asked.contains(step) { None } else { History::up_to(store, step)? };
            store.read(|db| {
                let search = Search { store, history: other.as_ref().or(history.as_ref()), db, asked, files, grade };
                if other.is_some() {
                    trail.versions = search.versions(&trail.path, trail.end, other.as_ref())?;
                }
                search.follow(trail, &mut trails)
            })?;
        }
        Ok(Self { path: path.clone(), content, lines: blamed })
    }
}

impl Search<'_> {
    /// Goes back in time until each line has its writer, or has gone to a new trail.
    fn follow<'a>(&self, trail: Trail<'a>, trails: &mut Vec<Trail<'a>>) -> Result<()> {
        let Trail { path, versions, mut lines, carrier, .. } = trail;
        let origins = origins(&versions);
        let Some(mut place) = origins.last().copied() else { return Ok(()) };
        let mut content = self.content(versions.last())?.unwrap_or_default();
        let mut lookback = Lookback::default();
        while place > 0 && !lines.is_empty() {
            let (version, previous) = (&versions[place], &versions[place - 1]);
            let older = self.content(Some(previous))?.unwrap_or_default();
            let mut new = take_new(&mut lines, &older, &content);
            let writer = self.db.checkpoint(version.moment.step())?;
            let is_own = carrier.is_none() || self.asked.shares_step(&self.db.lineage_of(writer.id)?, writer.index);
            let step = if is_own { self.asked.id_at(writer.index) } else { carrier }.unwrap_or(writer.id);
            // Another line may have been deleted since.
            if !new.is_empty()
                && let Some((path, source)) = self.source(&path, [previous, version], &writer)?
                && let Ok(versions) = self.versions(&path, source, self.history.filter(|it| it.holds(source.step())))
                && let Some(theirs) = self.content(versions.last())?
            {
                let mut lines = new;
                new = take_new(&mut lines, &theirs, &content);
                trails.extend((!lines.is_empty()).then_some(Trail {
                    path,
                    versions,
                    lines,
                    carrier: Some(step),
                    end: source,
                }));
            }
            let is_own_edit = matches!(version.moment, Moment::Before(..)) || is_by_person(self.db, &writer)?;
            let is_from_no_tool =
                !new.is_empty() && !is_own_edit && self.is_by_no_tool(&writer, &path, &mut lookback)?;
            let is_of_other_session = !is_own && self.db.checkpoint(step)?.session_id != writer.session_id;
            let history = self.history.filter(|it| is_own || it.has_step(writer.id));
            let is_disputed = history.is_some_and(|it| it.past().may_be_own_at(&path, writer.index));
            for (_, blamed) in new {
                blamed.is_disputed = is_disputed;
                (blamed.checkpoint_id, blamed.index) = (step, step.index());
                (blamed.is_from_start, blamed.is_by_person) = (false, is_own_edit);
                blamed.is_between_tools = is_from_no_tool;
                blamed.source_id = (!is_own).then_some(writer.id);
                blamed.source_session = is_of_other_session.then(|| writer.session_id.clone());
                blamed.grade = self.worst([previous.grades[1], version.grades[0]]);
            }
            (content, place) = (older, origins[place - 1]);
        }
        // Another line that first shows the file after the two have parted.
        let first = versions[0].moment;
        if let Some(carrier) = carrier
            && !self.asked.shares_step(&self.db.lineage_of(first.step())?, first.step().index())
        {
            for (_, blamed) in lines {
                (blamed.checkpoint_id, blamed.index, blamed.is_from_start) = (carrier, carrier.index(), false);
                blamed.is_by_person = matches!(first, Moment::Before(..));
                blamed.grade = self.worst([Grade::Likely; 2]);
            }
        } else if let Some(past) = self.history.map(History::past).filter(|_| first.step().index() == 0)
            && let Some(prompt) = past.undated.get(&path)
        {
            // The run has it from its start, but only the turn that first shows it is sure.
            let committed = rebuild::committed_at_start(&self.files.workspace(self.store), past, &path);
            let step = self.asked.id_at(*prompt).or(self.asked.head()).unwrap_or(first.step());
            for (_, blamed) in take_new(&mut lines, &committed, &content) {
                (blamed.checkpoint_id, blamed.index) = (step, step.index());
                (blamed.is_from_start, blamed.is_by_person) = (false, true);
            }
        }
        Ok(())
    }

    fn is_by_no_tool(&self, step: &Checkpoint, path: &RelativePath, lookback: &mut Lookback) -> Result<bool> {
        if Source::of(self.db, &step.session_id)?.is_none() {
            return Ok(false);
        }
        let past = self.history.filter(|it| it.has_step(step.id)).map(History::past);
        lookback.is_by_no_tool((self.store, self.db), step.id, path.as_str(), past)
    }

    /// Where a version's new lines may have been written: on another line of steps, or under another name.
    fn source(
        &self,
        path: &RelativePath,
        [previous, version]: [&Version; 2],
        writer: &Checkpoint,
    ) -> Result<Option<(RelativePath, Moment)>> {
        let target = writer.meta.target();
        if previous.entry.is_none()
            && let Some(entry) = &version.entry
            && let Some(former) = former_name(self.db, (path, entry), &self.made_in_place(version, writer)?)?
        {
            return Ok(writer.parent_id.map(|parent| (former, Moment::After(parent))));
        }
        let moment = match (version.moment, target) {
            (Moment::Before(_, left), _) => left.map(Moment::After),
            (_, Some(target)) => Some(match PastRewrite::undone_by(self.db, target)? {
                Some(undone) => Moment::Before(undone.step, undone.left),
                None => Moment::After(target),
            }),
            _ => None,
        };
        let line = self.db.lineage_of(writer.id)?;
        let Some(moment) = moment.filter(|moment| !line.contains(moment.step())) else { return Ok(None) };
        Ok(Some((self.name_at(moment.step(), (path, version), writer)?, moment)))
    }

    /// The changes that led to that version, unless the step brought them from another.
    fn made_in_place(&self, version: &Version, writer: &Checkpoint) -> Result<Vec<FileChange>> {
        let rebuilt = |step| self.history.filter(|it| it.holds(step)).and_then(|it| it.at(step.index()));
        if let Some((before, after)) = writer.parent_id.and_then(rebuilt).zip(rebuilt(writer.id)) {
            return FileChange::between(Some(&before), Some(&after));
        }
        let after = match version.moment {
            Moment::Before(step, _) => {
                let rewrites = rewrites_on(self.db, &self.db.lineage_of(step)?)?;
                rewrites.iter().find(|rewrite| rewrite.step == step).map(|rewrite| rewrite.before)
            }
            Moment::After(_) => writer.files.filter(|_| writer.meta.target().is_none()),
        };
        let before = writer.parent_id.map(|parent| self.db.checkpoint(parent)).transpose()?.and_then(|it| it.files);
        before.zip(after).map_or(Ok(Vec::new()), |(before, after)| changes_between(self.db, before, after))
    }

    /// What the file is called at the step that `writer` brought lines from. A merge follows it to its new name.
    fn name_at(
        &self,
        source: CheckpointId,
        (path, version): (&RelativePath, &Version),
        writer: &Checkpoint,
    ) -> Result<RelativePath> {
        let (theirs, own) = (Files::at(self.db, source)?, Files::at(self.db, writer.id)?);
        let (Some(theirs), Some(own), Some(entry)) = (theirs.filter(|it| !it.tree.has(path)), own, &version.entry)
        else {
            return Ok(path.clone());
        };
        let changes = FileChange::between(Some(&theirs), Some(&own))?;
        Ok(former_name(self.db, (path, entry), &changes)?.unwrap_or_else(|| path.clone()))
    }

    /// The step at which a file that is gone went.
    fn remover(&self, path: &RelativePath, versions: &[Version]) -> Result<Option<CheckpointId>> {
        let [.., _, Version { moment, entry: None, .. }] = versions else { return Ok(None) };
        let Some(files) = Files::at(self.db, moment.step())? else { return Ok(None) };
        Ok((files.held(path)? == Held::Nothing).then(|| moment.step()))
    }

    fn content(&self, version: Option<&Version>) -> Result<Option<Vec<u8>>> {
        version.and_then(|version| version.entry.as_ref()).map_or(Ok(None), |entry| entry.content(self.db))
    }

    fn worst(&self, [a, b]: [Grade; 2]) -> Option<Grade> {
        Some(self.grade.max(a).max(b)).filter(|grade| *grade != Grade::Recorded)
    }

    /// The first checkpoint that saw the path, then each one that changed what is there.
    fn versions(&self, path: &RelativePath, end: Moment, history: Option<&History>) -> Result<Vec<Version>> {
        let (db, lineage) = (self.db, self.db.lineage_of(end.step())?);
        let rewrites = rewrites_on(db, &lineage)?;
        let mut snapshots = Vec::new();
        for (step, files) in db.snapshots(&lineage)? {
            let rewrite = rewrites.iter().find(|rewrite| rewrite.step == step);
            snapshots.extend(rewrite.map(|rewrite| (rewrite.before, Moment::Before(step, rewrite.left))));
            snapshots.push((files, Moment::After(step)));
        }
        if let Moment::Before(..) = end {
            snapshots.pop();
        }
        let mut entries = HashMap::new();
        for pointer in self.files.pointers_to(path) {
            for (snapshot, value) in values_in(db, snapshots.iter().map(|(snapshot, _)| *snapshot).collect(), &pointer)?
            {
                let known: &mut Option<Entry> = entries.entry(snapshot).or_default();
                *known = known.take().or_else(|| value?.read().ok());
            }
        }
        let (mut versions, mut previous) = (Vec::new(), None);
        for (snapshot, moment) in snapshots {
            let version =
                |entry: &Option<Entry>| Version { moment, entry: entry.clone(), grades: [Grade::Recorded; 2] };
            let entry = &entries[&snapshot];
            if let Some(previous) = previous.replace(snapshot)
                && entry.is_some()
                && entries[&previous].is_none()
                && Files::load(db, previous)?.held(path)? != Held::Nothing
            {
                // It came into view here, which is not to say that it was written here.
                versions = vec![version(Files::load(db, snapshot)?.first_seen(path).unwrap_or(entry))];
            }
            versions.push(version(entry));
        }
        if let Some(past) = history.map(History::past) {
            for span in past.spans(path, end.step().index()).iter().filter(|span| past.is_unrecorded(span.from)) {
                let Some(moment) = lineage.id_at(span.from).map(Moment::After) else { continue };
                versions.push(Version { moment, entry: span.entry.clone(), grades: [span.grade; 2] });
            }
            versions.sort_by_key(|version| version.moment.step().index());
            // The steps before its first snapshot may have written any of it.
            if let Some(first) = versions.first_mut().filter(|it| it.moment.step().index() > 0 && past.is_unrecorded(0))
            {
                first.grades[0] = first.grades[0].max(Grade::Likely);
            }
            // Nothing is known of who wrote what it held when it came into view.
            versions.drain(..versions.iter().rposition(|it| it.grades[0] == Grade::Unknown).map_or(0, |at| at + 1));
        }
        versions.dedup_by(|later, earlier| {
            let is_same = later.entry == earlier.entry;
            if is_same && later.grades[1] != Grade::Recorded {
                earlier.grades[1] = later.grades[1];
            }
            is_same
        });
        Ok(versions)
    }
}

/// Which of the files that those changes delete has become that one.
fn former_name(db: &Reader, file: (&RelativePath, &Entry), changes: &[FileChange]) -> Result<Option<RelativePath>> {
    let deleted = changes.iter().filter(|it| it.change == ChangeKind::Deleted);
    Ok(likest(db, file, deleted.filter_map(|it| Some((&it.path, it.before.as_ref()?))))?.cloned())
}

/// Takes out the lines that `older` lacks, and gives the others their places in it.
fn take_new<T>(lines: &mut Vec<(usize, T)>, older: &[u8], newer: &[u8]) -> Vec<(usize, T)> {
    let places = earlier_places(older, newer);
    lines.extract_if(.., |(at, _)| places[*at].map(|earlier| *at = earlier).is_none()).collect()
}

/// For each version, the first one with its content: a file that comes back has the authors that it had then.
fn origins(versions: &[Version]) -> Vec<usize> {
    let mut firsts = HashMap::new();
    let origin = |(place, version): (usize, &Version)| match &version.entry {
        Some(Entry::File { hash, .. }) => *firsts.entry(*hash).or_insert(place),
        Some(Entry::Link { target }) => *firsts.entry(blake3::hash(target.as_bytes())).or_insert(place),
        _ => place,
    };
    versions.iter().enumerate().map(origin).collect()
}

/// Without their line ends, so that adding a line after an unfinished one does not claim that one too.
fn lines(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line)).collect()
}

/// For each line of `newer`, its place in `older`.
pub(super) fn earlier_places(older: &[u8], newer: &[u8]) -> Vec<Option<usize>> {
    let (older, newer) = (lines(older), lines(newer));
    let (mut places, mut next) = (Vec::with_capacity(newer.len()), 0);
    for hunk in text::hunks(&older, &newer) {
        places.extend((next..hunk.old.start).map(Some));
        places.resize(hunk.new.end, None);
        next = hunk.old.end;
    }
    places.extend((next..older.len()).map(Some));
    places
}
