//! What the pi extension calls.
