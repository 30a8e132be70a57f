//! What a run says as it ends.

use console::style;

use crate::cli::shared::table::table;
use crate::cli::shared::ui;
use crate::cli::shared::blocks;
use crate::fleet::Summary;
use crate::next_action::NextAction;
use crate::rules::Standing;
use crate::text;

pub fn render(summary: &Summary, remote: Option<&str>) -> String {
    const SHOWN: usize = 25;
    let Summary {
        done,
        remaining,
        usage,
        seconds,
        ..
    } = summary;
    let finished = format!("{} in {seconds:.1} s", text::count(done.len(), "block"));
    let mut lines = vec![match remote {
        Some(_) => format!("\nThe team finished {finished}; this run took {usage}."),
        None => format!("\nThis run finished {finished}, with {usage}."),
    }];
    let outcome = match remaining.len() {
        0 if summary.goals.iter().any(|goal| !goal.met) => {
            style("No block is left.".to_owned()).yellow()
        }
        0 => style("Nothing is left to do.".to_owned()).green(),
        left => style(format!("Left to do: {}.", text::count(left, "block"))).yellow(),
    };
    lines[0] += &format!(" {}", outcome.bold());
    let states = done
        .iter()
        .take(SHOWN)
        .chain(remaining.iter().take(SHOWN).map(|left| &left.state));
    lines.extend(
        Some(table(&states.map(blocks::row).collect::<Vec<_>>())).filter(|rows| !rows.is_empty()),
    );
    lines.extend(
        (remaining.len() > SHOWN).then(|| format!("  and {} more to do", remaining.len() - SHOWN)),
    );
    lines.extend((summary.deferred > 0).then(|| {
        format!(
            "Not on the trunk yet: {}.",
            text::count(summary.deferred, "bookkeeping commit")
        )
    }));
    let set_aside: Vec<String> = summary
        .set_aside
        .iter()
        .map(|state| format!("{} ({})", state.id, state.status))
        .collect();
    lines.extend(
        (!set_aside.is_empty()).then(|| format!("Passed over: {}.", text::some_of(&set_aside))),
    );
    lines.extend(blocks::follow_ups(&summary.follow_ups, SHOWN));
    let mut stuck: Vec<_> = remaining
        .iter()
        .filter(|left| left.error.is_some() || left.state.status != Standing::Todo)
        .collect();
    // With none, what remains waits on a block outside the scope, or on a file.
    stuck.extend(remaining.first().filter(|_| stuck.is_empty()));
    for left in stuck.into_iter().take(SHOWN) {
        let why = left
            .error
            .as_ref()
            .map(|error| error.in_full())
            .or(left.state.wall.clone());
        lines.extend(why.map(|why| {
            format!(
                "\n{}: {}",
                style(&left.state.block).bold(),
                text::indent(&why, "    ").trim_start()
            )
        }));
        lines.extend(
            summary
                .stopped
                .is_none()
                .then(|| ui::next_step(&left.next))
                .filter(|line| !lines.contains(line)),
        );
    }
    lines.extend(summary.goals.iter().map(blocks::goal_verdict));
    lines.extend(match summary.goals.iter().find(|goal| !goal.met) {
        Some(unmet) => Some(ui::next_step(
            &NextAction::PlanWhatIsMissing {
                goal_file: unmet.file.clone(),
            }
            .to_string(),
        )),
        None => summary
            .complete
            .then(|| ui::next_step("git tron audit shows the proof of each block")),
    });
    lines.join("\n")
}
