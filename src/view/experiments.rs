//! What running a what-if or a bisect prints.
