//! Forks an agent's conversation: the real agent goes on from it in a scratch copy, and records itself on the branch.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::experiment::{Ran, introduce};
use super::outcome::original_line;
use super::own_edits::OwnEdits;
use super::{Experiment, News, Run, Scenario, turns};
use crate::agents::{Adapter, Fork, Forking, Launch, Need, Told};
use crate::bridge::{Output, StreamReader};
use crate::conversation::{self, Message, Role, message_list};
use crate::process::{Activity, Ending, Program, Stream, Tail};
use crate::record::{self, Target};
use crate::store::{Checkpoint, Lineage, Store};
use crate::timeline::summarize;
use crate::value::{Json, Value, shorten, to_json};
use crate::workspace::scratch::{Relocation, Scratch};
use crate::workspace::{Files, RelativePath, is_received};
use crate::{IoContext, Result, bail};

/// An agent runs only when told something.
const GO_ON: &str = "Continue.";
const LOOK_EVERY: Duration = Duration::from_millis(100);
const CATCH_UP_EVERY: Duration = Duration::from_secs(1);

struct Forked<'a> {
    experiment: &'a Experiment<'a>,
    adapter: &'static dyn Adapter,
    forking: &'static dyn Forking,
    scratch: &'a Scratch,
    /// The agent's folder, in the real workspace.
    cwd: PathBuf,
    stand_ins: Vec<(PathBuf, PathBuf)>,
    paths: Relocation,
    /// The whole line that the scenario left.
    real: Vec<Told>,
    tell: &'a dyn Fn(News),
    /// How many steps of the branch have been told.
    told: usize,
}

/// One prompt for the fork.
struct Turn {
    /// The JSON of each block.
    prompt: Vec<String>,
    /// The index of the real run's prompt that it stands in for, or of its next message.
    real: usize,
    /// The step of a prompt that really followed.
    replayed: Option<Checkpoint>,
}

pub(super) fn run(experiment: &Experiment, run: &mut Run, scratch: &Scratch, tell: &dyn Fn(News)) -> Result<Ran> {
    let (store, scenario) = (run.timeline.store.clone(), run.scenario.clone());
    let Some((adapter, forking)) = experiment.what_if.forking_agent()? else {
        bail!(Internal, "This session's agent cannot be forked")
    };
    let (cwd, stand_ins) = places(&store, &scenario, scratch)?;
    let paths = Relocation::new(stand_ins.iter().map(|(real, copy)| (&**real, &**copy)));
    let (real, shared) = store.read(|db| {
        let real = turns::conversation(db, &original_line(db, &scenario)?, &paths)?;
        Ok((real, message_list(&db.state(scenario.fork)?).items().len()))
    })?;
    let told = scenario.run_start;
    let mut forked = Forked { experiment, adapter, forking, scratch, cwd, stand_ins, paths, real, tell, told };

    let mut ran = Ran { ending: Ending::Exited(0), error: None };
    let mut own_edits = OwnEdits::of(run)?;
    for (number, turn) in forked.turns(run, shared)?.iter().enumerate() {
        if let Some(prompt) = &turn.replayed {
            own_edits.replay_before(prompt, run, scratch)?;
        }
        ran = forked.take_turn(run, turn, number)?;
        if ran.ending != Ending::Exited(0) || ran.error.is_some() || !run.scenario.findings.needs.is_empty() {
            return Ok(ran);
        }
    }
    own_edits.finish(run, scratch).map(|()| ran)
}

/// The agent's folder in the real workspace, and each folder that the run names with the copy's in its place.
fn places(store: &Store, scenario: &Scenario, scratch: &Scratch) -> Result<(PathBuf, Vec<(PathBuf, PathBuf)>)> {
    let recorded =
        turns::recorded_cwd(&store.read(|db| db.state(scenario.fork))?).unwrap_or_else(|| scratch.workspace().into());
    let mut cwd = dunce::canonicalize(&recorded).unwrap_or(recorded.clone());

    // The project may have moved since it was recorded, or have been reached through a link.
    let mut stand_ins = vec![(scratch.workspace().to_owned(), scratch.root().to_owned())];
    if store.read(|db| is_received(db, &scenario.session_id))? {
        // Its paths are another machine's, and nothing is made outside the copy on their word.
        let files = store.read(|db| Files::at(db, scenario.files_from()))?;
        let origin = files.as_ref().and_then(Files::origin).unwrap_or(&recorded);
        let inside =
            recorded.strip_prefix(origin).ok().and_then(|it| RelativePath::try_from(it.to_str()?.to_owned()).ok());
        cwd = inside.map_or(scratch.workspace().into(), |inside| inside.under(scratch.workspace()));
        if origin.starts_with("~") || origin != recorded {
            stand_ins.push((origin.into(), scratch.root().into()));
        }
    }
    let holds = |inner: &Path| inner.starts_with(&recorded);
    if recorded.is_absolute()
        && !recorded.starts_with(scratch.workspace())
        && !holds(scratch.root())
        && !holds(scratch.workspace())
    {
        stand_ins.push((recorded.clone(), scratch.folder_for(&cwd)));
    }
    Ok((cwd, stand_ins))
}

