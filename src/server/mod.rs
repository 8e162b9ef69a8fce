//! The web viewer's server.
