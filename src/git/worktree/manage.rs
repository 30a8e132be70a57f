//! Finds, adds, moves and removes linked worktrees.

use std::fs;
use std::path::Path;

use crate::error::{Context, Error, OrLog, Result};
use crate::files;
use crate::git::command::Git;
use crate::git::{CommitId, Repo, Worktree};

impl Repo {
    /// The worktree that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<Worktree>> {
        let has_it = |worktree: &Worktree| self.branch_of(worktree).as_deref() == Some(branch);
        Ok(self
            .worktrees()?
            .into_iter()
            .find(|worktree| has_it(worktree) && worktree.path.join(".git").exists()))
    }

    /// Adds a worktree at `commit`: detached, or on `branch`, which is made there unless it exists.
    pub fn add_worktree(
        &self,
        path: &Path,
        branch: Option<&str>,
        commit: CommitId,
    ) -> Result<Worktree> {
        // Parallel adds race on git's config file.
        let lock = self.lock("worktrees")?;
        if let Some(added) = self.worktree_at(path) {
            return Ok(added);
        }
        self.forget_worktree(path)?;
        self.forget_stale_holders(branch)?;

        // The new worktree would inherit the operator's sparse checkout, and then tests outside
        // that would not be there to fail.
        let git = self.git().args([
            "-c",
            "core.sparseCheckout=false",
            "worktree",
            "add",
            "--quiet",
        ]);
        // git-crypt looks for its key in the git folder of the worktree that it runs in.
        let keys = self.common_dir.join("git-crypt");
        let uses_git_crypt = keys.is_dir();
        let git = git.args(uses_git_crypt.then_some("--no-checkout"));
        let git = match branch {
            Some(branch) if self.branch_tip(branch)?.is_some() => git.arg(path).arg(branch),
            // Not `-b`: an attempt that fails leaves the branch behind for the next.
            Some(branch) => git
                .args(["--no-track", "-B", branch])
                .arg(path)
                .arg(commit.to_string()),
            None => git.arg("--detach").arg(path).arg(commit.to_string()),
        };
        git.shielded(Some(&lock)).run()?;

        if uses_git_crypt {
            let script = concat!(
                r#"ln -s "$1" "$(git rev-parse --git-dir)/git-crypt" &&"#,
                "\n        ",
                "git -c core.sparseCheckout=false reset --quiet --hard --no-recurse-submodules"
            );
            Git::new(path)
                .script(script)
                .arg(keys)
                .shielded(Some(&lock))
                .run()?;
        }
        self.worktree_at(path)
            .ok_or_else(|| Error::system(format!("git made no worktree at {}", path.display())))
    }

    /// Forgets the unlocked worktrees that would stop git from checking out `branch`, and that are
    /// gone or belong to the repository that this one was copied from.
    fn forget_stale_holders(&self, branch: Option<&str>) -> Result<()> {
        let mut stale = self.worktrees()?;
        stale.retain(|known| !known.path.exists());
        stale.extend(self.worktrees_of_the_original()?);
        if branch.is_none() {
            return Ok(());
        }

        for worktree in stale {
            if self.branch_of(&worktree).as_deref() == branch && !worktree.is_locked() {
                self.forget_worktree(&worktree.path)?;
            }
        }
        Ok(())
    }

    /// Deletes the folder at `path`, with all that it holds, and git's record of it.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        let _lock = self.lock("worktrees")?;
        if path.join(".git").is_file() {
            self.check_not_anothers(path)?;
        }
        // Renamed first, so that a kill cannot leave half a worktree where a whole one is expected.
        let trash = path.with_file_name(".trash");
        if path.exists() {
            let trash = trash.join(format!("{:08x}", fastrand::u32(..)));
            let action = format!("remove {}", path.display());
            fs::create_dir_all(&trash).could_not(&action)?;
            fs::rename(path, trash).could_not(&action)?;
        }
        self.forget_worktree(path)?;
        files::remove(&trash).or_log("empty the trash");
        Ok(())
    }

    /// Moves a worktree and detaches it, and forgets where its HEAD has been.
    pub fn move_worktree(&self, worktree: &Worktree, to: &Path) -> Result<Worktree> {
        let lock = self.lock("worktrees")?;
        let script = concat!(
            r#"git -C "$1" update-ref --no-deref HEAD HEAD && "#,
            r#"mkdir -p "${2%/*}" && "#,
            r#"git worktree move "$1" "$2""#
        );
        self.git()
            .script(script)
            .args([&worktree.path, to])
            .shielded(Some(&lock))
            .run()?;
        self.clear_reflog(worktree)?;
        Ok(Worktree {
            path: to.to_owned(),
            git_dir: worktree.git_dir.clone(),
        })
    }
}
