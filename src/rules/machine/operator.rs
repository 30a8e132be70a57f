//! The operator's verbs: the ways past a wall and past a halt.

use super::{Decided, Facts, Need, Undecided, assign, claim};
use crate::error::{Error, Result};
use crate::project::BlockName;
use crate::rules::AfterDrop;
use crate::rules::Blame;
use crate::rules::{ActiveBlock, Standing, Steps, Terms, View, records};
use crate::state::{Cause, Holder, Stage, Step};

/// Applies the operator's answer to a wall. If the wall asks whether to merge, a yes lets the block
/// land and anything else is a rejection.
pub(super) fn answer(view: &View, active: ActiveBlock<'_>, by: &str, text: &str) -> Decided {
    let Some(wall) = active.progress.stage.wall() else {
        let error = Error::refused(format!("{} has no wall to answer", active.block));
        return Err(error.suggest(view.next_for(active.block)).into());
    };
    let word = text.trim_matches(['.', '!']).to_lowercase();
    let agrees = ["y", "yes", "ok", "merge"].contains(&word.as_str());
    Ok(match wall.cause {
        Cause::Permission if agrees => vec![Step::Permitted { by: by.to_owned() }],
        Cause::Permission => claim::reject(active, by, text),
        _ => vec![Step::Answered {
            by: by.to_owned(),
            text: text.to_owned(),
            operator: true,
        }],
    })
}

/// Records the operator's message for a block's worker. The worker must have the message before its
/// work is reviewed, so a block that is past its build goes back there.
pub(super) fn tell(view: &View, block: &BlockName, by: &str, text: &str) -> Decided {
    let revise: String = format!("git tron revise {} \"…\"", view.id_of(block));
    let active = view.in_flight(block).ok_or_else(|| {
        if view.state.has_landed(block) {
            return Error::refused(format!("{block} is done, so it has no worker to tell"))
                .help(format!("ask for a change to it with {revise}"));
        }
        Error::refused(format!(
            "{block} is not in flight, so it has no worker to tell"
        ))
        .help(format!("put it in {}", view.project.layout.spec(block)))
    })?;
    let phase = active.phase();
    let is_submitted = active.progress.stage.submitted().is_some();
    let has_landed = active.progress.landing.is_some() && !phase.builds();
    if is_submitted || has_landed {
        return Err(Error::refused(format!(
            "{block} has been handed in, and its code can change no more"
        ))
        .help(format!("once it is done, ask for a change with {revise}"))
        .into());
    }

    let mut steps = vec![Step::Told {
        by: by.to_owned(),
        text: text.to_owned(),
    }];
    let is_past_build = active.flow.up_to(phase).any(|earlier| earlier.builds()) && !phase.builds();
    if is_past_build {
        if active.awaits_permission() {
            steps.push(Step::Retried { by: by.to_owned() });
        }
        steps.extend(active.send_back(
            "the operator has a message for its worker".into(),
            Blame::Nobody,
        ));
    }
    Ok(steps)
}

/// Gives a block to `holder`, so that its run stops working on it. Gives no steps for a block that
/// no run here would work on: a person's, another clone's, or one that is not in flight.
pub(super) fn seize(view: &View, block: &BlockName, holder: &Holder) -> Steps {
    let Some(active) = view.in_flight(block) else {
        return Steps::new();
    };
    let current = active.holder();
    if matches!(current, Holder::Hand(_)) || !view.viewpoint.is_local(current) {
        return Steps::new();
    }
    vec![Step::Taken {
        holder: holder.clone(),
        builder: None,
        ask: false,
    }]
}

/// Lets a block change these old tests. That also answers a wall that the worker's question or its
/// refused claims have led to.
pub(super) fn allow(active: ActiveBlock<'_>, by: &str, tests: &[String]) -> Steps {
    let mut steps = vec![Step::Allowed {
        architect: false,
        by: by.to_owned(),
        tests: tests.to_vec(),
    }];
    if let Some(wall) = active.progress.stage.wall()
        && matches!(wall.cause, Cause::Question | Cause::GateFails)
    {
        let text = format!(
            "You may change these old tests, as far as the spec calls for it: {}",
            tests.join(", ")
        );
        steps.push(Step::Answered {
            by: by.to_owned(),
            text,
            operator: true,
        });
    }
    steps
}

/// Lifts a block's wall and resets its counters. A block that another clone holds is taken from
/// that clone, a block that the journal does not hold is begun, and a block that is set aside is
/// brought back.
pub(super) fn retry(view: &View, block: &BlockName, by: &str) -> Decided {
    if view.is_set_aside(block) {
        return Ok(vec![
            Step::Retried { by: by.to_owned() },
            records::stamp(block, AfterDrop::Todo),
        ]);
    }
    check_reopenable(view, block)?;
    let Some(active) = view.in_flight(block) else {
        return Ok(begin_again(view, block, by));
    };

    let mut steps = Steps::new();
    if !view.viewpoint.is_local(active.holder()) {
        steps.push(assign::let_go());
    }
    steps.push(Step::Retried { by: by.to_owned() });
    if active.phase().window {
        // Entering the phase anew lets the engine try the merge again.
        steps.push(active.enter(active.phase()));
    }
    Ok(steps)
}

