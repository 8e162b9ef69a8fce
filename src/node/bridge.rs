//! What the bridge calls.
