//! `sim`: runs the real engine with scripted agents, in a scratch repository.

mod scripted;
mod template;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use self::scripted::ScriptedAgent;
pub use self::template::Template;
use super::{AtALimit, Budget, Crew, PlanClient, Planning, Run, RunOptions};
use crate::engine::report::{GoalVerdict, Logged, Reporter, Rerun};
use crate::engine::{Engine, Notices, SCRATCH_SETTINGS};
use crate::error::Result;
use crate::git::Repo;
use crate::project::{Goal, PhaseOrder};
use crate::rules::schedule::Scope;
use crate::rules::{Standing, View};
use crate::state::{Event, Step};

/// One run, as its journal tells it.
#[derive(Debug, Default, Serialize)]
pub struct SimulatedRun {
    pub blocks: Vec<BlockTally>,
    /// Each claim that did not stand, and why.
    pub caught: Vec<String>,
    /// How the run differs from what the template expects.
    pub surprises: Vec<String>,
    /// What the reviewer made of the goal, in a template that has one.
    pub goal: Option<GoalVerdict>,
    pub seconds: f64,
}

/// Where one block ended, and how often each kind of thing happened to it.
#[derive(Debug, Default, Serialize)]
pub struct BlockTally {
    pub id: String,
    pub block: String,
    /// The block's standing, or `wall` if it is stopped at one.
    pub status: String,
    pub turns: usize,
    /// How many test commands were run. A result that was reused does not count.
    pub tests: usize,
    pub bounces: usize,
    pub conflicts: usize,
    pub rejections: usize,
    pub walls: usize,
    #[serde(skip)]
    is_done: bool,
}

impl BlockTally {
    /// Adds one of the block's steps to the counts.
    fn count(&mut self, step: &Step) {
        match step {
            Step::Turned(_) => self.turns += 1,
            Step::Tested { runs, .. } => {
                self.tests += runs.iter().filter(|run| !run.reused).count()
            }
            Step::Bounced { .. } | Step::Questioned { .. } | Step::Voided { .. } => {
                self.bounces += 1
            }
            Step::Conflicted { .. } => self.conflicts += 1,
            Step::Rejected { .. } => self.rejections += 1,
            Step::Walled(_) => self.walls += 1,
            _ => {}
        }
    }
}

/// Plays `template` in `dir`, which must be empty. Each turn takes `pause` longer than it needs.
pub fn simulate(
    template: &Template,
    dir: &Path,
    order: PhaseOrder,
    pause: Duration,
    notices: Notices,
    client: &dyn PlanClient,
) -> Result<SimulatedRun> {
    template.write_project(dir)?;
    Repo::create(dir, &SCRATCH_SETTINGS, "Start the project")?;
    let (engine, announcement) = Engine::open_run(dir, None, notices)?;

    let train = order == PhaseOrder::WrapFirst;
    let crew = Crew::of(ScriptedAgent::new(template, pause));
    let workers = engine.view()?.project.workflow.limits.max_parallel.get() as usize;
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
    if let Some(text) = &template.script.goal {
        let goal: Goal = Goal::find_or_new(text, &[])?;
        planning.plan(&engine.view()?, goal, &[], client)?;
    }
    let summary = Run::new(&engine, &announcement, &options)?.finish(&())?;

    let mut outcome = tally_journal(&engine.view()?, &engine.reports.reporter)?;
    if let Some(goal) = engine.view()?.project.files.goals()?.first() {
        outcome.goal = Some(planning.judge(goal)?);
    }
    if let Some(stopped) = summary.stopped {
        outcome.caught.push(stopped.message);
    }
    outcome.surprises = surprises(template, &outcome);
    outcome.surprises.extend(audit_failures(&engine)?);
    outcome.seconds = summary.seconds;
    Ok(outcome)
}

/// Counts what the journal records for each block, and collects the refusals.
fn tally_journal(view: &View, reporter: &Reporter) -> Result<SimulatedRun> {
    let mut outcome = SimulatedRun::default();
    let standings = view.standings();
    for row in view.project.register.rows() {
        let is_walled = view
            .active(&row.block)
            .is_ok_and(|active| active.progress.stage.wall().is_some());
        let standing = standings.standing(row);
        let status = if is_walled {
            "wall".to_owned()
        } else {
            standing.to_string()
        };
        outcome.blocks.push(BlockTally {
            id: row.id.clone(),
            block: row.block.to_string(),
            status,
            is_done: !is_walled && standing == Standing::Done,
            ..BlockTally::default()
        });
    }

    for Logged { event, .. } in &reporter.history(None, usize::MAX)? {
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
        tally.count(step);

        let is_refusal = matches!(
            step,
            Step::Bounced { .. }
                | Step::Questioned { .. }
                | Step::Voided { .. }
                | Step::Rejected { .. }
        );
        if is_refusal
            && let Some(line) = event.headline()
            && !outcome.caught.contains(&line)
        {
            outcome.caught.push(line);
        }
    }
    Ok(outcome)
}

/// The ways in which `outcome` differs from what `template` expects.
fn surprises(template: &Template, outcome: &SimulatedRun) -> Vec<String> {
    let expect = &template.script.expect;
    let mut surprises = Vec::new();

    let done = outcome.blocks.iter().filter(|tally| tally.is_done).count();
    let wanted = expect.done.unwrap_or(outcome.blocks.len());
    if done != wanted {
        surprises.push(format!("{done} blocks are done, not {wanted}"));
    }

    let total = |count: fn(&BlockTally) -> usize| outcome.blocks.iter().map(count).sum::<usize>();
    let mut compare = |what: &str, seen: usize, wanted: usize| {
        if seen != wanted {
            surprises.push(format!("{seen} {what}, not {wanted}"));
        }
    };
    compare("bounces", total(|tally| tally.bounces), expect.bounces);
    compare(
        "rejections",
        total(|tally| tally.rejections),
        expect.rejections,
    );
    compare("walls", total(|tally| tally.walls), expect.walls);
    if expect.conflict && total(|tally| tally.conflicts) == 0 {
        surprises.push("there was no conflict".to_owned());
    }

    for text in &expect.caught {
        if !outcome.caught.iter().any(|line| line.contains(text)) {
            surprises.push(format!("nothing was refused with \"{text}\""));
        }
    }

    let is_met: bool = outcome.goal.as_ref().is_some_and(|verdict| verdict.met);
    if template.script.goal.is_some() && !is_met {
        surprises.push("the goal was not met".to_owned());
    }
    surprises
}

/// Audits the trunk, with its tests run again, and says what each block that fails lacks.
fn audit_failures(engine: &Engine) -> Result<Vec<String>> {
    let trunk = engine.view()?.project.commit;
    let audited = engine.reports.auditor.audit(Some(trunk), Rerun::Yes)?;
    let failures = audited
        .iter()
        .filter(|audited| !audited.ok)
        .map(|audited| format!("{} lacks {}", audited.block, audited.missing.join(", ")));
    Ok(failures.collect())
}
