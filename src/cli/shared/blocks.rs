//! Words the state of blocks and goals, for every command that lists them.

use console::style;

use super::table::table;
use crate::engine::report::{BlockState, FollowUp, GoalVerdict};
use crate::project::BlockName;
use crate::rules::Standing;
use crate::state::Attention;
use crate::text;

/// Lists the last `limit` of the reviewers' notes. Returns None if there are no notes.
pub fn follow_ups(notes: &[FollowUp], limit: usize) -> Option<String> {
    if notes.is_empty() {
        return None;
    }
    let earlier = notes.len().saturating_sub(limit);
    let rows: Vec<[String; 2]> = notes[earlier..]
        .iter()
        .map(|note| [note.id.clone(), note.text.clone()])
        .collect();

    let mut list = format!("\nFollow-ups from the reviews:\n{}", table(&rows));
    if earlier > 0 {
        list += &format!("\n  and {earlier} more (git tron status --all lists them)");
    }
    Some(list)
}

/// Says whether a goal is met, followed by the reviewer's reasons.
pub fn goal_verdict(verdict: &GoalVerdict) -> String {
    let heading = if verdict.met {
        style("The goal is met:").green()
    } else {
        style("The goal is not met yet:").yellow()
    };
    let reasons = text::indent(&text::clip(&verdict.text, 3000), "  ");
    format!("\n{} {}\n{reasons}", heading.bold(), verdict.title)
}

/// Names a block's state, such as `ready` or `wall`.
pub fn state_word(block: &BlockState) -> &'static str {
    match block.status {
        Standing::Done => "done",
        Standing::Unproven => "unproven",
        Standing::Hold => "hold",
        Standing::Cancelled => "cancelled",
        Standing::Doing if block.wall.is_some() => "wall",
        Standing::Doing | Standing::Elsewhere => "doing",
        Standing::Todo if block.ready => "ready",
        Standing::Todo if block.problem.is_some() => "not ready",
        Standing::Todo => "waiting",
    }
}

/// Returns a block's row of a table: its id, name, title, state and details.
pub fn row(block: &BlockState) -> [String; 5] {
    let is_in_trouble =
        block.wall.is_some() || block.problem.is_some() || block.status == Standing::Unproven;
    let word = style(state_word(block));
    let word = match block.status {
        Standing::Done => word.green(),
        _ if is_in_trouble => word.red(),
        Standing::Todo if !block.ready => word.dim(),
        Standing::Hold | Standing::Cancelled => word.dim(),
        _ => word.cyan(),
    };
    [
        block.id.clone(),
        block.block.to_string(),
        short_title(&block.block, block.title.as_deref()),
        word.to_string(),
        details(block),
    ]
}

/// Says on one line what a block is doing or waiting for, and what it has cost.
fn details(block: &BlockState) -> String {
    let mut details = Vec::new();
    if let Some(phase) = &block.phase {
        details.push(format!("in {phase}"));
    }
    if let Some(wall) = &block.wall {
        details.push(wall.clone());
    } else if let Some(holder) = block.driver {
        details.push(holder.to_string());
    }
    details.extend(block.activity.clone());
    details.extend(block.problem.clone());
    if !block.holds_up.is_empty() {
        details.push(format!("holds up {}", text::some_of(&block.holds_up)));
    }
    if !block.waiting_on.is_empty() {
        details.push(format!("on {}", text::some_of(&block.waiting_on)));
    }
    if block.status == Standing::Unproven {
        details.push("marked done, with no verdict that stands".to_owned());
    }
    if !block.attention.is_empty() {
        details.push(format!("{} to look at", block.attention.len()));
    }
    if block.usage.tokens > 0 {
        details.push(block.usage.to_string());
    }
    text::one_line(&details.join(", "), 140)
}

/// Cuts a block's title to fit a line. The result is empty if the title only repeats the name.
fn short_title(block: &BlockName, title: Option<&str>) -> String {
    match title {
        Some(title) if title != block.as_str() => {
            console::truncate_str(title, 60, "…").into_owned()
        }
        _ => String::new(),
    }
}

/// Returns a block's name, followed by its title in brackets if that says more.
pub fn name_and_title(block: &BlockName, title: Option<&str>) -> String {
    match short_title(block, title).as_str() {
        "" => block.to_string(),
        title => format!("{block} ({title})"),
    }
}

/// Lists what there is to look at, under a heading. With no items, the text is empty.
pub fn attention(items: &[Attention]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let lines: Vec<String> = items.iter().map(|item| format!("  {item}")).collect();
    format!("To look at:\n{}", lines.join("\n"))
}
