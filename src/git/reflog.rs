//! What only a reflog remembers: where a worktree has been, and what is in the stash.

use super::command::Git;
use super::{CommitId, Repo, Worktree, head_ref};
use crate::error::Result;
use crate::files;

/// One move of a ref.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReflogEntry {
    pub commit: CommitId,
    pub message: String,
}

impl Repo {
    /// The last commit that a worktree's HEAD was at, even if its branch has been deleted since.
    pub fn last_commit_in(&self, worktree: &Worktree) -> Result<Option<CommitId>> {
        let logged = self
            .reflog(&worktree.git_dir, "HEAD")?
            .into_iter()
            .map(|entry| entry.commit);
        Ok(worktree
            .head()
            .or_else(|| logged.rev().find(|&id| self.has(id))))
    }

    /// The commits that may be named only in a worktree's own files: an autostash, and the last of
    /// each line of commits that were made there and not on `branch`.
    pub fn strays_of(&self, worktree: &Worktree, branch: &str) -> Result<Vec<CommitId>> {
        let mut strays = Vec::new();
        for file in [
            "rebase-merge/autostash",
            "rebase-apply/autostash",
            "MERGE_AUTOSTASH",
        ] {
            strays.extend(
                files::read_text(&worktree.git_dir.join(file))?
                    .trim()
                    .parse::<CommitId>()
                    .ok(),
            );
        }
        if self.reftable {
            // There this is a ref, and no file.
            let stash = Git::new(&worktree.git_dir).args([
                "rev-parse",
                "--quiet",
                "--verify",
                "MERGE_AUTOSTASH",
            ]);
            strays.extend(
                String::from_utf8_lossy(&stash.output()?.stdout)
                    .trim()
                    .parse::<CommitId>()
                    .ok(),
            );
        }
        let (on_branch, mut before) = (self.reflog(&self.common_dir, &head_ref(branch))?, None);
        for ReflogEntry { commit, message } in self.reflog(&worktree.git_dir, "HEAD")? {
            if ["commit", "cherry-pick", "revert", "am"]
                .iter()
                .any(|verb| message.starts_with(verb))
            {
                strays.retain(|&stray| Some(stray) != before);
                strays.extend(
                    on_branch
                        .iter()
                        .all(|entry| entry.commit != commit)
                        .then_some(commit),
                );
            } else if let Some(left) = message.strip_prefix("checkout: moving from ") {
                // Git names what it left by its id only if that was detached.
                strays.extend(
                    left.split(' ')
                        .next()
                        .and_then(|id| id.parse::<CommitId>().ok()),
                );
            }
            before = Some(commit);
        }
        strays.retain(|&stray| self.has(stray));
        Ok(strays)
    }

    /// Forgets where a worktree's HEAD has been.
    pub(super) fn clear_reflog(&self, worktree: &Worktree) -> Result<()> {
        if self.reftable {
            return Git::new(&worktree.git_dir)
                .args(["reflog", "expire", "--expire=all", "HEAD"])
                .run()
                .map(drop);
        }
        files::remove(&worktree.git_dir.join("logs/HEAD"))
    }

    /// Whether a branch was made by the engine, as far as its reflog tells.
    pub fn was_made_by_the_engine(&self, branch: &str) -> Result<bool> {
        let first = self
            .reflog(&self.common_dir, &head_ref(branch))?
            .into_iter()
            .next();
        // `git worktree add` makes ours from a whole id. People name a branch, or nothing.
        let is_from_an_id = |message: &str| {
            message
                .strip_prefix("branch: Created from ")
                .is_some_and(|id| id.parse::<CommitId>().is_ok())
        };
        Ok(first.is_some_and(|first| first.message == "git tron" || is_from_an_id(&first.message)))
    }

    /// The stash, which all worktrees share, oldest first.
    pub fn stash(&self) -> Result<Vec<ReflogEntry>> {
        self.reflog(&self.common_dir, "refs/stash")
    }

    pub fn put_back_in_stash(&self, entry: &ReflogEntry) -> Result<()> {
        let git = self.git().args([
            "update-ref",
            "--create-reflog",
            "-m",
            &entry.message,
            "refs/stash",
        ]);
        git.arg(entry.commit.to_string())
            .shielded(None)
            .run()
            .map(drop)
    }

    /// The moves of a ref that is kept in `git_dir`, oldest first.
    fn reflog(&self, git_dir: &std::path::Path, name: &str) -> Result<Vec<ReflogEntry>> {
        let entry = |id: &str, message: &str| {
            Some(ReflogEntry {
                commit: id.parse().ok()?,
                message: message.into(),
            })
        };
        if self.reftable {
            // It fails for a ref that does not exist, and that has no moves.
            let git = Git::new(git_dir).args([
                "reflog",
                "show",
                "--no-show-signature",
                "--format=%H %gs",
                name,
                "--",
            ]);
            let log = String::from_utf8_lossy(&git.output()?.stdout).into_owned();
            return Ok(log
                .lines()
                .rev()
                .filter_map(|line| line.split_once(' '))
                .filter_map(|(id, text)| entry(id, text))
                .collect());
        }
        let log = files::read_text(&git_dir.join("logs").join(name))?;
        let lines = log
            .lines()
            .map(|line| line.split_once('\t').unwrap_or((line, "")));
        Ok(lines
            .filter_map(|(ids, message)| entry(ids.split(' ').nth(1)?, message))
            .collect())
    }
}
