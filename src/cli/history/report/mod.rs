mod graph;
mod timeline;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde_json::json;

use crate::cli::shared::blocks;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::report::Logged;
use crate::error::{Context, Error, OrLog, Result};
use crate::project::BlockName;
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
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let page = page(&ui.engine()?)?;
    if args.output.as_os_str() == "-" {
        return ui.result(&json!({"html": page}), || page.clone());
    }
    let is_html = args
        .output
        .extension()
        .is_some_and(|extension| extension == "html" || extension == "htm");
    if !is_html
        && args
            .output
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() > 0)
    {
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

fn page(engine: &Engine) -> Result<String> {
    let view = engine.fresh_view()?;
    let (overview, history) = (
        engine.reports.reporter.overview(&view)?,
        engine.reports.reporter.history(None, usize::MAX)?,
    );
    let mut steps: HashMap<&BlockName, Vec<&Logged>> = HashMap::new();
    for logged in &history {
        if let Event::Block { block, .. } = &logged.event {
            steps.entry(block).or_default().push(logged);
        }
    }
    let (graph, clock) = (
        graph::lay_out(&view.project.register),
        timeline::Clock::new(&history),
    );
    let mut diffs = diffs(engine, &view, &history);
    let (register, mut counts, mut blocks) =
        (&view.project.register, serde_json::Map::new(), Vec::new());
    for ((row, state), place) in register
        .rows()
        .iter()
        .zip(&overview.blocks)
        .zip(&graph.nodes)
    {
        let (word, own) = (
            blocks::state_word(state),
            steps.remove(&row.block).unwrap_or_default(),
        );
        counts.insert(
            word.to_owned(),
            json!(
                counts
                    .get(word)
                    .and_then(|count| count.as_u64())
                    .unwrap_or(0)
                    + 1
            ),
        );
        let spec = view.project.sound_spec(&row.block);
        let title = spec
            .as_ref()
            .map(|spec| text::one_line(&spec.title, 200))
            .filter(|title| !title.is_empty());
        let criteria = spec.iter().flat_map(|spec| &spec.criteria);
        blocks.push(json!({
            "state": state,
            "word": word,
            "caveat": caveat(&own).filter(|_| state.status == Standing::Done),
            "place": place,
            "label": format!("{} {}", row.id, title.as_deref().unwrap_or(row.block.as_str())),
            "title": title,
            "criteria": criteria.map(|criterion| text::one_line(criterion, 2000)).collect::<Vec<_>>(),
            "needs": register.needs(row).map(|need| [need.id.as_str(), need.block.as_str()]).collect::<Vec<_>>(),
            "cost": (!state.usage.is_zero()).then(|| state.usage.to_string()),
            "next": state.wall.as_ref().map(|_| engine.reports.reporter.next_for(&view, &row.block)).transpose()?,
            "diff": diffs.remove(&row.block),
            "spans": clock.spans(&own),
            "events": own.iter().filter_map(|logged| event(logged)).collect::<Vec<_>>(),
        }));
    }
    let facts = json!({
        "name": engine.repo.primary.file_name().map(|name| name.to_string_lossy()),
        "trunk": overview.trunk,
        "commit": view.project.commit.short(),
        "stopped": overview.halted.as_ref().or(overview.moved.as_ref()).map(|why| text::printable(why)),
        "cost": (!overview.usage.is_zero()).then(|| overview.usage.to_string()),
        "counts": counts,
        "graph": graph,
        "clock": clock.describe(),
        "blocks": blocks,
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

/// The changes of the blocks that were worked on last, within bounds that keep the page quick to
/// make and to open.
fn diffs<'h>(
    engine: &Engine,
    view: &View,
    history: &'h [Logged],
) -> HashMap<&'h BlockName, String> {
    const BLOCKS: usize = 100;
    const BYTES_EACH: usize = 32 << 10;
    let mut seen = HashSet::new();
    let latest = history
        .iter()
        .rev()
        .filter_map(|logged| logged.event.block())
        .filter(|block| seen.insert(*block))
        .take(BLOCKS);
    latest
        .filter_map(|block| {
            Some((
                block,
                engine
                    .reports
                    .changes
                    .patch(view, block, BYTES_EACH)
                    .or_log("find a block's change")?,
            ))
        })
        .collect()
}

/// Why a block's latest `done` says less than it might.
fn caveat(events: &[&Logged]) -> Option<&'static str> {
    let (mut builder, mut caveat) = (None, None);
    for logged in events {
        let Event::Block { step, .. } = &logged.event else {
            continue;
        };
        match step {
            Step::Assigned { builder: name, .. } => (builder, caveat) = (Some(name), None),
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

fn event(Logged { time, event }: &Logged) -> Option<serde_json::Value> {
    let kind = match event {
        Event::Block {
            step: Step::Entered { .. },
            ..
        } => return None,
        Event::Block { step, .. } if step.is_setback() => "setback",
        Event::Block {
            step:
                Step::Proved { .. } | Step::Confirmed { .. } | Step::Approved { .. } | Step::Finished(_),
            ..
        } => "verdict",
        _ => "plain",
    };
    Some(
        json!({"time": time.strftime("%F %T").to_string(), "kind": kind, "text": text::printable(&event.describe()?)}),
    )
}
