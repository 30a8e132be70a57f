//! `start --goal`: plan, run, compare the result with the goal, and plan again for what is missing.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use super::Args;
use super::display::RunDisplay;
use crate::cli::authoring::plan::{self, Session};
use crate::cli::shared::question::{discard_early_enters, yes_or_no};
use crate::cli::shared::blocks;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::planning::Kept;
use crate::engine::steering::Pace;
use crate::error::{Kind, Result};
use crate::fleet::{Planned, Planning, Summary};
use crate::project::Goal;
use crate::rules::plan::{MOST_FURTHER_PLANS, is_built};
use crate::state::Usage;

/// Breaks, with all said, if no plan reaches the trunk.
pub fn pursue(
    text: &str,
    args: &mut Args,
    display: &Arc<RunDisplay>,
    ui: &Ui,
) -> Result<ControlFlow<Exit, (Summary, Arc<Engine>)>> {
    let (began, mut session) = (
        Instant::now(),
        Session::open(&args.path, &args.crew, args.yes, ui)?,
    );
    let goal: Goal = session.goal(text)?;
    let mut planning = Usage::default();
    if goal.blocks.is_empty() {
        let planned: Planned = session.plan(goal.clone(), args.crew.budget(), &mut planning)?;
        if !is_committed(&planned) {
            plan::report(&session, &planned, planning, ui)?;
            return Ok(ControlFlow::Break(Exit::failure_unless(
                matches!(planned, Planned::NothingToDo(_)),
                Kind::Operator,
            )));
        }
    } else {
        session.check_is_committed()?;
        ui.say(
            "This goal has a plan already, so the run goes on with that. git tron plan revises it.",
        );
    }
    let (mut summary, mut engine) = args.run_once(planning, display, ui)?;
    summary.usage += planning;
    for further in 0.. {
        judge_those_built(&mut summary, Some(&goal.name), args, &engine, ui)?;
        let Some(unmet) = summary
            .goals
            .iter()
            .find(|verdict| verdict.goal == goal.name && !verdict.met)
        else {
            break;
        };
        if further == MOST_FURTHER_PLANS || engine.runs.steering.orders().pace == Pace::Stopping {
            break;
        }
        ui.say(&blocks::goal_verdict(unmet));
        let ask =
            || discard_early_enters().and_then(|()| yes_or_no("Plan for what is missing?", true));
        let is_wanted: bool = args.yes || (ui.is_interactive() && ask()?);
        if !is_wanted {
            break;
        }
        let budget = args.crew.budget().less(summary.usage);
        match session
            .goal(text)
            .and_then(|goal| session.plan(goal, budget, &mut summary.usage))
        {
            Ok(planned) if is_committed(&planned) => {}
            Ok(planned) => {
                ui.say(&plan::outcome(&session, &planned).0);
                break;
            }
            Err(error) => {
                summary.stopped = Some(error);
                break;
            }
        }
        let (next, reopened) = args.run_once(summary.usage, display, ui)?;
        (summary, engine) = (next.after(summary), reopened);
    }
    let is_judged: bool = summary
        .goals
        .iter()
        .any(|verdict| verdict.goal == goal.name && verdict.met);
    summary.complete &= is_judged;
    summary.seconds = began.elapsed().as_secs_f64();
    Ok(ControlFlow::Continue((summary, engine)))
}

/// Has a reviewer judge each goal whose last block the run has landed, and the one that is `named`.
pub fn judge_those_built(
    summary: &mut Summary,
    named: Option<&str>,
    args: &Args,
    engine: &Engine,
    ui: &Ui,
) -> Result<()> {
    if summary.stopped.is_some() || (summary.done.is_empty() && named.is_none()) {
        return Ok(());
    }
    let view = engine.view()?;
    let mut goals: Vec<Goal> = view.project.files.goals()?;
    goals.retain(|goal| {
        let has_news: bool = summary
            .done
            .iter()
            .any(|done| goal.blocks.contains(&done.block));
        let is_judged: bool = summary
            .goals
            .iter()
            .any(|verdict| verdict.goal == goal.name);
        ((has_news && !is_judged) || named == Some(&goal.name)) && is_built(&view, goal)
    });
    if goals.is_empty() {
        return Ok(());
    }
    let (engine, crew) = (ui.narrating_engine(&args.path)?, args.crew.choose_crew(engine)?);
    let planning = Planning::new(
        &engine,
        &crew,
        args.crew.budget().less(summary.usage),
        args.crew.at_a_limit(),
    );
    summary
        .goals
        .retain(|verdict| goals.iter().all(|goal| goal.name != verdict.goal));
    for goal in &goals {
        match planning.judge(goal) {
            Ok(verdict) => summary.goals.push(verdict),
            Err(error) => ui::warn(&format!(
                "the trunk was not compared with the goal {}: {}",
                goal.name,
                error.in_full()
            )),
        }
    }
    summary.usage += planning.spent();
    Ok(())
}

fn is_committed(planned: &Planned) -> bool {
    matches!(planned, Planned::Kept(_, Kept::Committed { .. }))
}
