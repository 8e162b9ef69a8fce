//! What `record` shows while an agent runs, and when it has ended.

use super::Line;
use super::format::{count, counted, dollars, duration};
use super::style::{ACCENT, BAD, DIM, PLAIN};
use crate::bridge::Summary;
use crate::conversation::Usage;

/// `● bash: npm test · 1,204 tokens · $0.0041 · 12s`. The activity gives way first where it does not fit.
pub fn live(activity: &str, usage: &Usage, elapsed_millis: f64, width: usize) -> Line {
    let figures = Line::new(format!(" · {} · {}", spent(usage), duration(elapsed_millis)), DIM);
    let activity = Line::new("● ", BAD).and(activity, PLAIN).cut(width.saturating_sub(figures.width()).max(width / 3));
    activity.append(figures).cut(width)
}

pub fn recorded(session: &str, checkpoints: usize, summary: &Summary) -> Line {
    let steps = [counted(checkpoints, "checkpoint"), counted(summary.tool_calls, "tool call"), spent(&summary.usage)];
    Line::plain("Recorded session ").and(session, ACCENT).and(format!(": {}", steps.join(" · ")), PLAIN)
}

/// Claude Code tells the cost only at the end, and some providers never do.
fn spent(usage: &Usage) -> String {
    let tokens = format!("{} tokens", count(usage.tokens() as usize));
    if usage.cost > 0.0 { format!("{tokens} · {}", dollars(usage.cost)) } else { tokens }
}
