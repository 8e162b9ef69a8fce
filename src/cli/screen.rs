//! Runs a view that takes keys on the whole terminal, and gives the terminal back on every way out.

use std::path::Path;
use std::time::Duration;

use crossterm::event::{self, Event, KeyEventKind};
use crossterm::terminal;

use super::{Console, SUCCESS, Status};
use crate::platform::Interrupts;
pub use crate::view::screen::Interactive;
use crate::view::screen::keys::is_interrupt;
use crate::{IoContext, Result, contain_panic};

/// The alternate screen, without a cursor and with pastes marked, and back.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?2004h";
const LEAVE: &[u8] = b"\x1b[?2004l\x1b[?25h\x1b[?1049l";
/// Signals are noticed at least this often.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
const SIGINT: i32 = 2;

pub fn run(view: &mut impl Interactive, console: &mut Console) -> Result<Status> {
    let interrupts = Interrupts::catch();
    terminal::enable_raw_mode().cannot("use", Path::new("the terminal"))?;
    let status = contain_panic(|| console.out(ENTER).and_then(|()| serve(view, console, &interrupts)));
    console.out(LEAVE).ok();
    terminal::disable_raw_mode().ok();
    status
}

fn serve(view: &mut impl Interactive, console: &mut Console, interrupts: &Interrupts) -> Result<Status> {
    let (terminal, mut shown) = (Path::new("the terminal"), Vec::new());
    let killed_by = |signal: i32| Ok(128 + signal as Status);
    loop {
        let wait = view.tick()?;
        let mut lines = view.render(console.width, console.height)?;
        lines.truncate(console.height);
        if lines != shown {
            // Clearing before the text: after a full-width line it would take the last character too.
            let rows: Vec<_> = lines.iter().map(|line| format!("\x1b[2K{}", line.render(console.color))).collect();
            let below = if lines.len() < console.height { "\r\n\x1b[J" } else { "" };
            console.out(format!("\x1b[H{}{below}", rows.join("\r\n")).as_bytes())?;
            shown = lines;
        }
        let has_event = event::poll(wait.min(LONGEST_WAIT)).cannot("read", terminal);
        if let Some(signal) = interrupts.take() {
            return killed_by(signal);
        }
        match has_event?.then(event::read).transpose().cannot("read", terminal)? {
            Some(Event::Key(key)) if is_interrupt(key) => return killed_by(SIGINT),
            Some(Event::Paste(text)) => view.paste(&text),
            Some(Event::Key(key)) if key.kind != KeyEventKind::Release && !view.press(key)? => return Ok(SUCCESS),
            Some(Event::Resize(width, height)) => {
                (console.width, console.height, shown) = (width.into(), height.into(), Vec::new())
            }
            _ => {}
        }
    }
}
