//! Builds each service once, from the services that it is allowed to use.
//!
//! The services come in groups, one for each file here. A group is built only from the groups
//! before it in [`build_engine`], so that function is also the order of their dependencies.

mod basics;
mod blocks;
mod goal;
pub(super) mod pipelines;
mod planning;
mod reports;
mod runs;
mod storage;
mod testing;
mod upkeep;
mod workspace;

use std::sync::Arc;

use self::basics::Basics;
pub use self::blocks::BlockServices;
pub use self::goal::GoalServices;
pub use self::planning::PlanningServices;
pub use self::reports::ReportServices;
pub use self::runs::RunServices;
pub use self::storage::StorageServices;
pub use self::testing::TestingServices;
pub use self::upkeep::UpkeepServices;
pub use self::workspace::WorkspaceServices;
use super::{Engine, Notices};
use crate::error::Result;
use crate::git::Repo;
use crate::process::Runner;
use crate::rules::Caller;

/// Builds all the services of `repo`, acting for `caller`. Their trunk is `goal_branch`, or else
/// the project's own.
pub(super) fn build_engine(
    repo: Arc<Repo>,
    goal_branch: Option<&str>,
    caller: Caller,
    runner: Runner,
    notices: Notices,
) -> Result<Engine> {
    let basics = Basics::new(repo, goal_branch, caller, runner, notices)?;
    let workspace = WorkspaceServices::new(&basics)?;
    let storage = StorageServices::new(&basics, &workspace);
    let testing = TestingServices::new(&basics, &workspace);
    let runs = RunServices::new(&basics, &storage);
    let upkeep = UpkeepServices::new(&basics, &workspace, &storage, &testing);
    let reports = ReportServices::new(&basics, &workspace, &storage, &testing, &runs, &upkeep);
    let planning = PlanningServices::new(&basics, &workspace, &storage, &testing, &reports);
    let blocks = BlockServices::new(
        &basics, &workspace, &storage, &testing, &runs, &upkeep, &reports,
    );
    let goal = GoalServices::new(
        &basics, &workspace, &storage, &testing, &runs, &planning, &reports,
    );
    Ok(Engine {
        repo: basics.repo,
        scaffold: basics.scaffold,
        trunk: basics.trunk,
        caller: basics.caller,
        runner: basics.runner,
        notices: basics.notices,
        journal: basics.journal,
        workspace,
        storage,
        testing,
        runs,
        upkeep,
        reports,
        planning,
        blocks,
        goal,
    })
}
