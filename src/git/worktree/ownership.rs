//! Which worktrees are this repository's, after it or they have been copied, moved or renamed.
//!
//! A worktree's `.git` file names its git folder, and the `gitdir` file in that folder names it
//! back. A copy of either side still names the original, so only a pair that name each other belong
//! together.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, OrLog, Result};
use crate::files;
use crate::git::{Repo, Worktree, private_clone};

/// The folder that the `.git` file in `path` names. None if there is no such file.
pub fn git_dir_link(path: &Path) -> Option<PathBuf> {
    let dot_git: PathBuf = path.join(".git");
    // To read a pipe would be to wait for ever.
    if !dot_git.is_file() {
        return None;
    }
    let link: Vec<u8> = fs::read(dot_git).ok()?;
    let target: &[u8] = link.strip_prefix(b"gitdir: ")?.trim_ascii_end();
    Some(files::real_path(&path.join(OsStr::from_bytes(target))))
}

/// The git folder of the worktree at `path`, which names either that or a private clone in it.
fn git_dir_named_by(path: &Path) -> Option<PathBuf> {
    let mut named: PathBuf = git_dir_link(path)?;
    if named.ends_with(private_clone::FOLDER) {
        named.pop();
    }
    Some(named)
}

/// The worktree that a git folder names. None while git is making or removing that worktree.
fn path_named_by(git_dir: &Path) -> Option<PathBuf> {
    let link = fs::read(git_dir.join("gitdir")).ok()?;
    let dot_git = git_dir.join(OsStr::from_bytes(link.trim_ascii_end()));
    Some(files::real_path(dot_git.parent()?))
}

/// The git folder, in whichever repository, that the worktree at `path` names and that names the
/// worktree back. None if there is no such pair.
fn partner_of(path: &Path) -> Option<PathBuf> {
    git_dir_named_by(path).filter(|git_dir| path_named_by(git_dir) == Some(files::real_path(path)))
}

impl Repo {
    /// Every worktree of this repository, whether or not its folder is still there.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let mut worktrees = self.recorded_worktrees()?;
        worktrees.retain(|recorded| !belongs_elsewhere(recorded));
        let is_bare = self.primary == self.common_dir;
        if !is_bare {
            let primary = Worktree {
                path: self.primary.clone(),
                git_dir: self.common_dir.clone(),
            };
            worktrees.insert(0, primary);
        }
        Ok(worktrees)
    }

    /// The worktrees that this repository has a record of only because it is a copy of the one that
    /// owns them.
    pub fn worktrees_of_the_original(&self) -> Result<Vec<Worktree>> {
        Ok(self
            .recorded_worktrees()?
            .into_iter()
            .filter(belongs_elsewhere)
            .collect())
    }

    /// The working linked worktree of this repository at `path`.
    pub fn worktree_at(&self, path: &Path) -> Option<Worktree> {
        let paired = partner_of(path).filter(|git_dir| git_dir.starts_with(&self.common_dir));
        let git_dir = paired.or_else(|| self.git_dir_lent_at(path))?;
        git_dir.join("index").exists().then(|| Worktree {
            path: path.to_owned(),
            git_dir,
        })
    }

    /// The git folder of the worktree at `path`, if that has a private clone. A confined command
    /// may have done anything to its `.git` file.
    fn git_dir_lent_at(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_dir() {
            return None;
        }
        let recorded: Vec<Worktree> = self.recorded_worktrees().or_log("list the worktrees")?;
        let mut here = recorded.into_iter().filter(|known| known.path == path);
        Some(here.find(|known| self.has_lent(known))?.git_dir)
    }

    /// Refuses a folder that is another repository, or a worktree of one.
    pub fn check_not_anothers(&self, path: &Path) -> Result<()> {
        if !path.join(".git").is_dir()
            && partner_of(path).is_none_or(|git_dir| git_dir.starts_with(&self.common_dir))
        {
            return Ok(());
        }
        Err(Error::operator(format!(
            "{} is another repository's worktree",
            path.display()
        ))
        .help("give this repository its own folder: git config tron.arenas PATH"))
    }

    /// Joins the folder at `path` to our record of it again, if neither has another partner. `git
    /// worktree repair` would also take the original's worktrees for a copy.
    pub fn relink_worktree(&self, path: &Path) -> Result<()> {
        if partner_of(path).is_some() || !path.is_dir() || path.join(".git").is_dir() {
            return Ok(());
        }
        let recorded = self
            .recorded_worktrees()?
            .into_iter()
            .find(|known| known.path == path)
            .map(|known| known.git_dir);
        let Some(named) = git_dir_named_by(path).or(recorded) else {
            return Ok(());
        };
        let git_dir = self.common_dir.join("worktrees").join(files::name(&named));
        let is_record_free = path_named_by(&git_dir)
            .is_some_and(|recorded| partner_of(&recorded).as_ref() != Some(&git_dir));
        if !is_record_free {
            return Ok(());
        }

        let line = |prefix: &str, path: &Path| {
            [prefix.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat()
        };
        files::replace(&git_dir.join("gitdir"), &line("", &path.join(".git")))?;
        files::replace(&path.join(".git"), &line("gitdir: ", &git_dir))
    }

    /// Drops git's record of one worktree. `git worktree prune` would also drop the operator's on
    /// an unmounted disk.
    pub fn forget_worktree(&self, path: &Path) -> Result<()> {
        for recorded in self.recorded_worktrees()? {
            if recorded.path == path {
                files::remove(&recorded.git_dir)?;
            }
        }
        Ok(())
    }

    /// Every linked worktree that `.git/worktrees/` has a record of, whoever owns it now.
    fn recorded_worktrees(&self) -> Result<Vec<Worktree>> {
        let folders = files::list(&self.common_dir.join("worktrees"))?.into_iter();
        Ok(folders
            .filter_map(|git_dir| {
                Some(Worktree {
                    path: path_named_by(&git_dir)?,
                    git_dir,
                })
            })
            .collect())
    }
}

/// Whether the folder that a record names belongs with another git folder.
fn belongs_elsewhere(recorded: &Worktree) -> bool {
    git_dir_named_by(&recorded.path).is_some_and(|named| named != recorded.git_dir)
        && partner_of(&recorded.path).is_some()
}