impl Forked<'_> {
    /// With no decision of its own, a scenario repeats the prompt that really came next, if one did.
    fn turns(&self, run: &Run, shared: usize) -> Result<Vec<Turn>> {
        let (scenario, role) = (&run.scenario, |index: usize| self.real[index].role());
        let later = shared.min(self.real.len())..self.real.len();
        let next = later.clone().find(|index| matches!(role(*index), Role::User | Role::Assistant | Role::ToolResult));
        if next.map(role) == Some(Role::ToolResult) {
            bail!(
                InvalidState,
                "Scenario {} forks between a call and its result, where no agent can go on",
                scenario.name,
                hint = "Use a new name with --from {}",
                scenario.fork.index() + 1
            );
        }
        let real = next.unwrap_or(self.real.len());
        let mut prompt =
            self.real.get(real).filter(|told| told.role() == Role::User).map(blocks_of).unwrap_or_default();
        if let Some(decision) = &scenario.alternatives.decision {
            let text = decision.as_str().unwrap_or_else(|| decision.plain_json());
            if text.trim().is_empty() {
                bail!(
                    InvalidArgument,
                    "An agent needs an instruction that is not empty",
                    hint = "Give one with --decision"
                );
            }
            let is_text = |block: &String| Json::trusted(block).field("text").is_some();
            let place = prompt.iter().position(is_text).unwrap_or(prompt.len());
            prompt.retain(|block| !is_text(block));
            prompt.insert(place, text_block(&to_json(&self.paths.apply(&text))));
        } else if prompt.is_empty() {
            prompt.push(text_block(&to_json(GO_ON)));
        }
        let mut all = vec![Turn { prompt, real, replayed: None }];
        if scenario.replays_prompts {
            for step in run.what_if().stretch(scenario, true)?.steps.into_iter().filter(turns::is_prompt) {
                let index = message_list(&run.timeline.state(step.id)?).items().len().saturating_sub(1);
                if index > real
                    && let Some(told) = self.real.get(index)
                {
                    all.push(Turn { prompt: blocks_of(told), real: index, replayed: Some(step) });
                }
            }
        }
        Ok(all)
    }

    fn take_turn(&mut self, run: &mut Run, turn: &Turn, number: usize) -> Result<Ran> {
        let launch = self.launch(run, turn, number)?;
        let transcript = launch.transcript.clone();
        let ran = self.run_agent(run, turn, launch);
        self.forking.clean_up(&transcript);
        ran
    }

    fn run_agent(&mut self, run: &mut Run, turn: &Turn, launch: Launch) -> Result<Ran> {
        let Launch { words, input, variables, transcript, not_carried } = launch;
        let mut job = self.scratch.job(Program::Words(words), &self.cwd, input);
        introduce(run, self.scratch, &mut job)?;
        for (name, value) in variables {
            match value {
                Some(value) => job.env(name, value),
                None => job.env_remove(name),
            };
        }

        let (mut reader, mut complaints, mut needs) = (StreamReader::default(), Tail::default(), Vec::new());
        let (forking, mut looked, before) = (self.forking, Instant::now(), self.line(run)?.len());
        let mut caught_up = looked;
        let mut hear = |output: Output| {
            if let Output::Event(event) = output
                && event.delta.is_none()
            {
                needs.extend(forking.denials(event.line));
            }
        };
        let exit = job.run(self.experiment.setting.stop, |activity| {
            match activity {
                Activity::Printed(Stream::Out, chunk) => reader.push(chunk, &mut hear),
                Activity::Printed(Stream::Err, chunk) => complaints.push(chunk),
                Activity::Quiet => {}
            }
            if looked.elapsed() >= LOOK_EVERY {
                looked = Instant::now();
                // The hook before a long first call may have come too early to find anything in the transcript.
                if self.told <= before && caught_up.elapsed() >= CATCH_UP_EVERY {
                    caught_up = Instant::now();
                    _ = self.catch_up(run, &transcript, false);
                }
                self.tell_new_steps(run)?;
            }
            Ok(())
        })?;
        reader.finish(hear);

        // Its price comes after its last hook, and a run that was ended may have recorded less than it wrote.
        let back = self.scratch.paths_back();
        self.catch_up(run, &transcript, true)?;
        self.tell_new_steps(run)?;
        let (name, complaints) = (self.adapter.name(), shorten(&complaints.text(), 500));
        let error = reader.summary().error.as_ref().map(|error| self.explained(run, error)).transpose()?;
        if let Some(code) = exit.ending.exit_code()
            && self.line(run)?.len() == before
        {
            let cause = if complaints.is_empty() { error.unwrap_or_default() } else { complaints };
            bail!(CommandFailed, "{name} exited with status {code} before it took the instruction: {cause}");
        }

        let lost_model = self.lost_model(run, turn)?;
        let findings = &mut run.scenario.findings;
        // Keeping it out of the real workspace is our doing, and it has the copy instead.
        needs.retain(|need| self.paths.apply(&need.call) == need.call && self.paths.apply(&need.rule) == need.rule);
        findings.needs.extend(
            needs.iter().map(|it| Need { call: back.apply(&it.call).into(), rule: back.apply(&it.rule).into() }),
        );
        findings.needs.dedup();
        findings.not_carried = findings.not_carried.drain(..).chain(not_carried).chain(lost_model).unique().collect();
        let crash = || exit.ending.failure().map(|failure| format!("{failure}: {complaints}"));
        Ok(Ran { ending: exit.ending, error: error.or_else(crash) })
    }

    fn launch(&self, run: &Run, turn: &Turn, number: usize) -> Result<Launch> {
        let line = self.line(run)?;
        let past = run.timeline.store.read(|db| turns::conversation(db, &line, &self.paths))?;
        let folder = self.scratch.beside(&format!("turn-{number}"));
        fs::create_dir(&folder).cannot("create", &folder)?;
        self.forking.launch(&Fork {
            past: &past,
            original: self.original(turn),
            later: &self.real[self.original(turn).len()..],
            pending: self.real.get(turn.real).map_or(&[], |next| &next.asides),
            prompt: &turn.prompt,
            model: run.scenario.model.as_deref(),
            allowed: &self.experiment.request.allowed,
            cwd: &self.scratch.folder_for(&self.cwd),
            stand_ins: &self.stand_ins,
            folder: &folder,
            package_root: self.experiment.setting.package_root,
        })
    }

    fn original(&self, turn: &Turn) -> &[Told] {
        let reply = (turn.real..self.real.len()).find(|index| self.real[*index].role() == Role::Assistant);
        &self.real[..reply.map_or(self.real.len(), |reply| reply + 1)]
    }

    /// With what the failed reply says, where the stream leaves that out.
    fn explained(&self, run: &Run, error: &str) -> Result<String> {
        let last = self.last_message(run)?;
        let failed = last.as_deref().and_then(Message::parse).filter(|it| it.ending() == conversation::Ending::Failed);
        let detail = failed.map(|it| it.preview()).filter(|detail| !error.contains(detail.trim_end_matches('…')));
        Ok(detail.map_or(error.into(), |detail| format!("{error}: {detail}")))
    }

    fn last_message(&self, run: &Run) -> Result<Option<String>> {
        let state = self.line(run)?.head().map(|head| run.timeline.state(head)).transpose()?.unwrap_or_default();
        Ok(message_list(&state).items().last().map(|message| message.json().into_owned()))
    }

    /// An agent that cannot reach the original's model takes its default.
    fn lost_model(&self, run: &Run, turn: &Turn) -> Result<Option<String>> {
        let model_in = |json: &str| Some(Message::parse(json)?.model()?.into_owned());
        let wanted = self.original(turn).iter().rev().find_map(|told| model_in(&told.json));
        let used = self.last_message(run)?.and_then(|message| model_in(&message));
        let differing = wanted.zip(used).filter(|(wanted, used)| run.scenario.model.is_none() && wanted != used);
        Ok(differing.map(|(wanted, used)| format!("the model {wanted}: the fork ran on {used}")))
    }

    fn line(&self, Run { timeline, scenario, .. }: &Run) -> Result<Lineage> {
        timeline.store.read(|db| db.lineage(&scenario.session_id, &scenario.branch))
    }

    fn catch_up(&self, Run { timeline, scenario, .. }: &Run, transcript: &Path, has_ended: bool) -> Result<()> {
        let target = Target { session: scenario.session_id.clone(), branch: scenario.branch.clone() };
        record::bring_fork_up_to_date(&timeline.store, self.adapter, transcript, self.scratch, target, has_ended)
    }

    fn tell_new_steps(&mut self, run: &Run) -> Result<()> {
        let line = self.line(run)?;
        let steps = run.timeline.store.read(|db| db.checkpoints(&line, self.told..usize::MAX))?;
        self.told += steps.len();
        steps.iter().for_each(|step| (self.tell)(News::Recorded(summarize(&step.meta))));
        Ok(())
    }
}

fn blocks_of(prompt: &Told) -> Vec<String> {
    match prompt.message().field("content") {
        Some(text) if text.as_str().is_some() => vec![text_block(text.text())],
        content => content.map(Json::items).into_iter().flatten().map(|block| block.text().into()).collect(),
    }
}

fn text_block(json: &str) -> String {
    Value::object([("type".into(), Value::of("text")), ("text".into(), Value::raw(json))]).json().into_owned()
}
