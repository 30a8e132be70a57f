//! Linked worktrees: making, resetting, inspecting and removing them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::command::{Git, fields};
use super::{CommitId, Lock, Repo, TreeId};
use crate::error::{Context, Error, OrLog, Result};
use crate::files;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worktree {
    pub path: PathBuf,
    /// Holds its HEAD and its index.
    pub git_dir: PathBuf,
}

/// What a worktree holds that its HEAD does not. A wholly untracked or ignored folder is one entry.
#[derive(Debug, Default)]
pub struct WorktreeStatus {
    /// Tracked files with any change.
    pub changed: Vec<PathBuf>,
    /// Those of them whose change is in the index.
    pub staged: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
}

/// Whether a status names ignored files too, which takes longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ignored {
    List,
    Skip,
}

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
        let lost = self
            .worktrees()?
            .into_iter()
            .filter(|known| !known.path.exists());
        for lost in lost
            .chain(self.worktrees_of_the_original()?)
            .filter(|_| branch.is_some())
        {
            if self.branch_of(&lost).as_deref() == branch && !lost.is_locked() {
                self.forget_worktree(&lost.path)?;
            }
        }
        // It would inherit the operator's sparse checkout, and then tests outside that would not be
        // there to fail.
        let git = self.git().args([
            "-c",
            "core.sparseCheckout=false",
            "worktree",
            "add",
            "--quiet",
        ]);
        // git-crypt looks for its key in the git folder of the worktree that it runs in.
        let keys = Some(self.common_dir.join("git-crypt")).filter(|keys| keys.is_dir());
        let git = git.args(keys.as_ref().map(|_| "--no-checkout"));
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
        if let Some(keys) = keys {
            let script = r#"ln -s "$1" "$(git rev-parse --git-dir)/git-crypt" &&
        git -c core.sparseCheckout=false reset --quiet --hard --no-recurse-submodules"#;
            Git::new(path)
                .script(script)
                .arg(keys)
                .shielded(Some(&lock))
                .run()?;
        }
        self.worktree_at(path)
            .ok_or_else(|| Error::system(format!("git made no worktree at {}", path.display())))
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
            let moved = fs::create_dir_all(&trash).and_then(|()| fs::rename(path, trash));
            moved.could_not(format_args!("remove {}", path.display()))?;
        }
        self.forget_worktree(path)?;
        files::remove(&trash).or_log("empty the trash");
        Ok(())
    }

    /// Moves a worktree and detaches it, and forgets where its HEAD has been.
    pub fn move_worktree(&self, worktree: &Worktree, to: &Path) -> Result<Worktree> {
        let lock = self.lock("worktrees")?;
        let script = r#"git -C "$1" update-ref --no-deref HEAD HEAD && mkdir -p "${2%/*}" && git worktree move "$1" "$2""#;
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

    /// The ignored files of the operator's checkout that match the patterns in the file `list`.
    pub fn ignored_matching(&self, list: &Path) -> Result<Vec<PathBuf>> {
        let git = Git::new(&self.checkout).args([
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-from",
        ]);
        self.ignored_among(git.arg(list).run()?)
    }

    /// The ignored files in one folder of the operator's checkout.
    pub fn ignored_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let git = Git::new(&self.checkout).args([
            "--literal-pathspecs",
            "ls-files",
            "-z",
            "--others",
            "--",
        ]);
        self.ignored_among(git.arg(folder).run()?)
    }

    fn ignored_among(&self, paths: Vec<u8>) -> Result<Vec<PathBuf>> {
        let ignored = Git::new(&self.checkout)
            .args(["check-ignore", "-z", "--stdin"])
            .input(paths)
            .output()?;
        Ok(fields(&ignored.stdout)
            .map(|path| OsStr::from_bytes(path).into())
            .collect())
    }
}

