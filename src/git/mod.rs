//! The one place that touches git.
//!
//! Objects are read and written in-process, with gix. Refs, worktrees, merges, signing and the
//! network go through the git program, which knows every ref format and every filter.

mod command;
mod configured_hooks;
mod edit;
mod handles;
mod history;
mod id;
mod lock;
mod lookup;
mod merge;
mod objects;
mod other_gits;
mod ownership;
mod reflog;
mod refs;
mod remote;
mod submodule;
mod trunk;
mod worktree;

use std::path::{Path, PathBuf};

pub use self::command::{ENGINE_MARK, open_editor};
pub use self::edit::Edit;
pub use self::id::{BlobId, CommitId, ContentId, TreeId};
pub use self::lock::Lock;
pub use self::objects::{Change, Commit, Folder};
pub use self::reflog::ReflogEntry;
pub use self::refs::{head_ref, is_ref_name};
pub use self::remote::{Effort, Pushed};
pub use self::submodule::{Submodule, submodules_in};
pub use self::trunk::Moved;
pub use self::worktree::{Ignored, Worktree};
use crate::error::{Context, Error, OrLog, Result};
use crate::files;

/// A git repository, with all its worktrees.
///
/// It is shared between threads, and knows nothing of blocks or of the journal. Its methods are
/// grouped by topic in the files of this folder.
pub struct Repo {
    handles: handles::Handles,
    /// The git folder that all worktrees share.
    pub common_dir: PathBuf,
    /// The main worktree; for a bare repository, the repository itself.
    pub primary: PathBuf,
    /// The operator's checkout: the main worktree or, in a bare repository, the one that has the
    /// default branch.
    pub checkout: PathBuf,
    /// The worktree that the command was typed in.
    pub here: Worktree,
    reftable: bool,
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
        let repo = gix::discover(&dir).map_err(|_| {
            Error::invalid(format!("{} is not in a git repository", dir.display()))
                .help("go to your project, or make it a repository: git init")
        })?;
        let real = |path: &Path| {
            path.canonicalize()
                .could_not(format_args!("resolve {}", path.display()))
        };
        let (common_dir, git_dir) = (real(repo.common_dir())?, real(repo.git_dir())?);
        let here = Worktree {
            path: real(repo.workdir().unwrap_or(&git_dir))?,
            git_dir,
        };
        // The main worktree's handle outlives any arena that the command was typed in.
        let linked = here.git_dir != common_dir;
        let main = if linked {
            gix::open(&common_dir).could_not("open the repository")?
        } else {
            repo
        };
        let primary = find_primary(
            real(main.workdir().unwrap_or(&common_dir))?,
            &common_dir,
            linked,
        );
        let reftable = main
            .config_snapshot()
            .string("extensions.refStorage")
            .is_some_and(|name| name != "files");
        configured_hooks::note(&main);
        let (handles, checkout) = (handles::Handles::new(main), primary.clone());
        let mut repo = Self {
            handles,
            common_dir,
            primary,
            checkout,
            here,
            reftable,
        };
        if repo.primary == repo.common_dir {
            let default = repo.branch_of(&Worktree {
                path: repo.primary.clone(),
                git_dir: repo.common_dir.clone(),
            });
            let branch = repo.config("tron.trunk").or(default).unwrap_or_default();
            repo.checkout = repo
                .checkout_of(&branch)?
                .map_or_else(|| repo.primary.clone(), |checkout| checkout.path);
        }
        Ok(repo)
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

    fn gix(&self) -> std::rc::Rc<gix::Repository> {
        self.handles.get()
    }

    /// Says that this process will read the same objects many times.
    pub fn cache_objects(&self) {
        self.handles.start_caching();
    }

    fn git(&self) -> command::Git<'_> {
        command::Git::new(&self.primary)
    }

    /// Where this clone keeps what is not state: locks, caches and transcripts.
    pub fn local(&self, name: impl AsRef<Path>) -> PathBuf {
        self.common_dir.join("tron").join(name)
    }

    /// A setting; an empty one counts as unset.
    pub fn config(&self, key: &str) -> Option<String> {
        // gix does not see `git -c key=value`.
        let value = if std::env::var_os("GIT_CONFIG_PARAMETERS").is_some() {
            self.git().args(["config", "--get", key]).line().ok()
        } else {
            self.gix()
                .config_snapshot()
                .string(key)
                .map(|value| value.to_string())
        };
        value.filter(|value| !value.is_empty())
    }

    /// A setting that must be a whole number.
    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Result<Option<T>> {
        let parse = |value: String| {
            value.parse().map_err(|_| {
                Error::invalid(format!("{key} is `{value}`")).help("set it to a whole number")
            })
        };
        self.config(key).map(parse).transpose()
    }

    pub fn set_config(&self, key: &str, value: &str) -> Result<()> {
        self.git().args(["config", key, value]).run().map(drop)
    }

    /// One setting of a config file that holds `text`.
    pub fn setting_in(&self, text: &[u8], key: &str) -> Result<Option<String>> {
        let output = self
            .git()
            .args(["config", "--file", "-", "--get", key])
            .input(text)
            .output()?;
        Ok(output.status.success().then(|| {
            String::from_utf8_lossy(&output.stdout)
                .trim_end_matches('\n')
                .to_owned()
        }))
    }

    pub fn unset_config(&self, key: &str) -> Result<()> {
        self.git()
            .args(["config", "--unset-all", key])
            .run()
            .map(drop)
    }

    /// `Name <email>` of whoever is typing.
    pub fn identity(&self) -> Result<String> {
        self.signature()
            .map(|signature| format!("{} <{}>", signature.name, signature.email))
    }

    fn signature(&self) -> Result<gix::actor::Signature> {
        let signature = self
            .gix()
            .committer()
            .and_then(|signature| signature.ok()?.to_owned().ok());
        signature.filter(|signature| !signature.name.is_empty()).ok_or_else(|| {
            Error::invalid("git does not know who you are, and verdicts are commits")
                .help("git config --global user.name \"Your Name\"\ngit config --global user.email you@example.com")
        })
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
        let git = command::Git::new(&self.checkout).with_hooks().args([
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
        let sooner = self
            .config("gc.auto")
            .is_none()
            .then_some(["-c", "gc.auto=4000"]);
        self.git()
            .args(sooner.into_iter().flatten())
            .args(["gc", "--auto", "--quiet"])
            .shielded(None)
            .run()
            .or_log("pack the repository");
    }
}

/// After `git init --separate-git-dir`, nothing of git's leads from a linked worktree back to the
/// main one. So a command that is typed there leaves a link to it. `guess` is what gix makes of it.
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
