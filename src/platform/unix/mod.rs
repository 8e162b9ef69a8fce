#[cfg_attr(target_os = "linux", path = "fence_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "fence_macos.rs")]
mod fence;
mod files;
mod processes;
mod signals;
mod supervisor;

pub use fence::*;
pub use files::*;
pub use processes::*;
pub use signals::*;
pub use supervisor::*;
