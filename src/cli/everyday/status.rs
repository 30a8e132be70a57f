//! `git tron status`: shows where each block stands, and where the lifecycle is.

use std::collections::{BTreeMap, HashSet};

use console::style;

use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::cli::shared::{blocks, opening};
use crate::cli::test_first::phase;
use crate::engine::Engine;
use crate::engine::live::steering::Pace;
use crate::engine::report::{BlockState, Overview};
use crate::error::{OrLog, Result};
use crate::lifecycle::{self, Call};
use crate::next_action::NextAction;
use crate::project::{BlockName, Register, lint};
use crate::rules::Standing;
use crate::text;

/// How many rows of one kind are shown without `--all`.
const SHOWN: usize = 25;

/// Show what is done, what runs, what is ready, and what waits on what
#[derive(clap::Args)]
pub struct Args {
    /// List every block, however many there are
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    let lifecycle = Call::new(&engine).status_if_begun();
    let view = engine.fresh_view();
    let has_register = engine.trunk.has_register()?;

    let (mut status, mut next) = match view {
        Ok(view) => {
            let lifecycle = lifecycle.unwrap_or_else(|broken| {
                ui::warn(&broken.brief());
                None
            });
            let reporter = &engine.reports.reporter;
            let overview: Overview = reporter.overview(&view)?;
            let next: String = reporter
                .next_with_unmet_goals(&view, &overview.unmet_goals)?
                .to_string();
            (
                Status {
                    overview,
                    lifecycle,
                },
                next,
            )
        }
        Err(error) => match lifecycle? {
            // The lifecycle needs no pipeline.
            Some(standing) if !has_register => {
                let next = phase::next_command(&standing);
                let overview = Overview {
                    trunk: engine.trunk.name.clone(),
                    ..Overview::default()
                };
                let lifecycle = Some(standing);
                (
                    Status {
                        overview,
                        lifecycle,
                    },
                    next,
                )
            }
            // A project's first goal may be on a branch, with nothing on the trunk yet.
            None if !has_register && !engine.goal_branches()?.is_empty() => {
                let overview = Overview {
                    trunk: engine.trunk.name.clone(),
                    run: engine.runs.steering.pace()?,
                    ..Overview::default()
                };
                let lifecycle = None;
                (
                    Status {
                        overview,
                        lifecycle,
                    },
                    NextAction::AddBlock.to_string(),
                )
            }
            _ => return Err(error),
        },
    };

    let is_done = |block: &BlockState| block.status == Standing::Done;
    if has_register && !engine.trunk.is_a_goals() && status.overview.blocks.iter().all(is_done) {
        warn_of_uncommitted(&engine, &status.overview);
    }

    let is_trunk_idle = status.overview.blocks.iter().all(is_done);
    engine.add_goal_branches(&mut status.overview)?;
    let branches = &status.overview.branches;
    let most_pressing = match engine.trunk.goal_branch() {
        Some(_) => branches.first(),
        None => branches.iter().rev().min_by_key(|branch| branch.complete),
    };
    if let Some(branch) = most_pressing
        && (is_trunk_idle || engine.trunk.is_a_goals())
    {
        next.clone_from(&branch.next);
    }

    ui.result(&status, || {
        let mut sections = Vec::new();
        if has_register || !branches.is_empty() {
            let limit = if args.all { usize::MAX } else { SHOWN };
            sections.extend(opening::paragraphs(&status.overview.opening));
            sections.push(render(&status.overview, limit));
        }
        sections.extend(status.lifecycle.as_ref().map(phase::render));
        sections.push(ui::next_step(&next));
        sections.join("\n\n")
    })
}

/// Warns of the blocks that only the working tree has. A register there that cannot be read is left
/// for `lint` to report.
fn warn_of_uncommitted(engine: &Engine, Overview { trunk, blocks, .. }: &Overview) {
    let register = lint::register(&engine.repo.here.path, engine.layout_here())
        .or_log("read the register here");
    let known: HashSet<&BlockName> = blocks.iter().map(|state| &state.block).collect();
    let rows = register
        .iter()
        .flat_map(Register::rows)
        .filter(|row| !known.contains(&row.block));
    let new: Vec<&String> = rows.map(|row| &row.id).collect();
    if !new.is_empty() {
        ui::warn(&format!(
            "not on {trunk} yet: {}; a block counts once it is committed there",
            text::some_of(&new)
        ));
    }
}

/// The command's result, as `--json` prints it.
#[derive(serde::Serialize)]
struct Status {
    #[serde(flatten)]
    overview: Overview,
    /// None unless a lifecycle has begun and can be read.
    lifecycle: Option<lifecycle::LifecycleStatus>,
}

/// Renders the pipeline, with at most `limit` rows of one kind.
fn render(overview: &Overview, limit: usize) -> String {
    let trunk = &overview.trunk;
    let blocks_on = |goal_branch: Option<&String>| -> Vec<&BlockState> {
        let blocks = overview.blocks.iter();
        blocks
            .filter(|block| block.goal_branch.as_ref() == goal_branch)
            .collect()
    };
    let on_the_trunk = blocks_on(None);
    let statuses = || on_the_trunk.iter().map(|block| block.status);
    let done = statuses()
        .filter(|status| *status == Standing::Done)
        .count();
    let wanted = statuses()
        .filter(|status| *status != Standing::Cancelled)
        .count();
    let mut lines = vec![format!(
        "{}: {done} of {} done",
        style(trunk).bold(),
        text::count(wanted, "block")
    )];

    if let Some(pace) = overview.run
        && pace != Pace::Running
    {
        lines.push(format!("The run is {pace}."));
    }
    if let Some(why) = &overview.halted {
        lines.push(format!("{} {why}", style("Halted:").red().bold()));
    }
    if let Some(why) = &overview.moved {
        lines.push(format!("{} {why}", style("Stopped:").red().bold()));
    }

    lines.extend(list_blocks(&on_the_trunk, limit));
    for branch in &overview.branches {
        lines.push(format!("\n{} {branch}", style("Branch").bold()));
        lines.extend(list_blocks(&blocks_on(Some(&branch.branch)), limit));
    }

    if overview.deferred > 0 {
        let commits = text::count(overview.deferred, "bookkeeping commit");
        lines.push(format!("\nNot on {trunk} yet: {commits}."));
    }
    lines.extend(blocks::follow_ups(&overview.follow_ups, limit));
    if let Some(last) = overview.last_run {
        lines.push(format!("\nLast run: {last}. In all: {}.", overview.usage));
    }
    lines.join("\n")
}

/// Returns a table with at most `limit` blocks in each state, and a line that counts the rest.
fn list_blocks(states: &[&BlockState], limit: usize) -> Vec<String> {
    let mut rows = Vec::new();
    let mut counts = BTreeMap::<&str, usize>::new();
    for state in states {
        let count = counts.entry(blocks::state_word(state)).or_default();
        *count += 1;
        if *count <= limit {
            rows.push(blocks::row(state));
        }
    }
    let hidden: Vec<String> = counts
        .iter()
        .filter(|&(_, &count)| count > limit)
        .map(|(word, count)| format!("{} {word}", count - limit))
        .collect();

    let mut lines = Vec::new();
    if !rows.is_empty() {
        lines.push(format!("\n{}", table(&rows)));
    }
    if !hidden.is_empty() {
        lines.push(format!("  and {} (--all lists them)", hidden.join(", ")));
    }
    lines
}
