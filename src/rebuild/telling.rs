//! A branch's steps as evidence, with that of its subagents put in by time.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::chain::Suspicion;
use super::printed;
use super::shell::Ending;
use crate::Result;
use crate::agents::{Adapter, Answered, Evidence, Excerpt, Exhibits};
use crate::conversation::shell::only_looks;
use crate::conversation::{Message, Role, ToolKind, message_list};
use crate::record::Source;
use crate::store::{Checkpoint, CheckpointId, Lineage, MAIN, Reader};
use crate::time::Time;
use crate::value::Json;

/// Subagents, and the sessions that a fork's evidence is looked for in, are followed this far.
const DEEPEST: usize = 8;

pub(super) struct Telling {
    pub adapter: &'static dyn Adapter,
    pub exhibits: Exhibits,
    pub cwd: PathBuf,
    pub steps: Vec<Step>,
    /// For each step, the latest time up to it. A clock may have been set back.
    clock: Vec<Time>,
    /// The sessions of its subagents, each with its last step.
    pub subagents: Vec<(String, Option<CheckpointId>)>,
}

pub(super) struct Step {
    pub checkpoint: Checkpoint,
    pub told: Vec<Told>,
    /// For a result: the position of the reply that made the call.
    pub reply: Option<usize>,
    pub is_answer: bool,
    /// What a command that names git printed.
    pub git_output: String,
}

#[derive(Clone)]
pub(super) enum Told {
    /// Its paths are from that folder.
    Evidence {
        evidence: Evidence,
        cwd: PathBuf,
        ending: Ending,
    },
    Barrier(Suspicion),
}

/// What the command of the step `at` printed.
struct Print {
    at: usize,
    command: String,
    cwd: String,
    text: String,
}

impl Telling {
    /// Nothing unless it is an agent's conversation.
    pub fn of(db: &Reader, session: &str, lineage: &Lineage) -> Result<Option<Self>> {
        Self::within(db, session, lineage, &mut HashSet::from([session.into()]), DEEPEST)
    }

    fn within(
        db: &Reader,
        session: &str,
        lineage: &Lineage,
        seen: &mut HashSet<String>,
        depth: usize,
    ) -> Result<Option<Self>> {
        let Some((source, head)) = Source::of(db, session)?.zip(lineage.head()) else { return Ok(None) };
        let state = db.state(head)?;
        let cwd = state.field("cwd").and_then(|cwd| cwd.as_str().map(|cwd| PathBuf::from(&*cwd)));
        let (Some(adapter), Some(cwd), Some(_)) = (source.adapter(), cwd, state.field("messages")) else {
            return Ok(None);
        };
        let (mut steps, mut added, mut count) = (Vec::new(), Vec::new(), 0);
        db.replay(lineage, 0..usize::MAX, |step| {
            let list = message_list(step.state);
            let messages = list.items();
            added.push(messages.get(count..).and_then(<[_]>::last).cloned());
            count = messages.len();
            let checkpoint = step.checkpoint()?;
            steps.push(Step { checkpoint, told: Vec::new(), reply: None, is_answer: false, git_output: String::new() });
            Ok(())
        })?;
        let mut clock = steps.iter().map(|step| step.checkpoint.created_at).collect_vec();
        for at in 1..clock.len() {
            clock[at] = clock[at].max(clock[at - 1]);
        }
        let exhibits = exhibits_of(db, session)?;
        let mut telling = Self { adapter, exhibits, cwd, steps, clock, subagents: Vec::new() };
        let texts = added.iter().map(|message| message.as_ref().map(|message| message.json())).collect_vec();
        telling.hear(&texts.iter().map(|text| text.as_deref()).collect_vec());

        let links = telling.steps.iter().flat_map(|step| {
            step.checkpoint.meta.links().iter().map(|session| (session.clone(), step.checkpoint.index))
        });
        let mut delegated = Vec::new();
        for (session, heard_at) in links.into_group_map().into_iter().sorted() {
            if depth == 0 || !seen.insert(session.clone()) {
                continue;
            }
            let lineage = db.lineage(&session, MAIN)?;
            if let Some(subagent) = Self::within(db, &session, &lineage, seen, depth - 1)? {
                telling.subagents.extend(subagent.subagents);
                delegated.extend(subagent.steps.into_iter().map(|step| (step, heard_at.clone())));
            }
            telling.subagents.push((session, lineage.head()));
        }
        telling.take_in(delegated);
        Ok(Some(telling))
    }

    /// The first step that was not over before that time.
    pub fn step_at(&self, time: Time) -> Option<usize> {
        Some(self.clock.partition_point(|over| *over < time)).filter(|step| *step < self.steps.len())
    }

    pub fn time_of(&self, step: usize) -> Time {
        self.steps[step].checkpoint.created_at
    }

    /// The times of its first step and its last.
    pub fn span(&self) -> (Time, Time) {
        (self.time_of(0), self.time_of(self.steps.len() - 1))
    }

