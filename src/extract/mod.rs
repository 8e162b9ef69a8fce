//! Structured results from a worker's text: candidates, repair and schemas.
