//! The real engine with scripted agents, in a scratch repository.

mod scripted;
mod template;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use self::scripted::Scripted;
pub use self::template::Template;
use super::{Budget, Crew, Run, RunOptions};
use crate::engine::report::GoalVerdict;
use crate::engine::report::{Logged, Rerun};
use crate::engine::{Engine, Notices, SCRATCH_SETTINGS};
use crate::error::Result;
use crate::fleet::AtALimit;
use crate::fleet::Client;
use crate::fleet::Planning;
use crate::git::Repo;
use crate::project::Goal;
use crate::project::PhaseOrder;
use crate::rules::Standing;
use crate::rules::schedule::Scope;
use crate::state::{Event, Step};

/// One run, as its journal tells it.
#[derive(Debug, Default, Serialize)]
pub struct SimulatedRun {
    pub blocks: Vec<Tally>,
    /// Each claim that did not stand, and why.
    pub caught: Vec<String>,
    /// How it differs from what the template expects.
    pub surprises: Vec<String>,
    /// What the reviewer made of the goal, in a template that has one.
    pub goal: Option<GoalVerdict>,
    pub seconds: f64,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub id: String,
    pub block: String,
    pub status: String,
    pub turns: usize,
    pub tests: usize,
    pub bounces: usize,
    pub conflicts: usize,
    pub rejections: usize,
    pub walls: usize,
}

/// Plays `template` in `dir`, which must be empty. Each turn takes `pause` longer than it needs.
pub fn simulate(
    template: &Template,
    dir: &Path,
    order: PhaseOrder,
    pause: Duration,
    notices: Notices,
    client: &dyn Client,
) -> Result<SimulatedRun> {
    template.write_project(dir)?;
    Repo::create(dir, &SCRATCH_SETTINGS, "Start the project")?;
    let (engine, announcement) = Engine::open_run(dir, notices)?;
    let train = order == PhaseOrder::WrapFirst;
    let (crew, workers) = (
        Crew::of(Scripted::new(template, pause)),
        engine.view()?.project.workflow.limits.max_parallel.get() as usize,
    );
    let options = RunOptions {
        scope: Scope::All,
        workers,
        train,
        ask_before_merge: false,
        take_branch: BTreeSet::new(),
        at_a_limit: AtALimit::Pause,
        budget: Budget::default(),
        stays: false,
        crew,
    };
    let planning = Planning::new(&engine, &options.crew, Budget::default(), AtALimit::Pause);
    let goal: Option<Goal> = template
        .script
        .goal
        .as_ref()
        .map(|text| Goal::find_or_new(text, &[]))
        .transpose()?;
    if let Some(goal) = goal {
        planning.plan(&engine.view()?, goal, &[], client)?;
    }
    let summary = Run::new(&engine, &announcement, &options)?.finish(&())?;
    let mut outcome = tally(&engine)?;
    outcome.goal = engine
        .view()?
        .project
        .files
        .goals()?
        .first()
        .map(|goal| planning.judge(goal))
        .transpose()?;
    outcome
        .caught
        .extend(summary.stopped.map(|stopped| stopped.message));
    outcome.surprises = surprises(&engine, template, &outcome)?;
    Ok(SimulatedRun {
        seconds: summary.seconds,
        ..outcome
    })
}

fn tally(engine: &Engine) -> Result<SimulatedRun> {
    let (view, mut outcome) = (engine.view()?, SimulatedRun::default());
    let standings = view.standings();
    for row in view.project.register.rows() {
        let stopped = view
            .active(&row.block)
            .is_ok_and(|active| active.progress.stage.wall().is_some());
        let status = if stopped {
            "wall".to_owned()
        } else {
            standings.standing(row).to_string()
        };
        outcome.blocks.push(Tally {
            id: row.id.clone(),
            block: row.block.to_string(),
            status,
            ..Tally::default()
        });
    }
    for Logged { event, .. } in &engine.reports.reporter.history(None, usize::MAX)? {
        let Event::Block { block, step } = event else {
            continue;
        };
        let Some(tally) = outcome
            .blocks
            .iter_mut()
            .find(|tally| tally.block == block.as_str())
        else {
            continue;
        };
        match step {
            Step::Turned(_) => tally.turns += 1,
            Step::Tested { runs, .. } => {
                tally.tests += runs.iter().filter(|run| !run.reused).count()
            }
            Step::Bounced { .. } | Step::Voided { .. } => tally.bounces += 1,
            Step::Conflicted { .. } => tally.conflicts += 1,
            Step::Rejected { .. } => tally.rejections += 1,
            Step::Walled(_) => tally.walls += 1,
            _ => {}
        }
        let refusal = matches!(
            step,
            Step::Bounced { .. } | Step::Voided { .. } | Step::Rejected { .. }
        );
        outcome.caught.extend(
            event
                .headline()
                .filter(|line| refusal && !outcome.caught.contains(line)),
        );
    }
    Ok(outcome)
}

fn surprises(engine: &Engine, template: &Template, outcome: &SimulatedRun) -> Result<Vec<String>> {
    let (expect, mut surprises) = (&template.script.expect, Vec::new());
    let done = outcome
        .blocks
        .iter()
        .filter(|tally| tally.status == Standing::Done.to_string())
        .count();
    let wanted = expect.done.unwrap_or(outcome.blocks.len());
    surprises.extend((done != wanted).then(|| format!("{done} blocks are done, not {wanted}")));
    let total = |count: fn(&Tally) -> usize| outcome.blocks.iter().map(count).sum::<usize>();
    let counts = [
        ("bounces", total(|tally| tally.bounces), expect.bounces),
        (
            "rejections",
            total(|tally| tally.rejections),
            expect.rejections,
        ),
        ("walls", total(|tally| tally.walls), expect.walls),
    ];
    surprises.extend(
        counts
            .iter()
            .filter(|(_, seen, wanted)| seen != wanted)
            .map(|(what, seen, wanted)| format!("{seen} {what}, not {wanted}")),
    );
    surprises.extend(
        (expect.conflict && total(|tally| tally.conflicts) == 0)
            .then(|| "there was no conflict".to_owned()),
    );
    let missed = expect
        .caught
        .iter()
        .filter(|text| !outcome.caught.iter().any(|line| line.contains(*text)));
    surprises.extend(missed.map(|text| format!("nothing was refused with \"{text}\"")));
    let is_met: bool = outcome.goal.as_ref().is_some_and(|verdict| verdict.met);
    surprises.extend(
        (template.script.goal.is_some() && !is_met).then(|| "the goal was not met".to_owned()),
    );
    let trunk = engine.view()?.project.commit;
    let unproven = engine
        .reports
        .auditor
        .audit(Some(trunk), Rerun::Yes)?
        .into_iter()
        .filter(|audited| !audited.ok);
    surprises.extend(
        unproven.map(|audited| format!("{} lacks {}", audited.block, audited.missing.join(", "))),
    );
    Ok(surprises)
}
