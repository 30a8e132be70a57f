//! `start --goal`: plan, run, compare the result with the goal, and plan again for what is missing.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use super::display::RunDisplay;
use super::{Args, FinishedRun};
use crate::cli::authoring::plan::{self, Session};
use crate::cli::shared::blocks;
use crate::cli::shared::question::{DefaultAnswer, discard_early_enters, yes_or_no};
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::live::steering::Pace;
use crate::engine::planning::PlanLocation;
use crate::engine::report::readable_goals;
use crate::error::{Kind, Result};
use crate::fleet::{Planned, Planning, Summary};
use crate::project::Goal;
use crate::rules::plan::{MOST_FURTHER_PLANS, is_built};
use crate::state::{GoalStage, Usage};

/// Plans for the goal in `text`, runs the plan, and repeats that for what a reviewer finds missing.
///
/// If no first plan reaches the trunk, this prints the command's result itself, and returns `Break`
/// with the exit status.
pub fn plan_and_run(
    text: &str,
    session: &mut Session<'_>,
    args: &mut Args,
    display: &Arc<RunDisplay>,
    ui: &Ui,
) -> Result<ControlFlow<Exit, FinishedRun>> {
    let began = Instant::now();
    let goal: Goal = session.goal(text)?;

    let mut planning_cost = Usage::default();
    if goal.blocks.is_empty() {
        let planned: Planned = session.plan(
            goal.clone(),
            args.budget_left(Usage::default()),
            &mut planning_cost,
        )?;
        if !is_committed(&planned) {
            plan::report(session, &planned, planning_cost, ui)?;
            let needs_no_work = matches!(planned, Planned::NothingToDo(_));
            let exit = Exit::failure_unless(needs_no_work, Kind::Operator);
            return Ok(ControlFlow::Break(exit));
        }
    } else {
        session.check_is_committed()?;
        ui.say(
            "This goal has a plan already, so the run goes on with that. git tron plan revises it.",
        );
    }

    let FinishedRun {
        mut summary,
        mut engine,
    } = args.run_once(planning_cost, display, ui)?;
    summary.usage += planning_cost;
    for further_plans in 0.. {
        judge_built_goals(&mut summary, Some(&goal.name), args, &engine, ui)?;
        let mut verdicts = summary.goals.iter();
        let Some(unmet) = verdicts.find(|verdict| verdict.goal == goal.name && !verdict.met) else {
            break;
        };
        if further_plans == MOST_FURTHER_PLANS
            || engine.runs.steering.orders().pace == Pace::Stopping
        {
            break;
        }
        ui.say(&blocks::goal_verdict(unmet));
        if !wants_another_plan(args, ui)? {
            break;
        }

        let budget = args.budget_left(summary.usage);
        let planned = session
            .goal(text)
            .and_then(|goal| session.plan(goal, budget, &mut summary.usage));
        match planned {
            Ok(planned) if is_committed(&planned) => {}
            Ok(planned) => {
                ui.say(&plan::outcome(session, &planned).message);
                break;
            }
            Err(error) => {
                summary.stopped = Some(error);
                break;
            }
        }

        let next_run = args.run_once(summary.usage, display, ui)?;
        summary = next_run.summary.after(summary);
        engine = next_run.engine;
    }

    let is_met: bool = summary
        .goals
        .iter()
        .any(|verdict| verdict.goal == goal.name && verdict.met);
    let was_met: bool = engine.view()?.state.stage_of(&goal.name) == Some(GoalStage::Met);
    summary.complete &= is_met || was_met;
    summary.seconds = began.elapsed().as_secs_f64();
    Ok(ControlFlow::Continue(FinishedRun { summary, engine }))
}

/// Whether to plan for what is missing: yes with `--yes`, and otherwise only if the operator says
/// so.
fn wants_another_plan(args: &Args, ui: &Ui) -> Result<bool> {
    if args.yes {
        return Ok(true);
    }
    if !ui.is_interactive() {
        return Ok(false);
    }
    discard_early_enters()?;
    yes_or_no("Plan for what is missing?", DefaultAnswer::Yes)
}

/// Has a reviewer judge each goal whose last block the run has landed, each that was found unmet
/// before the trunk's latest work, and the goal that is `named` if its blocks are built. The
/// verdicts and their cost are added to `summary`.
pub fn judge_built_goals(
    summary: &mut Summary,
    named: Option<&str>,
    args: &Args,
    engine: &Engine,
    ui: &Ui,
) -> Result<()> {
    let is_on_a_branch: bool = engine.trunk.is_a_goals();
    if summary.stopped.is_some() {
        return Ok(());
    }
    let view = engine.view()?;
    let mut goals: Vec<Goal> = if is_on_a_branch {
        engine
            .goal
            .upstream
            .own_work(&view, args.goal.as_deref())?
            .goals
    } else {
        readable_goals(&view)
    };
    let outdated: Vec<String> = engine.reports.reporter.outdated_shortfalls(&view, &goals)?;
    goals.retain(|goal| {
        let has_new_block: bool = summary
            .done
            .iter()
            .any(|done| goal.blocks.contains(&done.block));
        let is_judged: bool = summary
            .goals
            .iter()
            .any(|verdict| verdict.goal == goal.name);
        let is_named: bool = named == Some(&goal.name);
        // Only the journal of a goal's branch remembers how far each goal has come.
        let is_due: bool = match view.state.stage_of(&goal.name) {
            Some(GoalStage::Planned) => true,
            Some(GoalStage::Met) => has_new_block && !is_judged,
            Some(GoalStage::Unmet) | None => {
                (has_new_block && !is_judged) || is_named || outdated.contains(&goal.name)
            }
        };
        is_due && is_built(&view, goal)
    });
    if goals.is_empty() {
        return Ok(());
    }

    let narrating_engine = ui.narrating_engine(&args.path, args.branch.as_deref())?;
    let crew = args.crew.choose_crew(&engine.repo)?;
    let planning = Planning::new(
        &narrating_engine,
        &crew,
        args.budget_left(summary.usage),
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
    matches!(planned, Planned::Kept(_, PlanLocation::Committed { .. }))
}
