//! What the extractor calls.
