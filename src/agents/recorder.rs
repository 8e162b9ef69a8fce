//! Records a live run, a message at a time.
