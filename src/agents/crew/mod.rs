//! pi-crew's run folders, as sessions.
