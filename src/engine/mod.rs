//! The verbs. Each one reads the repository, reconciles the journal with the trunk, asks the rules, acts and records.

mod advice;
mod arena;
mod assign;
pub mod audit;
mod books;
mod brief;
mod caller;
mod claim;
pub mod doctor;
mod forge;
mod gate;
mod gc;
pub mod hooks;
mod inspect;
mod land;
mod lease;
mod level;
mod observe;
mod offline;
mod operator;
mod outside;
mod overview;
mod pool;
mod presence;
mod publish;
mod pushed;
mod reconcile;
mod salvage;
mod submit;
mod sync;
mod team;
mod transaction;
mod turn;
mod verdicts;
mod view;

use std::path::{Path, PathBuf};

use quick_cache::sync::Cache;

pub use self::brief::Briefing;
pub use self::caller::{Caller, ROLE_VARIABLE};
pub use self::gc::TRANSCRIPTS;
pub use self::overview::{BlockState, HeldBy, Logged, Overview};
pub use self::pool::{Checkout, Pool};
pub use self::presence::Presence;
pub use self::view::View;
use crate::error::{Error, Result};
use crate::git::{CommitId, ContentId, Repo, TreeId};
use crate::process::Runner;
use crate::project::paths::{self, LOGS};
use crate::project::{BlockName, Scaffold};
use crate::state::{Event, Journal};

/// What the engine tells whoever is watching, as it works.
#[derive(Clone, Debug)]
pub enum Notice {
    Recorded(Event),
    /// Something slow has begun.
    Busy {
        block: Option<BlockName>,
        doing: String,
    },
    Warning(String),
}

pub type Listener = Box<dyn Fn(Notice) + Send + Sync>;

pub struct Engine {
    pub repo: Repo,
    /// The trunk's name.
    pub trunk: String,
    /// The remote that coordinates a team's clones.
    pub remote: Option<String>,
    pub caller: Caller,
    /// Ends the commands that the engine is running, and what it was doing with them.
    pub runner: Runner,
    arenas: PathBuf,
    scaffold: Scaffold,
    journal: Journal,
    contents: Cache<TreeId, ContentId>,
    contact: team::Contact,
    listener: Listener,
}

impl Engine {
    pub fn open(dir: &Path, listener: Listener) -> Result<Self> {
        let repo = Repo::discover(dir)?;
        let remote = repo.config("tron.remote");
        let trunk = trunk_name(&repo, remote.as_deref())?;
        let arenas = arena::arenas(&repo)?;
        let (runner, scaffold, journal, contact) = Default::default();
        Ok(Self {
            repo,
            trunk,
            remote,
            caller: Caller::from_environment(),
            runner,
            arenas,
            scaffold,
            journal,
            contents: Cache::new(64),
            contact,
            listener,
        })
    }

    /// Makes the branch that is checked out the trunk, in a repository that has none by the usual names.
    pub fn choose_trunk(&mut self) -> Result<()> {
        let unnamed = self.repo.config("tron.trunk").is_none() && self.repo.branch_tip(&self.trunk)?.is_none();
        if let Some(branch) = self
            .repo
            .branch_of(&self.repo.here)
            .filter(|branch| unnamed && !["main", "master"].contains(&branch.as_str()))
        {
            self.repo.set_config("tron.trunk", &branch)?;
            self.warn(format!("there is no main or master, so tron.trunk is now set to {branch}"));
            self.trunk = branch;
        }
        Ok(())
    }

    pub fn tell(&self, notice: Notice) {
        (self.listener)(notice);
    }

    fn warn(&self, warning: impl Into<String>) {
        self.tell(Notice::Warning(warning.into()));
    }

    fn busy(&self, block: Option<&BlockName>, doing: impl Into<String>) {
        self.tell(Notice::Busy { block: block.cloned(), doing: doing.into() });
    }

    /// The id of a commit's content: its tree without the bookkeeping.
    fn content(&self, commit: CommitId) -> Result<ContentId> {
        self.content_of_tree(self.repo.tree_of(commit)?)
    }

    fn content_of_tree(&self, tree: TreeId) -> Result<ContentId> {
        let hash = || self.repo.tree_id_without(tree, LOGS, |path| paths::is_bookkeeping(Path::new(path)));
        self.contents.get_or_insert_with(&tree, hash)
    }

    /// Where the trunk is. In a team that is the remote's, as last fetched.
    fn tip(&self) -> Result<CommitId> {
        let fetched = self.remote.as_ref().map(|_| self.repo.resolve(team::REMOTE_TRUNK)).transpose()?.flatten();
        let tip = fetched.map_or_else(|| self.repo.branch_tip(&self.trunk), |fetched| Ok(Some(fetched)))?;
        tip.ok_or_else(|| match self.repo.rev_parse("HEAD") {
            Ok(None) if self.repo.here.path.join(paths::REGISTER).exists() => {
                Error::invalid("this repository has no commit yet")
                    .help("git add -A && git commit -m \"Start the project\"")
            }
            Ok(None) => Error::invalid("this repository has no commit yet")
                .help("git tron init adds a scaffold; then: git add -A && git commit -m \"Start the project\""),
            _ => Error::invalid(format!("there is no branch `{}` to be the trunk", self.trunk))
                .help(format!("name the trunk with git config tron.trunk NAME, or make it: git branch {}", self.trunk)),
        })
    }
}

fn trunk_name(repo: &Repo, remote: Option<&str>) -> Result<String> {
    if let Some(name) = repo.config("tron.trunk") {
        return Ok(name);
    }
    for name in ["main", "master"] {
        if repo.branch_tip(name)?.is_some() {
            return Ok(name.to_owned());
        }
    }
    let prefix = format!("refs/remotes/{}/", remote.unwrap_or("origin"));
    let default = repo.symbolic_target(&format!("{prefix}HEAD"));
    Ok(default.as_deref().and_then(|target| target.strip_prefix(&prefix)).unwrap_or("main").to_owned())
}
