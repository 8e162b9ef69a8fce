//! The views that take keys, joined to what they show. A terminal and pi both run them.

mod agents;
mod picker;
mod transcript;

pub use agents::Editor;
pub use picker::RestorePicker;
pub use transcript::Browser;
