//! The state machine that moves one block.
//!
//! The engine gives [`decide`] an [`Input`] and the [`Facts`] that it has so far. The answer is
//! either the fact that is needed next, or the steps to record. So the order of the checks is here
//! and nowhere else, and an expensive fact, such as a test's result, is gathered only once every
//! cheaper check has passed.

mod assign;
mod claim;
mod facts;
mod landing;
mod objection;
mod operator;
mod trunk;
mod turn;

pub use self::facts::{
    ArenaCheck, ArenaStatus, Delivery, Drift, Facts, LandingAfterMove, MergeCheck, Mergeability,
    Need, Publication,
};
use super::{Checkpoint, Steps, Terms, View};
use crate::error::{Error, Result};
use crate::git::{CommitId, ContentId};
use crate::project::{BlockName, Reply};
use crate::rules::AfterDrop;
use crate::state::{Cause, Holder, OutsideMerge, Turn};

/// Something that may move a block on.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// A person takes it, to drive by hand.
    Assign(&'a Terms),
    /// A run takes it, if it is still to be had.
    Take(&'a Terms),
    /// The operator takes it from its run, for this holder.
    Seize(&'a Holder),
    /// A run lets go of it.
    Release,

    /// A run is about to give it a turn.
    TurnDue {
        at: &'a Checkpoint,
    },
    /// An agent's turn has ended with `message`. That is recorded before it is judged, so a crash
    /// never repeats a turn.
    TurnEnded {
        at: &'a Checkpoint,
        turn: &'a Turn,
        message: &'a str,
    },
    /// Something that the rules cannot see has stopped it, such as its agent's program failing.
    Stopped {
        cause: Cause,
        text: &'a str,
    },
    /// Its wall has turned out to be the agent's fault, which stops every block alike.
    Excuse,
    /// A worker's or a reviewer's reply is to be judged.
    Reply {
        at: &'a Checkpoint,
        reply: &'a Reply,
        by: &'a str,
    },
    /// The architect has replied about its wall.
    Ruling {
        reply: &'a Reply,
        by: &'a str,
    },
    /// The lifecycle has taken a step in its arena, and changed `docs`. `cycle` is a test that went
    /// from red to green.
    Observed {
        what: &'a str,
        docs: &'a [(String, serde_json::Value)],
        cycle: Option<&'a str>,
    },

    /// The lander has taken it up. With a claim from the worker, the arena is checked too.
    Land {
        at: &'a Checkpoint,
        arena: ArenaCheck,
    },
    /// The command that opens its pull request has run.
    Submitted {
        at: &'a Checkpoint,
        commit: CommitId,
        failure: Option<&'a str>,
    },
    /// The team's remote has refused a push about it.
    PushRefused {
        text: &'a str,
    },

    Answer {
        by: &'a str,
        text: &'a str,
    },
    /// The operator has a message for its worker.
    Tell {
        by: &'a str,
        text: &'a str,
    },
    /// The operator lets it change these old tests.
    Allow {
        by: &'a str,
        tests: &'a [String],
    },
    Retry {
        by: &'a str,
    },
    /// `retry --fresh`.
    Restart {
        by: &'a str,
    },
    Drop {
        by: &'a str,
        fate: AfterDrop,
    },
    Adopt {
        by: &'a str,
        reason: &'a str,
    },
    AcceptRedTrunk {
        by: &'a str,
        reason: &'a str,
    },

    /// A move of the trunk has been accepted. `rewritten` is where the trunk was, if it no longer
    /// has that commit.
    TrunkMoved {
        rewritten: Option<CommitId>,
    },
    /// The move brought it in. `terms` are for a block that had never been assigned.
    MergedOutside {
        merge: &'a OutsideMerge,
        terms: &'a Terms,
    },
    /// The trunk, which has this content, is to be tested with its merge from outside.
    CheckMerge {
        trunk: ContentId,
        recheck: Recheck,
    },
    /// It was done, and the trunk has gone back to before its end. `work` is the last commit that
    /// it delivered.
    Undone {
        work: CommitId,
        builder: &'a str,
    },
}

/// When to test again a trunk that was found red.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recheck {
    IfChanged,
    Always,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// Gather this, add it to the facts, and ask again.
    Need(Need),
    /// Record these. There are none if the input changes nothing.
    Record(Steps),
}

/// What `input` means for `block`. An error is a refusal that changes nothing.
pub fn decide(view: &View, block: &BlockName, input: Input<'_>, facts: &Facts) -> Result<Decision> {
    match dispatch(view, block, input, facts) {
        Ok(steps) => Ok(Decision::Record(steps)),
        Err(Undecided::Need(need)) => Ok(Decision::Need(*need)),
        Err(Undecided::Refused(error)) => Err(error),
    }
}

fn dispatch(view: &View, block: &BlockName, input: Input<'_>, facts: &Facts) -> Decided {
    match input {
        Input::Assign(terms) => assign::by_hand(view, block, terms, facts),
        Input::Take(terms) => assign::take(view, block, terms, facts),
        Input::Seize(holder) => Ok(operator::seize(view, block, holder)),
        Input::Release => assign::release(view, block),
        Input::TurnDue { at } => Ok(turn::due(view.still_at(block, at)?)),
        Input::TurnEnded { at, turn, message } => Ok(turn::ended(view, block, at, turn, message)),
        Input::Stopped { cause, text } => Ok(turn::stopped(view.held(block)?, cause, text)),
        Input::Excuse => Ok(turn::excused(view, block)),
        Input::Reply { at, reply, by } => {
            claim::judge(view, view.still_at(block, at)?, reply, by, facts)
        }
        Input::Ruling { reply, by } => turn::typed_ruling(view, view.active(block)?, reply, by),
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

/// Lets a rule be written straight through, with `?` wherever it needs a fact or refuses.
type Decided = Result<Steps, Undecided>;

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
