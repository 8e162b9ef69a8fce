mod files;
mod orphans;
mod processes;
mod signals;

pub use files::*;
pub use orphans::*;
pub use processes::*;
pub use signals::*;
