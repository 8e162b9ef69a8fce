//! A worker's transcript as entries.
