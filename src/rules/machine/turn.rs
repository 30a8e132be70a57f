//! An agent's turn from beginning to end, and the architect's rulings.

use serde_json::Value;

use super::{Decided, Facts};
use crate::error::Error;
use crate::project::{BlockName, ProofLevel, Reply, Role, Word};
use crate::rules::{ActiveBlock, Caller, Checkpoint, Due, Steps, View, streak};
use crate::state::{Cause, Holder, Step, Turn, Unreadable};
use crate::text;

/// Checks that a block may have another turn. Gives a wall if its phase has used up its turns, and
/// no steps if the turn may be taken.
pub(super) fn due(active: ActiveBlock<'_>) -> Steps {
    let limit = active.workflow.limits.phase_turns.get();
    if active.progress.turns < limit {
        return Steps::new();
    }
    let turns = text::count(limit as usize, "turn");
    let text = format!("{turns} in {} have not closed it", active.phase().id);
    vec![active.wall(Cause::Turns, &text)]
}

/// Records the end of a turn, with the reply in `message` for judging later. An unreadable reply is
/// asked for once more, and then leads to a wall. An architect's reply takes effect at once.
pub(super) fn ended(
    view: &View,
    block: &BlockName,
    at: &Checkpoint,
    turn: &Turn,
    message: &str,
    facts: &Facts,
) -> Steps {
    let record_turn = |reply: Option<Reply>| {
        vec![Step::Turned(Box::new(Turn {
            reply,
            ..turn.clone()
        }))]
    };
    let Ok(active) = view.held(block) else {
        // A block that a teammate holds is theirs to write about. The turn was still paid for if
        // the agent finished the block with typed verbs, or the operator has taken it.
        let is_local_run =
            |holder: &Holder| matches!(holder, Holder::Run(_)) && view.viewpoint.is_local(holder);
        let is_someone_elses = view
            .in_flight(block)
            .is_some_and(|active| !is_local_run(active.holder()));
        if is_someone_elses {
            return Steps::new();
        }
        return record_turn(None);
    };
    let is_architect = turn.role == Role::Architect;
    let earlier = active.progress.unreadable.as_ref();
    let earlier_message = earlier.map_or("", |earlier| &earlier.message);
    let consequences = match Reply::parse_after(earlier_message, message, turn.role) {
        _ if turn.failed => Steps::new(),
        Ok(reply) if reply.word == Word::Question && active.holds_seat() => {
            return record_turn(Some(reply));
        }
        // What the agent did with typed verbs stands, and its reply is out of date.
        _ if active.checkpoint() != *at || (is_architect && active.due() != Due::Architect) => {
            Steps::new()
        }
        Ok(reply) if is_architect => ruling(view, active, &reply, &turn.by, facts),
        Ok(reply) => return record_turn(Some(reply)),
        Err(why) if earlier.is_none() => {
            let message = text::printable(text::last_bytes(message, 16 << 10));
            vec![Step::AskedAgain(Unreadable { why, message })]
        }
        Err(why) if is_architect => vec![Step::Escalated {
            reason: format!("its own reply was unreadable: {why}"),
        }],
        Err(why) => vec![unreadable_wall(active, &why, earlier_message, message)],
    };
    [record_turn(None), consequences].concat()
}

/// The wall for a second unreadable reply in a row. It quotes the end of both messages, or of one
/// if they are the same.
fn unreadable_wall(active: ActiveBlock<'_>, why: &str, earlier: &str, latest: &str) -> Step {
    let earlier = if earlier.trim() == latest.trim() {
        ""
    } else {
        earlier
    };
    let endings = [earlier, latest]
        .map(|message| text::last_bytes(message.trim(), 4000))
        .join("\n\n");
    let text = format!("{why}. It ended:\n{}", endings.trim_start());
    active.wall(Cause::Unreadable, &text)
}

/// Puts a block at a wall, unless it is stopped already. If the architect was to hear of an earlier
/// wall, that wall goes to the operator.
pub(super) fn stopped(active: ActiveBlock<'_>, cause: Cause, text: &str) -> Steps {
    match active.due() {
        Due::Architect => vec![Step::Escalated {
            reason: format!("it could not be asked: {text}"),
        }],
        Due::Operator | Due::Outside => Steps::new(),
        _ => vec![active.wall(cause, text)],
    }
}

/// Gives a block to the `senior` agent if its worker has used up a limit: of refused claims, review
/// cycles or turns, or of time, as `timed_out` tells. That happens to a block only once.
pub(super) fn hand_over(
    view: &View,
    active: ActiveBlock<'_>,
    senior: &str,
    timed_out: Option<&str>,
) -> Steps {
    if view.is_for_senior(active.block) || active.phase().role() != Role::Worker {
        return Steps::new();
    }
    let is_a_limit = |cause| {
        matches!(
            cause,
            Cause::GateFails | Cause::ReviewCycles | Cause::Turns | Cause::Unreadable
        )
    };
    let failure: String = match (active.progress.stage.wall(), timed_out) {
        (Some(wall), None) if is_a_limit(wall.cause) && !wall.operator => wall.to_string(),
        (None, Some(how)) => text::printable(how),
        _ => return Steps::new(),
    };
    vec![Step::HandedOver {
        senior: senior.to_owned(),
        failure,
    }]
}

