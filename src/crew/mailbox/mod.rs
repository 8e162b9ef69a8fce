//! pi-crew's mailbox, with replies.
