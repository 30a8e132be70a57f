//! Words the opening of the closing summary and of `status`.

use console::style;

use super::ui;
use crate::rules::opening::{GoalOutcome, GoalStanding, Opening};
use crate::text;

/// The most blocks that are listed as needing the operator.
const MOST_ERRANDS: usize = 25;

/// Returns one paragraph for each goal, one for what needs the operator, and one for what to read
/// first. A part with nothing to say is left out.
pub fn paragraphs(opening: &Opening) -> Vec<String> {
    let mut paragraphs: Vec<String> = opening.goals.iter().map(goal).collect();
    if !opening.needs_you.is_empty() {
        paragraphs.push(errands(opening));
    }
    if !opening.read_first.is_empty() {
        paragraphs.push(sights(opening));
    }
    paragraphs
}

fn goal(goal: &GoalStanding) -> String {
    let heading = match goal.outcome {
        GoalOutcome::Met => style(goal.heading()).green(),
        _ => style(goal.heading()).yellow(),
    };
    let reasons: String = text::indent(&text::clip(&goal.text, 3000), "  ");
    let paragraph: String = format!("{} {}\n{reasons}", heading.bold(), goal.title);
    paragraph.trim_end().to_owned()
}

fn errands(opening: &Opening) -> String {
    let mut lines: Vec<String> = vec![style("Needs you").red().bold().to_string()];
    for errand in opening.needs_you.iter().take(MOST_ERRANDS) {
        let why: String = text::indent(&text::clip(&errand.text, 3000), "    ");
        let block = style(&errand.block).bold();
        lines.push(format!("  {block}: {}", why.trim_start()));
        lines.push(format!("    {}", ui::next_step(&errand.next)));
    }
    if let Some(more @ 1..) = opening.needs_you.len().checked_sub(MOST_ERRANDS) {
        lines.push(format!("  and {more} more"));
    }
    lines.join("\n")
}

fn sights(opening: &Opening) -> String {
    let mut lines: Vec<String> = vec![style("Read first").yellow().bold().to_string()];
    for (number, sight) in (1..).zip(&opening.read_first) {
        lines.push(format!("  {number}. {sight}"));
    }
    if opening.more > 0 {
        lines.push(format!(
            "  and {} more; git tron show ID lists all of a block's",
            opening.more
        ));
    }
    lines.join("\n")
}
