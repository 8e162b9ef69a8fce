//! Keeps a task id, an artifact name or a stored path from leading outside a run.

use std::path::{Component, Path, PathBuf};

use crate::{IoContext, Result, bail};

/// Whether `id` can name a task's folder or file.
pub fn is_task_id(id: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    !matches!(id, "" | ".") && !id.contains("..") && id.bytes().all(is_allowed)
}

/// The relative path that `name` spells with either separator. None if it is empty, absolute or holds a `..`.
pub fn artifact_name(name: &str) -> Option<PathBuf> {
    let has_drive = matches!(name.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    let parts = || name.split(['/', '\\']).filter(|part| !matches!(*part, "" | "."));
    let is_absolute = has_drive || name.starts_with(['/', '\\']);
    let is_safe = !is_absolute && !name.contains('\0') && parts().all(|part| part != "..");
    (is_safe && parts().next().is_some()).then(|| parts().collect())
}

/// `path`, absolute or relative to `root`, as a path under `root`. It need not exist.
///
/// Fails with `UnsafePath` if it lies elsewhere, holds a `..` or passes through a symbolic link below `root`.
pub fn inside(root: &Path, path: &Path) -> Result<PathBuf> {
    if root.as_os_str().is_empty() {
        bail!(InvalidArgument, "The manifest does not say which folder holds {}", path.display());
    }
    let mut reached = std::path::absolute(root).cannot("read", root)?;
    // The root may have two spellings, such as /var and /private/var.
    let under_real_root = || path.strip_prefix(dunce::canonicalize(root).ok()?).ok();
    let relative = match path.strip_prefix(&reached) {
        Err(_) if path.is_absolute() => under_real_root().unwrap_or(path),
        stripped => stripped.unwrap_or(path),
    };
    for part in relative.components() {
        match part {
            Component::CurDir => continue,
            Component::Normal(name) => reached.push(name),
            _ => bail!(UnsafePath, "{} is outside {}", path.display(), root.display()),
        }
        if reached.is_symlink() {
            bail!(UnsafePath, "{} is a symbolic link, which could lead outside the run", reached.display());
        }
    }
    Ok(reached)
}
