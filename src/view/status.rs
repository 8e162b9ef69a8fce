//! The live status line of a recording.
