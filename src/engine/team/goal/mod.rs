//! A goal on a branch of its own, with one pull request.
//!
//! Such a branch is the trunk of a second pipeline, which has its own journal in this clone. Clones
//! share only the branch and its pull request, so all that another clone needs is in one of those.
//! Start with the [`Courier`].

mod blocks;
mod courier;
mod describer;
mod lease;
mod listener;
mod merger;
mod opener;
mod other_branches;
mod replier;
mod tracker;
mod triage;
mod upstream;

pub use self::courier::{Courier, Occasion};
pub use self::describer::describe_goal;
pub use self::lease::BranchLease;
pub use self::listener::Listener;
pub use self::merger::BranchMerger;
pub use self::opener::{BranchOpener, Opened};
pub use self::other_branches::OtherBranches;
pub use self::replier::Replier;
pub use self::tracker::Tracker;
pub use self::triage::Triage;
pub use self::upstream::Upstream;
use crate::engine::store::Store;
use crate::error::Result;
use crate::project::Row;
use crate::rules::View;
use crate::rules::goal::feedback::Origin;
use crate::state::{BranchEvent, PipelineEvent};

/// What the operator has asked for on a goal's branch.
#[derive(Clone, Debug, Default)]
pub struct Mandate {
    /// The text of the goal that was named, if one was.
    pub goal: Option<String>,
    /// Whether a pull request is to be opened.
    pub wants_pull_request: bool,
}

/// Adds an event about the branch to its journal.
fn record(store: &Store, event: BranchEvent) -> Result<()> {
    store.transact(|tx| {
        tx.record(PipelineEvent::Branch(event.clone()));
        Ok(())
    })
}

/// Those of `rows` whose blocks the engine has written, each with what it was written for.
fn origins<'v>(view: &View, rows: &[&'v Row]) -> Vec<(&'v Row, Origin)> {
    let origin_of = |row: &Row| Origin::of(&*view.project.sound_spec(&row.block)?);
    rows.iter()
        .filter_map(|&row| Some((row, origin_of(row)?)))
        .collect()
}
