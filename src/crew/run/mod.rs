//! A run's folders and manifest.