impl Worktree {
    pub(super) fn git(&self) -> Git<'_> {
        Git::new(&self.path)
    }

    /// Whether someone has run `git worktree lock` on it.
    pub fn is_merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    pub fn is_locked(&self) -> bool {
        self.git_dir.join("locked").exists()
    }

    pub fn head(&self) -> Option<CommitId> {
        self.rev_parse("HEAD")
    }

    /// The commit that a revision names here, where `HEAD` is this worktree's.
    pub fn rev_parse(&self, revision: &str) -> Option<CommitId> {
        let git =
            Git::new(&self.git_dir).args(["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        git.arg(format!("{revision}^{{commit}}"))
            .line()
            .ok()?
            .parse()
            .ok()
    }

    pub fn status(&self, ignored: Ignored) -> Result<WorktreeStatus> {
        let git = self.git().args([
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=normal",
        ]);
        let output = git
            .args((ignored == Ignored::List).then_some("--ignored=matching"))
            .run()?;
        let mut status = WorktreeStatus::default();
        for (code, path) in fields(&output).filter_map(|entry| entry.split_at_checked(3)) {
            let path = PathBuf::from(OsStr::from_bytes(path));
            match code {
                b"?? " => status.untracked.push(path),
                b"!! " => status.ignored.push(path),
                [b' ', ..] => status.changed.push(path),
                _ => {
                    status.staged.push(path.clone());
                    status.changed.push(path);
                }
            }
        }
        Ok(status)
    }

    /// The files that git has been told to overlook, by `assume-unchanged`, `skip-worktree` or a
    /// sparse checkout.
    fn overlooked(&self, repo: &Repo) -> Result<Vec<PathBuf>> {
        use gix::index::entry::Flags;
        let index = gix::index::File::at(
            self.git_dir.join("index"),
            repo.gix().object_hash(),
            true,
            Default::default(),
        );
        let index = index.could_not(format_args!("read the index of {}", self.path.display()))?;
        let flagged = index.entries().iter().filter(|entry| {
            entry
                .flags
                .intersects(Flags::ASSUME_VALID | Flags::SKIP_WORKTREE)
        });
        Ok(flagged
            .map(|entry| OsStr::from_bytes(entry.path(&index)).into())
            .collect())
    }

    /// Lets [`status`](Self::status) see edits to the overlooked files that are on disk.
    pub fn unhide_edits(&self, repo: &Repo) -> Result<()> {
        let mut paths = self.overlooked(repo)?;
        paths.retain(|path| self.path.join(path).is_file());
        // One call heeds only one of the two.
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"]
            .into_iter()
            .filter(|_| !paths.is_empty())
        {
            self.git()
                .args(["update-index", flag, "-z", "--stdin"])
                .input(nul_ended(&paths))
                .run()?;
        }
        Ok(())
    }

    /// The files in these untracked or ignored paths. A repository of its own is one entry, which
    /// ends in a slash.
    pub fn files_in(&self, paths: &[PathBuf], ignored: Ignored) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for some in paths.chunks(500) {
            let git = self
                .git()
                .args(["--literal-pathspecs", "ls-files", "-z", "--others"]);
            let git = git.args((ignored == Ignored::Skip).then_some("--exclude-standard"));
            let output = git.args(["--"]).args(some).run()?;
            files.extend(fields(&output).map(|path| PathBuf::from(OsStr::from_bytes(path))));
        }
        Ok(files)
    }

    /// Detaches it at `commit`, and writes the tracked files that differ from that. It removes
    /// nothing untracked.
    pub fn force_checkout(&self, commit: CommitId, lock: &Lock) -> Result<()> {
        let git = self.git().args([
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.sparseCheckout=false",
            "checkout",
            "--quiet",
        ]);
        let git = git.args([
            "--force",
            "--detach",
            "--no-recurse-submodules",
            &commit.to_string(),
        ]);
        git.shielded(Some(lock)).run().map(drop)
    }

    /// Puts tracked files back as HEAD has them.
    pub fn restore(&self, paths: &[PathBuf]) -> Result<()> {
        let git = self.git().args([
            "--literal-pathspecs",
            "restore",
            "--staged",
            "--worktree",
            "--source=HEAD",
        ]);
        git.args(["--pathspec-from-file=-", "--pathspec-file-nul"])
            .input(nul_ended(paths))
            .shielded(None)
            .run()
            .map(drop)
    }

    /// Makes the files on disk those of `commit`, but for ignored ones. HEAD stays where it is, and
    /// nothing is staged.
    pub fn write_files_of(&self, commit: CommitId) -> Result<()> {
        let script =
            r#"git add --all --ignore-errors; git read-tree --reset -u "$1" && git reset --quiet"#;
        self.git()
            .script(script)
            .arg(commit.to_string())
            .shielded(None)
            .run()
            .map(drop)
    }

    /// Merges `commit` into its branch, or leaves all as it was.
    pub fn merge_in(&self, commit: CommitId, message: &str, lock: &Lock) -> Result<()> {
        // Someone else's merge is not ours to abort.
        let script = r#"! git rev-parse --quiet --verify MERGE_HEAD || exit 1
        git merge --quiet --ff --no-autostash --no-overwrite-ignore --message "$2" "$1" >&2 || { git merge --abort; exit 1; }"#;
        let git = self
            .git()
            .script(script)
            .args([&commit.to_string(), message]);
        git.shielded(Some(lock))
            .timeout(std::time::Duration::from_secs(600))
            .run()
            .map(drop)
    }

    /// Replays its branch's commits since `base` on `onto`, or leaves all as it was.
    pub fn rebase(&self, base: CommitId, onto: CommitId, lock: &Lock) {
        let script = r#"git -c rebase.updateRefs=false rebase --quiet --no-autostash --no-autosquash --onto "$2" "$1" ||
            git rebase --abort"#;
        // Someone else's rebase is not ours to abort.
        if ["rebase-merge", "rebase-apply"]
            .iter()
            .all(|name| !self.git_dir.join(name).exists())
        {
            let git = self
                .git()
                .script(script)
                .args([base, onto].map(String::from));
            git.shielded(Some(lock))
                .timeout(std::time::Duration::from_secs(600))
                .run()
                .or_log("rebase");
        }
    }

    /// Puts a detached worktree on a branch that is at its commit.
    pub fn attach(&self, branch: &str) -> Result<()> {
        self.git()
            .args(["symbolic-ref", "HEAD", &super::head_ref(branch)])
            .shielded(None)
            .run()
            .map(drop)
    }

    /// Whether it has nothing of its own in git but a HEAD and an index, and so can serve another
    /// purpose.
    pub fn is_plain(&self) -> bool {
        [
            "modules",
            "rebase-merge",
            "rebase-apply",
            "sequencer",
            "BISECT_LOG",
            "info",
        ]
        .iter()
        .all(|name| !self.git_dir.join(name).exists())
    }

    /// The tree of the index, unless that holds a conflict.
    pub fn staged_tree(&self) -> Option<TreeId> {
        self.git().arg("write-tree").line().ok()?.parse().ok()
    }

    /// The tree that the files on disk make: all that are not ignored, and `forced`. The index is
    /// left alone.
    pub fn snapshot(&self, forced: &[PathBuf]) -> Result<TreeId> {
        let scratch = tempfile::tempdir().could_not("make a temporary folder")?;
        let index = scratch.path().join("index");
        let git = || self.git().env("GIT_INDEX_FILE", &index);
        // With the real index's time stamps git need not read every file; its own keeps racily
        // clean files suspect.
        if let Ok(modified) = self
            .git_dir
            .join("index")
            .metadata()
            .and_then(|real| real.modified())
        {
            let copy =
                fs::copy(self.git_dir.join("index"), &index).and_then(|_| fs::File::open(&index));
            copy.and_then(|copy| copy.set_modified(modified))
                .could_not("copy the index")?;
        }
        // A repository inside it that has no commit yet is an error, and no reason to leave the
        // rest out.
        let add = git().args(["add", "--all", "--ignore-errors", "--", "."]);
        let added = add.output()?;
        if !matches!(added.status.code(), Some(0 | 1)) {
            return Err(add.failure(&added));
        }
        if !forced.is_empty() {
            git()
                .args(["update-index", "--add", "-z", "--stdin"])
                .input(nul_ended(forced))
                .run()?;
        }
        git().arg("write-tree").line()?.parse()
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.git()
            .args(["check-ignore", "--quiet", "--", path])
            .run()
            .is_ok()
    }

    /// Whether the index has a file at or under `path`.
    pub fn tracks(&self, path: &str) -> Result<bool> {
        Ok(!self
            .git()
            .args(["--literal-pathspecs", "ls-files", "--", path])
            .run()?
            .is_empty())
    }

    pub fn commit_all(&self, message: &str) -> Result<()> {
        let script = r#"git add --all && { git diff --cached --quiet || git commit --quiet --message "$1"; }"#;
        self.git()
            .script(script)
            .arg(message)
            .shielded(None)
            .run()
            .map(drop)
    }

    /// Commits these files, even ignored ones, and nothing that anyone else has staged.
    pub fn commit_files(&self, paths: &[PathBuf], message: &str) -> Result<()> {
        let script = r#"message=$1; shift; git add --force -- "$@" && git commit --quiet --only --message "$message" -- "$@""#;
        self.git()
            .script(script)
            .arg(message)
            .args(paths)
            .shielded(None)
            .run()
            .map(drop)
    }
}

/// Paths as `-z --stdin` takes them.
fn nul_ended(paths: &[PathBuf]) -> Vec<u8> {
    paths
        .iter()
        .flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0]))
        .collect()
}
