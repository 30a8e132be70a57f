//! Taking a block on: a new one, or one whose holder is gone.

use super::{Decided, Facts, Need};
use crate::error::{Error, Result};
use crate::project::BlockName;
use crate::rules::{ActiveBlock, Steps, Terms, View, records};
use crate::state::{Holder, Step};
use crate::text;

pub(super) fn by_hand(view: &View, block: &BlockName, terms: &Terms, facts: &Facts) -> Decided {
    view.check_steady()?;
    view.check_can_land()?;
    let Some(active) = view.in_flight(block) else {
        view.check_ready(block)?;
        check_seats(view)?;
        terms
            .borrowed
            .iter()
            .try_for_each(|branch| check_borrowable(view, block, branch))?;
        return begin(view, block, terms, facts);
    };
    if terms
        .borrowed
        .as_ref()
        .is_some_and(|branch| *branch != active.branch())
    {
        let (branch, id) = (active.branch(), view.id_of(block));
        return Err(Error::refused(format!("{block} is under way on {branch}"))
            .help(format!(
                "work there, or give it up first: git tron drop {id}"
            ))
            .into());
    }
    let holder = active.holder();
    if view.viewpoint.is_vacant(holder) {
        return Ok(vec![taken(terms)]);
    }
    // Assigning it again is how a person gets back an arena that was never finished, or that is
    // gone.
    let is_held_by_hand_here = matches!(holder, Holder::Hand(_)) && view.viewpoint.is_local(holder);
    if is_held_by_hand_here && !facts.arena_is_ready.ok_or(Need::ArenaReadiness)? {
        return Ok(Steps::new());
    }
    let message = format!(
        "{block} is already assigned, to {}",
        active.progress.builder
    );
    Err(Error::refused(message).suggest(view.next_for(block)).into())
}

/// Gives no steps if the block is no longer to be had.
pub(super) fn take(view: &View, block: &BlockName, terms: &Terms, facts: &Facts) -> Decided {
    view.check_steady()?;
    Ok(match view.in_flight(block) {
        Some(active) if view.viewpoint.is_vacant(active.holder()) => {
            let lifted = active.is_worth_another_run().then(|| Step::Retried {
                by: "a new run".to_owned(),
            });
            [taken(terms)].into_iter().chain(lifted).collect()
        }
        None if view.check_ready(block).is_ok() => begin(view, block, terms, facts)?,
        _ => Steps::new(),
    })
}

/// A branch that is there before its block begins is someone's own work. The engine would land it,
/// and delete it.
fn begin(view: &View, block: &BlockName, terms: &Terms, facts: &Facts) -> Decided {
    let Some(place) = facts
        .namesake
        .as_ref()
        .ok_or(Need::Namesake)?
        .as_ref()
        .filter(|_| !terms.take_branch && terms.borrowed.is_none())
    else {
        return Ok(records::assignment(&view.project, block, terms));
    };
    let (branch, id) = (view.branch(block), view.id_of(block));
    Err(Error::refused(format!("there is a branch {branch} {place} already, which the engine did not make"))
        .help(format!("rename the branch or the block; or, to build on it, land it and delete it: git tron start --take-branch {id}, or git tron assign {id} --take-branch"))
        .into())
}

pub(super) fn release(view: &View, block: &BlockName) -> Decided {
    view.held(block)?;
    Ok(vec![let_go()])
}

/// Leaves a block for whoever takes it next.
pub(super) fn let_go() -> Step {
    Step::Taken {
        holder: Holder::Nobody,
        builder: None,
        ask: false,
    }
}

fn taken(terms: &Terms) -> Step {
    Step::Taken {
        holder: terms.holder.clone(),
        builder: Some(terms.builder.clone()),
        ask: terms.ask,
    }
}

fn check_borrowable(view: &View, block: &BlockName, branch: &str) -> Result<()> {
    let problem = match view
        .block_on(branch)
        .filter(|other| other != block && view.in_flight(other).is_some())
    {
        Some(other) => format!("{branch} is the branch of {other}"),
        None if branch == view.viewpoint.trunk => {
            format!("{branch} is the trunk, which only a landing moves")
        }
        None => return Ok(()),
    };
    Err(Error::refused(problem).help(format!(
        "make a branch for the block first: git switch -c NAME {}",
        view.viewpoint.trunk
    )))
}

fn check_seats(view: &View) -> Result<()> {
    let (workflow, viewpoint) = (&view.project.workflow, &view.viewpoint);
    let limit = workflow.limits.max_parallel.get() as usize;
    let is_seated_here = |active: &ActiveBlock<'_>| {
        active.holds_seat()
            && !viewpoint.is_vacant(active.holder())
            && viewpoint.is_local(active.holder())
    };
    let seated: Vec<&str> = view
        .active_blocks()
        .filter(is_seated_here)
        .map(|active| view.id_of(active.block))
        .collect();
    if seated.len() < limit {
        return Ok(());
    }
    Err(Error::refused(format!(
        "max_parallel is {limit}, and these are being worked on: {}",
        text::some_of(&seated)
    ))
    .help(format!(
        "finish one or drop one, or raise max_parallel under [limits] in {}",
        workflow.layout.workflow
    )))
}
