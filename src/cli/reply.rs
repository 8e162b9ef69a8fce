//! `reply`.

use std::path::PathBuf;

use super::{Context, Status};
use crate::Result;
use crate::crew::mailbox::Mailbox;
use crate::value::Value;
use crate::view::Line;
use crate::view::style::{ACCENT, PLAIN};

#[derive(clap::Args)]
pub struct Reply {
    /// The run's state folder, such as .crew/state/runs/RUN_ID, or the project that holds it
    run_folder: PathBuf,
    /// The id of the message to answer
    id: String,
    /// The answer
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Who answers [default: whoever was asked]
    #[arg(long, value_name = "NAME")]
    from: Option<String>,
}

impl Reply {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self { run_folder, id, text, from } = self;
        let mailbox = Mailbox::holding(&context.console.cwd.join(run_folder), &id)?;
        let reply = mailbox.reply(&id, from.as_deref(), &Value::of(&text))?;
        let asker = reply.text("to").unwrap_or_default();
        context.report(&reply, |_| {
            vec![Line::plain("Replied to ").and(&asker, ACCENT).and(format!(" with message {}", reply.id), PLAIN)]
        })
    }
}
