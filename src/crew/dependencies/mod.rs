//! What a task is told of the tasks that it depends on.
