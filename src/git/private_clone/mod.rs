//! Gives a confined command a git folder of its own, for as long as it runs.
//!
//! A linked worktree cannot be confined: to commit there is to write to the folders that all
//! worktrees share. So while a confined command runs, the worktree's `.git` file names a **private
//! clone** instead, which borrows the repository's objects and has a copy of its refs. When the
//! command ends, its work is taken in and the clone is deleted. The worktree is then an ordinary
//! one again, and nothing of the clone's settings or hooks is left.
//!
//! No git command of ours ever runs with a private clone as its repository.

mod furnish;
mod nested;
mod own_refs;
mod sign;
mod take_in;
mod untrusted;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::untrusted::UntrustedFolder;
use crate::error::{Context, Error, OrLog, Result};
use crate::git::worktree::git_dir_link;
use crate::git::{CommitId, Lock, Repo, Worktree};
use crate::{files, text};

/// The private clone's folder, inside the worktree's own git folder.
pub(super) const FOLDER: &str = "tron-clone";
/// The file, beside that folder, that holds the [`Loan`].
const LOAN: &str = "tron-loan";
/// The folder of a worktree's git folder that has the repositories of its submodules.
const MODULES: &str = "modules";

/// Where the work that is done in a private clone is to go.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    /// The one branch that the command may move.
    pub branch: String,
    /// The prefix of the refs that keep its other branches, its stash and its stray commits.
    pub aside: String,
}

/// The record that a worktree has a private clone. A confined command cannot write to it.
#[derive(Serialize, Deserialize)]
struct Loan {
    /// A hash of the worktree's git folder's path, which tells a repository from its copy.
    place: String,
    /// None if whatever is done in the clone is thrown away.
    destination: Option<Destination>,
    /// The repository's branches when the clone was made. Any other in the clone is its own.
    branches: BTreeSet<String>,
    /// The commit that the worktree was at when the clone was made.
    start: Option<CommitId>,
    /// The commits at which the worktree and the clone agree. There are two only while the worktree
    /// is being moved from one to the other.
    agreed: Vec<CommitId>,
}

/// A worktree's private clone, which the command that it was made for is using.
pub struct PrivateClone<'a> {
    repo: &'a Repo,
    worktree: &'a Worktree,
    _in_use: Lock,
}

/// Whether the command that uses a private clone may be in the middle of a git command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occupant {
    Working,
    /// It is waiting for us, or has ended. Its commits may be signed, which rewrites them.
    Still,
}

impl Repo {
    /// Makes a private clone for `worktree`. Returns None if a running command has one there, which
    /// the caller may then share.
    pub fn make_private_clone<'a>(
        &'a self,
        worktree: &'a Worktree,
        destination: Option<Destination>,
    ) -> Result<Option<PrivateClone<'a>>> {
        let _lock = self.lock_loan(worktree)?;
        let Some(in_use) = self.try_lock(&in_use_lock(worktree))? else {
            return Ok(None);
        };
        self.end_loan(worktree)?
            .or_log("take in an earlier command's work");

        let start: Option<CommitId> = self.head_of(worktree)?;
        let branches: BTreeSet<String> = self.furnish(worktree, destination.as_ref())?;
        let loan = Loan {
            place: hash_of_place(worktree),
            destination,
            branches,
            start,
            agreed: Vec::from_iter(start),
        };
        loan.write(worktree)?;
        point_at(worktree, &worktree.private_clone())?;
        Ok(Some(PrivateClone {
            repo: self,
            worktree,
            _in_use: in_use,
        }))
    }

    /// Makes `worktree` and its private clone agree, if it has one. A clone whose command has died
    /// is deleted. The inner error is a warning: the clone could not be read.
    pub fn catch_up_with_private_clone(
        &self,
        worktree: &Worktree,
        occupant: Occupant,
    ) -> Result<Result<()>> {
        if !worktree.git_dir.join(LOAN).exists() {
            return Ok(Ok(()));
        }
        let _lock = self.lock_loan(worktree)?;
        if !self.is_locked(&in_use_lock(worktree))? {
            return self.end_loan(worktree);
        }
        match Loan::read(worktree)? {
            Some(mut loan) => Ok(self.exchange(worktree, &mut loan, occupant)),
            None => Ok(Ok(())),
        }
    }

    /// Whether `worktree` has a private clone that this very repository has made.
    pub(super) fn has_lent(&self, worktree: &Worktree) -> bool {
        let loan: Option<Loan> = Loan::read(worktree).or_log("read a loan").flatten();
        loan.is_some_and(|loan| loan.place == hash_of_place(worktree))
    }

    /// Takes in the work of the worktree's private clone, and deletes the clone. Each step can be
    /// repeated, so a successor finishes what a kill cuts short. The inner error is a warning.
    fn end_loan(&self, worktree: &Worktree) -> Result<Result<()>> {
        let clone: PathBuf = worktree.private_clone();
        let mut outcome: Result<()> = Ok(());
        if let Some(mut loan) = Loan::read(worktree)?
            && worktree.path.is_dir()
        {
            if let Err(error) = self.exchange(worktree, &mut loan, Occupant::Still) {
                outcome = Err(kept_because(&error, &set_aside(worktree, &clone)?));
            }
            let dot_git: PathBuf = worktree.path.join(".git");
            if loan.destination.is_some() && dot_git.symlink_metadata().is_ok_and(|it| it.is_dir())
            {
                let cause = Error::operator("the checkout was made a repository of its own");
                outcome = Err(kept_because(&cause, &set_aside(worktree, &dot_git)?));
            }
            point_at(worktree, &worktree.git_dir)?;
        }
        files::remove(&worktree.git_dir.join(LOAN))?;
        files::remove(&clone)?;
        files::remove_if_empty(&worktree.git_dir.join(MODULES))?;
        Ok(outcome)
    }

    /// Carries the changes of one side over to the other: the clone's work to the worktree, or else
    /// a commit that the engine has made in the worktree to the clone.
    fn exchange(&self, worktree: &Worktree, loan: &mut Loan, occupant: Occupant) -> Result<()> {
        let Some(destination) = loan.destination.clone() else {
            return self.check_submodules(worktree);
        };
        let clone = UntrustedFolder::open(&worktree.private_clone())?;
        let head: Option<CommitId> = self.head_of(worktree)?;
        let has_engine_moved: bool = head.is_some_and(|head| !loan.agreed.contains(&head));
        if has_engine_moved {
            self.hand_over(worktree, &clone, Some(&destination))?;
            loan.agreed = Vec::from_iter(head);
            loan.write(worktree)?;
        }

        self.take_in(worktree, &clone, &destination, loan)?;
        self.disarm_nested_repositories(worktree)?;
        if occupant == Occupant::Still
            && self.sign_new_commits(worktree, &destination.branch, loan.start)?
        {
            self.hand_over(worktree, &clone, Some(&destination))?;
        }
        loan.agreed = Vec::from_iter(self.head_of(worktree)?);
        loan.write(worktree)
    }

    /// Takes the lock that is held while a private clone is made, read or deleted.
    fn lock_loan(&self, worktree: &Worktree) -> Result<Lock> {
        self.lock(&format!("loan-{}", files::name(&worktree.git_dir)))
    }
}

