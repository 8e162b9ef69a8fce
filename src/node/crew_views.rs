//! What the crew's views calls.
