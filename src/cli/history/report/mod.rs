//! `git tron report`: gathers the facts about the pipeline, and fills `page.html` in with them.

mod graph;
mod timeline;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde_json::json;

use crate::cli::shared::blocks;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::report::{Changes, Logged, readable_goals};
use crate::error::{Context, Error, OrLog, Result};
use crate::project::{BlockName, Goal};
use crate::rules::opening::{GoalStanding, Opening};
use crate::rules::{Standing, View};
use crate::state::{Event, Step};
use crate::text;

/// Write the pipeline as one self-contained HTML page
///
/// It has the dependency graph, a timeline of each block's phases, and every wall, piece of
/// evidence, verdict and cost.
#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or - for stdout
    #[arg(long, short, value_name = "FILE", default_value = "tron-report.html")]
    output: PathBuf,
    /// The goal's branch to show [default: the trunk or, with nothing to do there, the latest goal]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let page = render_page(&ui.engine()?.for_showing(args.branch.as_deref())?)?;
    if args.output.as_os_str() == "-" {
        return ui.result(&json!({"html": page}), || page.clone());
    }
    if would_overwrite_other_file(&args.output) {
        return Err(Error::invalid(format!(
            "{} exists, and is no web page",
            args.output.display()
        ))
        .help("name a new file, or one that ends in .html"));
    }
    std::fs::write(&args.output, page)
        .could_not(format_args!("write {}", args.output.display()))?;
    let path = std::path::absolute(&args.output).unwrap_or(args.output);
    ui.result(&json!({"path": path.to_string_lossy()}), || {
        format!(
            "Wrote {}.\n{}",
            path.display(),
            ui::next_step("open it in a browser")
        )
    })
}

/// Whether `path` is a file with content whose name is not that of a web page.
fn would_overwrite_other_file(path: &Path) -> bool {
    let is_html = path
        .extension()
        .is_some_and(|extension| extension == "html" || extension == "htm");
    !is_html
        && path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() > 0)
}

/// Renders the whole report as HTML.
fn render_page(engine: &Engine) -> Result<String> {
    let view = engine.fresh_view()?;
    let reporter = &engine.reports.reporter;
    let overview = reporter.overview(&view)?;
    let history = reporter.history(None, usize::MAX)?;
    let register = &view.project.register;

    let mut events_by_block = group_by_block(&history);
    let graph = graph::lay_out(register);
    let timeline = timeline::Timeline::new(&history);
    let mut diffs = recent_diffs(&engine.reports.changes, &view, &history);

    let mut counts = serde_json::Map::new();
    let mut entries = Vec::new();
    let rows = register.rows().iter().zip(&overview.blocks);
    for ((row, state), node) in rows.zip(&graph.nodes) {
        let word = blocks::state_word(state);
        let count = counts.get(word).and_then(|count| count.as_u64());
        counts.insert(word.to_owned(), json!(count.unwrap_or(0) + 1));

        let spec = view.project.sound_spec(&row.block);
        let title = spec
            .as_ref()
            .map(|spec| text::one_line(&spec.title, 1000))
            .filter(|title| !title.is_empty());
        let criteria: Vec<_> = spec
            .iter()
            .flat_map(|spec| &spec.criteria)
            .map(|criterion| text::one_line(criterion, 2000))
            .collect();
        let needs: Vec<_> = register
            .needs(row)
            .map(|need| [need.id.as_str(), need.block.as_str()])
            .collect();

        let events = events_by_block.remove(&row.block).unwrap_or_default();
        let caveat = if state.status == Standing::Done {
            caveat(&events)
        } else {
            None
        };
        let label = format!(
            "{} {}",
            row.id,
            title.as_deref().unwrap_or(row.block.as_str())
        );
        entries.push(json!({
            "state": state,
            "word": word,
            "caveat": caveat,
            "place": node,
            "lines": graph::label_lines(&label),
            "label": label,
            "title": title,
            "criteria": criteria,
            "needs": needs,
            "cost": (!state.usage.is_zero()).then(|| state.usage.to_string()),
            "costs": state.usage_by.iter().map(|(agent, usage)| format!("{agent}: {usage}")).collect::<Vec<_>>(),
            "diff": diffs.remove(&row.block),
            "spans": timeline.spans(&events),
            "events": events.iter().copied().filter_map(event_json).collect::<Vec<_>>(),
        }));
    }

    let why_stopped = overview.halted.as_ref().or(overview.moved.as_ref());
    let branches = engine.goal_branches()?;
    let own_branch = branches
        .iter()
        .find(|branch| branch.branch == overview.trunk);
    let opening: &Opening = own_branch.map_or(&overview.opening, |branch| &branch.opening);
    let facts = json!({
        "goals": goals_json(&engine.reports.changes, &view, opening),
        "opening": opening,
        "branches": branches.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "name": engine.repo.primary.file_name().map(|name| name.to_string_lossy()),
        "trunk": overview.trunk,
        "commit": view.project.commit.short(),
        "stopped": why_stopped.map(|why| text::printable(why)),
        "cost": (!overview.usage.is_zero()).then(|| overview.usage.to_string()),
        "counts": counts,
        "graph": graph,
        "clock": timeline.describe(),
        "blocks": entries,
    });
    // The template's name is what makes every value in it escaped as HTML.
    Environment::new()
        .render_named_str(
            "page.html",
            include_str!("page.html"),
            Value::from(Serde(&facts)),
        )
        .could_not("fill in the report")
}

