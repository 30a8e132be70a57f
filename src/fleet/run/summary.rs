//! How a run ended.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::Serialize;

use crate::engine::report::{BlockState, FollowUp, GoalBranchState, GoalVerdict, HeldBy, Reporter};
use crate::error::{Error, Result};
use crate::next_action::NextAction;
use crate::project::BlockName;
use crate::rules::opening::Opening;
use crate::rules::schedule::Scope;
use crate::rules::{Standing, View};
use crate::state::Usage;

/// What a run delivered, what it left, and what it spent.
#[derive(Debug, Serialize)]
pub struct Summary {
    /// Whether the whole scope is done.
    pub complete: bool,
    /// Empty until the command that made the run fills it in.
    pub opening: Opening,
    /// The blocks that became done during the run, by whoever's work.
    pub done: Vec<BlockState>,
    pub remaining: Vec<Remaining>,
    /// The blocks that are on hold or cancelled, and were passed over.
    pub set_aside: Vec<BlockState>,
    /// What ended the run early.
    #[serde(serialize_with = "in_full")]
    pub stopped: Option<Error>,
    /// How many stamps and reviews are not on the trunk yet.
    pub deferred: usize,
    /// What the reviewers of the blocks that became done noted for later.
    pub follow_ups: Vec<FollowUp>,
    /// What a reviewer made of each goal whose last block landed.
    pub goals: Vec<GoalVerdict>,
    /// The goal's branch that the run worked on. None on the project's own trunk.
    pub branch: Option<GoalBranchState>,
    pub usage: Usage,
    /// The same cost, by the name of the agent.
    pub usage_by: BTreeMap<String, Usage>,
    pub seconds: f64,
}

/// A block in the run's scope that is not done.
#[derive(Debug, Serialize)]
pub struct Remaining {
    #[serde(flatten)]
    pub state: BlockState,
    /// What kept this run from going on with it, where the state does not say.
    #[serde(serialize_with = "in_full")]
    pub error: Option<Error>,
    pub next: NextAction,
}

/// What only the run itself knows of its end, since the state does not record it.
pub(super) struct Ending {
    /// The blocks that the run gave up on, and why.
    pub parked: BTreeMap<BlockName, Error>,
    /// What ended the run early.
    pub stopped: Option<Error>,
    pub usage: Usage,
    pub elapsed: Duration,
}

/// Serializes an error as [`Error::in_full`] gives it.
fn in_full<S: serde::Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(Error::in_full).serialize(serializer)
}

impl Summary {
    /// Adds to this summary what an `earlier` run of the same command delivered and spent.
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

    /// Says what is left of `scope` in `view`, for a command that had no reason to start a run.
    pub fn of_no_run(reporter: &Reporter, scope: &Scope, view: &View) -> Result<Self> {
        let ending = Ending {
            parked: BTreeMap::new(),
            stopped: None,
            usage: Usage::default(),
            elapsed: Duration::ZERO,
        };
        Self::new(reporter, scope, view, view, ending)
    }

    /// Sums up a run over `scope`, from the states `before` and `after` it.
    pub(super) fn new(
        reporter: &Reporter,
        scope: &Scope,
        before: &View,
        after: &View,
        ending: Ending,
    ) -> Result<Self> {
        let Ending {
            mut parked,
            stopped,
            usage,
            elapsed,
        } = ending;
        let standings = after.standings();
        let was_done: HashSet<BlockName> = before
            .standings()
            .rows(Standing::Done)
            .map(|row| row.block.clone())
            .collect();

        let mut done = Vec::new();
        let mut remaining = Vec::new();
        let mut set_aside = Vec::new();
        let rows = after.project.register.rows();
        for row in rows.iter().filter(|row| scope.covers(&row.block)) {
            let mut state = reporter.block_state(after, &standings, row)?;
            // This run is ending, so the blocks that it holds are about to be nobody's.
            if after.held(&row.block).is_ok() {
                state.driver = Some(HeldBy::Nobody);
            }
            if state.status.is_set_aside() && matches!(scope, Scope::All) {
                set_aside.push(state);
            } else if state.status != Standing::Done {
                remaining.push(Remaining {
                    state,
                    error: parked.remove(&row.block),
                    next: reporter.next_for(after, &row.block)?,
                });
            } else if !was_done.contains(&row.block) {
                done.push(state);
            }
        }

        let mut follow_ups = reporter.follow_ups(after);
        follow_ups.retain(|note| scope.covers(&note.block) && !was_done.contains(&note.block));

        // To say how to go on is no help if all that is left has been set aside.
        let has_work_left = remaining
            .iter()
            .any(|left| !left.state.status.is_set_aside());
        let stopped = if has_work_left { stopped } else { None };
        Ok(Self {
            complete: remaining.is_empty(),
            done,
            remaining,
            set_aside,
            stopped,
            deferred: after.state.owed.len(),
            follow_ups,
            goals: Vec::new(),
            opening: Opening::default(),
            usage_by: BTreeMap::new(),
            branch: None,
            usage,
            seconds: elapsed.as_secs_f64(),
        })
    }
}
