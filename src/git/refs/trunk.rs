//! Moves a branch together with the checkout that has it, leaving what its owner was doing there
//! untouched.

use std::path::Path;
use std::time::Duration;

use crate::error::{Context, OrLog, Result};
use crate::git::{BlobId, Change, CommitId, Ignored, Lock, Repo, Worktree, head_ref};
use crate::{files, text};

/// Moves a branch and its checkout together, and prints `moved` if it did.
///
/// `git merge --ff-only` would do, but it fails inside a post-merge hook, and lets a commit slip in
/// between the files and the ref; that commit's index would then undo the move. Here the ref is
/// locked before any file changes. The arguments are the ref, its old commit, its new one, and a
/// named pipe for `update-ref` to answer on. If that has died, it has said why, and the shell's
/// complaint about writing to it is left out.
const MOVE_SCRIPT: &str = concat!(
    r#"
follow() { git read-tree -m -u "$1" "$2" 2>/dev/null || "#,
    r#"{ git update-index -q --refresh; git read-tree -m -u "$1" "$2"; }; }
trap '' PIPE; exec 3>&1
{
    printf 'start\nupdate %s %s %s\nprepare\n' "$1" "$3" "$2" 2>/dev/null
    read -r _ && read -r _ && follow "$2" "$3" >&2 || exit
    if echo commit 2>/dev/null && read -r _; then echo moved >&3; else follow "$3" "$2" >&2; fi
} <"$4" | git update-ref -m "git tron" --stdin >"$4""#
);

/// What git says when it has written only some of the files.
const CUT_SHORT: [&str; 4] = [
    "No space left",
    "quota exceeded",
    "unable to write",
    "unable to create file",
];

/// The outcome of an attempt to move a branch.
#[derive(Debug, PartialEq, Eq)]
pub enum Moved {
    Yes,
    /// Someone else moved the branch first.
    Raced,
    /// Nothing changed. The text says what is in the way.
    Blocked(String),
}

impl Repo {
    /// Describes what would stop `branch` from moving, as far as can be told without trying. None
    /// if nothing is in the way.
    pub fn obstacle(&self, branch: &str, from: CommitId, to: CommitId) -> Result<Option<String>> {
        let worktrees = self.worktrees()?;
        if let Some(worktree) = worktrees
            .iter()
            .find(|worktree| self.is_rebasing(worktree, branch))
        {
            return Ok(Some(format!(
                "a rebase of {branch} is under way in {}",
                worktree.path.display()
            )));
        }
        let Some(checkout) = self.checkout_of(branch)? else {
            return Ok(None);
        };

        let changes = self.diff_commits(from, to)?;
        let mut doubtful = Vec::new();
        for change in &changes {
            if !self.is_untouched(&checkout, change)? {
                doubtful.push(change);
            }
        }
        if doubtful.is_empty() {
            return Ok(None);
        }
        self.uncommitted_work_in_the_way(&checkout, &doubtful)
    }

    /// Whether `branch` is being rebased in a worktree. A rebase detaches HEAD, so the branch looks
    /// free; but the end of the rebase, or its abort, would erase our move.
    fn is_rebasing(&self, worktree: &Worktree, branch: &str) -> bool {
        let head_name =
            |folder: &str| std::fs::read_to_string(worktree.git_dir.join(folder).join("head-name"));
        let rebased = head_name("rebase-merge").or_else(|_| head_name("rebase-apply"));
        rebased.is_ok_and(|name| name.trim_end() == head_ref(branch))
            && self.branch_of(worktree).is_none()
    }

    /// Describes the uncommitted work that the `doubtful` changes would overwrite. If there is
    /// none, this stages the files that already have their new content, and returns None.
    fn uncommitted_work_in_the_way(
        &self,
        checkout: &Worktree,
        doubtful: &[&Change],
    ) -> Result<Option<String>> {
        // Filters and line endings make a clean file differ from its blob, so git has the last
        // word.
        let status = checkout.status(Ignored::List)?;
        let overlap = |one: &Path, other: &Path| one.starts_with(other) || other.starts_with(one);
        let mut in_the_way = Vec::new();
        let mut arrived = Vec::new();
        for change in doubtful {
            let mut dirty = status
                .changed
                .iter()
                .chain(&status.untracked)
                .chain(&status.ignored);
            let Some(path) = dirty.find(|path| overlap(path, &change.path)) else {
                continue;
            };
            if self.blob_on_disk(&checkout.path.join(&change.path))? == change.new
                && !is_folder(checkout, change)
            {
                arrived.push(&change.path);
            } else {
                let deeper = if path.starts_with(&change.path) {
                    path
                } else {
                    &change.path
                };
                in_the_way.push(deeper.display());
            }
        }
        if !in_the_way.is_empty() {
            let place = checkout.path.display();
            let files = text::some_of(&in_the_way);
            return Ok(Some(format!(
                "files in {place} hold uncommitted work that would be overwritten: {files}"
            )));
        }

        // These already are what they would become, as after a move that was cut short: only the
        // index is behind.
        arrived.retain(|path| !status.staged.contains(path));
        if !arrived.is_empty() {
            checkout
                .git()
                .args(["update-index", "--add", "--remove", "--"])
                .args(arrived)
                .run()
                .or_log("update the index");
        }
        Ok(None)
    }

    /// Moves `branch` and its checkout. Ask for an [`obstacle`](Self::obstacle) first: git
    /// overwrites ignored files.
    pub fn move_branch(
        &self,
        branch: &str,
        from: CommitId,
        to: CommitId,
        lock: &Lock,
    ) -> Result<Moved> {
        let name = head_ref(branch);
        let Some(checkout) = self.checkout_of(branch)? else {
            let swapped = self.swap(&name, Some(from), Some(to), lock)?;
            return Ok(if swapped { Moved::Yes } else { Moved::Raced });
        };
        self.sync_objects(Some(from), to)?;
        let scratch = tempfile::tempdir().could_not("make a temporary folder")?;
        let answers = scratch.path().join("answers");
        nix::unistd::mkfifo(&answers, nix::sys::stat::Mode::S_IRWXU)
            .could_not("make a named pipe")?;
        let git =
            checkout
                .git()
                .script(MOVE_SCRIPT)
                .args([&name, &from.to_string(), &to.to_string()]);
        let git = git.arg(answers).shielded(Some(lock));

        // An editor's `git status` holds the index for a moment.
        let mut attempts_left = 20;
        loop {
            let output = git.output()?;
            let complaint = String::from_utf8_lossy(&output.stderr);
            let is_locked = complaint.contains(".lock': File exists")
                || complaint.contains("cannot lock references");
            if output.stdout.ends_with(b"moved\n") {
                return Ok(Moved::Yes);
            } else if self.resolve(&name)? != Some(from) {
                return Ok(Moved::Raced);
            } else if is_locked && attempts_left > 0 {
                if !self.outwait_lock_file(&name, &checkout.git_dir)? {
                    attempts_left -= 1;
                }
                std::thread::sleep(Duration::from_millis(100));
            } else if CUT_SHORT.iter().any(|words| complaint.contains(words)) {
                self.take_back_partial_move(branch, from, to)
                    .or_log("take back a move that was cut short");
                return Err(git.failure(&output));
            } else {
                let cause = complaint.lines().next().unwrap_or("git gave no reason");
                return Ok(Moved::Blocked(format!(
                    "git could not update {}: {cause}",
                    checkout.path.display()
                )));
            }
        }
    }

    /// Puts back the files that a move had written, wholly or in part, when a full disk stopped it.
    /// A file that holds anything but the start of its old or its new text is the operator's, and
    /// stays.
    pub fn take_back_partial_move(&self, branch: &str, from: CommitId, to: CommitId) -> Result<()> {
        let Some(checkout) = self.checkout_of(branch)? else {
            return Ok(());
        };
        let status = checkout.status(Ignored::Skip)?;
        let mut missing = Vec::new();
        for change in self.diff_commits(from, to)? {
            let path = checkout.path.join(&change.path);
            let is_staged = status.staged.contains(&change.path);
            let is_intact = change.old.is_some() && !status.changed.contains(&change.path);
            if is_staged || is_intact || path.is_dir() || path.is_symlink() {
                continue;
            }
            if is_left_by_a_move(&checkout, &change)? {
                files::remove(&path)?;
                if change.old.is_some() {
                    missing.push(change.path);
                }
            }
        }

        for chunk in missing.chunks(500) {
            checkout
                .git()
                .args(["checkout-index", "--force", "--"])
                .args(chunk)
                .shielded(None)
                .run()?;
        }
        Ok(())
    }

    /// Whether someone's `git commit`, or the like, is running in the checkout that has `branch`.
    pub fn is_being_committed_to(&self, branch: &str) -> Result<bool> {
        Ok(self
            .checkout_of(branch)?
            .is_some_and(|checkout| checkout.is_being_committed_in()))
    }

    /// Moves `branch` and its checkout unless something is in the way.
    pub fn fast_forward(
        &self,
        branch: &str,
        from: CommitId,
        to: CommitId,
        lock: &Lock,
    ) -> Result<Moved> {
        match self.obstacle(branch, from, to)? {
            Some(obstacle) => Ok(Moved::Blocked(obstacle)),
            None => self.move_branch(branch, from, to, lock),
        }
    }

    /// Whether the checkout has exactly what the change starts from.
    fn is_untouched(&self, checkout: &Worktree, change: &Change) -> Result<bool> {
        let path = checkout.path.join(&change.path);
        if change.old.is_some() {
            return Ok(self.blob_on_disk(&path)? == change.old);
        }
        let mut above = path
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != checkout.path);
        let blocked =
            above.any(|folder| folder.symlink_metadata().is_ok_and(|found| !found.is_dir()));
        Ok(!blocked && path.symlink_metadata().is_err())
    }

    /// The blob id of the file at `path`, or None if nothing is there. What is not a plain file, is
    /// unreadable or is too large to hash gets the null id, which equals no blob's.
    fn blob_on_disk(&self, path: &Path) -> Result<Option<BlobId>> {
        const WORTH_HASHING: u64 = 64 << 20;
        let Ok(found) = path.symlink_metadata() else {
            return Ok(None);
        };
        if found.is_file()
            && found.len() < WORTH_HASHING
            && let Ok(bytes) = std::fs::read(path)
        {
            return self.blob_id(&bytes).map(Some);
        }
        Ok(Some(BlobId(self.gix().object_hash().null())))
    }
}

fn is_folder(checkout: &Worktree, change: &Change) -> bool {
    checkout.path.join(&change.path).is_dir()
}

/// Whether the changed file is absent, or holds only the start of its new or its old text, as a
/// move that was cut short would leave it.
fn is_left_by_a_move(checkout: &Worktree, change: &Change) -> Result<bool> {
    let Some(written) = files::read(&checkout.path.join(&change.path))? else {
        return Ok(true);
    };
    for blob in [change.new, change.old].into_iter().flatten() {
        let git = checkout.git().args(["cat-file", "--filters", "--path"]);
        let whole = git.arg(&change.path).arg(blob.to_string()).run()?;
        if whole.starts_with(&written) {
            return Ok(true);
        }
    }
    Ok(false)
}
