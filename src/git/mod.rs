//! The one place that touches git.
//!
//! Objects are read and written in-process, with gix. Refs, worktrees, merges, signing and the
//! network go through the git program, which knows every ref format and every filter.

mod access;
mod command;
mod config;
mod configured_hooks;
mod drivers;
mod handles;
mod history;
mod id;
mod lock;
mod objects;
mod other_gits;
mod private_clone;
mod refs;
mod remote;
pub mod settings;
mod worktree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::command::{ENGINE_MARK, SEAT_SETTINGS_MARK, open_editor};
use self::handles::Handles;
pub use self::history::{ConflictStyle, Merge};
pub use self::id::{BlobId, CommitId, ContentId, TreeId};
pub use self::lock::Lock;
pub use self::objects::{Change, Commit, Edit, FileEdit, Folder, Overlay, RawRef};
pub use self::private_clone::{Destination, Occupant, PrivateClone, private_clone_around};
pub use self::refs::{Moved, ReflogEntry, head_ref, is_ref_name};
pub use self::remote::{Effort, Pushed};
pub use self::worktree::{FileVersion, Ignored, Submodule, Worktree, submodules_in};
use crate::error::{Context, Error, OrLog, Result};
use crate::files;

/// A git repository, with all its worktrees.
///
/// It is shared between threads, and knows nothing of blocks or of the journal. Its methods are
/// grouped by topic in the files of this folder.
pub struct Repo {
    handles: Handles,
    /// The git folder that all worktrees share.
    pub common_dir: PathBuf,
    /// The main worktree; for a bare repository, the repository itself.
    pub primary: PathBuf,
    /// The operator's checkout: the main worktree or, in a bare repository, the one that has the
    /// default branch.
    pub checkout: PathBuf,
    /// The worktree that the command was typed in.
    pub here: Worktree,
    /// Whether refs are stored in a reftable, which only the git program can read.
    reftable: bool,
    settings: OnceLock<Result<Vec<settings::Setting>>>,
    /// The objects that this process has synced to the disk.
    synced: Mutex<HashSet<gix::ObjectId>>,
    /// The longest that this process waits for any one lock. Without it, there is no limit.
    patience: OnceLock<Duration>,
}

