//! pi-crew's own views: the agent dashboard, its overlay and the scrolling box.

pub mod dashboard;
pub mod overlay;
pub mod pager;
