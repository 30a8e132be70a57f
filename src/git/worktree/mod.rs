//! Inspects and changes the files, the index and the HEAD of one worktree.

mod manage;
mod ownership;
mod partial_commit;
mod submodule;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(super) use self::ownership::git_dir_link;
pub use self::partial_commit::FileVersion;
pub use self::submodule::{Submodule, submodules_in};
use crate::error::{Context, OrLog, Result};
use crate::git::command::{Git, fields};
use crate::git::settings::Setting;
use crate::git::{CommitId, Lock, Repo, TreeId, drivers, head_ref};

/// The file, in a worktree's git folder, that lists what is ignored there whatever `.gitignore`
/// says.
const OWN_EXCLUDES: &str = "tron-exclude";

/// One checkout of the repository: the main worktree, or a linked one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worktree {
    pub path: PathBuf,
    /// The git folder that holds this worktree's HEAD and index.
    pub git_dir: PathBuf,
}

/// What a worktree holds that its HEAD does not. A wholly untracked or ignored folder is one entry.
#[derive(Debug, Default)]
pub struct WorktreeStatus {
    /// Tracked files with any change.
    pub changed: Vec<PathBuf>,
    /// The changed files whose change is in the index.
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
    pub(in crate::git) fn read_index(&self, file: &Path) -> Result<gix::index::File> {
        let index = gix::index::File::at(file, self.gix().object_hash(), true, Default::default());
        index.could_not(format_args!("read the index {}", file.display()))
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

    /// Those of `paths`, which are separated by NUL bytes, that the operator's checkout ignores.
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
    /// A git command that will run in this worktree. A linked one is told its git folder, since an
    /// agent may have rewritten the `.git` file that names it.
    pub(in crate::git) fn git(&self) -> Git<'_> {
        let git: Git<'_> = Git::new(&self.path);
        if !self.is_linked() {
            return git;
        }
        git.env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", &self.path)
            .settings(drivers::safe_settings())
            .settings(self.excludes_setting())
    }

    fn is_linked(&self) -> bool {
        self.git_dir.join("commondir").exists()
    }

    /// The file of patterns that are ignored in this worktree alone, whether or not it exists. It
    /// takes the place of the operator's `core.excludesFile`.
    pub fn own_excludes(&self) -> PathBuf {
        self.git_dir.join(OWN_EXCLUDES)
    }

    /// The setting that has git heed [`Self::own_excludes`]. None if there is no such file.
    pub fn excludes_setting(&self) -> Option<Setting> {
        let file: PathBuf = self.own_excludes();
        file.exists()
            .then(|| Setting::new("core.excludesFile", &file.to_string_lossy()))
    }

    /// Whether a merge is under way in this worktree.
    pub fn is_merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    /// Whether someone has run `git worktree lock` on this worktree.
    pub fn is_locked(&self) -> bool {
        self.git_dir.join("locked").exists()
    }

    /// The commit that is checked out. None if git cannot resolve HEAD.
    pub fn head(&self) -> Option<CommitId> {
        self.rev_parse("HEAD")
    }

