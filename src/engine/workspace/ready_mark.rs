//! The mark of an arena that has been prepared.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::error::Result;
use crate::files;
use crate::git::Worktree;

/// A file in an arena's git folder, which exists once the arena has been prepared. The file lists
/// the untracked and ignored paths that `setup` made, which are nobody's work.
pub struct ReadyMark(PathBuf);

impl ReadyMark {
    pub fn of(arena: &Worktree) -> Self {
        Self(arena.git_dir.join("tron-furnished"))
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    /// When the arena became ready. None if it is not ready.
    pub(super) fn time(&self) -> Option<std::time::SystemTime> {
        self.0.metadata().and_then(|found| found.modified()).ok()
    }

    /// The paths that `setup` made. The list is empty if the arena is not ready.
    pub fn made_by_setup(&self) -> Result<Vec<PathBuf>> {
        let bytes = files::read(&self.0)?.unwrap_or_default();
        let paths = bytes
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty());
        Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
    }

    pub(super) fn write(&self, made_by_setup: &[PathBuf]) -> Result<()> {
        let paths: Vec<&[u8]> = made_by_setup
            .iter()
            .map(|path| path.as_os_str().as_bytes())
            .collect();
        files::write(&self.0, paths.join(&0))
    }

    pub(super) fn remove(&self) -> Result<()> {
        files::remove(&self.0)
    }
}
