//! The palette. Plain ANSI colours, so that the terminal's own theme decides how they look.

use anstyle::AnsiColor;
pub use anstyle::Style;

use crate::store::event;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();

/// An event's sign and colour.
pub fn of_event(name: &str) -> (&'static str, Style) {
    match name {
        event::DECISION => ("◆", WARNING),
        event::ERROR => ("✗", BAD),
        event::INTERRUPT => ("‖", WARNING),
        event::ROLLBACK => ("↺", ACCENT),
        event::AGENT_COMPLETE | event::PHASE_COMPLETE => ("●", GOOD),
        event::FLOW_START | event::PHASE_START => ("○", ACCENT),
        _ => ("·", PLAIN),
    }
}
