//! Moves a branch together with the checkout that has it, leaving what its owner was doing there untouched.

use std::path::Path;
use std::time::Duration;

use super::command::Git;
use super::{BlobId, Change, CommitId, Ignored, Lock, Repo, Worktree, head_ref};
use crate::error::{OrLog, Result};
use crate::text;

/// `git merge --ff-only` would do, but it fails inside a post-merge hook. The arguments are the ref, its old commit and
/// its new one. If the ref has moved meanwhile, the files go back.
const FOLLOW: &str = r#"
git read-tree -m -u "$2" "$3" 2>/dev/null || { git update-index -q --refresh; git read-tree -m -u "$2" "$3"; } || exit 1
git update-ref -m "git tron" "$1" "$3" "$2" || { git read-tree -m -u "$3" "$2"; exit 2; }"#;

#[derive(Debug, PartialEq, Eq)]
pub enum Moved {
    Yes,
    /// Someone else moved the branch first.
    Raced,
    /// Nothing changed, because this is in the way.
    Blocked(String),
}

impl Repo {
    /// What would stop `branch` from moving, as far as can be told without trying.
    pub fn obstacle(&self, branch: &str, from: CommitId, to: CommitId) -> Result<Option<String>> {
        let worktrees = self.worktrees()?;
        // A rebase detaches HEAD, so the branch looks free; but its end, or its abort, would erase our move.
        let rebases = |worktree: &&Worktree| {
            let name = |folder: &str| std::fs::read_to_string(worktree.git_dir.join(folder).join("head-name"));
            let rebased = name("rebase-merge").or_else(|_| name("rebase-apply"));
            rebased.is_ok_and(|name| name.trim_end() == head_ref(branch)) && self.branch_of(worktree).is_none()
        };
        if let Some(worktree) = worktrees.iter().find(rebases) {
            return Ok(Some(format!("a rebase of {branch} is under way in {}", worktree.path.display())));
        }
        let Some(checkout) = self.checkout_of(branch)? else { return Ok(None) };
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
        // Filters and line endings make a clean file differ from its blob, so git has the last word.
        let status = checkout.status(Ignored::List)?;
        let overlap = |one: &Path, other: &Path| one.starts_with(other) || other.starts_with(one);
        let (mut in_the_way, mut arrived) = (Vec::new(), Vec::new());
        for change in doubtful {
            let dirty = status.changed.iter().chain(&status.untracked).chain(&status.ignored);
            let Some(path) = dirty.into_iter().find(|path| overlap(path, &change.path)) else { continue };
            if self.on_disk(&checkout.path.join(&change.path))? == change.new && !is_folder(&checkout, change) {
                arrived.push(&change.path);
            } else {
                let deeper = if path.starts_with(&change.path) { path } else { &change.path };
                in_the_way.push(deeper.display());
            }
        }
        if !in_the_way.is_empty() {
            let (place, files) = (checkout.path.display(), text::some_of(&in_the_way));
            return Ok(Some(format!("files in {place} hold uncommitted work that would be overwritten: {files}")));
        }
        // These already are what they would become, as after a move that was cut short: only the index is behind.
        arrived.retain(|path| !status.staged.contains(path));
        if !arrived.is_empty() {
            Git::new(&checkout.path)
                .args(["update-index", "--add", "--remove", "--"])
                .args(arrived)
                .run()
                .or_log("update the index");
        }
        Ok(None)
    }

    /// Moves `branch` and its checkout. Ask for an [`obstacle`](Self::obstacle) first: git overwrites ignored files.
    pub fn move_branch(&self, branch: &str, from: CommitId, to: CommitId, lock: &Lock) -> Result<Moved> {
        let name = head_ref(branch);
        let Some(checkout) = self.checkout_of(branch)? else {
            return Ok(if self.swap(&name, Some(from), Some(to), lock)? { Moved::Yes } else { Moved::Raced });
        };
        let git = Git::new(&checkout.path).script(FOLLOW).args([&name, &from.to_string(), &to.to_string()]);
        let git = git.shielded(Some(lock));
        // An editor's `git status` holds the index for a moment.
        let mut patience = 20;
        loop {
            let output = git.output()?;
            let complaint = String::from_utf8_lossy(&output.stderr);
            if output.status.success() {
                return Ok(Moved::Yes);
            } else if self.resolve(&name)? != Some(from) {
                return Ok(Moved::Raced);
            } else if complaint.contains(".lock': File exists") && patience > 0 {
                patience -= 1;
                self.outwait_lock_file(&name);
                std::thread::sleep(Duration::from_millis(100));
            } else if complaint.contains("No space left") {
                return Err(git.failure(&output));
            } else {
                let cause = complaint.lines().next().unwrap_or("git gave no reason");
                return Ok(Moved::Blocked(format!("git could not update {}: {cause}", checkout.path.display())));
            }
        }
    }

    /// Moves `branch` and its checkout unless something is in the way.
    pub fn fast_forward(&self, branch: &str, from: CommitId, to: CommitId, lock: &Lock) -> Result<Moved> {
        match self.obstacle(branch, from, to)? {
            Some(obstacle) => Ok(Moved::Blocked(obstacle)),
            None => self.move_branch(branch, from, to, lock),
        }
    }

    /// Whether the checkout has exactly what the change starts from.
    fn is_untouched(&self, checkout: &Worktree, change: &Change) -> Result<bool> {
        let path = checkout.path.join(&change.path);
        if change.old.is_some() {
            return Ok(self.on_disk(&path)? == change.old);
        }
        let mut above = path.ancestors().skip(1).take_while(|folder| *folder != checkout.path);
        let blocked = above.any(|folder| folder.symlink_metadata().is_ok_and(|found| !found.is_dir()));
        Ok(!blocked && path.symlink_metadata().is_err())
    }

    fn on_disk(&self, path: &Path) -> Result<Option<BlobId>> {
        const WORTH_HASHING: u64 = 64 << 20;
        let Ok(found) = path.symlink_metadata() else { return Ok(None) };
        let bytes = (found.is_file() && found.len() < WORTH_HASHING).then(|| std::fs::read(path).ok()).flatten();
        bytes.map_or_else(|| Ok(BlobId(self.gix().object_hash().null())), |bytes| self.blob_id(&bytes)).map(Some)
    }
}

fn is_folder(checkout: &Worktree, change: &Change) -> bool {
    checkout.path.join(&change.path).is_dir()
}
