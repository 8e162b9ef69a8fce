//! What Claude Code tells a hook, and what a hook can tell it.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::said::Said;
use super::{Claude, setup, subagent_session};
use crate::agents::discover::folder_in;
use crate::agents::{Hook, Hooks, Installation, Moment, Setup};
use crate::conversation::Call;
use crate::value::{Json, text_of};
use crate::{Result, bail};

/// The events that `init` and the plugin ask for.
pub(super) const EVENTS: [&str; 10] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "StopFailure",
    "SessionEnd",
];
const PLUGIN_COMMAND: &str = "/retread:timetravel";

impl Hooks for Claude {
    fn word(&self) -> &'static str {
        "claude"
    }

    fn install(&self, installation: &Installation) -> Result<Setup> {
        setup::install(installation)
    }

    fn uninstall(&self, root: &Path) -> Result<Setup> {
        setup::uninstall(root)
    }

    fn is_installed(&self, root: &Path) -> bool {
        setup::is_installed(root)
    }

    fn parse(&self, payload: &str, cwd: &Path) -> Result<Option<Hook>> {
        let payload = Json::parse(payload.trim_start_matches('\u{feff}'))?;
        let named = |name| text_of(payload.field(name)).filter(|text| !text.is_empty());
        let (Some(event), Some(session)) = (named("hook_event_name"), named("session_id")) else {
            bail!(InvalidArgument, "The hook's input lacks hook_event_name or session_id")
        };
        let cwd = cwd.join(named("cwd").unwrap_or_default());
        // The payload's folder follows the agent's `cd`, perhaps into another project.
        let folder = folder_in("CLAUDE_PROJECT_DIR").map_or(cwd.clone(), |folder| cwd.join(folder));
        // Claude Code's own helpers, such as the one that compacts, have an empty type and leave no transcript.
        let is_own_helper = payload.field("agent_type").is_some_and(|kind| kind.text() == r#""""#);
        let Some(moment) = moment(&event, payload, &cwd).filter(|_| !(is_own_helper && event == "SubagentStop")) else {
            return Ok(None);
        };
        Ok(Some(Hook {
            moment,
            subagent: named("agent_id").map(|agent| subagent_session(&session, &agent)),
            session,
            transcript: named("transcript_path").map(|path| folder.join(path)),
            subagent_transcript: named("agent_transcript_path").map(|path| folder.join(path)),
            folder,
            cwd,
        }))
    }

    fn command_in<'a>(&self, prompt: &'a str, root: &Path, is_plugin: bool) -> Option<&'a str> {
        let (name, words) = prompt.trim().split_once(char::is_whitespace).unwrap_or((prompt.trim(), ""));
        let is_ours = if is_plugin { name == PLUGIN_COMMAND } else { setup::has_command(root, name) };
        is_ours.then_some(words)
    }

    fn answer(&self, text: &str) -> String {
        json!({ "decision": "block", "reason": text }).to_string()
    }

    fn warning(&self, text: &str) -> String {
        json!({ "systemMessage": text }).to_string()
    }

    fn is_unattended(&self) -> bool {
        std::env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|value| value == "0")
    }
}

fn moment(event: &str, payload: Json, cwd: &Path) -> Option<Moment> {
    let text = |name| text_of(payload.field(name)).unwrap_or_default();
    let call = || {
        let [id, name, arguments] = payload.pick(["tool_use_id", "tool_name", "tool_input"]);
        Call::new(id, name, arguments)
    };
    Some(match event {
        "SessionStart" if matches!(&*text("source"), "resume" | "fork" | "compact") => Moment::Pause,
        "SessionStart" | "SubagentStart" => Moment::Start,
        "UserPromptSubmit" if Said::starting(&text("prompt")) == Said::Note => Moment::Notice,
        "UserPromptSubmit" => Moment::Prompt(text("prompt")),
        "PreToolUse" => {
            let call = call();
            Moment::BeforeTool { call: call.id.to_string(), writes: call.written_path().map(PathBuf::from) }
        }
        "PostToolUse" | "PostToolUseFailure" => {
            let call = call();
            Moment::AfterTool { call: call.id.to_string(), label: call.describe(&cwd.to_string_lossy()) }
        }
        "Stop" | "StopFailure" | "SubagentStop" => {
            Moment::Stop { has_answered: !text("last_assistant_message").is_empty() }
        }
        "SessionEnd" => Moment::End,
        _ => return None,
    })
}
