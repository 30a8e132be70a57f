//! What only a reflog remembers: where a worktree has been, and what is in the stash.

use crate::error::Result;
use crate::files;
use crate::git::command::Git;
use crate::git::{CommitId, Repo, Worktree, head_ref};

/// The files in which an unfinished rebase or merge names the changes that it has stashed.
pub const AUTOSTASH_FILES: [&str; 3] = [
    "rebase-merge/autostash",
    "rebase-apply/autostash",
    "MERGE_AUTOSTASH",
];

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
        let mut strays = self.autostashes_of(worktree)?;
        let on_branch = self.reflog(&self.common_dir, &head_ref(branch))?;
        strays.extend(strays_in(
            &self.reflog(&worktree.git_dir, "HEAD")?,
            &on_branch,
        ));
        strays.retain(|&stray| self.has(stray));
        Ok(strays)
    }

    /// The changes that an unfinished rebase or merge in a worktree has stashed.
    fn autostashes_of(&self, worktree: &Worktree) -> Result<Vec<CommitId>> {
        let parse = |text: &str| text.trim().parse::<CommitId>().ok();
        let mut stashes = Vec::new();
        for file in AUTOSTASH_FILES {
            let text = files::read_text(&worktree.git_dir.join(file))?;
            stashes.extend(parse(&text));
        }
        if self.reftable {
            // With a reftable, a merge's autostash is a ref, and not a file.
            let git = Git::in_git_dir(&worktree.git_dir).args([
                "rev-parse",
                "--quiet",
                "--verify",
                "MERGE_AUTOSTASH",
            ]);
            stashes.extend(parse(&String::from_utf8_lossy(&git.output()?.stdout)));
        }
        Ok(stashes)
    }

    /// Forgets where a worktree's HEAD has been.
    pub(in crate::git) fn clear_reflog(&self, worktree: &Worktree) -> Result<()> {
        if self.reftable {
            Git::in_git_dir(&worktree.git_dir)
                .args(["reflog", "expire", "--expire=all", "HEAD"])
                .run()?;
            return Ok(());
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

    /// Puts an entry that was dropped back on top of the stash.
    pub fn put_back_in_stash(&self, entry: &ReflogEntry) -> Result<()> {
        let git = self.git().args([
            "update-ref",
            "--create-reflog",
            "-m",
            &entry.message,
            "refs/stash",
        ]);
        git.arg(entry.commit.to_string()).shielded(None).run()?;
        Ok(())
    }

    /// The moves of a ref that is kept in `git_dir`, oldest first.
    fn reflog(&self, git_dir: &std::path::Path, name: &str) -> Result<Vec<ReflogEntry>> {
        if self.reftable {
            // `git reflog` fails for a ref that does not exist, and such a ref has no moves.
            let git = Git::in_git_dir(git_dir).args([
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
        Ok(parse_reflog(&log))
    }
}

/// The moves that a reflog's file lists, oldest first.
pub fn parse_reflog(log: &str) -> Vec<ReflogEntry> {
    let lines = log
        .lines()
        .map(|line| line.split_once('\t').unwrap_or((line, "")));
    lines
        .filter_map(|(ids, message)| entry(ids.split(' ').nth(1)?, message))
        .collect()
}

fn entry(id: &str, message: &str) -> Option<ReflogEntry> {
    Some(ReflogEntry {
        commit: id.parse().ok()?,
        message: message.into(),
    })
}

/// The last of each line of commits that were made at HEAD and not on a branch, given the moves of
/// both.
pub fn strays_in(at_head: &[ReflogEntry], on_branch: &[ReflogEntry]) -> Vec<CommitId> {
    let mut strays: Vec<CommitId> = Vec::new();
    let mut previous: Option<CommitId> = None;
    for ReflogEntry { commit, message } in at_head {
        let made_a_commit = ["commit", "cherry-pick", "revert", "am"]
            .iter()
            .any(|verb| message.starts_with(verb));
        if made_a_commit {
            // The new commit takes the place of the one that it follows.
            strays.retain(|&stray| Some(stray) != previous);
            if on_branch.iter().all(|entry| entry.commit != *commit) {
                strays.push(*commit);
            }
        } else if let Some(left) = message.strip_prefix("checkout: moving from ") {
            // Git names what it left by its id only if that was detached.
            let detached = left
                .split(' ')
                .next()
                .and_then(|id| id.parse::<CommitId>().ok());
            strays.extend(detached);
        }
        previous = Some(*commit);
    }
    strays
}
