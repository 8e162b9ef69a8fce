//! Scratch copies of a workspace as it was.
