//! What dependency context calls.