/// Lifts a wall that was the fault of the agent's program, if the caller holds the block.
pub(super) fn excused(view: &View, block: &BlockName) -> Steps {
    if view.held(block).is_err() || !streak::is_stopped_by_its_agent(view, block) {
        return Steps::new();
    }
    vec![Step::Retried {
        by: "the run, since the fault is the agent's".to_owned(),
    }]
}

/// Records a step of the lifecycle, and merges `docs` into the block's lifecycle state.
pub(super) fn observed(
    view: &View,
    block: &BlockName,
    what: &str,
    docs: &[(String, Value)],
    cycle: Option<&str>,
) -> Decided {
    view.viewpoint.caller.check_role(Role::Worker, block)?;
    let lifecycle = &view.held(block)?.progress.lifecycle;
    let mut state = lifecycle.as_object().cloned().unwrap_or_default();
    state.extend(docs.iter().cloned());
    Ok(vec![Step::Observed {
        what: what.to_owned(),
        state: state.into(),
        test_first: cycle.map(String::from),
    }])
}

/// Applies a ruling that was typed as a command, as opposed to the reply that ends a turn. Only a
/// person may rule on a wall that is the operator's.
pub(super) fn typed_ruling(
    view: &View,
    active: ActiveBlock<'_>,
    reply: &Reply,
    by: &str,
    facts: &Facts,
) -> Decided {
    let is_person = view.viewpoint.caller == Caller::Person;
    let wall = active.progress.stage.wall();
    let may_rule = wall.is_some_and(|wall| is_person || !wall.operator);
    if !may_rule {
        let message = format!("no wall of {} is before the architect", active.block);
        return Err(Error::refused(message)
            .suggest(view.next_for(active.block))
            .into());
    }
    Ok(ruling(view, active, reply, by, facts))
}

/// What the architect's reply does to a wall: it answers it, translates the unreadable reply behind
/// it, or passes it on to the operator.
fn ruling(view: &View, active: ActiveBlock<'_>, reply: &Reply, by: &str, facts: &Facts) -> Steps {
    if reply.word == Word::Allow {
        return leave_to_change_tests(view, active, reply, by, &facts.changed_tests);
    }
    let escalate = |reason: &str| Step::Escalated {
        reason: reason.to_owned(),
    };
    let cause: Option<Cause> = active.progress.stage.wall().map(|wall| wall.cause);
    let was_unreadable: bool = cause == Some(Cause::Unreadable);
    let asks_about_tests: bool = cause == Some(Cause::Question)
        && active.phase().builds()
        && !facts.changed_tests.is_empty();
    let sender = active.phase().role();
    let step = match reply.word {
        Word::Answer => Step::Answered {
            by: by.to_owned(),
            text: reply.in_full(),
            operator: false,
        },
        Word::Translated if was_unreadable => match Reply::parse(&reply.text, sender) {
            Ok(reply) => Step::Translated {
                reply,
                by: format!("{sender} agent, as read by the architect"),
            },
            Err(why) => escalate(&format!("its translation was unreadable too: {why}")),
        },
        Word::Translated => escalate("it gave a translation, and there was no reply to translate"),
        // An answer in words gives no leave, so the operator must hear of the verb that does.
        _ if asks_about_tests => escalate(&format!(
            "{}\nThe branch changes {}. If old tests there are to change, answer with: \
             git tron allow {}",
            reply.in_full(),
            text::some_of(&facts.changed_tests),
            view.id_of(active.block)
        )),
        _ => escalate(&reply.in_full()),
    };
    vec![step]
}

/// The steps for an architect's leave to change `tests`, the old tests that the block has changed.
/// Only the level `auto` trusts the architect with that.
fn leave_to_change_tests(
    view: &View,
    active: ActiveBlock<'_>,
    reply: &Reply,
    by: &str,
    tests: &[String],
) -> Steps {
    let spec = view.project.sound_spec(active.block);
    let level = spec.map(|spec| spec.proof_level(&active.workflow.gate));
    let why: String = reply.in_full();
    if level != Some(ProofLevel::Auto) {
        let reason = format!("it would allow the old tests to change, and only you may: {why}");
        return vec![Step::Escalated { reason }];
    }

    let mut steps = Steps::new();
    let text: String = if tests.is_empty() {
        format!("Change the old tests and commit; leave is then given for those files. {why}")
    } else {
        steps.push(Step::Allowed {
            by: by.to_owned(),
            tests: tests.to_vec(),
            architect: true,
        });
        let files: String = tests.join(", ");
        format!("You may change these old tests, as far as the spec calls for it: {files}\n{why}")
    };
    steps.push(Step::Answered {
        by: by.to_owned(),
        text,
        operator: false,
    });
    steps
}