    /// `texts` has each step's message.
    fn hear(&mut self, texts: &[Option<&str>]) {
        let messages = Vec::from_iter(texts.iter().map(|text| Message::parse((*text)?)));
        // The calls without a result yet, and for each reply its results.
        let (mut open, mut batches) = (HashMap::new(), HashMap::<usize, Vec<(usize, ToolKind)>>::new());
        let mut cut_off = HashSet::new();
        let mut prints = Vec::new();
        for (at, (message, text)) in messages.iter().zip(texts).enumerate() {
            let Some((message, text)) = message.as_ref().zip(*text) else { continue };
            let step = &mut self.steps[at];
            match (message.role, message.result()) {
                (Role::ToolResult, Some(result)) => {
                    let Some((reply, call)) = open.remove(&result.call.id) else {
                        step.told.push(Told::Barrier(Suspicion::Any));
                        continue;
                    };
                    let answered =
                        Answered { call, result: &result, message: Json::trusted(text), exhibits: &self.exhibits };
                    let evidence = self.adapter.evidence(&answered).unwrap_or_else(|| answered.plain_evidence());
                    let output = call.command().map(|_| answered.output()).unwrap_or_default();
                    let ending = Ending::of(result.has_failed, &output);
                    let told = |evidence| Told::Evidence { evidence, cwd: self.cwd.clone(), ending: ending.clone() };
                    (step.told, step.reply) = (evidence.into_iter().map(told).collect(), Some(reply));
                    if let Some(command) = call.command() {
                        if command.contains("git") {
                            step.git_output = output;
                        }
                        if !result.has_failed
                            && let Some(text) = self.adapter.printed(&answered)
                        {
                            prints.push(Print { at, command, cwd: call.workdir().unwrap_or_default(), text });
                        }
                    }
                    batches.entry(reply).or_default().push((at, call.kind()));
                }
                (Role::Assistant, _) => {
                    for (_, (reply, _)) in open.extract_if(|_, (_, call)| call.kind() != ToolKind::Read) {
                        cut_off.insert(reply);
                        step.told.push(Told::Barrier(Suspicion::Any));
                    }
                    open.extend(message.calls().map(|call| (call.id.clone(), (at, call))));
                    step.is_answer = message.is_answer();
                }
                (Role::Shell, result) => {
                    let command =
                        Json::trusted(text).field("command").and_then(Json::as_str).unwrap_or_default().into();
                    let (evidence, ending) =
                        (Evidence::Ran { command, cwd: None }, Ending::of(result.is_some_and(|it| it.has_failed), ""));
                    step.told = vec![
                        Told::Barrier(Suspicion::Prompt),
                        Told::Evidence { evidence, cwd: self.cwd.clone(), ending },
                    ];
                }
                (Role::User, _) => step.told.push(Told::Barrier(Suspicion::Prompt)),
                _ => step.told.push(Told::Barrier(Suspicion::Any)),
            }
        }
        cut_off.extend(open.into_values().filter(|(_, call)| call.kind() != ToolKind::Read).map(|(reply, _)| reply));
        self.hear_prints(&prints);
        for (reply, results) in batches {
            if results.len() > 1 || cut_off.contains(&reply) {
                self.set_apart(&results, cut_off.contains(&reply));
            }
        }
    }

    /// A file that a command prints counts as read, unless the shell itself prints something before every command.
    fn hear_prints(&mut self, prints: &[Print]) {
        let has_greeting = !prints.iter().map(|print| &print.command).all_equal()
            && prints.iter().map(|print| print.text.lines().next()).all_equal();
        if has_greeting {
            return;
        }
        for Print { at, command, cwd, text } in prints {
            if let Some(evidence) = printed::shown(command, cwd.as_ref(), text) {
                self.steps[*at]
                    .told
                    .insert(0, Told::Evidence { evidence, cwd: self.cwd.clone(), ending: Ending::default() });
            }
        }
    }

    /// The calls of one reply may have run side by side, whatever the order of their results.
    fn set_apart(&mut self, results: &[(usize, ToolKind)], has_lost_call: bool) {
        let all = || results.iter().flat_map(|(at, _)| self.steps[*at].told.iter().map(move |told| (*at, told)));
        let has_barrier = has_lost_call || all().any(|(_, told)| told.is_barrier());
        let last_writes: HashMap<_, _> =
            all().filter(|(_, told)| told.is_change()).filter_map(|(at, told)| Some((told.path()?, at))).collect();
        let commands = results.iter().map(|(at, _)| self.steps[*at].commands()).join("\n");
        let is_named = |told: &Told| {
            told.path().is_some_and(|path| commands.contains(&*path.file_name().unwrap_or_default().to_string_lossy()))
        };
        for (at, kind) in results {
            let told = &mut self.steps[*at].told;
            let last_write = |told: &Told| last_writes.get(&told.path()?);
            let is_print = matches!(told.first(), Some(Told::Evidence { evidence: Evidence::Excerpt { .. }, .. }));
            if *kind == ToolKind::Read || is_print {
                told.retain(|told| last_write(told).is_none() && !(has_barrier && is_named(told)));
            }
            if has_barrier || told.iter().any(|told| last_write(told).is_some_and(|last| last != at)) {
                told.insert(0, Told::Barrier(Suspicion::Any));
                told.push(Told::Barrier(Suspicion::Any));
            }
        }
    }

