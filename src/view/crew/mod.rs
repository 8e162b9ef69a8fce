//! The agent dashboard and the transcript viewer.