/// Puts a block's work aside, and begins the block again.
pub(super) fn restart(view: &View, block: &BlockName, by: &str, facts: &Facts) -> Decided {
    view.check_not_set_aside(block)?;
    set_work_aside(view, block, facts)?;
    Ok(begin_again(view, block, by))
}

/// Takes a block out of flight, and puts its work aside. A block that has not begun can be put on
/// hold or cancelled too.
pub(super) fn drop(
    view: &View,
    block: &BlockName,
    by: &str,
    fate: AfterDrop,
    facts: &Facts,
) -> Decided {
    let standing = view.standings().standing(view.row(block)?);
    let is_idle = view.in_flight(block).is_none()
        && (standing.is_set_aside() || (standing == Standing::Todo && fate != AfterDrop::Todo));
    let is_so_already = matches!(
        (standing, fate),
        (Standing::Hold, AfterDrop::Hold) | (Standing::Cancelled, AfterDrop::Cancelled)
    );
    if is_idle && is_so_already {
        return Ok(Steps::new());
    }
    if !is_idle {
        set_work_aside(view, block, facts)?;
    }
    Ok(records::dropping(&view.project, block, by, fate))
}

/// Makes a block done on the operator's word. Refuses a block that is done already and passes its
/// audit.
pub(super) fn adopt(
    view: &View,
    block: &BlockName,
    by: &str,
    reason: &str,
    facts: &Facts,
) -> Decided {
    view.check_trunk_unmoved()?;
    // A block that the journal holds done, and whose proof has left the trunk, needs the operator's
    // word as well.
    if view.standings().standing(view.row(block)?) == Standing::Done
        && facts.passes_audit.ok_or(Need::Audit)?
    {
        return Err(view.why_not_in_flight(block).into());
    }
    check_not_the_halt(view, block)?;
    Ok(records::adoption(&view.project, block, by, reason))
}

/// Lets the pipeline go on over a red trunk. The block that made it red is still not done.
pub(super) fn accept_red_trunk(active: ActiveBlock<'_>, by: &str, reason: &str) -> Steps {
    let Stage::MergedOutside {
        merge,
        red: Some(red),
        ..
    } = &active.progress.stage
    else {
        return Steps::new();
    };
    let accepted = Step::Accepted {
        by: by.to_owned(),
        reason: reason.to_owned(),
    };
    let landing = merge.landing(red.content, Vec::new());

    let mut steps = vec![accepted, Step::Landed(landing)];
    steps.extend(active.send_back(red.reason.clone(), Blame::Nobody));
    steps.push(active.wall(Cause::Red, &red.reason));
    steps
}

/// Assigns a block afresh. One that was in flight keeps its terms, its landing, and its holder if
/// that is in this clone.
fn begin_again(view: &View, block: &BlockName, by: &str) -> Steps {
    let mut terms = Terms {
        builder: by.to_owned(),
        ..Terms::default()
    };
    let Some(active) = view.in_flight(block) else {
        return records::assignment(&view.project, block, &terms);
    };
    terms.train = active.progress.wrap_first;
    terms.ask = active.progress.ask;
    if view.viewpoint.is_local(active.holder()) {
        terms.holder = active.holder().clone();
    }

    let mut steps = records::assignment(&view.project, block, &terms);
    // Starting again takes nothing off the trunk.
    if let Some(landing) = &active.progress.landing {
        steps.push(Step::Landed(landing.clone()));
    }
    steps
}

/// Has the block's arena and branch put away, unless an agent is at work there.
fn set_work_aside(view: &View, block: &BlockName, facts: &Facts) -> Result<(), Undecided> {
    check_reopenable(view, block)?;
    if facts.work_set_aside {
        return Ok(());
    }
    if view.is_being_worked_on(block) && !facts.is_seized {
        let message = format!("a running git tron start is working on {block}");
        return Err(Error::refused(message)
            .help("it has only just taken the block; run this again")
            .into());
    }
    Err(Need::WorkSetAside.into())
}

/// Refuses to start over a block that has not begun, is done, or is what halts the pipeline.
fn check_reopenable(view: &View, block: &BlockName) -> Result<()> {
    match view.standings().standing(view.row(block)?) {
        Standing::Todo | Standing::Done => Err(view.why_not_in_flight(block)),
        _ => check_not_the_halt(view, block),
    }
}

/// Refuses the block whose merge has halted the pipeline.
fn check_not_the_halt(view: &View, block: &BlockName) -> Result<()> {
    let halts = view
        .in_flight(block)
        .is_some_and(|active| active.progress.stage.red_trunk().is_some());
    if halts { view.check_unhalted() } else { Ok(()) }
}