/// Returns each goal of the `opening`, with its heading and all that was changed for it.
fn goals_json(changes: &Changes, view: &View, opening: &Opening) -> Vec<serde_json::Value> {
    const MAX_BYTES: usize = 1 << 20;
    let goals: Vec<Goal> = readable_goals(view);
    let describe = |standing: &GoalStanding| {
        let goal = goals.iter().find(|goal| goal.name == standing.goal)?;
        let change = changes.of_goal(view, goal, MAX_BYTES);
        let change = change.or_log("find a goal's change").flatten();
        Some(json!({
            "name": goal.name,
            "heading": standing.heading(),
            "title": standing.title,
            "outcome": standing.outcome,
            "asked": text::printable(&goal.in_full()),
            "text": text::printable(&standing.text),
            "files": change.as_ref().map(|change| &change.files),
            "diff": change.as_ref().map(|change| &change.patch),
        }))
    };
    opening.goals.iter().filter_map(describe).collect()
}

fn group_by_block(history: &[Logged]) -> HashMap<&BlockName, Vec<&Logged>> {
    let mut events: HashMap<&BlockName, Vec<&Logged>> = HashMap::new();
    for logged in history {
        if let Event::Block { block, .. } = &logged.event {
            events.entry(block).or_default().push(logged);
        }
    }
    events
}

/// Returns the diffs of the blocks that were worked on last, within bounds that keep the page quick
/// to make and to open.
fn recent_diffs<'h>(
    changes: &Changes,
    view: &View,
    history: &'h [Logged],
) -> HashMap<&'h BlockName, String> {
    const MAX_BLOCKS: usize = 100;
    const MAX_BYTES_EACH: usize = 32 << 10;

    let mut seen = HashSet::new();
    let mut diffs = HashMap::new();
    for block in history
        .iter()
        .rev()
        .filter_map(|logged| logged.event.block())
    {
        let is_new = seen.insert(block);
        if !is_new {
            continue;
        }
        let diff = changes.patch(view, block, MAX_BYTES_EACH);
        if let Some(diff) = diff.or_log("find a block's change") {
            diffs.insert(block, diff);
        }
        if seen.len() == MAX_BLOCKS {
            break;
        }
    }
    diffs
}

/// Says why a block's latest `done` counts for less: it was adopted, or reviewed by its builder.
/// Returns None if neither is so.
fn caveat(events: &[&Logged]) -> Option<&'static str> {
    let mut builder = None;
    let mut caveat = None;
    for logged in events {
        let Event::Block { step, .. } = &logged.event else {
            continue;
        };
        match step {
            Step::Assigned { builder: name, .. } => {
                builder = Some(name);
                caveat = None;
            }
            Step::Taken {
                builder: Some(name),
                ..
            } => builder = Some(name),
            Step::Approved { by, .. } => caveat = (Some(by) == builder).then_some("self-review"),
            Step::Adopted { .. } => caveat = Some("adopted"),
            _ => {}
        }
    }
    caveat
}

/// Returns an event as the page lists it, or None for an event that the page leaves out.
fn event_json(Logged { time, event }: &Logged) -> Option<serde_json::Value> {
    let kind = match event {
        Event::Block {
            step: Step::Entered { .. },
            ..
        } => return None,
        Event::Block { step, .. } if step.is_setback() => "setback",
        Event::Block { step, .. } if is_verdict(step) => "verdict",
        _ => "plain",
    };
    Some(json!({
        "time": time.strftime("%F %T").to_string(),
        "kind": kind,
        "text": text::printable(&event.describe()?),
    }))
}

/// Whether the page marks this step as a verdict in the block's favour.
fn is_verdict(step: &Step) -> bool {
    use Step::{Approved, Confirmed, Finished, Proved, TestsWritten};
    matches!(
        step,
        TestsWritten(_) | Proved { .. } | Confirmed { .. } | Approved { .. } | Finished(_)
    )
}
