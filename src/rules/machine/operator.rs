//! The operator's verbs: the ways past a wall and past a halt.

use super::{Decided, Facts, Need, Undecided, assign, claim};
use crate::error::{Error, Result};
use crate::project::BlockName;
use crate::rules::AfterDrop;
use crate::rules::Blame;
use crate::rules::{ActiveBlock, Standing, Steps, Terms, View, records};
use crate::state::{Cause, Holder, Stage, Step};

/// Asked about a merge, yes lets it land and anything else is a rejection.
pub(super) fn answer(view: &View, active: ActiveBlock<'_>, by: &str, text: &str) -> Decided {
    let no_wall = || {
        Error::refused(format!("{} has no wall to answer", active.block))
            .suggest(view.next_for(active.block))
    };
    let agrees = ["y", "yes", "ok", "merge"]
        .contains(&text.trim_matches(['.', '!']).to_lowercase().as_str());
    Ok(
        match active.progress.stage.wall().ok_or_else(no_wall)?.cause {
            Cause::Permission if agrees => vec![Step::Permitted { by: by.to_owned() }],
            Cause::Permission => claim::reject(active, by, text),
            _ => vec![Step::Answered {
                by: by.to_owned(),
                text: text.to_owned(),
                operator: true,
            }],
        },
    )
}

/// The worker is to have the message before its work is reviewed, so a block that is past its build
/// goes back there.
pub(super) fn tell(view: &View, block: &BlockName, by: &str, text: &str) -> Decided {
    let active = view.in_flight(block).ok_or_else(|| {
        Error::refused(format!(
            "{block} is not in flight, so it has no worker to tell"
        ))
        .help(format!(
            "put it in {}, or in a new block",
            view.project.layout.spec(block)
        ))
    })?;
    if active.progress.stage.submitted().is_some()
        || (active.progress.landing.is_some() && !active.phase().builds())
    {
        return Err(Error::refused(format!(
            "{block} has been handed in, and its code can change no more"
        ))
        .help("put it in a new block")
        .into());
    }
    let mut steps = vec![Step::Told {
        by: by.to_owned(),
        text: text.to_owned(),
    }];
    if active
        .flow
        .up_to(active.phase())
        .any(|earlier| earlier.builds())
        && !active.phase().builds()
    {
        steps.extend(
            active
                .awaits_permission()
                .then(|| Step::Retried { by: by.to_owned() }),
        );
        steps.extend(active.send_back(
            "the operator has a message for its worker".into(),
            Blame::Nobody,
        ));
    }
    Ok(steps)
}

/// Gives no steps for a block that no run would work on: one that is a person's, or not in flight.
pub(super) fn seize(view: &View, block: &BlockName, holder: &Holder) -> Steps {
    let is_a_runs = |now: &Holder| !matches!(now, Holder::Hand(_)) && view.viewpoint.is_local(now);
    let active = view
        .in_flight(block)
        .filter(|active| is_a_runs(active.holder()));
    Vec::from_iter(active.map(|_| Step::Taken {
        holder: holder.clone(),
        builder: None,
        ask: false,
    }))
}

/// It answers a wall that the worker's question or its refused claims have led to.
pub(super) fn allow(active: ActiveBlock<'_>, by: &str, tests: &[String]) -> Steps {
    let is_answered = active
        .progress
        .stage
        .wall()
        .is_some_and(|wall| matches!(wall.cause, Cause::Question | Cause::GateFails));
    let text = format!(
        "You may change these old tests, as far as the spec calls for it: {}",
        tests.join(", ")
    );
    let answer = is_answered.then(|| Step::Answered {
        by: by.to_owned(),
        text,
        operator: true,
    });
    [Step::Allowed {
        by: by.to_owned(),
        tests: tests.to_vec(),
    }]
    .into_iter()
    .chain(answer)
    .collect()
}

/// Lifts the wall and resets the counters. A block that is another clone's is taken from it, and
/// one that the journal does not hold is begun. One that is set aside is brought back.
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
    let taken = (!view.viewpoint.is_local(active.holder())).then(assign::let_go);
    // A merge is the engine's to try again.
    let requeued = active.phase().window.then(|| active.enter(active.phase()));
    Ok(taken
        .into_iter()
        .chain([Step::Retried { by: by.to_owned() }])
        .chain(requeued)
        .collect())
}

pub(super) fn restart(view: &View, block: &BlockName, by: &str, facts: &Facts) -> Decided {
    view.check_not_set_aside(block)?;
    set_work_aside(view, block, facts)?;
    Ok(begin_again(view, block, by))
}

/// A block that has not begun can be put on hold or cancelled too.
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
    if is_idle
        && matches!(
            (standing, fate),
            (Standing::Hold, AfterDrop::Hold) | (Standing::Cancelled, AfterDrop::Cancelled)
        )
    {
        return Ok(Steps::new());
    } else if !is_idle {
        set_work_aside(view, block, facts)?;
    }
    Ok(records::dropping(&view.project, block, by, fate))
}

pub(super) fn adopt(
    view: &View,
    block: &BlockName,
    by: &str,
    reason: &str,
    facts: &Facts,
) -> Decided {
    view.check_steady()?;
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
    [
        vec![
            accepted,
            Step::Landed(merge.landing(red.content, Vec::new())),
        ],
        active.send_back(red.reason.clone(), Blame::Nobody),
        vec![active.wall(Cause::Red, &red.reason)],
    ]
    .concat()
}

fn begin_again(view: &View, block: &BlockName, by: &str) -> Steps {
    let active = view.in_flight(block);
    let (train, ask) = active
        .map(|active| (active.progress.wrap_first, active.progress.ask))
        .unwrap_or_default();
    let holder = active
        .map(|active| active.holder())
        .filter(|holder| view.viewpoint.is_local(holder));
    let terms = Terms {
        holder: holder.cloned().unwrap_or(Holder::Nobody),
        builder: by.to_owned(),
        train,
        ask,
        ..Terms::default()
    };
    let mut steps = records::assignment(&view.project, block, &terms);
    // Starting again takes nothing off the trunk.
    steps.extend(
        active
            .and_then(|active| active.progress.landing.clone())
            .map(Step::Landed),
    );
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

fn check_not_the_halt(view: &View, block: &BlockName) -> Result<()> {
    let halts = view
        .in_flight(block)
        .is_some_and(|active| active.progress.stage.red_trunk().is_some());
    if halts { view.check_unhalted() } else { Ok(()) }
}
