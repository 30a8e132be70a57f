//! Heeds git's settings on whose repository may be used, and on who else may write to it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::Mode;

use super::command::Git;
use crate::error::{Error, Result};

/// Whether any of these paths belongs to another user.
pub(super) fn is_anothers(paths: &[&Path]) -> bool {
    let us: u32 = rustix::process::geteuid().as_raw();
    let is_foreign = |path: &&Path| path.metadata().is_ok_and(|found| found.uid() != us);
    paths.iter().any(is_foreign)
}

/// Refuses the repository at `place` if git does, as it does another user's that `safe.directory`
/// does not name. Its settings could have us run any command.
pub(super) fn check_trusted(place: &Path) -> Result<()> {
    let git = Git::new(place).args(["-c", "safe.bareRepository=all", "rev-parse", "--git-dir"]);
    if git.output()?.status.success() {
        return Ok(());
    }
    let place: String = crate::text::shell_word(place);
    Err(Error::invalid(format!(
        "git finds {place} of dubious ownership, since it belongs to another user"
    ))
    .help(format!(
        "if you trust its owner: git config --global --add safe.directory {place}"
    )))
}

/// Has all that this process makes be shared as `core.sharedRepository` asks. That includes the
/// engine's checkouts, which another member's command may have to use.
pub(super) fn share_as_configured(repo: &gix::Repository) {
    let Some(setting) = repo.config_snapshot().string("core.sharedRepository") else {
        return;
    };
    let granted: u32 = match &*setting.to_string().to_lowercase() {
        "group" | "true" | "yes" | "on" | "1" => 0o070,
        "all" | "world" | "everybody" | "2" => 0o075,
        octal => {
            let mode: u32 = u32::from_str_radix(octal, 8).unwrap_or(0) & 0o066;
            // Whoever may read a folder may enter it.
            mode | (mode & 0o044) >> 2
        }
    };
    if granted == 0 {
        return;
    }
    let mask: Mode = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    rustix::process::umask(mask - Mode::from_bits_truncate(granted as _));
}
