//! Everything that touches the repository on the pipeline's behalf, as services that each own one
//! kind of work.
//!
//! A service is a struct whose fields are all that it may touch. It gathers facts, asks the
//! [rules](crate::rules), and acts on the answer. `wiring` builds them in groups, and [`Engine`] is
//! the handle that the command line, the MCP server and the fleet hold.

pub mod briefs;
pub mod claims;
pub mod gate;
pub mod hooks;
pub mod landing;
pub mod live;
mod notices;
pub mod operator;
pub mod planning;
pub mod proof;
pub mod reconcile;
pub mod report;
pub mod store;
pub mod team;
#[cfg(test)]
mod tests;
mod wiring;
pub mod workspace;

use std::path::Path;
use std::sync::Arc;

pub use self::notices::{Notice, Notices};
use self::store::{Announcement, Trunk};
pub use self::wiring::{
    BlockServices, GoalServices, PlanningServices, ReportServices, RunServices, StorageServices,
    TestingServices, UpkeepServices, WorkspaceServices,
};
use crate::error::{Error, OrLog, Result};
use crate::git::{CommitId, Repo};
use crate::process::Runner;
use crate::project::{BlockName, Layout, Role, Scaffold, Workflow};
use crate::rules::{Caller, View};
use crate::state::{Journal, RunId};

/// The variable that tells an agent its role. The engine knows an agent's own commands by this
/// variable and the next.
pub const ROLE_VARIABLE: &str = "TRON_ROLE";
/// The variable that tells an agent which reply is expected of it.
pub const EXPECT_VARIABLE: &str = "TRON_EXPECT";
/// The variable that tells an agent which block it is working on.
pub const BLOCK_VARIABLE: &str = "TRON_BLOCK";
/// The variable that tells an agent which branch its block lands on.
pub const TRUNK_VARIABLE: &str = "TRON_TRUNK";

/// The git settings of a scratch repository, which the operator's own must not reach.
pub const SCRATCH_SETTINGS: [(&str, &str); 12] = [
    ("user.name", "git tron sim"),
    ("user.email", "sim@example.com"),
    ("commit.gpgSign", "false"),
    ("core.autocrlf", "false"),
    ("core.excludesFile", "/dev/null"),
    ("core.hooksPath", ".git/hooks"),
    ("tron.arenas", ""),
    ("tron.notify", ""),
    ("tron.remote", ""),
    ("tron.sandbox", "off"),
    ("tron.sandboxCmd", ""),
    ("tron.trunk", "main"),
];

/// One repository's services, joined for one caller.
///
/// The pipeline's state is all in git, and none of it is here. So an engine is cheap to open and
/// any number may be open at once.
pub struct Engine {
    pub repo: Arc<Repo>,
    pub scaffold: Arc<Scaffold>,
    pub trunk: Arc<Trunk>,
    pub caller: Caller,
    pub runner: Runner,
    pub notices: Notices,

    pub workspace: WorkspaceServices,
    pub storage: StorageServices,
    pub testing: TestingServices,
    pub runs: RunServices,
    pub upkeep: UpkeepServices,
    pub reports: ReportServices,
    pub planning: PlanningServices,
    pub blocks: BlockServices,
    pub goal: GoalServices,

    journal: Arc<Journal>,
}

/// Where the journal and the trunk are. Each is None before its first commit.
pub struct Tips {
    pub journal: Option<CommitId>,
    pub trunk: Option<CommitId>,
}

impl Engine {
    /// Opens the repository around `dir`, for whoever typed the command. `runner` can cancel what
    /// it runs. The trunk is the project's, unless `dir` or the caller belongs to a goal's branch.
    pub fn open(dir: &Path, runner: Runner, notices: Notices) -> Result<Self> {
        // The agent that a relay acts for can make its checkout look like any repository.
        let repo: Repo = match workspace::sandbox::relayed_git_dir() {
            Some(git_dir) => Repo::of_worktree(&git_dir)?,
            None => Repo::discover(dir)?,
        };
        let repo = Arc::new(repo);
        let caller = caller_from_environment();
        if !caller.is_agent() {
            store::mend_journals(&repo, &notices)?;
        }
        let branch = wiring::pipelines::branch_here(&repo, &caller)?;
        wiring::build_engine(repo, branch.as_deref(), caller, runner, notices)
    }

    /// Opens the repository for a run, which acts for the agents that it seats, and is alive until
    /// the announcement is dropped. Its trunk is `goal_branch`, or else the project's.
    pub fn open_run(
        dir: &Path,
        goal_branch: Option<&str>,
        notices: Notices,
    ) -> Result<(Self, Announcement)> {
        let repo = Arc::new(Repo::discover(dir)?);
        caller_from_environment().check_operator("start a run")?;
        store::mend_journals(&repo, &notices)?;
        let run = RunId::new(&store::clone_id(&repo)?);
        let announcement = Announcement::new(&repo, &run)?;
        repo.cache_objects();
        let caller = Caller::Run(run);
        let engine = wiring::build_engine(repo, goal_branch, caller, Runner::default(), notices)?;
        Ok((engine, announcement))
    }

