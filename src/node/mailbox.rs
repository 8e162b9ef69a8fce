//! What the mailbox calls.