impl Repo {
    /// Opens the repository around `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        let dir = dir.canonicalize().map_err(|error| {
            Error::invalid(format!(
                "the folder {} is not there: {error}",
                dir.display()
            ))
            .help("an arena goes when its block is done: cd to the project")
        })?;
        // A worktree that has a private clone is still one of the repository that lent that.
        if let Some(clone) = private_clone_around(&dir)
            && let Some(git_dir) = clone.parent()
        {
            return Self::of_worktree(git_dir);
        }
        let repo = gix::discover(&dir).map_err(|_| {
            Error::invalid(format!("{} is not in a git repository", dir.display()))
                .help("go to your project, or make it a repository: git init")
        })?;
        Self::around(repo)
    }

    /// Opens the repository of the linked worktree whose git folder is `git_dir`. Nothing in the
    /// worktree itself is read.
    pub fn of_worktree(git_dir: &Path) -> Result<Self> {
        let options = gix::open::Options::default().open_path_as_is(true);
        Self::around(gix::open_opts(git_dir, options).could_not("open the repository")?)
    }

    /// Finds the rest of the repository, from gix's handle on the worktree that a command is in.
    fn around(repo: gix::Repository) -> Result<Self> {
        let real = |path: &Path| {
            path.canonicalize()
                .could_not(format_args!("resolve {}", path.display()))
        };
        let common_dir = real(repo.common_dir())?;
        let git_dir = real(repo.git_dir())?;
        let here = Worktree {
            path: real(repo.workdir().unwrap_or(&git_dir))?,
            git_dir,
        };

        // The main worktree's handle outlives any arena that the command was typed in.
        let linked = here.git_dir != common_dir;
        let mut main = if linked {
            gix::open(&common_dir).could_not("open the repository")?
        } else {
            repo
        };
        let guess = real(main.workdir().unwrap_or(&common_dir))?;
        let primary = find_primary(guess, &common_dir, linked);
        if access::is_anothers(&[&primary, &common_dir]) {
            access::check_trusted(&primary)?;
            let options = gix::open::Options::default().with_enforced_trust(gix::sec::Trust::Full);
            main = gix::open_opts(&primary, options).could_not("open the repository")?;
        }
        access::share_as_configured(&main);
        let reftable = main
            .config_snapshot()
            .string("extensions.refStorage")
            .is_some_and(|name| name != "files");
        configured_hooks::remember_names(&main);
        drivers::remember(&main, &primary);

        let mut repo = Self {
            handles: Handles::new(main),
            common_dir,
            checkout: primary.clone(),
            primary,
            here,
            reftable,
            settings: OnceLock::new(),
            synced: Mutex::default(),
            patience: OnceLock::new(),
        };
        let is_bare = repo.primary == repo.common_dir;
        if is_bare && let Some(checkout) = repo.trunk_checkout_of_bare()? {
            repo.checkout = checkout.path;
        }
        Ok(repo)
    }

    /// The worktree of a bare repository that has the trunk checked out. The trunk is `tron.trunk`,
    /// or else the default branch.
    fn trunk_checkout_of_bare(&self) -> Result<Option<Worktree>> {
        let default = self.branch_of(&Worktree {
            path: self.primary.clone(),
            git_dir: self.common_dir.clone(),
        });
        let branch = self.config("tron.trunk").or(default).unwrap_or_default();
        self.checkout_of(&branch)
    }

    /// Makes a new repository with one commit of what `dir` holds.
    pub fn create(dir: &Path, settings: &[(&str, &str)], message: &str) -> Result<Self> {
        let git = || command::Git::new(dir);
        git()
            .args(["init", "--quiet", "--template=", "--initial-branch=main"])
            .run()?;
        for (key, value) in settings {
            git().args(["config", key, value]).run()?;
        }
        git().args(["add", "--all", "--force"]).run()?;
        git()
            .args(["commit", "--quiet", "--message", message])
            .run()?;
        Self::discover(dir)
    }

    /// This thread's gix handle on the repository.
    fn gix(&self) -> std::rc::Rc<gix::Repository> {
        self.handles.get()
    }

    /// Turns on a cache of objects, for a process that will read the same ones many times.
    pub fn cache_objects(&self) {
        self.handles.start_caching();
    }

    /// A git command that will run in the main worktree.
    fn git(&self) -> command::Git<'_> {
        self.git_in(&self.primary)
    }

    /// A git command that will run in `place`, which is a checkout or else the bare repository.
    fn git_in<'a>(&self, place: &'a Path) -> command::Git<'a> {
        if place == self.common_dir {
            // `GIT_DIR` would do too, but a script that enters a worktree would inherit that.
            let allowed = settings::Setting::new("safe.bareRepository", "all");
            command::Git::new(place).settings([allowed])
        } else {
            command::Git::new(place)
        }
    }

    /// Where this clone keeps what is not state: locks, caches and transcripts.
    pub fn local(&self, name: impl AsRef<Path>) -> PathBuf {
        self.common_dir.join("tron").join(name)
    }

    /// The record of the working tree's files that the command called `name` is writing.
    pub fn batch(&self, name: &str) -> files::batch::Batch {
        files::batch::Batch(self.local("unfinished").join(name))
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// The git program's major and minor version.
    pub fn version(&self) -> Result<(u32, u32)> {
        let line = self.git().args(["version"]).line()?;
        let mut numbers = line.split([' ', '.']).filter_map(|part| part.parse().ok());
        numbers
            .next()
            .zip(numbers.next())
            .ok_or_else(|| Error::system(format!("unexpected git version: {line}")))
    }

    /// The folder that git runs hooks from, for the operator's checkout.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        let git = self.git_in(&self.checkout).with_hooks().args([
            "rev-parse",
            "--path-format=absolute",
            "--git-path",
            "hooks",
        ]);
        git.line().map(PathBuf::from)
    }

    /// Lets git pack loose objects, if there are enough. That is sooner than git's default of
    /// 6,700: an agent's commit would otherwise start the packing, and that would be stopped with
    /// its turn.
    pub fn tidy(&self) {
        let mut git = self.git();
        if self.config("gc.auto").is_none() {
            git = git.args(["-c", "gc.auto=4000"]);
        }
        git.args(["gc", "--auto", "--quiet"])
            .shielded(None)
            .run()
            .or_log("pack the repository");
    }
}

/// Finds the main worktree. `guess` is gix's answer, and `linked` is whether the command was typed
/// in a linked worktree. After `git init --separate-git-dir`, nothing of git's leads from a linked
/// worktree back to the main one. So a command that is typed in the main worktree leaves a link to
/// it, for those in linked worktrees to follow.
fn find_primary(guess: PathBuf, common_dir: &Path, linked: bool) -> PathBuf {
    let link = common_dir.join("tron/primary");
    if linked {
        return link
            .canonicalize()
            .ok()
            .filter(|primary| primary.join(".git").is_file())
            .unwrap_or(guess);
    }
    if guess.join(".git").is_file() && link.read_link().ok().as_ref() != Some(&guess) {
        files::link(&guess, &link).or_log("note the main worktree");
    }
    guess
}
