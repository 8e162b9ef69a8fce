//! A branch's steps as evidence, with that of its subagents put in by time.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::chain::Suspicion;
use super::shell;
use crate::Result;
use crate::agents::{Adapter, Answered, Evidence, Exhibits, Sight};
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
    /// Others may have been at work beside it.
    pub is_subagent: bool,
    pub steps: Vec<Step>,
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
        has_failed: bool,
    },
    Barrier(Suspicion),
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
        let (exhibits, is_subagent) = (exhibits_of(db, session)?, source.parent.is_some());
        let mut telling = Self { adapter, exhibits, cwd, is_subagent, steps: Vec::new(), subagents: Vec::new() };
        let (mut count, mut added) = (0, Vec::new());
        db.replay(lineage, 0..usize::MAX, |step| {
            let list = message_list(step.state);
            let messages = list.items();
            added.push(messages.get(count..).and_then(<[_]>::last).cloned());
            count = messages.len();
            let (checkpoint, git_output) = (step.checkpoint()?, String::new());
            telling.steps.push(Step { checkpoint, told: Vec::new(), reply: None, is_answer: false, git_output });
            Ok(())
        })?;
        let texts = Vec::from_iter(added.iter().map(|message| message.as_ref().map(|message| message.json())));
        telling.hear(&Vec::from_iter(texts.iter().map(|text| text.as_deref())));
        let links = Vec::from_iter(telling.steps.iter().flat_map(|step| step.checkpoint.meta.links()).cloned());
        let mut delegated = Vec::new();
        for session in links {
            if depth == 0 || !seen.insert(session.clone()) {
                continue;
            }
            let lineage = db.lineage(&session, MAIN)?;
            if let Some(subagent) = Self::within(db, &session, &lineage, seen, depth - 1)? {
                telling.subagents.extend(subagent.subagents);
                delegated.extend(subagent.steps.into_iter().filter(|step| !step.told.is_empty()));
            }
            telling.subagents.push((session, lineage.head()));
        }
        telling.take_in(delegated);
        Ok(Some(telling))
    }

    /// The first step that was not over before that time.
    pub fn step_at(&self, time: Time) -> Option<usize> {
        self.steps.iter().position(|step| step.checkpoint.created_at >= time)
    }

    /// `texts` has each step's message.
    fn hear(&mut self, texts: &[Option<&str>]) {
        let messages = Vec::from_iter(texts.iter().map(|text| Message::parse((*text)?)));
        // The calls without a result yet, and for each reply its results.
        let (mut open, mut batches) = (HashMap::new(), HashMap::<usize, Vec<(usize, ToolKind)>>::new());
        let mut cut_off = HashSet::new();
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
                    let told =
                        |evidence| Told::Evidence { evidence, cwd: self.cwd.clone(), has_failed: result.has_failed };
                    (step.told, step.reply) = (evidence.into_iter().map(told).collect(), Some(reply));
                    if call.command().is_some_and(|command| command.contains("git")) {
                        step.git_output = answered.output();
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
                    let (evidence, has_failed) =
                        (Evidence::Ran { command, cwd: None }, result.is_some_and(|it| it.has_failed));
                    step.told = vec![
                        Told::Barrier(Suspicion::Prompt),
                        Told::Evidence { evidence, cwd: self.cwd.clone(), has_failed },
                    ];
                }
                (Role::User, _) => step.told.push(Told::Barrier(Suspicion::Prompt)),
                _ => step.told.push(Told::Barrier(Suspicion::Any)),
            }
        }
        cut_off.extend(open.into_values().filter(|(_, call)| call.kind() != ToolKind::Read).map(|(reply, _)| reply));
        for (reply, results) in batches {
            if results.len() > 1 || cut_off.contains(&reply) {
                self.set_apart(&results, cut_off.contains(&reply));
            }
        }
    }

    /// The calls of one reply may have run side by side, whatever the order of their results.
    fn set_apart(&mut self, results: &[(usize, ToolKind)], has_lost_call: bool) {
        let all = || results.iter().flat_map(|(at, _)| self.steps[*at].told.iter().map(move |told| (*at, told)));
        let has_barrier = has_lost_call || all().any(|(_, told)| told.is_barrier());
        let last_writes: HashMap<_, _> =
            all().filter(|(_, told)| told.is_change()).filter_map(|(at, told)| Some((told.path()?, at))).collect();
        let commands = Vec::from_iter(results.iter().map(|(at, _)| self.steps[*at].commands())).join("\n");
        let is_named = |told: &Told| {
            told.path().is_some_and(|path| commands.contains(&*path.file_name().unwrap_or_default().to_string_lossy()))
        };
        for (at, kind) in results {
            let told = &mut self.steps[*at].told;
            let last_write = |told: &Told| last_writes.get(&told.path()?);
            if *kind == ToolKind::Read {
                told.retain(|told| last_write(told).is_none() && !(has_barrier && is_named(told)));
            }
            if has_barrier || told.iter().any(|told| last_write(told).is_some_and(|last| last != at)) {
                told.insert(0, Told::Barrier(Suspicion::Any));
                told.push(Told::Barrier(Suspicion::Any));
            }
        }
    }

    /// Only the order in time ties a subagent's steps to these, so all that they tell is a guess here.
    fn take_in(&mut self, mut delegated: Vec<Step>) {
        delegated.sort_by_key(|step| std::cmp::Reverse(step.checkpoint.created_at));
        for Step { checkpoint, mut told, .. } in delegated {
            for told in &mut told {
                if let Told::Evidence {
                    evidence:
                        Evidence::Saw { sight, .. } | Evidence::Excerpt { sight, .. } | Evidence::Wrote { sight, .. },
                    ..
                } = told
                {
                    *sight = Sight::Guess;
                }
            }
            let at = self.step_at(checkpoint.created_at).unwrap_or(self.steps.len() - 1);
            let barrier = || [Told::Barrier(Suspicion::Any)];
            self.steps[at].told.splice(..0, barrier().into_iter().chain(told).chain(barrier()));
        }
    }
}

impl Step {
    /// Its shell commands, a line or more each.
    pub fn commands(&self) -> String {
        let ran = self.told.iter().filter_map(|told| match told {
            Told::Evidence { evidence: Evidence::Ran { command, .. }, .. } => Some(&**command),
            _ => None,
        });
        ran.collect::<Vec<_>>().join("\n")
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
            | Evidence::Touched(Some(path)) => Some(place_of(cwd, Path::new(path))),
            _ => None,
        }
    }

    /// Whether any file may have changed unseen.
    pub fn is_barrier(&self) -> bool {
        match self {
            Self::Evidence { evidence: Evidence::Ran { command, .. }, .. } => shell::read(command, false).may_write,
            Self::Evidence { evidence, .. } => matches!(evidence, Evidence::Touched(None) | Evidence::Background),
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
pub(super) fn place_of(cwd: &Path, path: &Path) -> PathBuf {
    // An export's `~` is not this machine's home, which an adapter may have put in its place.
    let home = std::env::home_dir().filter(|_| cwd.starts_with("~"));
    let path = home.and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?))).unwrap_or(path.into());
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
