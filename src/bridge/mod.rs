//! An agent's output, from bytes to lines to events.
