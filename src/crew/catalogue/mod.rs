//! The agents that a crew can use, and their overrides.
