//! Other people's git commands that are at work in the repository, and the lock files that they
//! hold.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Repo, Worktree};
use crate::error::Result;
use crate::files;
use crate::process;

/// The subcommands that take no lock, and may run for hours.
const READERS: [&str; 8] = [
    "tron",
    "log",
    "show",
    "diff",
    "blame",
    "cat-file",
    "fsmonitor--daemon",
    "credential-cache--daemon",
];
/// The subcommands that read HEAD, run hooks or an editor, and move the branch at the end.
const COMMITTERS: [&str; 7] = [
    "commit",
    "merge",
    "pull",
    "rebase",
    "cherry-pick",
    "revert",
    "am",
];
/// The subcommands that may lock a ref which is not theirs to move.
const PACKERS: [&str; 4] = ["pack-refs", "gc", "update-ref", "refs"];
/// How old a lock file must be, with no git at work, to count as abandoned. The file's holder may
/// be in another container, where we cannot see it.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
/// How old the lock file of a ref that only the engine writes must be to count as abandoned.
const OURS_ABANDONED_AFTER: Duration = Duration::from_secs(2);
/// How long a lock file that may be live is waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// The subcommands of the gits that run in a folder that `is_here` accepts, apart from those that
/// are running us.
fn running_subcommands(is_here: impl Fn(&Path) -> bool) -> Vec<String> {
    process::other_invocations_of("git")
        .iter()
        .filter(|git| is_here(&git.working_dir))
        .filter_map(|git| subcommand(&git.arguments))
        .collect()
}

/// The subcommand among a git command's arguments, if it has one.
fn subcommand(arguments: &[String]) -> Option<String> {
    let mut words = arguments.iter();
    loop {
        match words.next()?.as_str() {
            // These options take a value, which is not the subcommand.
            "-c" | "-C" | "--git-dir" | "--work-tree" => {
                words.next();
            }
            word if !word.starts_with('-') => return Some(word.to_owned()),
            _ => {}
        }
    }
}

/// Whether a git that takes locks is running in a folder that `is_here` accepts.
fn may_hold_a_lock(is_here: impl Fn(&Path) -> bool) -> bool {
    running_subcommands(is_here)
        .iter()
        .any(|subcommand| !READERS.contains(&subcommand.as_str()))
}

impl Worktree {
    /// Whether someone's `git commit`, or the like, is running here: in its editor, say, or in a
    /// slow hook.
    pub fn is_being_committed_in(&self) -> bool {
        // Git changes to the top of its worktree before it does anything.
        running_subcommands(|folder| folder == self.path)
            .iter()
            .any(|subcommand| COMMITTERS.contains(&subcommand.as_str()))
    }

    /// Removes the lock files of git commands that were killed here, unless a git is running that
    /// may hold them.
    pub fn clear_locks(&self, common_dir: &Path, branch: &str) -> Result<()> {
        let mut locks = files::list(&self.git_dir)?;
        locks.push(common_dir.join(format!("refs/heads/{branch}.lock")));
        locks.push(self.git_dir.join("reftable/tables.list.lock"));
        locks.retain(|file| file.extension() == Some("lock".as_ref()) && file.exists());
        if locks.is_empty() || may_hold_a_lock(|folder| folder == self.path) {
            return Ok(());
        }

        for file in &locks {
            files::remove(file)?;
        }
        Ok(())
    }
}

impl Repo {
    /// Waits a moment for a lock file that stops the ref `name` from moving, or removes one whose
    /// holder is dead. Returns whether to try again: false if there is no lock file, or no hope
    /// that it will go.
    pub(super) fn outwait_lock_file(&self, name: &str, git_dir: &Path) -> Result<bool> {
        let existing = self
            .lock_files_for(name, git_dir)
            .into_iter()
            .find_map(|path| Some((age_of(&path)?, path)));
        let Some((age, path)) = existing else {
            return Ok(false);
        };

        let is_ours = path.starts_with(self.common_dir.join("refs/tron"));
        let abandoned_after = if is_ours {
            OURS_ABANDONED_AFTER
        } else {
            ABANDONED_AFTER
        };
        if age >= abandoned_after && !self.another_git_may_hold(is_ours)? {
            // The holder may have ended, and another have taken the lock, while we looked.
            let is_same_file = age_of(&path).is_some_and(|now| now >= age);
            if is_same_file {
                files::remove(&path)?;
                return Ok(true);
            }
        }

        std::thread::sleep(Duration::from_millis(50));
        Ok(age < self.patience.get().copied().unwrap_or(LONGEST_WAIT))
    }

    /// The lock files that would stop the ref `name` from moving. Git also locks the HEAD in
    /// `git_dir`, if that is on the branch.
    fn lock_files_for(&self, name: &str, git_dir: &Path) -> Vec<PathBuf> {
        let locked = if self.reftable {
            vec![
                self.common_dir.join("reftable/tables.list"),
                git_dir.join("reftable/tables.list"),
            ]
        } else {
            vec![
                self.common_dir.join(name),
                self.common_dir.join("packed-refs"),
                git_dir.join("HEAD"),
            ]
        };
        locked
            .iter()
            .map(|file| file.with_added_extension("lock"))
            .collect()
    }

    /// Whether a git that may hold a ref's lock is running in the git directory or in any worktree.
    /// If the ref `is_ours`, few do: not the operator's `git commit`, whose hook may wait for us.
    fn another_git_may_hold(&self, is_ours: bool) -> Result<bool> {
        let worktrees = self.worktrees()?;
        let is_here = |folder: &Path| {
            folder.starts_with(&self.common_dir)
                || worktrees
                    .iter()
                    .any(|known| folder.starts_with(&known.path))
        };
        if is_ours {
            let running: Vec<String> = running_subcommands(is_here);
            return Ok(running.iter().any(|git| PACKERS.contains(&git.as_str())));
        }
        Ok(may_hold_a_lock(is_here))
    }
}

/// How far the file's time of change is from now. None if there is no such file.
fn age_of(path: &Path) -> Option<Duration> {
    let modified = path.metadata().and_then(|file| file.modified()).ok()?;
    Some(modified.elapsed().unwrap_or_else(|ahead| ahead.duration()))
}
