//! What nearly every service is built from.

use std::sync::Arc;

use crate::engine::Notices;
use crate::engine::store::{Presence, Trunk};
use crate::engine::team::RemoteBranches;
use crate::engine::team::forge::ForgeFinder;
use crate::error::Result;
use crate::git::Repo;
use crate::process::Runner;
use crate::project::Scaffold;
use crate::rules::Caller;
use crate::state::Journal;

/// The repository, the refs that the pipeline lives in, and who is asking.
pub(super) struct Basics {
    pub repo: Arc<Repo>,
    pub journal: Arc<Journal>,
    pub trunk: Arc<Trunk>,
    pub scaffold: Arc<Scaffold>,
    pub remote_branches: Arc<RemoteBranches>,
    pub forge_finder: Arc<ForgeFinder>,
    pub presence: Arc<Presence>,
    pub caller: Caller,
    pub runner: Runner,
    pub notices: Notices,
}

impl Basics {
    /// With a `goal_branch`, the journal and the trunk are that branch's.
    pub fn new(
        repo: Arc<Repo>,
        goal_branch: Option<&str>,
        caller: Caller,
        runner: Runner,
        notices: Notices,
    ) -> Result<Self> {
        let journal = Arc::new(Journal::new(repo.clone(), goal_branch));
        let trunk = Arc::new(match goal_branch {
            Some(name) => {
                let known = journal.head()?.state.goal_branch;
                Trunk::of_goal(repo.clone(), name, known.map(|known| known.base))?
            }
            None => Trunk::find(repo.clone())?,
        });
        let forge_finder = Arc::new(ForgeFinder::new(repo.clone(), runner.clone()));
        let presence = Presence::new(repo.clone(), trunk.clone(), caller.clone());
        let remote_branches = RemoteBranches::new(
            repo.clone(),
            trunk.clone(),
            journal.clone(),
            notices.clone(),
        );
        Ok(Self {
            repo,
            journal,
            scaffold: trunk.scaffold.clone(),
            trunk,
            remote_branches: Arc::new(remote_branches),
            forge_finder,
            presence: Arc::new(presence),
            caller,
            runner,
            notices,
        })
    }
}
