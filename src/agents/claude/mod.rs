//! Claude Code: its transcripts and `stream-json` as messages in pi's shape, and its hooks.

mod asides;
mod chain;
mod evidence;
mod exhibits;
mod fork;
mod hook;
mod line;
mod reply;
mod resume;
mod said;
mod session;
mod setup;
mod stream;
mod title;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::discover::{Discovery, folder_in};
use super::{Adapter, Answered, Decoder, Evidence, Exhibits, Forking, Hooked, Hooks, Stream};
use crate::value::Json;

pub const NAME: &str = "claude-code";

pub struct Claude;

impl Adapter for Claude {
    fn name(&self) -> &'static str {
        NAME
    }

    fn discover(&self, search: &mut Discovery) {
        search.offer_under(&config_folder().join("projects"), folder_name);
    }

    fn recognises(&self, line: &str) -> bool {
        let marks = ["type", "sessionId", "session_id", "parentUuid", "leafUuid", "messageId"];
        Json::parse_fields(line, marks)
            .is_ok_and(|[kind, marks @ ..]| kind.is_some() && marks.iter().any(Option::is_some))
    }

    fn decoder(&self, path: &Path) -> Option<Box<dyn Decoder>> {
        Some(Box::new(session::Session::new(path)))
    }

    fn forking(&self) -> Option<&dyn Forking> {
        Some(self)
    }

    fn stream(&self) -> Option<Box<dyn Stream>> {
        Some(Box::new(stream::Events::default()))
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn evidence(&self, answered: &Answered) -> Option<Vec<Evidence>> {
        Some(evidence::of(answered))
    }

    fn hooked(&self, exhibits: &Exhibits, root: &Path) -> Hooked {
        evidence::hooked(exhibits, root)
    }

    /// The person's permissions and hooks, and other sessions' work.
    fn own_files(&self) -> &'static [&'static str] {
        &["**/.claude/settings.local.json", "**/.claude/commands/**/timetravel.md", "**/.claude/worktrees/"]
    }

    fn is_set_up(&self, root: &Path) -> bool {
        setup::is_installed(root) || setup::has_plugin(&config_folder())
    }

    /// Unlike `--settings`, of which only the last counts, a plugin adds to what the person asked for.
    fn recording_arguments(&self, program: &str, package_root: &Path) -> Option<Vec<OsString>> {
        (program == "claude").then(|| vec!["--plugin-dir".into(), package_root.join("plugin").into()])
    }
}

pub fn config_folder() -> PathBuf {
    folder_in("CLAUDE_CONFIG_DIR").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".claude"))
}

fn folder_name(cwd: &Path) -> String {
    let ascii = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    cwd.to_string_lossy().encode_utf16().map(ascii).collect()
}

/// It does not start with the parent's id, so that the start of that id still names one session.
fn subagent_session(parent: &str, agent: &str) -> String {
    format!("agent-{agent}-{}", parent.chars().take(8).collect::<String>())
}
