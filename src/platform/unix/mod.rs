mod files;
mod signals;

pub use files::*;
pub use signals::*;