    /// Takes a subagent's steps, each with the positions that heard from that subagent. What one changed goes to the
    /// next of those, as long as each file's events keep their order. Only time ties them to these steps, so none is exact.
    fn take_in(&mut self, mut delegated: Vec<(Step, Vec<usize>)>) {
        delegated.sort_by_key(|(step, _)| step.checkpoint.created_at);
        let mut brought = HashMap::<usize, Vec<Told>>::new();
        let mut reached = HashMap::new();
        for (step, heard_at) in delegated {
            let by_time = self.step_at(step.checkpoint.created_at).unwrap_or(self.steps.len() - 1);
            let heard_at = heard_at.into_iter().find(|at| *at >= by_time).unwrap_or(by_time);
            let home = if step.told.iter().any(Told::is_change) { heard_at } else { by_time };
            // Its prompts are no pauses in which the person worked.
            for mut told in step.told.into_iter().filter(|told| !matches!(told, Told::Barrier(_))) {
                let at = match told.path() {
                    Some(path) => *reached.entry(path).and_modify(|at| *at = home.max(*at)).or_insert(home),
                    None => home,
                };
                told.doubt();
                brought.entry(at).or_default().push(told);
            }
        }
        for (at, told) in brought {
            self.steps[at].told.splice(..0, told);
        }
    }
}

impl Step {
    /// Its shell commands, a line or more each.
    pub fn commands(&self) -> String {
        let mut ran = self.told.iter().filter_map(|told| match told {
            Told::Evidence { evidence: Evidence::Ran { command, .. }, .. } => Some(&**command),
            _ => None,
        });
        ran.join("\n")
    }

    /// Its shell line, if that has passed and nothing ran beside it.
    pub fn lone_command(&self) -> Option<&str> {
        match &self.told[..] {
            [Told::Evidence { evidence: Evidence::Ran { command, .. }, ending, .. }] if !ending.has_failed => {
                Some(command)
            }
            _ => None,
        }
    }
}

impl Told {
    fn path(&self) -> Option<PathBuf> {
        let Self::Evidence { evidence, cwd, .. } = self else { return None };
        match evidence {
            Evidence::Saw { path, .. }
            | Evidence::Excerpt { path, .. }
            | Evidence::Wrote { path, .. }
            | Evidence::Edited { path, .. }
            | Evidence::Touched(Some(path)) => Some(place_of(cwd, path)),
            _ => None,
        }
    }

    fn doubt(&mut self) {
        if let Self::Evidence { evidence, .. } = self
            && let Evidence::Saw { sight, .. }
            | Evidence::Wrote { sight, .. }
            | Evidence::Excerpt { excerpt: Excerpt { sight, .. }, .. } = evidence
        {
            *sight = sight.doubted();
        }
    }

    /// Whether any file may have changed unseen.
    fn is_barrier(&self) -> bool {
        match self {
            Self::Evidence { evidence: Evidence::Ran { command, .. }, .. } => !only_looks(command),
            Self::Evidence { evidence, .. } => matches!(evidence, Evidence::Touched(None)),
            Self::Barrier(_) => true,
        }
    }

    /// Whether a tool has or may have changed a file.
    pub fn is_change(&self) -> bool {
        match self {
            Self::Barrier(_) | Self::Evidence { evidence: Evidence::Saw { .. } | Evidence::Excerpt { .. }, .. } => {
                false
            }
            Self::Evidence { evidence: Evidence::Ran { .. }, .. } => self.is_barrier(),
            Self::Evidence { .. } => true,
        }
    }
}

/// In a transcript that was made anonymous, the folder may be relative and yet start every path.
pub(super) fn place_of(cwd: &Path, path: &str) -> PathBuf {
    let mut path = PathBuf::from(path);
    // An export's `~` is not this machine's home, which an adapter may have put in its place.
    if cwd.starts_with("~")
        && let Some(within) = std::env::home_dir().and_then(|home| path.strip_prefix(home).ok())
    {
        path = Path::new("~").join(within);
    }
    if path.starts_with(cwd) { path } else { cwd.join(path) }
}

/// With those of the sessions that it was forked from.
fn exhibits_of(db: &Reader, session: &str) -> Result<Exhibits> {
    let (mut exhibits, mut next) = (Exhibits::default(), Some(session.to_owned()));
    for _ in 0..DEEPEST {
        let Some(session) = next else { break };
        exhibits.values.extend(Exhibits::load(db, &session)?.values);
        next = Source::of(db, &session)?.and_then(|source| source.forked_from);
    }
    Ok(exhibits)
}