    /// The commit that a revision names here, where `HEAD` is this worktree's.
    pub fn rev_parse(&self, revision: &str) -> Option<CommitId> {
        let git = Git::in_git_dir(&self.git_dir).args([
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
        ]);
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
        let index = repo.read_index(&self.git_dir.join("index"))?;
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
        if paths.is_empty() {
            return Ok(());
        }

        // One call of `update-index` heeds only one of the two flags.
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            self.git()
                .args(["update-index", flag, "-z", "--stdin"])
                .input(nul_terminated(&paths))
                .run()?;
        }
        Ok(())
    }

    /// The files in these untracked or ignored paths. A repository of its own is one entry, which
    /// ends in a slash.
    pub fn files_in(&self, paths: &[PathBuf], ignored: Ignored) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for chunk in paths.chunks(500) {
            let git = self
                .git()
                .args(["--literal-pathspecs", "ls-files", "-z", "--others"]);
            let git = git.args((ignored == Ignored::Skip).then_some("--exclude-standard"));
            let output = git.args(["--"]).args(chunk).run()?;
            files.extend(fields(&output).map(|path| PathBuf::from(OsStr::from_bytes(path))));
        }
        Ok(files)
    }

    /// Detaches HEAD at `commit`, and overwrites the tracked files that differ from that commit.
    /// Nothing untracked is removed.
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
        git.shielded(Some(lock)).run()?;
        Ok(())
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
            .input(nul_terminated(paths))
            .shielded(None)
            .run()?;
        Ok(())
    }

    /// Makes the files on disk those of `commit`, but for ignored ones. HEAD stays where it is, and
    /// nothing is staged.
    pub fn write_files_of(&self, commit: CommitId) -> Result<()> {
        let script = concat!(
            r#"git add --all --ignore-errors; git read-tree --reset -u "$1" && "#,
            "git reset --quiet"
        );
        self.git()
            .script(script)
            .arg(commit.to_string())
            .shielded(None)
            .run()?;
        Ok(())
    }

    /// Merges `commit` into the checked-out branch, or fails and leaves all as it was.
    pub fn merge_in(&self, commit: CommitId, message: &str, lock: &Lock) -> Result<()> {
        // Someone else's merge is not ours to abort.
        let script = concat!(
            "! git rev-parse --quiet --verify MERGE_HEAD || exit 1",
            "\n        ",
            "git merge --quiet --ff --no-autostash --no-overwrite-ignore ",
            r#"--message "$2" "$1" >&2 || "#,
            "{ git merge --abort; exit 1; }"
        );
        let git = self
            .git()
            .script(script)
            .args([&commit.to_string(), message]);
        git.shielded(Some(lock))
            .timeout(std::time::Duration::from_secs(600))
            .run()?;
        Ok(())
    }

    /// Replays the checked-out branch's commits since `base` on `onto`, or leaves all as it was. A
    /// failure is only logged.
    pub fn rebase(&self, base: CommitId, onto: CommitId, lock: &Lock) {
        let script = concat!(
            "git -c rebase.updateRefs=false rebase --quiet --no-autostash --no-autosquash ",
            r#"--onto "$2" "$1" ||"#,
            "\n            ",
            "git rebase --abort"
        );
        // Someone else's rebase is not ours to abort.
        let is_rebasing = self.git_dir.join("rebase-merge").exists()
            || self.git_dir.join("rebase-apply").exists();
        if !is_rebasing {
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
            .args(["symbolic-ref", "HEAD", &head_ref(branch)])
            .shielded(None)
            .run()?;
        Ok(())
    }

    /// Whether this worktree has nothing of its own in git but a HEAD and an index, and so can be
    /// reused for another purpose.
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
        self.copy_index_to(&index)?;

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
                .input(nul_terminated(forced))
                .run()?;
        }
        git().arg("write-tree").line()?.parse()
    }

    /// Copies the index, if there is one. With the time stamps in it, git need not read every file.
    /// The copy keeps the index's own time of modification, so that racily clean files stay
    /// suspect.
    fn copy_index_to(&self, destination: &Path) -> Result<()> {
        let index = self.git_dir.join("index");
        let Ok(modified) = index.metadata().and_then(|found| found.modified()) else {
            return Ok(());
        };
        fs::copy(&index, destination).could_not("copy the index")?;
        let copy = fs::File::open(destination).could_not("copy the index")?;
        copy.set_modified(modified).could_not("copy the index")
    }

    /// Whether git's ignore rules cover `path`.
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

    /// The paths in the index.
    pub fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        let output = self.git().args(["ls-files", "-z"]).run()?;
        let paths = fields(&output).map(|path| PathBuf::from(OsStr::from_bytes(path)));
        Ok(paths.collect())
    }

    /// Commits every change that is not ignored. Does nothing if there is none.
    pub fn commit_all(&self, message: &str) -> Result<()> {
        let script = concat!(
            "git add --all && ",
            "{ git diff --cached --quiet || ",
            r#"git commit --quiet --message "$1"; }"#
        );
        self.git()
            .script(script)
            .arg(message)
            .shielded(None)
            .run()?;
        Ok(())
    }

    /// Commits these files, even ignored ones, and nothing that anyone else has staged.
    pub fn commit_files(&self, paths: &[PathBuf], message: &str) -> Result<()> {
        let script = concat!(
            r#"message=$1; shift; git add --force -- "$@" && "#,
            r#"git commit --quiet --only --message "$message" -- "$@""#
        );
        self.git()
            .script(script)
            .arg(message)
            .args(paths)
            .shielded(None)
            .run()?;
        Ok(())
    }
}

/// Paths as `-z --stdin` takes them.
fn nul_terminated(paths: &[PathBuf]) -> Vec<u8> {
    paths
        .iter()
        .flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0]))
        .collect()
}