    /// An engine for the same caller, whose trunk is `goal_branch`, or else the project's.
    pub fn on_branch(&self, goal_branch: Option<&str>) -> Result<Self> {
        wiring::build_engine(
            self.repo.clone(),
            goal_branch,
            self.caller.clone(),
            self.runner.clone(),
            self.notices.clone(),
        )
    }

    /// The layout of the working tree, which may be ahead of the trunk's.
    pub fn layout_here(&self) -> &'static Layout {
        Layout::in_folder(&self.repo.here.path).unwrap_or(self.scaffold.layout)
    }

    /// The pipeline as this clone knows it.
    pub fn view(&self) -> Result<View> {
        self.storage.reader.view()
    }

    /// Whether a `git tron start` of this clone is under way.
    pub fn has_live_run(&self) -> bool {
        self.view()
            .or_log("read the pipeline")
            .is_some_and(|view| !view.viewpoint.live_runs.is_empty())
    }

    /// Returns the tips of the journal and of the trunk. A view is out of date only if these have
    /// changed, or a run has ended.
    pub fn tips(&self) -> Result<Tips> {
        Ok(Tips {
            journal: self.journal.tip()?,
            trunk: self.trunk.try_tip()?,
        })
    }

    /// A view for a command that only looks: in a team, as fresh as the remote allows.
    pub fn fresh_view(&self) -> Result<View> {
        if let Some(caveat) = self.refresh()? {
            self.notices.warn(caveat);
        }
        self.view()
    }

    /// Finds the block that an acting command is about, after fetching in a team. Trouble with the
    /// remote is warned of only if the block is not found; otherwise the command itself reports it.
    pub fn block(&self, name: Option<&str>) -> Result<BlockName> {
        let caveat = self.refresh()?;
        let block = self.view().and_then(|view| self.block_in(&view, name));
        if block.is_err()
            && let Some(caveat) = caveat
        {
            self.notices.warn(caveat);
        }
        block
    }

    /// The block that is named, else the one whose arena or branch the command was typed in.
    pub fn block_in(&self, view: &View, name: Option<&str>) -> Result<BlockName> {
        if let Some(name) = name {
            return Ok(view.find(name)?.block.clone());
        }
        let block = self
            .workspace
            .places
            .block_here(view)
            .filter(|block| view.project.register.row(block).is_some());
        block.ok_or_else(|| {
            Error::invalid("which block?")
                .help("give its id, or run this in its arena; git tron status lists them")
        })
    }

    /// The block whose arena or branch the command was typed in, if there is a pipeline to have
    /// one.
    pub fn block_here(&self) -> Option<BlockName> {
        self.workspace
            .places
            .block_here(&self.view().or_log("read the pipeline")?)
    }

    /// The trunk's settings. Where there is no trunk they are HEAD's, and before the first commit
    /// the defaults.
    pub fn workflow(&self) -> Result<Arc<Workflow>> {
        let is_idle = self.journal.head()?.state.in_flight.is_empty();
        let accepted = if is_idle {
            self.trunk.try_tip()?
        } else {
            self.storage.reader.draft()?.state.trunk
        };
        match accepted.or_else(|| self.repo.here.head()) {
            Some(commit) => self.scaffold.workflow(commit),
            None => self.scaffold.default_workflow(),
        }
    }

    /// Begins the journal, if there is a trunk to begin it from.
    pub fn begin_journal(&self) -> Result<()> {
        if self.storage.remote.is_none() && self.trunk.try_tip()?.is_none() {
            return Ok(());
        }
        self.storage.store.transact(|tx| {
            tx.begin_journal();
            Ok(())
        })
    }

    /// In a team, fetches from the remote. Returns a caveat for the user if there was trouble with
    /// that.
    fn refresh(&self) -> Result<Option<String>> {
        match &self.storage.remote {
            Some(remote) => remote.refresh(),
            None => Ok(None),
        }
    }
}

/// Tells from the environment's variables whether a person or an agent typed this command.
fn caller_from_environment() -> Caller {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let role = variable(ROLE_VARIABLE);
    // An agent that has only unset its role is still in its turn. The aide's role is the one with
    // no verbs.
    if role.is_none() && variable(EXPECT_VARIABLE).is_none() {
        return Caller::Person;
    }
    let role = role
        .and_then(|role| role.parse().ok())
        .unwrap_or(Role::Aide);
    Caller::Agent {
        role,
        block: variable(BLOCK_VARIABLE).and_then(|block| block.parse().ok()),
    }
}
