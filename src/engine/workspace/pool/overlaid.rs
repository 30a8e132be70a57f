//! Remembers which files of a checkout a mixture has edited, until the next scrub undoes that.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files;
use crate::git::{Overlay, Worktree};

/// The file, in a checkout's git folder, that lists the paths that an overlay has written.
const WRITTEN: &str = "tron-overlaid";

/// Notes the files that `overlay` is about to write in `worktree`.
pub(super) fn note(worktree: &Worktree, overlay: &Overlay) -> Result<()> {
    let paths = overlay.written().map(|path| path.as_os_str().as_bytes());
    let list: Vec<u8> = paths.collect::<Vec<_>>().join(&0);
    files::write(&worktree.git_dir.join(WRITTEN), list)
}

/// The files that the last overlay wrote in `worktree`.
pub(super) fn written_in(worktree: &Worktree) -> Result<Vec<PathBuf>> {
    let list = files::read(&worktree.git_dir.join(WRITTEN))?.unwrap_or_default();
    let paths = list
        .split(|&byte| byte == 0)
        .filter(|path| !path.is_empty());
    Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
}

/// Removes the `written` files from the checkout at `top`. A sweep would miss one that is in a
/// folder with the name of a build cache.
pub(super) fn remove(top: &Path, written: &[PathBuf]) -> Result<()> {
    let top = files::real_path(top);
    for path in written {
        let file = top.join(path);
        // A test may have replaced a folder by a link, which must not be followed.
        let is_inside = |folder: &Path| files::real_path(folder) == folder;
        if file.parent().is_some_and(is_inside) {
            files::remove(&file)?;
        }
    }
    Ok(())
}