impl PrivateClone<'_> {
    /// Moves the clone's ref called `name` to `commit`, while its command runs.
    pub fn set_ref(&self, name: &str, commit: CommitId) -> Result<()> {
        let clone = UntrustedFolder::open(&self.worktree.private_clone())?;
        clone.write(name, format!("{commit}\n"))
    }

    /// Writes a file at the top of the clone, for its command to read.
    pub fn write_file(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let folder: PathBuf = self.worktree.private_clone();
        UntrustedFolder::open(&folder)?.write(name, bytes)?;
        Ok(folder.join(name))
    }

    /// Takes in the clone's work, and deletes the clone. The inner error is a warning: the clone
    /// could not be read.
    pub fn end(self) -> Result<Result<()>> {
        let _lock = self.repo.lock_loan(self.worktree)?;
        self.repo.end_loan(self.worktree)
    }
}

impl Worktree {
    /// The git folder that a confined command uses here, whether or not it exists now.
    pub fn private_clone(&self) -> PathBuf {
        self.git_dir.join(FOLDER)
    }

    /// The folder that has the repositories of this worktree's submodules.
    pub fn submodule_repositories(&self) -> PathBuf {
        self.git_dir.join(MODULES)
    }
}

/// The private clone that git would use in `dir`. None if it would use another kind of git folder.
pub fn private_clone_around(dir: &Path) -> Option<PathBuf> {
    for folder in dir.ancestors() {
        let named: Option<PathBuf> = git_dir_link(folder);
        // A submodule has a `.git` file too, and belongs to the checkout above it.
        if named.as_ref().is_some_and(|named| named.ends_with(FOLDER)) {
            return named;
        }
        if folder.join(".git").is_dir() {
            break;
        }
    }
    None
}

impl Loan {
    fn read(worktree: &Worktree) -> Result<Option<Self>> {
        let bytes: Option<Vec<u8>> = files::read(&worktree.git_dir.join(LOAN))?;
        bytes
            .map(|bytes| serde_json::from_slice(&bytes).could_not("read a private clone's record"))
            .transpose()
    }

    fn write(&self, worktree: &Worktree) -> Result<()> {
        let json: Vec<u8> = serde_json::to_vec(self).could_not("encode a loan")?;
        files::replace(&worktree.git_dir.join(LOAN), &json)
    }
}

/// The name of the lock that is held for as long as a private clone's command runs.
fn in_use_lock(worktree: &Worktree) -> String {
    format!("clone-{}", files::name(&worktree.git_dir))
}

fn hash_of_place(worktree: &Worktree) -> String {
    text::sha256(worktree.git_dir.as_os_str().as_encoded_bytes())
}

/// Has the worktree's `.git` file name `git_dir`, in place of whatever is there.
fn point_at(worktree: &Worktree, git_dir: &Path) -> Result<()> {
    let dot_git: PathBuf = worktree.path.join(".git");
    let line: Vec<u8> = [b"gitdir: ", git_dir.as_os_str().as_encoded_bytes(), b"\n"].concat();
    if dot_git.is_symlink() || !dot_git.is_file() {
        files::remove(&dot_git)?;
    }
    files::write(&dot_git, line)
}

/// Moves a git folder that may hold work out of the way, within the same disk. Returns its new
/// path.
fn set_aside(worktree: &Worktree, git_folder: &Path) -> Result<PathBuf> {
    let owner: &Path = git_folder.parent().unwrap_or(git_folder);
    let shelf: PathBuf = if owner == worktree.git_dir {
        owner.join("../../tron/unreadable")
    } else {
        owner.with_file_name(".kept")
    };
    files::make_folder(&shelf)?;
    let now: i64 = jiff::Timestamp::now().as_millisecond();
    let name = format!("{}-{now}.git", files::name(&worktree.path));
    let kept: PathBuf = files::real_path(&shelf).join(name);
    std::fs::rename(git_folder, &kept)
        .could_not(format_args!("move {} aside", git_folder.display()))?;
    Ok(kept)
}

fn kept_because(cause: &Error, kept: &Path) -> Error {
    Error::warning(format!(
        "not all of an agent's commits could be taken in: {cause}. Its files are still in its \
         arena, and its git folder is now {}",
        kept.display()
    ))
}
