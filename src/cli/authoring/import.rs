//! `git tron import`: shows the blocks that a backlog would become, and writes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::backlog::find::{self, Found};
use crate::backlog::plan::{Entry, Plan};
use crate::cli::shared::question::{DefaultAnswer, yes_or_no};
use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::{Error, Result};
use crate::project::seed::{self, NewBlock};
use crate::project::{Layout, lint};
use crate::text::{self, count};

/// Turn the open work of another tool's backlog, or of a Markdown checklist, into blocks
#[derive(clap::Args)]
pub struct Args {
    /// A file or folder of Task Master, beads, Backlog.md or Ralph, the JSON of `gh issue list`, or
    /// a checklist; `-` is the standard input
    path: PathBuf,
    /// Write the blocks without asking
    #[arg(long, short)]
    yes: bool,
    /// The Task Master tag to read [default: its current one]
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    engine.caller.check_operator("import blocks")?;
    if engine.workspace.places.arena_here().is_some() {
        return Err(Error::refused("a block's delivery may not add blocks")
            .help(format!("run this in {}", engine.repo.checkout.display())));
    }
    let top = &engine.repo.here.path;
    let layout = engine.layout_here();

    // Neither a slow pipe nor a question may keep the lock from others.
    let found = find::read(top, &args.path, args.tag.as_deref())?;
    let mut lock = Some(engine.repo.lock("scaffold")?);
    // An import that was killed may have left block files that have no rows.
    let batch = engine.repo.batch("import");
    batch.settle()?;
    if !args.yes {
        lock = None;
    }
    let mut register = lint::register(top, layout)?;
    let plan = Plan::new(top, layout, &register, &found)?;
    let has_blocks = !plan.blocks.is_empty();

    let mut warnings = plan.warnings.clone();
    if has_blocks && !has_gate_test(top, layout) {
        let file = layout.workflow;
        warnings.push(format!(
            "these blocks use gate.test, which is not set; set `test` under [gate] in {file}"
        ));
    }
    if !ui.json {
        ui::print(&preview(&found, &plan));
        for warning in &warnings {
            ui::warn(warning);
        }
    }

    let blocks = count(plan.blocks.len(), "block");
    let should_ask = has_blocks && !args.yes && ui.is_interactive();
    if should_ask && yes_or_no(&format!("Write {blocks}?"), DefaultAnswer::No)? {
        lock = Some(engine.repo.lock("scaffold")?);
        register = lint::register(top, layout)?;
        if Plan::new(top, layout, &register, &found)? != plan {
            let error = Error::operator(format!(
                "{} has changed meanwhile, so nothing was written",
                layout.register
            ));
            return Err(error.help("run this again"));
        }
    }
    let writes = has_blocks && lock.is_some();
    if writes {
        seed::add_blocks(top, layout, &register, &plan.blocks, &batch)?;
    }

    let outcome;
    let next;
    if writes {
        outcome = format!(
            "Added {blocks} to {}/ and {}.",
            layout.blocks, layout.register
        );
        next = Some("read them, check them with git tron lint, and commit");
    } else if has_blocks {
        outcome = "Nothing was written.".to_owned();
        next = Some("run this again with --yes to write them");
    } else {
        outcome = "There is no open work to add.".to_owned();
        next = None;
    }
    let sources: Vec<Value> = found
        .backlogs
        .iter()
        .map(|backlog| json!({"source": backlog.origin, "format": backlog.format}))
        .collect();
    let new_blocks: Vec<Value> = plan
        .blocks
        .iter()
        .zip(&plan.sources)
        .map(|(block, entry)| block_json(layout, block, entry))
        .collect();
    let result = json!({
        "written": writes,
        "sources": sources,
        "blocks": new_blocks,
        "passed_over": plan.passed_over,
        "warnings": warnings,
        "next": next,
    });
    ui.result(&result, || {
        format!("{outcome}\n{}", next.map(ui::next_step).unwrap_or_default())
    })
}

/// Whether the settings in the working tree can be read, and set `gate.test`.
fn has_gate_test(top: &Path, layout: &'static Layout) -> bool {
    let workflow = lint::lint(top, layout).workflow;
    workflow.is_some_and(|workflow| workflow.gate.test.is_some())
}

/// Returns a new block as JSON, with the `entry` of the backlog that it comes from.
fn block_json(layout: &Layout, block: &NewBlock, entry: &Entry) -> Value {
    json!({
        "id": block.id,
        "block": block.name,
        "file": layout.spec(&block.name),
        "title": entry.title,
        "status": block.status,
        "reason": entry.reason,
        "depends_on": block.needs,
        "source": entry.source,
        "item": entry.item,
    })
}

/// Lists, for each backlog, the blocks that it gives and the items that are passed over.
fn preview(found: &Found, plan: &Plan) -> String {
    let mut rows = BTreeMap::<&str, Vec<_>>::new();
    for (block, entry) in plan.blocks.iter().zip(&plan.sources) {
        let row = preview_row(block, entry);
        rows.entry(&entry.source).or_default().push(row);
    }

    // The items that are passed over, by their source and then by the reason.
    let mut passed_over = BTreeMap::<&str, BTreeMap<&str, Vec<&str>>>::new();
    for entry in &plan.passed_over {
        let reason = entry.reason.as_deref().unwrap_or_default();
        passed_over
            .entry(&entry.source)
            .or_default()
            .entry(reason)
            .or_default()
            .push(&entry.item);
    }

    let mut lines = Vec::new();
    for backlog in &found.backlogs {
        let rows = rows.remove(&*backlog.origin).unwrap_or_default();
        lines.push(format!(
            "{}, {}: {}",
            backlog.origin,
            backlog.format,
            count(rows.len(), "new block")
        ));
        if !rows.is_empty() {
            lines.push(table(&rows));
        }
        for (reason, items) in passed_over.remove(&*backlog.origin).unwrap_or_default() {
            lines.push(format!(
                "  Passed over {} ({reason}): {}",
                count(items.len(), "item"),
                text::some_of(&items)
            ));
        }
    }
    if lines.is_empty() {
        "The backlog is empty.".to_owned()
    } else {
        lines.join("\n")
    }
}

/// Returns a new block's row of the preview: its id, its item in the backlog, its title and notes.
fn preview_row(block: &NewBlock, entry: &Entry) -> [String; 4] {
    let mut notes: Vec<String> = Vec::new();
    if !block.needs.is_empty() {
        notes.push(format!("after {}", text::some_of(&block.needs)));
    }
    if let Some(why) = &entry.reason {
        notes.push(format!("on hold: {why}"));
    }
    [
        block.id.clone(),
        format!("from {}", entry.item),
        text::one_line(&entry.title, 60),
        notes.join("; "),
    ]
}
