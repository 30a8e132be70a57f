//! An agent's turn from beginning to end, and the architect's rulings.

use serde_json::Value;

use super::Decided;
use crate::error::Error;
use crate::project::{BlockName, Reply, Role, Word};
use crate::rules::{ActiveBlock, Caller, Checkpoint, Due, Steps, View, streak};
use crate::state::{Cause, Holder, Step, Turn, Unreadable};
use crate::text;

/// The wall that stands in place of a turn past the limit. With no steps, the turn may be taken.
pub(super) fn due(active: ActiveBlock<'_>) -> Steps {
    let limit = active.workflow.limits.phase_turns.get();
    let text = format!(
        "{} in {} have not closed it",
        text::count(limit as usize, "turn"),
        active.phase().id
    );
    Vec::from_iter((active.progress.turns >= limit).then(|| active.wall(Cause::Turns, &text)))
}

pub(super) fn ended(
    view: &View,
    block: &BlockName,
    at: &Checkpoint,
    turn: &Turn,
    message: &str,
) -> Steps {
    let turned = |reply: Option<Reply>| {
        vec![Step::Turned(Box::new(Turn {
            reply,
            ..turn.clone()
        }))]
    };
    let Ok(active) = view.held(block) else {
        // A block that a teammate holds is theirs to write about. The turn was still paid for if
        // the agent finished the block with typed verbs, or the operator has taken it.
        let is_here =
            |holder: &Holder| matches!(holder, Holder::Run(_)) && view.viewpoint.is_local(holder);
        return if view
            .in_flight(block)
            .is_some_and(|active| !is_here(active.holder()))
        {
            Steps::new()
        } else {
            turned(None)
        };
    };
    let is_architect = turn.role == Role::Architect;
    let earlier = active.progress.unreadable.as_ref();
    let earlier_message = earlier.map_or("", |earlier| &earlier.message);
    let consequences = match Reply::parse_after(earlier_message, message, turn.role) {
        _ if turn.failed => Steps::new(),
        Ok(reply) if reply.word == Word::Question && active.holds_seat() => {
            return turned(Some(reply));
        }
        // What the agent did with typed verbs stands, and its reply is out of date.
        _ if active.checkpoint() != *at || (is_architect && active.due() != Due::Architect) => {
            Steps::new()
        }
        Ok(reply) if is_architect => ruling(active, &reply, &turn.by),
        Ok(reply) => return turned(Some(reply)),
        Err(why) if earlier.is_none() => {
            let message = text::printable(text::last_bytes(message, 16 << 10));
            vec![Step::AskedAgain(Unreadable { why, message })]
        }
        Err(why) if is_architect => vec![Step::Escalated {
            reason: format!("its own reply was unreadable: {why}"),
        }],
        Err(why) => {
            let both = if earlier_message.trim() == message.trim() {
                ""
            } else {
                earlier_message
            };
            let both = [both, message]
                .map(|message| text::last_bytes(message.trim(), 4000))
                .join("\n\n");
            vec![active.wall(
                Cause::Unreadable,
                &format!("{why}. It ended:\n{}", both.trim_start()),
            )]
        }
    };
    [turned(None), consequences].concat()
}

/// If the architect was to hear of an earlier wall, that one goes to the operator.
pub(super) fn stopped(active: ActiveBlock<'_>, cause: Cause, text: &str) -> Steps {
    match active.due() {
        Due::Architect => vec![Step::Escalated {
            reason: format!("it could not be asked: {text}"),
        }],
        Due::Operator | Due::Outside => Steps::new(),
        _ => vec![active.wall(cause, text)],
    }
}

pub(super) fn excused(view: &View, block: &BlockName) -> Steps {
    let is_ours = view.held(block).is_ok() && streak::is_stopped_by_its_agent(view, block);
    Vec::from_iter(is_ours.then(|| Step::Retried {
        by: "the run, since the fault is the agent's".to_owned(),
    }))
}

pub(super) fn observed(
    view: &View,
    block: &BlockName,
    what: &str,
    docs: &[(String, Value)],
    cycle: Option<&str>,
) -> Decided {
    view.viewpoint.caller.check_role(Role::Worker, block)?;
    let mut state = view
        .held(block)?
        .progress
        .lifecycle
        .as_object()
        .cloned()
        .unwrap_or_default();
    state.extend(docs.iter().cloned());
    Ok(vec![Step::Observed {
        what: what.to_owned(),
        state: state.into(),
        test_first: cycle.map(String::from),
    }])
}

/// A ruling that was typed as a command, and is not the reply that ends a turn.
pub(super) fn typed_ruling(
    view: &View,
    active: ActiveBlock<'_>,
    reply: &Reply,
    by: &str,
) -> Decided {
    let is_person = view.viewpoint.caller == Caller::Person;
    if active
        .progress
        .stage
        .wall()
        .is_none_or(|wall| wall.operator && !is_person)
    {
        let message = format!("no wall of {} is before the architect", active.block);
        return Err(Error::refused(message)
            .suggest(view.next_for(active.block))
            .into());
    }
    Ok(ruling(active, reply, by))
}

fn ruling(active: ActiveBlock<'_>, reply: &Reply, by: &str) -> Steps {
    let escalate = |reason: &str| Step::Escalated {
        reason: reason.to_owned(),
    };
    let was_unreadable = active
        .progress
        .stage
        .wall()
        .is_some_and(|wall| wall.cause == Cause::Unreadable);
    let sender = active.phase().role();
    vec![match reply.word {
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
        _ => escalate(&reply.in_full()),
    }]
}
