//! A transcript of Claude Code with its subagents, wherever its version kept them. A saved stream reads as one too.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::chain::Chain;
use super::convert::Entry;
use crate::agents::{Agent, Skipped, Source, Transcript};
use crate::lines::{Line, read_lines};
use crate::value::Json;
use crate::{Result, bail};

struct Subagent {
    id: String,
    path: PathBuf,
    chain: Chain,
}

pub(in crate::agents) struct SessionReader {
    path: PathBuf,
    session_id: Option<String>,
    main: Chain,
    subagents: Vec<Subagent>,
    /// The subagent that the last sidechain line belonged to.
    speaking: Option<usize>,
    skipped: Vec<Skipped>,
}

impl SessionReader {
    /// Whether Claude Code wrote this line.
    pub fn recognises(line: &str) -> bool {
        let marks =
            Json::parse_fields(line, ["type", "sessionId", "session_id", "parentUuid", "leafUuid", "messageId"]);
        marks.is_ok_and(|[kind, marks @ ..]| kind.is_some() && marks.iter().any(Option::is_some))
    }

    pub fn new(path: &Path) -> Self {
        let (session_id, main, subagents, speaking, skipped) = Default::default();
        Self { path: path.into(), session_id, main, subagents, speaking, skipped }
    }

    pub fn line(&mut self, line: Line) {
        let skipped = Skipped::unless(&line, |text| {
            let entry = Entry::parse(text)?;
            self.chain_of(&entry).add(&entry)?;
            // A resumed session starts with lines under the id that it came from.
            self.session_id = entry.session_id.or(self.session_id.take());
            Ok(())
        });
        self.skipped.extend(skipped.err());
    }

    fn chain_of(&mut self, entry: &Entry) -> &mut Chain {
        if !entry.is_sidechain && entry.parent_call.is_none() {
            return &mut self.main;
        }
        let named = entry.parent_call.as_ref().or(entry.agent_id.as_ref());
        // Version 1.0 names no subagent: each root starts one.
        let known = match (named, &entry.parent) {
            (Some(id), _) => self.subagents.iter().rposition(|subagent| subagent.id == *id),
            (None, Some(None)) => None,
            (None, Some(Some(parent))) => {
                self.subagents.iter().rposition(|subagent| subagent.chain.has_line(parent)).or(self.speaking)
            }
            (None, None) => self.speaking,
        };
        let index = known.unwrap_or_else(|| {
            let id = named.or(entry.uuid.as_ref()).cloned().unwrap_or_else(|| self.subagents.len().to_string());
            self.subagents.push(Subagent { id, path: self.path.clone(), chain: Chain::default() });
            self.subagents.len() - 1
        });
        self.speaking = Some(index);
        &mut self.subagents[index].chain
    }

    pub fn finish(mut self) -> Result<Transcript> {
        self.read_subagent_files();
        self.subagents.retain(|subagent| !subagent.chain.is_empty());
        let Some(session) = self.session_id.clone().filter(|_| !self.main.is_empty() || !self.subagents.is_empty())
        else {
            bail!(InvalidTranscript, "{} holds no messages", self.path.display())
        };
        let sources = self.link_subagents(&session);
        let mut linked = Vec::new();
        for (Subagent { id, chain, .. }, source) in self.subagents.into_iter().zip(sources) {
            let mut transcript = Transcript::new(subagent_session(&session, &id), source);
            chain.fill(&mut transcript)?;
            linked.push(transcript);
        }
        // A subagent's own file is its transcript.
        let mut transcript = if self.main.is_empty() {
            linked.remove(0)
        } else {
            let mut transcript = Transcript::new(session, Source::new(Agent::ClaudeCode, Some(&self.path)));
            self.main.fill(&mut transcript)?;
            transcript
        };
        (transcript.linked, transcript.skipped) = (linked, self.skipped);
        Ok(transcript)
    }

    /// Version 2.0 keeps them beside the transcript, and 2.1 in a folder named after it. Any may have been deleted.
    fn read_subagent_files(&mut self) {
        let folders =
            [self.session_id.as_ref().map(|id| self.path.with_file_name(id)), Some(self.path.with_extension(""))];
        let listing = folders.into_iter().flatten().find_map(|folder| fs::read_dir(folder.join("subagents")).ok());
        let mut paths: Vec<_> = listing.into_iter().flatten().flatten().map(|file| file.path()).collect();
        paths.sort();
        paths.extend(self.main.subagents.iter().filter_map(|(id, _)| subagent_file(&self.path, id)));
        for path in paths.into_iter().filter(|path| !self.main.is_empty() && path.is_file()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let Some(id) = name.strip_prefix("agent-").and_then(|name| name.strip_suffix(".jsonl")) else { continue };
            if self.subagents.iter().any(|subagent| subagent.id == id) {
                continue;
            }
            let (mut chain, mut skipped) = (Chain::default(), Vec::new());
            let read = read_lines(&path, drop, |line| {
                skipped.extend(Skipped::unless(&line, |text| chain.add(&Entry::parse(text)?)).err());
                Ok(())
            });
            skipped.extend(read.err().map(|error| Skipped { line: 1, reason: error.to_string() }));
            let in_file = |skip: Skipped| Skipped { reason: format!("In {name}: {}", skip.reason), ..skip };
            self.skipped.extend(skipped.into_iter().map(in_file));
            self.subagents.push(Subagent { id: id.into(), path, chain });
        }
    }

    /// Marks each call with its subagent's session, and says where each subagent came from.
    fn link_subagents(&mut self, session: &str) -> Vec<Source> {
        let about: Vec<_> = self.subagents.iter().map(|agent| (agent.id.clone(), agent.chain.prompt())).collect();
        let source = |agent: &Subagent| Source {
            parent: Some(session.into()),
            ..Source::new(Agent::ClaudeCode, Some(&agent.path))
        };
        let mut sources: Vec<_> = self.subagents.iter().map(source).collect();
        let subagents = self.subagents.iter_mut().map(|agent| (subagent_session(session, &agent.id), &mut agent.chain));
        let mut claimed = HashSet::new();
        for (caller, chain) in std::iter::once((session.to_owned(), &mut self.main)).chain(subagents) {
            let named: HashMap<_, _> =
                chain.subagents.iter().map(|(agent, call)| (call.clone(), agent.clone())).collect();
            for (call, prompt, description) in chain.tasks() {
                let is_started = |(index, (id, first)): (usize, &(String, Option<String>))| match named.get(&call) {
                    Some(named) if named == id => true,
                    Some(_) => *id == call,
                    None => *id == call || (prompt.is_some() && *first == prompt && !claimed.contains(&index)),
                };
                let Some(index) = about.iter().enumerate().position(is_started) else { continue };
                let started = subagent_session(session, &about[index].0);
                if started != caller && claimed.insert(index) {
                    (sources[index].parent, sources[index].label) = (Some(caller.clone()), description);
                }
                chain.link(&call, started);
            }
        }
        sources
    }
}

/// The file of the subagent that a transcript names by this `agentId`, unless it has been deleted.
pub fn subagent_file(transcript: &Path, agent: &str) -> Option<PathBuf> {
    let is_name = agent.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    let name = is_name.then(|| format!("agent-{agent}.jsonl"))?;
    let places = [transcript.with_extension("").join("subagents").join(&name), transcript.with_file_name(&name)];
    places.into_iter().find(|path| path.is_file())
}

/// It does not start with the parent's id, so that the start of that id still names one session.
pub(super) fn subagent_session(parent: &str, agent: &str) -> String {
    format!("agent-{agent}-{}", parent.chars().take(8).collect::<String>())
}
