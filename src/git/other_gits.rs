//! Other people's git commands that are at work in the repository, and the lock files that they
//! hold.

use std::path::Path;
use std::time::Duration;

use super::{Repo, Worktree};
use crate::error::Result;
use crate::files;
use crate::process::Process;

/// These take no lock, and may run for hours.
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
/// These read HEAD, run hooks or an editor, and move the branch at the end.
const COMMITTERS: [&str; 7] = [
    "commit",
    "merge",
    "pull",
    "rebase",
    "cherry-pick",
    "revert",
    "am",
];
/// How old a lock file must be, with no git at work, to count as abandoned. Its holder may be in
/// another container.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
/// The same for a ref that only the engine writes.
const OURS_ABANDONED_AFTER: Duration = Duration::from_secs(2);
/// How long a lock file that may be live is waited for.
const PATIENCE: Duration = Duration::from_secs(300);

/// The subcommands of the gits that run in a folder that `is_here` accepts, apart from those that
/// are running us.
fn verbs(is_here: impl Fn(&Path) -> bool) -> Vec<String> {
    let gits = Process::all().filter(|process| process.is_named("git") && process.is_alive());
    let mut gits: Vec<Process> = gits
        .filter(|git| git.folder().is_some_and(|folder| is_here(&folder)))
        .collect();
    gits.retain(|&git| Process::ancestors().all(|ancestor| ancestor != git));
    gits.into_iter()
        .filter_map(|git| verb(&git.arguments()))
        .collect()
}

fn verb(arguments: &[String]) -> Option<String> {
    let mut words = arguments.iter();
    loop {
        match words.next()?.as_str() {
            "-c" | "-C" | "--git-dir" | "--work-tree" => drop(words.next()),
            word if !word.starts_with('-') => return Some(word.to_owned()),
            _ => {}
        }
    }
}

fn may_hold_a_lock(is_here: impl Fn(&Path) -> bool) -> bool {
    verbs(is_here)
        .iter()
        .any(|verb| !READERS.contains(&verb.as_str()))
}

impl Worktree {
    /// Whether someone's `git commit`, or the like, is running here: in its editor, say, or in a
    /// slow hook.
    pub fn is_being_committed_in(&self) -> bool {
        // Git changes to the top of its worktree before it does anything.
        verbs(|folder| folder == self.path)
            .iter()
            .any(|verb| COMMITTERS.contains(&verb.as_str()))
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
        locks.iter().try_for_each(|file| files::remove(file))
    }
}

impl Repo {
    /// Waits a moment for a lock file that stops a ref from moving, or removes one whose holder is
    /// dead. False if there is none, or no hope that it will go. Git also locks the HEAD in
    /// `git_dir`, if that is on the branch.
    pub(super) fn outwait_lock_file(&self, name: &str, git_dir: &Path) -> Result<bool> {
        let locked = match self.reftable {
            true => [&self.common_dir, git_dir]
                .map(|folder| folder.join("reftable/tables.list"))
                .to_vec(),
            false => vec![
                self.common_dir.join(name),
                self.common_dir.join("packed-refs"),
                git_dir.join("HEAD"),
            ],
        };
        let paths = locked.iter().map(|file| file.with_added_extension("lock"));
        let Some((age, path)) = paths.filter_map(|path| Some((age_of(&path)?, path))).next() else {
            return Ok(false);
        };
        let is_ours = path.starts_with(self.common_dir.join("refs/tron"));
        let abandoned_after = match (is_ours, Process::can_be_listed()) {
            (true, _) => OURS_ABANDONED_AFTER,
            (false, true) => ABANDONED_AFTER,
            (false, false) => PATIENCE,
        };
        if age >= abandoned_after {
            let worktrees = self.worktrees()?;
            let is_here = |folder: &Path| {
                folder.starts_with(&self.common_dir)
                    || worktrees
                        .iter()
                        .any(|known| folder.starts_with(&known.path))
            };
            // The holder may have ended, and another have taken the lock, while we looked.
            if !may_hold_a_lock(is_here) && age_of(&path).is_some_and(|now| now >= age) {
                return files::remove(&path).map(|()| true);
            }
        }
        std::thread::sleep(Duration::from_millis(50));
        Ok(age < PATIENCE)
    }
}

/// None if there is no such file.
fn age_of(path: &Path) -> Option<Duration> {
    let modified = path.metadata().and_then(|file| file.modified()).ok()?;
    Some(modified.elapsed().unwrap_or_else(|ahead| ahead.duration()))
}
