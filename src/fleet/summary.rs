//! How a run ended.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::Serialize;

use super::RunOptions;
use crate::engine::Engine;
use crate::engine::report::GoalVerdict;
use crate::engine::report::{BlockState, FollowUp, HeldBy};
use crate::error::{Error, Result};
use crate::next_action::NextAction;
use crate::project::BlockName;
use crate::rules::schedule::Scope;
use crate::rules::{Standing, View};
use crate::state::Usage;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// The whole scope is done.
    pub complete: bool,
    /// The blocks that became done during the run, by whoever's work.
    pub done: Vec<BlockState>,
    pub remaining: Vec<Remaining>,
    /// The blocks that are on hold or cancelled, and were passed over.
    pub set_aside: Vec<BlockState>,
    /// What ended the run early.
    #[serde(serialize_with = "in_full")]
    pub stopped: Option<Error>,
    /// Stamps and reviews that are not on the trunk yet.
    pub deferred: usize,
    /// What the reviewers of the blocks that became done noted for later.
    pub follow_ups: Vec<FollowUp>,
    /// What a reviewer made of each goal whose last block landed.
    pub goals: Vec<GoalVerdict>,
    pub usage: Usage,
    pub seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct Remaining {
    #[serde(flatten)]
    pub state: BlockState,
    /// What kept this run from going on with it, where the state does not say.
    #[serde(serialize_with = "in_full")]
    pub error: Option<Error>,
    pub next: NextAction,
}

fn in_full<S: serde::Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(Error::in_full).serialize(serializer)
}

impl Summary {
    /// Itself, with what an `earlier` run of the same command delivered and spent.
    pub fn after(self, earlier: Self) -> Self {
        let mut usage: Usage = earlier.usage;
        usage += self.usage;
        Self {
            done: earlier.done.into_iter().chain(self.done).collect(),
            follow_ups: earlier
                .follow_ups
                .into_iter()
                .chain(self.follow_ups)
                .collect(),
            goals: earlier
                .goals
                .into_iter()
                .filter(|verdict| verdict.met)
                .collect(),
            seconds: earlier.seconds + self.seconds,
            usage,
            ..self
        }
    }

    pub(super) fn new(
        engine: &Engine,
        options: &RunOptions,
        [before, after]: [&View; 2],
        mut parked: BTreeMap<BlockName, Error>,
        stopped: Option<Error>,
        usage: Usage,
        elapsed: Duration,
    ) -> Result<Self> {
        let (standings, mut done, mut remaining) = (after.standings(), Vec::new(), Vec::new());
        let mut set_aside = Vec::new();
        let was_done: HashSet<BlockName> = before
            .standings()
            .rows(Standing::Done)
            .map(|row| row.block.clone())
            .collect();
        for row in after
            .project
            .register
            .rows()
            .iter()
            .filter(|row| options.scope.covers(&row.block))
        {
            let mut state = engine
                .reports
                .reporter
                .block_state(after, &standings, row)?;
            if after.held(&row.block).is_ok() {
                state.driver = Some(HeldBy::Nobody);
            }
            if state.status.is_set_aside() && matches!(options.scope, Scope::All) {
                set_aside.push(state);
            } else if state.status != Standing::Done {
                remaining.push(Remaining {
                    state,
                    error: parked.remove(&row.block),
                    next: engine.reports.reporter.next_for(after, &row.block)?,
                });
            } else if !was_done.contains(&row.block) {
                done.push(state);
            }
        }
        let (complete, deferred) = (remaining.is_empty(), after.state.owed.len());
        let mut follow_ups = engine.reports.reporter.follow_ups(after);
        follow_ups
            .retain(|note| options.scope.covers(&note.block) && !was_done.contains(&note.block));
        // To say how to go on is no help if all that is left has been set aside.
        let stopped = stopped.filter(|_| {
            remaining
                .iter()
                .any(|left| !left.state.status.is_set_aside())
        });
        Ok(Self {
            complete,
            done,
            remaining,
            set_aside,
            stopped,
            deferred,
            follow_ups,
            goals: Vec::new(),
            usage,
            seconds: elapsed.as_secs_f64(),
        })
    }
}
