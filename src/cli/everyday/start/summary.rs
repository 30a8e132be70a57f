//! Renders the summary that a run prints as it ends.

use std::time::Duration;

use console::style;

use crate::cli::shared::table::table;
use crate::cli::shared::ui;
use crate::cli::shared::{blocks, opening};
use crate::engine::Engine;
use crate::engine::report::readable_goals;
use crate::error::Result;
use crate::fleet::Summary;
use crate::next_action::NextAction;
use crate::project::{BlockName, Goal};
use crate::rules::Standing;
use crate::rules::opening::{Opening, Sight};
use crate::text;

/// The most entries that any one list of the summary shows.
const SHOWN: usize = 25;

/// Gathers the opening for `summary`, which covers its own blocks and goals whatever other runs
/// have done meanwhile.
pub fn opening(summary: &Summary, engine: &Engine) -> Result<Opening> {
    if let Some(branch) = &summary.branch {
        return Ok(branch.opening.clone());
    }
    let view = engine.view()?;
    let goals: Vec<Goal> = readable_goals(&view);
    let mut blocks: Vec<BlockName> = summary.done.iter().map(|it| it.block.clone()).collect();
    for goal in &goals {
        if summary
            .goals
            .iter()
            .any(|verdict| verdict.goal == goal.name)
        {
            blocks.extend_from_slice(&goal.blocks);
        }
    }
    engine.reports.reporter.opening(&view, &goals, &blocks)
}

/// Renders what the run finished, what is left and why, and what to do next. `remote` is the team's
/// remote, if there is a team.
pub fn render(summary: &Summary, remote: Option<&str>) -> String {
    let Summary {
        done, remaining, ..
    } = summary;
    let paragraphs = opening::paragraphs(&summary.opening).into_iter();
    let mut lines: Vec<String> = paragraphs.map(|it| format!("\n{it}")).collect();
    lines.push(headline(summary, remote));

    let mut rows: Vec<_> = done.iter().take(SHOWN).map(blocks::row).collect();
    for left in remaining.iter().take(SHOWN) {
        rows.push(blocks::row(&left.state));
    }
    if !rows.is_empty() {
        lines.push(table(&rows));
    }
    if remaining.len() > SHOWN {
        lines.push(format!("  and {} more to do", remaining.len() - SHOWN));
    }

    if summary.deferred > 0 {
        let commits = text::count(summary.deferred, "bookkeeping commit");
        lines.push(format!("Not on the trunk yet: {commits}."));
    }
    let set_aside: Vec<String> = summary
        .set_aside
        .iter()
        .map(|state| format!("{} ({})", state.id, state.status))
        .collect();
    if !set_aside.is_empty() {
        lines.push(format!("Passed over: {}.", text::some_of(&set_aside)));
    }
    lines.extend(costs(summary));
    lines.extend(blocks::follow_ups(&summary.follow_ups, SHOWN));
    lines.extend(explain_stuck_blocks(summary));

    let mut sights = summary.opening.read_first.iter();
    let suspect: Option<&Sight> = sights.find(|sight| sight.item.kind.is_suspect());
    if let Some(branch) = &summary.branch {
        lines.push(format!("\n{} {branch}", style("Branch").bold()));
        if remaining.is_empty() && summary.stopped.is_none() {
            lines.push(ui::next_step(&branch.next));
        }
    } else if let Some(unmet) = summary.goals.iter().find(|goal| !goal.met) {
        let goal_file = unmet.file.clone();
        lines.push(ui::next_step(&NextAction::PlanWhatIsMissing { goal_file }));
    } else if summary.complete
        && let Some(Sight { id, .. }) = suspect
    {
        lines.push(ui::next_step(&format!(
            "git tron diff {id}, which landed though it looked like a cut corner; git tron revise {id} \"…\" asks for a change"
        )));
    } else if summary.complete {
        lines.push(ui::next_step(
            "git tron audit shows the proof of each block",
        ));
    }
    lines.join("\n")
}

/// Says how many blocks were finished, at what cost, and how many are left.
fn headline(summary: &Summary, remote: Option<&str>) -> String {
    let Summary { usage, seconds, .. } = summary;
    let finished = format!(
        "{} in {}",
        text::count(summary.done.len(), "block"),
        text::duration(Duration::try_from_secs_f64(*seconds).unwrap_or_default())
    );
    let work = match remote {
        Some(_) => format!("The team finished {finished}; this run took {usage}."),
        None => format!("This run finished {finished}, with {usage}."),
    };
    let outcome = match summary.remaining.len() {
        0 if summary.goals.iter().any(|goal| !goal.met) => {
            style("No block is left.".to_owned()).yellow()
        }
        0 => style("Nothing is left to do.".to_owned()).green(),
        left => style(format!("Left to do: {}.", text::count(left, "block"))).yellow(),
    };
    format!("\n{work} {}", outcome.bold())
}

/// Lists what each agent has cost. None if no agent has said what it costs.
fn costs(summary: &Summary) -> Option<String> {
    let rows: Vec<[String; 2]> = summary
        .usage_by
        .iter()
        .map(|(agent, usage)| [agent.clone(), usage.to_string()])
        .collect();
    let is_known: bool = summary.usage.tokens > 0 || summary.usage.microdollars > 0;
    (is_known && rows.len() > 1).then(|| format!("\nCost by agent:\n{}", table(&rows)))
}

/// Says why each block that was begun, or that failed, is not done, and what to do about it. A
/// block that needs the operator is in the opening.
fn explain_stuck_blocks(summary: &Summary) -> Vec<String> {
    let mut stuck: Vec<_> = summary
        .remaining
        .iter()
        .filter(|left| left.error.is_some() || left.state.status != Standing::Todo)
        .collect();
    if stuck.is_empty() {
        // What remains waits on a block outside the scope, or on a file.
        stuck.extend(summary.remaining.first());
    }

    let errands = &summary.opening.needs_you;
    stuck.retain(|left| {
        left.error.is_some()
            || errands
                .iter()
                .all(|errand| errand.block != left.state.block)
    });

    let goal_branch = summary.branch.as_ref().map(|branch| &*branch.branch);
    let mut lines = Vec::new();
    for left in stuck.into_iter().take(SHOWN) {
        let why = match &left.error {
            Some(error) => Some(error.in_full()),
            None => left.state.wall.clone(),
        };
        if let Some(why) = why {
            let block = style(&left.state.block).bold();
            let why = text::indent(&why, "    ");
            lines.push(format!("\n{block}: {}", why.trim_start()));
        }
        let next = ui::next_step(&left.next.worded_for(goal_branch));
        if summary.stopped.is_none() && !lines.contains(&next) {
            lines.push(next);
        }
    }
    lines
}
