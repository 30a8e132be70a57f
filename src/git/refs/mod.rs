//! Reading and moving refs.

mod reflog;
mod trunk;

pub use self::reflog::ReflogEntry;
pub(super) use self::reflog::{AUTOSTASH_FILES, parse_reflog, strays_in};
pub use self::trunk::Moved;
use crate::error::{Context, Result};
use crate::git::command::Git;
use crate::git::{CommitId, Lock, Repo, Worktree};

/// The full name of a branch's ref.
pub fn head_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// Whether git allows `name` as the full name of a ref.
pub fn is_ref_name(name: &str) -> bool {
    <&gix::refs::FullNameRef>::try_from(name).is_ok()
}

impl Repo {
    /// The commit that the ref with this full name points at. None if there is no such ref.
    pub fn resolve(&self, name: &str) -> Result<Option<CommitId>> {
        // gix reads every ref of a reftable repository as absent.
        if self.reftable {
            return self.rev_parse(name);
        }
        let Ok(name) = <&gix::refs::FullNameRef>::try_from(name) else {
            return Ok(None);
        };
        let repo = self.gix();
        // gix trusts packed-refs while its time stamp stands, and two rewrites can share one.
        let loose = repo.refs.try_find_loose(name).could_not("read a ref")?;
        if let Some(id) = loose.as_ref().and_then(|loose| loose.target.try_id()) {
            return Ok(Some(CommitId(id.to_owned())));
        }
        if repo.refs.packed_refs_path().exists() {
            repo.refs
                .force_refresh_packed_buffer()
                .could_not("read the packed refs")?;
        }
        let found = repo
            .try_find_reference(name)
            .could_not("read a ref")?
            .filter(|found| found.name() == name);
        Ok(found.and_then(|mut found| {
            found
                .follow_to_object()
                .ok()
                .map(|id| CommitId(id.detach()))
        }))
    }

    /// The commit that a revision names.
    pub fn rev_parse(&self, revision: &str) -> Result<Option<CommitId>> {
        let git = self
            .git()
            .args(["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        let output = git.arg(format!("{revision}^{{commit}}")).output()?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().parse().ok())
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.resolve(&head_ref(branch))
    }

    /// The refs below `prefix`, which ends in a slash, by the rest of their names.
    pub fn refs_under(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let folder = prefix.trim_end_matches(|c| c != '/');
        let named = |name: &str, id: CommitId| Some((name.strip_prefix(prefix)?.to_owned(), id));
        if self.reftable {
            let lines = self
                .git()
                .args(["for-each-ref", "--format=%(objectname) %(refname)", folder])
                .line()?;
            let refs = lines.lines().filter_map(|line| line.split_once(' '));
            return Ok(refs
                .filter_map(|(id, name)| named(name, id.parse().ok()?))
                .collect());
        }
        let repo = self.gix();
        let platform = repo.references().could_not("list refs")?;
        let refs = platform.prefixed(folder).could_not("list refs")?.flatten();
        Ok(refs
            .filter_map(|found| {
                named(
                    &found.name().to_string(),
                    CommitId(found.try_id()?.detach()),
                )
            })
            .collect())
    }

    /// What a symbolic ref, such as a remote's HEAD, names.
    pub fn symbolic_target(&self, name: &str) -> Option<String> {
        self.git()
            .args(["symbolic-ref", "--quiet", name])
            .line()
            .ok()
    }

    /// The branch that a worktree has checked out. None if its HEAD is detached or unreadable.
    pub fn branch_of(&self, worktree: &Worktree) -> Option<String> {
        let target = if self.reftable {
            Git::in_git_dir(&worktree.git_dir)
                .args(["symbolic-ref", "--quiet", "HEAD"])
                .line()
                .ok()?
        } else {
            std::fs::read_to_string(worktree.git_dir.join("HEAD"))
                .ok()?
                .strip_prefix("ref: ")?
                .to_owned()
        };
        target
            .trim_end()
            .strip_prefix("refs/heads/")
            .map(str::to_owned)
    }

    /// The commit that a worktree has checked out. Unlike [`Worktree::head`], this starts no
    /// process where the refs are files.
    pub fn head_of(&self, worktree: &Worktree) -> Result<Option<CommitId>> {
        if self.reftable {
            return Ok(worktree.head());
        }
        match self.branch_of(worktree) {
            Some(branch) => self.branch_tip(&branch),
            None => {
                let head: String = crate::files::read_text(&worktree.git_dir.join("HEAD"))?;
                Ok(head.trim().parse().ok())
            }
        }
    }

    /// Where the branch that `branch` pulls from was at the last fetch.
    pub fn upstream_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        match self.config(&format!("branch.{branch}.merge")) {
            Some(_) => self.rev_parse(&format!("{branch}@{{upstream}}")),
            None => Ok(None),
        }
    }

    /// Where a branch was before its last move.
    pub fn previous_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        if self.reftable {
            return self.rev_parse(&format!("{}@{{1}}", head_ref(branch)));
        }
        let repo = self.gix();
        let name = head_ref(branch);
        let mut buffer = [0; 4096];
        let log = repo
            .refs
            .reflog_iter_rev(name.as_str(), &mut buffer)
            .could_not("read the reflog")?;
        Ok(log
            .and_then(|mut log| log.next()?.ok())
            .map(|entry| CommitId(entry.previous_oid)))
    }

