//! The headings of `retread --help`, where clap has one list.

/// The first command of each group, in the order of [`super::Command`], and what a person is trying to do there.
const GROUPS: [(&str, &str); 8] = [
    ("import", "Record and share runs"),
    ("sessions", "Choose a run"),
    ("show", "Step through it"),
    ("summary", "Find out what happened"),
    ("snapshot", "Save and get back files"),
    ("whatif", "Try something else"),
    ("ui", "Browse and answer"),
    ("status", "Look after the store"),
];

/// Any other text comes back as it is.
pub fn grouped(mut help: String) -> String {
    let Some(list) = help.find(&format!("\nCommands:\n  {} ", GROUPS[0].0)) else { return help };
    help.replace_range(list..list + "\nCommands:\n".len(), "");
    for (command, heading) in GROUPS {
        help = help.replacen(&format!("\n  {command} "), &format!("\n\n{heading}:\n  {command} "), 1);
    }
    help
}
