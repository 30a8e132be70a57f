//! Taking a block on: a new one, or one whose holder is gone.

use super::{Decided, Facts, Need};
use crate::error::{Error, Result};
use crate::project::BlockName;
use crate::rules::{ActiveBlock, Steps, Terms, View, records};
use crate::state::{Cause, Holder, Step, Wall};
use crate::text;

/// Assigns a block to a person. A block that is in flight can be taken only if its holder is gone.
pub(super) fn by_hand(view: &View, block: &BlockName, terms: &Terms, facts: &Facts) -> Decided {
    view.check_trunk_unmoved()?;
    view.check_can_land()?;
    let Some(active) = view.in_flight(block) else {
        view.check_ready(block)?;
        check_seats(view)?;
        if let Some(branch) = &terms.borrowed {
            check_borrowable(view, block, branch)?;
        }
        return begin(view, block, terms, facts);
    };

    let branch = active.branch();
    if terms.borrowed.as_ref().is_some_and(|own| *own != branch) {
        let id = view.id_of(block);
        let error = Error::refused(format!("{block} is under way on {branch}")).help(format!(
            "work there, or give it up first: git tron drop {id}"
        ));
        return Err(error.into());
    }

    let holder = active.holder();
    if view.viewpoint.is_vacant(holder) {
        return Ok(vec![taken(terms)]);
    }

    // Assigning a block again is how a person gets back an arena that was never finished, or that
    // is gone.
    let is_held_by_hand_here = matches!(holder, Holder::Hand(_)) && view.viewpoint.is_local(holder);
    if is_held_by_hand_here {
        let arena_is_ready = facts.arena_is_ready.ok_or(Need::ArenaReadiness)?;
        if !arena_is_ready {
            return Ok(Steps::new());
        }
    }

    let message = format!(
        "{block} is already assigned, to {}",
        active.progress.builder
    );
    Err(Error::refused(message).suggest(view.next_for(block)).into())
}

/// Has a run take a block that is ready or abandoned. Gives no steps if the block is no longer
/// available.
pub(super) fn take(view: &View, block: &BlockName, terms: &Terms, facts: &Facts) -> Decided {
    view.check_trunk_unmoved()?;
    match view.in_flight(block) {
        Some(active) if view.viewpoint.is_vacant(active.holder()) => {
            let mut steps = vec![taken(terms)];
            if active.is_stopped_by_environment() {
                steps.push(Step::Retried {
                    by: "a new run".to_owned(),
                });
            }
            Ok(steps)
        }
        None if view.check_ready(block).is_ok() => begin(view, block, terms, facts),
        _ => Ok(Steps::new()),
    }
}

/// Puts a block in flight, unless its branch exists already and the terms do not ask to use it.
/// Such a branch is someone's own work, and the engine would land it and delete it.
fn begin(view: &View, block: &BlockName, terms: &Terms, facts: &Facts) -> Decided {
    let existing = facts.existing_branch.as_ref().ok_or(Need::ExistingBranch)?;
    let may_use_existing = terms.take_branch || terms.borrowed.is_some();
    if let Some(place) = existing
        && !may_use_existing
    {
        let branch = view.branch(block);
        let id = view.id_of(block);
        let message =
            format!("there is a branch {branch} {place} already, which the engine did not make");
        let help = format!(
            "rename the branch or the block; or, to build on it, land it and delete \
             it: git tron start --take-branch {id}, or git tron assign {id} \
             --take-branch"
        );
        return Err(Error::refused(message).help(help).into());
    }
    Ok(records::assignment(&view.project, block, terms))
}

/// Puts the block for a check that stays red in flight, held by nobody, and stops it there until
/// someone answers. Gives no steps if the block has begun.
pub(super) fn at_a_wall(view: &View, block: &BlockName, text: &str) -> Steps {
    if view.check_ready(block).is_err() {
        return Steps::new();
    }
    let terms = Terms {
        builder: "git tron".to_owned(),
        ..Terms::default()
    };
    let mut steps = records::assignment(&view.project, block, &terms);
    steps.push(Step::Walled(Wall {
        cause: Cause::RedCheck,
        text: text.to_owned(),
        operator: true,
        escalation: None,
    }));
    steps
}

/// Lets go of a block. Refuses a caller who does not hold it.
pub(super) fn release(view: &View, block: &BlockName) -> Decided {
    view.held(block)?;
    Ok(vec![let_go()])
}

/// The step that leaves a block for whoever takes it next.
pub(super) fn let_go() -> Step {
    Step::Taken {
        holder: Holder::Nobody,
        builder: None,
        ask: false,
    }
}

/// The step that gives a block in flight to the holder in `terms`.
fn taken(terms: &Terms) -> Step {
    Step::Taken {
        holder: terms.holder.clone(),
        builder: Some(terms.builder.clone()),
        ask: terms.ask,
    }
}

/// Refuses to build a block on a person's `branch` if that is the trunk, or the branch of another
/// block in flight.
fn check_borrowable(view: &View, block: &BlockName, branch: &str) -> Result<()> {
    let trunk = &view.viewpoint.trunk;
    let problem = match view.block_on(branch) {
        Some(other) if other != *block && view.in_flight(&other).is_some() => {
            format!("{branch} is the branch of {other}")
        }
        _ if branch == trunk => format!("{branch} is the trunk, which only a landing moves"),
        _ => return Ok(()),
    };
    let help = format!("make a branch for the block first: git switch -c NAME {trunk}");
    Err(Error::refused(problem).help(help))
}

/// Refuses to begin another block while `max_parallel` blocks are being worked on in this clone.
fn check_seats(view: &View) -> Result<()> {
    let workflow = &view.project.workflow;
    let viewpoint = &view.viewpoint;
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