    /// Whether anyone has committed on this branch here, and not just pointed it at other people's
    /// commits.
    pub fn was_committed_to(&self, branch: &str) -> bool {
        let log = self
            .git()
            .args(["reflog", "show", "--format=%gs", &head_ref(branch), "--"])
            .line();
        log.is_ok_and(|log| {
            log.lines()
                .any(|line| line.starts_with("commit") || line.starts_with("cherry-pick"))
        })
    }

    /// Where a branch has been here, newest first.
    pub fn past_tips(&self, branch: &str) -> Vec<CommitId> {
        let log = self
            .git()
            .args(["reflog", "show", "--format=%H", &head_ref(branch), "--"])
            .line();
        log.unwrap_or_default()
            .lines()
            .filter_map(|id| id.parse().ok())
            .collect()
    }

    /// Moves a ref from `old` to `new`, where None means that the ref does not exist. Returns
    /// false, and changes nothing, if the ref was not at `old`.
    pub fn swap(
        &self,
        name: &str,
        old: Option<CommitId>,
        new: Option<CommitId>,
        lock: &Lock,
    ) -> Result<bool> {
        if let Some(new) = new {
            self.sync_objects(old, new)?;
        }
        let hex = |id: Option<CommitId>| {
            id.map_or_else(|| self.gix().object_hash().null().to_string(), String::from)
        };
        let git = self
            .git()
            .args(["update-ref", "-m", "git tron", name, &hex(new), &hex(old)])
            .shielded(Some(lock));
        let mut attempts_left = 5;
        loop {
            let output = git.output()?;
            if output.status.success() {
                return Ok(true);
            } else if self.resolve(name)? != old {
                return Ok(false);
            } else if !self.outwait_lock_file(name, &self.common_dir)? {
                // `git pack-refs` may have held a lock just then.
                attempts_left -= 1;
                if attempts_left == 0 || !String::from_utf8_lossy(&output.stderr).contains(".lock")
                {
                    return Err(git.failure(&output));
                }
            }
        }
    }

    /// Like [`swap`](Self::swap), with no process where the refs are files, for a ref that only
    /// holders of `lock` write and that has no reflog.
    pub fn swap_own(
        &self,
        name: &str,
        old: Option<CommitId>,
        new: Option<CommitId>,
        lock: &Lock,
    ) -> Result<bool> {
        use gix::refs::transaction::PreviousValue;
        let expected = old.map_or(PreviousValue::MustNotExist, |old| {
            PreviousValue::MustExistAndMatch(old.0.into())
        });
        if !self.reftable
            && !self.syncs_refs()
            && let Some(new) = new
        {
            self.sync_objects(old, new)?;
            let repo = self.gix();
            let written = repo.reference(name, new.0, expected, "git tron");
            if written.is_ok() {
                return Ok(true);
            }
        }
        // Whatever stopped gix, the git program knows what to make of it.
        self.swap(name, old, new, lock)
    }
}
