mod files;
mod processes;
mod signals;

pub use files::*;
pub use processes::*;
pub use signals::*;
