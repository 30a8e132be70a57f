//! The state machine that moves one block.
//!
//! The engine gives [`decide`] an [`Input`] and the [`Facts`] that it has so far. The answer is
//! either the fact that is needed next, or the steps to record. So the order of the checks is here
//! and nowhere else, and an expensive fact, such as a test's result, is gathered only once every
//! cheaper check has passed.

mod assign;
mod build;
mod claim;
mod facts;
mod failure;
mod landing;
mod objection;
mod operator;
mod tester;
mod trunk;
mod turn;

pub use self::facts::{
    ArenaCheck, Facts, LandingAfterMove, MergeCheck, Mergeability, Need, Publication,
};
use super::{Checkpoint, Steps, Terms, View};
use crate::error::{Error, Result};
use crate::git::{CommitId, ContentId};
use crate::project::{BlockName, Reply};
use crate::rules::AfterDrop;
use crate::state::{Cause, Holder, OutsideMerge, Turn};

/// Something that may move a block on.
///
/// In every variant, `by` names who acted, and `at` is where the block stood when the work began.
/// The input counts only if the block still stands there.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// A person takes the block, to drive it by hand.
    Assign(&'a Terms),
    /// A run takes the block, if it is still available.
    Take(&'a Terms),
    /// The operator takes the block from its run, and gives it to this holder.
    Seize(&'a Holder),
    /// A run lets go of the block.
    Release,

    /// A run is about to give the block a turn.
    TurnDue { at: &'a Checkpoint },
    /// An agent's turn has ended with `message`. The reply is recorded before it is judged, so a
    /// crash never repeats a turn.
    TurnEnded {
        at: &'a Checkpoint,
        turn: &'a Turn,
        message: &'a str,
    },
    /// Something that the rules cannot see has stopped the block, such as a failure of its agent's
    /// program.
    Stopped { cause: Cause, text: &'a str },
    /// The block is for a check that has used up its attempts, so it is to begin at a wall.
    CheckStaysRed { text: &'a str },
    /// The block's wall has turned out to be the agent's fault, which stops every block alike.
    Excuse,
    /// The run has an agent called `senior`, who may take the block from its worker. `timed_out`
    /// says how the worker's turns ran out of time, if they did.
    HandOver {
        senior: &'a str,
        timed_out: Option<&'a str>,
    },
    /// A worker's or a reviewer's reply is to be judged.
    Reply {
        at: &'a Checkpoint,
        reply: &'a Reply,
        by: &'a str,
    },
    /// The architect has replied about the block's wall.
    Ruling { reply: &'a Reply, by: &'a str },
    /// The lifecycle has taken a step in the block's arena, and changed `docs`. `cycle` is a test
    /// that went from red to green.
    Observed {
        what: &'a str,
        docs: &'a [(String, serde_json::Value)],
        cycle: Option<&'a str>,
    },

    /// The lander has taken the block up. With a claim from the worker, the arena is checked too.
    Land {
        at: &'a Checkpoint,
        arena: ArenaCheck,
    },
    /// `verify` passes on the block's merge, and has this `failure` once the engine's own files are
    /// added to that.
    BookkeepingRefused { failure: &'a str },
    /// The command that opens the block's pull request has run. `failure` is None if it succeeded.
    Submitted {
        at: &'a Checkpoint,
        commit: CommitId,
        failure: Option<&'a str>,
    },
    /// The team's remote has refused a push about the block.
    PushRefused { text: &'a str },

    /// The operator answers the block's wall.
    Answer { by: &'a str, text: &'a str },
    /// The operator has a message for the block's worker.
    Tell { by: &'a str, text: &'a str },
    /// The operator lets the block change these old tests.
    Allow { by: &'a str, tests: &'a [String] },
    /// `retry`: lift the block's wall, and keep its work.
    Retry { by: &'a str },
    /// `retry --fresh`: put the block's work aside, and begin again.
    Restart { by: &'a str },
    /// The operator takes the block out of flight.
    Drop { by: &'a str, fate: AfterDrop },
    /// The operator declares the block done, with no test or review.
    Adopt { by: &'a str, reason: &'a str },
    /// The operator lifts the halt that the block's merge caused.
    AcceptRedTrunk { by: &'a str, reason: &'a str },

    /// A move of the trunk has been accepted. `rewritten` is where the trunk was, if it no longer
    /// has that commit.
    TrunkMoved { rewritten: Option<CommitId> },
    /// A move of the trunk has brought the block in. `terms` are for a block that had never been
    /// assigned.
    MergedOutside {
        merge: &'a OutsideMerge,
        terms: &'a Terms,
    },
    /// The trunk, which has this content, is to be tested with the block's merge from outside.
    CheckMerge { trunk: ContentId, recheck: Recheck },
    /// The block was done, and the trunk has gone back to before its end. `work` is the last commit
    /// that the block delivered.
    Undone { work: CommitId, builder: &'a str },
}

/// When to test again a trunk that was found red.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recheck {
    IfChanged,
    Always,
}

/// The state machine's answer to an [`Input`].
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// Gather this fact, add it to the [`Facts`], and ask again.
    Need(Need),
    /// Record these steps. There are none if the input changes nothing.
    Record(Steps),
}

/// Decides what `input` means for `block`. An error is a refusal that changes nothing.
pub fn decide(view: &View, block: &BlockName, input: Input<'_>, facts: &Facts) -> Result<Decision> {
    match dispatch(view, block, input, facts) {
        Ok(steps) => Ok(Decision::Record(steps)),
        Err(Undecided::Need(need)) => Ok(Decision::Need(*need)),
        Err(Undecided::Refused(error)) => Err(error),
    }
}

impl View {
    /// The steps that `input` leads to, given all the facts that it needs. If the rules need more
    /// after all, the state is not the one that the facts were gathered for, and that is an error.
    pub fn steps(&self, block: &BlockName, input: Input<'_>, facts: &Facts) -> Result<Steps> {
        match decide(self, block, input, facts)? {
            Decision::Record(steps) => Ok(steps),
            Decision::Need(_) => Err(self.overtaken(block)),
        }
    }
}

/// Hands `input` to the rule for its kind.
fn dispatch(view: &View, block: &BlockName, input: Input<'_>, facts: &Facts) -> Decided {
    match input {
        Input::Assign(terms) => assign::by_hand(view, block, terms, facts),
        Input::Take(terms) => assign::take(view, block, terms, facts),
        Input::Seize(holder) => Ok(operator::seize(view, block, holder)),
        Input::Release => assign::release(view, block),
        Input::TurnDue { at } => Ok(turn::due(view.still_at(block, at)?)),
        Input::TurnEnded { at, turn, message } => {
            Ok(turn::ended(view, block, at, turn, message, facts))
        }
        Input::Stopped { cause, text } => Ok(turn::stopped(view.held(block)?, cause, text)),
        Input::CheckStaysRed { text } => Ok(assign::at_a_wall(view, block, text)),
        Input::Excuse => Ok(turn::excused(view, block)),
        Input::HandOver { senior, timed_out } => {
            Ok(turn::hand_over(view, view.held(block)?, senior, timed_out))
        }
        Input::Reply { at, reply, by } => {
            claim::judge(view, view.still_at(block, at)?, reply, by, facts)
        }
        Input::Ruling { reply, by } => {
            turn::typed_ruling(view, view.active(block)?, reply, by, facts)
        }
        Input::Observed { what, docs, cycle } => turn::observed(view, block, what, docs, cycle),
        Input::Land { at, arena } => landing::land(view, view.still_at(block, at)?, arena, facts),
        Input::Submitted {
            at,
            commit,
            failure,
        } => Ok(landing::submitted(
            view.still_at(block, at)?,
            commit,
            failure,
        )),
        Input::BookkeepingRefused { failure } => {
            landing::bookkeeping_refused(view.active(block)?, failure)
        }
        Input::PushRefused { text } => Ok(landing::push_refused(view.in_flight(block), text)),
        Input::Answer { by, text } => operator::answer(view, view.active(block)?, by, text),
        Input::Tell { by, text } => operator::tell(view, block, by, text),
        Input::Allow { by, tests } => Ok(operator::allow(view.active(block)?, by, tests)),
        Input::Retry { by } => operator::retry(view, block, by),
        Input::Restart { by } => operator::restart(view, block, by, facts),
        Input::Drop { by, fate } => operator::drop(view, block, by, fate, facts),
        Input::Adopt { by, reason } => operator::adopt(view, block, by, reason, facts),
        Input::AcceptRedTrunk { by, reason } => {
            Ok(operator::accept_red_trunk(view.active(block)?, by, reason))
        }
        Input::TrunkMoved { rewritten } => {
            trunk::moved(view, view.active(block)?, rewritten, facts)
        }
        Input::MergedOutside { merge, terms } => {
            Ok(trunk::merged_outside(view, block, merge, terms))
        }
        Input::CheckMerge { trunk, recheck } => {
            trunk::check_merge(view, block, trunk, recheck, facts)
        }
        Input::Undone { work, builder } => Ok(trunk::undone(view, block, work, builder)),
    }
}

/// The result of one rule. It lets a rule be written straight through, with `?` wherever the rule
/// needs a fact or refuses.
type Decided<T = Steps> = Result<T, Undecided>;

/// Why a rule stopped before it had steps to record.
enum Undecided {
    Need(Box<Need>),
    Refused(Error),
}

impl From<Need> for Undecided {
    fn from(need: Need) -> Self {
        Self::Need(Box::new(need))
    }
}

impl From<Error> for Undecided {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}
