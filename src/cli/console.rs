//! Where a command runs and prints.

use std::env;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;

use crate::record::Live;
use crate::value::{Json, Value};
use crate::view::style::{ACCENT, BAD, PLAIN, WARNING};
use crate::view::{Line, printable};
use crate::{Error, IoContext, Result, platform, project};

const DEFAULT_SIZE: (u16, u16) = (100, 40);

pub struct Console {
    pub cwd: PathBuf,
    /// The installed package, which holds `bin/` and `dist/`.
    pub package_root: PathBuf,
    pub width: usize,
    pub height: usize,
    pub color: bool,
    /// Whether a person can answer a view with keys.
    pub is_interactive: bool,
    /// The agent that the person typed the command into, if its conversation can be moved.
    pub live: Option<Arc<Mutex<Live>>>,
    /// Both streams, when a host such as pi shows them itself.
    captured: Option<Vec<u8>>,
}

impl Console {
    /// This process's own folder and streams.
    pub fn of_process(package_root: PathBuf) -> Result<Self> {
        platform::let_children_inherit_streams();
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let is_terminal = io::stdout().is_terminal();
        let measured = is_terminal.then(crossterm::terminal::size).and_then(io::Result::ok).filter(|size| size.0 > 0);
        let (width, height) = measured.unwrap_or(DEFAULT_SIZE);
        let asked_width = variable("COLUMNS").and_then(|columns| columns.parse().ok()).filter(|columns| *columns > 0);
        let is_capable = is_terminal && variable("TERM").is_none_or(|term| term != "dumb");
        let is_forced = variable("FORCE_COLOR").is_some_and(|level| level != "0");
        Ok(Self {
            cwd: project::current_dir()?,
            package_root,
            width: if measured.is_some() { width.into() } else { asked_width.unwrap_or(width.into()) },
            height: height.into(),
            color: variable("NO_COLOR").is_none() && (is_capable || is_forced),
            is_interactive: is_capable && io::stdin().is_terminal(),
            live: None,
            captured: None,
        })
    }

    /// Keeps what is printed for [`Console::into_captured`].
    pub fn capturing(cwd: PathBuf, package_root: PathBuf, width: usize, color: bool) -> Self {
        let height = DEFAULT_SIZE.1.into();
        Self { cwd, package_root, width, height, color, is_interactive: false, live: None, captured: Some(Vec::new()) }
    }

    pub fn into_captured(self) -> String {
        String::from_utf8_lossy(&self.captured.unwrap_or_default()).into_owned()
    }

    /// Whether the terminal belongs to a host such as pi, so that a child must not touch it.
    pub fn is_hosted(&self) -> bool {
        self.captured.is_some()
    }

    /// Whether a progress bar or a status line on standard error would be seen.
    pub fn shows_progress(&self) -> bool {
        self.captured.is_none() && io::stderr().is_terminal()
    }

    pub fn lines(&mut self, lines: &[Line]) -> Result<()> {
        let text: String = lines.iter().map(|line| line.render(self.color) + "\n").collect();
        self.out(text.as_bytes())
    }

    /// A file's bytes exactly, unless a terminal would act on them.
    pub fn verbatim(&mut self, bytes: &[u8]) -> Result<()> {
        if self.is_hosted() || io::stdout().is_terminal() {
            return self.lines(&Vec::from_iter(String::from_utf8_lossy(bytes).lines().map(Line::plain)));
        }
        self.out(bytes)
    }

    /// Indented JSON without tags.
    pub fn json(&mut self, value: &impl Serialize) -> Result<()> {
        let pretty = Json::parse(&Value::of(value).plain_json())?.pretty();
        // JSON allows these raw, but a terminal acts on them.
        let is_control = |c: char| ('\u{7f}'..='\u{9f}').contains(&c);
        let mut text = String::with_capacity(pretty.len() + 1);
        for part in pretty.split_inclusive(is_control) {
            match part.chars().next_back().filter(|last| is_control(*last)) {
                Some(last) => text.extend([part.trim_end_matches(last), &format!("\\u{:04x}", u32::from(last))]),
                None => text.push_str(part),
            }
        }
        self.out((text + "\n").as_bytes())
    }

    /// A reader that has gone away, such as `head`, is no error.
    pub fn out(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.captured {
            Some(captured) => captured.write_all(bytes),
            None => write_patiently(io::stdout().lock(), bytes),
        }
        .cannot("write to", Path::new("standard output"))
    }

    pub fn err(&mut self, bytes: &[u8]) {
        match &mut self.captured {
            Some(captured) => captured.extend_from_slice(bytes),
            None => _ = write_patiently(io::stderr().lock(), bytes),
        }
    }

    pub fn warn(&mut self, message: &str) {
        self.note(Line::new("warning: ", WARNING).and(message, PLAIN));
    }

    /// A person gets the hint on a line of its own. For a log or a pipe, an error stays one line.
    pub fn error(&mut self, error: &Error) {
        let label = Line::new("error: ", BAD.bold());
        match &error.hint {
            Some(hint) if io::stderr().is_terminal() => {
                self.note(label.and(&error.cause, PLAIN));
                self.note(Line::new("hint: ", ACCENT).and(hint, PLAIN));
            }
            _ => self.note(label.and(error.to_string(), PLAIN)),
        }
    }

    /// A line for the person, on standard error.
    pub fn note(&mut self, line: Line) {
        let text = line.render(self.color && (self.captured.is_some() || io::stderr().is_terminal()));
        self.err((text + "\n").as_bytes());
    }

    /// Help, the version, or what is wrong with the arguments.
    pub(super) fn usage(&mut self, usage: &clap::Error) {
        let text = super::help::grouped(usage.render().to_string());
        let text: String = text.lines().map(|line| printable(line).into_owned() + "\n").collect();
        if usage.use_stderr() { self.err(text.as_bytes()) } else { _ = self.out(text.as_bytes()) }
    }
}

/// Node may have made the stream non-blocking, and a slow reader must still get everything.
fn write_patiently(mut stream: impl Write, mut bytes: &[u8]) -> io::Result<()> {
    loop {
        let outcome = if bytes.is_empty() { stream.flush().map(|()| None) } else { stream.write(bytes).map(Some) };
        match outcome {
            Ok(None) => return Ok(()),
            Ok(Some(0)) => return Err(ErrorKind::WriteZero.into()),
            Ok(Some(written)) => bytes = &bytes[written..],
            Err(cause) => match cause.kind() {
                ErrorKind::WouldBlock | ErrorKind::Interrupted => std::thread::sleep(Duration::from_millis(1)),
                ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => return Ok(()),
                _ => return Err(cause),
            },
        }
    }
}
