use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::cli::shared::question::yes_or_no;
use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::backlog::find::{self, Found};
use crate::backlog::plan::{Entry, Plan};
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
    let (top, layout) = (&engine.repo.here.path, engine.layout_here());
    // Neither a slow pipe nor a question may keep the lock from others.
    let found = find::read(top, &args.path, args.tag.as_deref())?;
    let mut lock = args.yes.then(|| engine.repo.lock("scaffold")).transpose()?;
    let mut register = lint::register(top, layout)?;
    let plan = Plan::new(top, layout, &register, &found)?;
    let has_blocks = !plan.blocks.is_empty();
    let mut warnings = plan.warnings.clone();
    if has_blocks
        && lint::lint(top, layout)
            .workflow
            .is_none_or(|workflow| workflow.gate.test.is_none())
    {
        let file = layout.workflow;
        warnings.push(format!(
            "these blocks use gate.test, which is not set; set `test` under [gate] in {file}"
        ));
    }
    if !ui.json {
        ui::print(&preview(&found, &plan));
        warnings.iter().for_each(|warning| ui::warn(warning));
    }
    let blocks = count(plan.blocks.len(), "block");
    if has_blocks && !args.yes && ui.is_interactive() && yes_or_no(&format!("Write {blocks}?"), false)?
    {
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
        seed::add_blocks(top, layout, &register, &plan.blocks)?;
    }
    let (outcome, next) = match (has_blocks, writes) {
        (false, _) => ("There is no open work to add.".to_owned(), None),
        (true, false) => (
            "Nothing was written.".to_owned(),
            Some("run this again with --yes to write them"),
        ),
        (true, true) => (
            format!(
                "Added {blocks} to {}/ and {}.",
                layout.blocks, layout.register
            ),
            Some("read them, check them with git tron lint, and commit"),
        ),
    };
    let source = |backlog: &crate::backlog::Backlog| json!({"source": backlog.origin, "format": backlog.format});
    let result = json!({
        "written": writes,
        "sources": found.backlogs.iter().map(source).collect::<Vec<_>>(),
        "blocks": plan.blocks.iter().zip(&plan.sources).map(|(new, entry)| block_json(layout, new, entry)).collect::<Vec<_>>(),
        "passed_over": plan.passed_over,
        "warnings": warnings,
        "next": next,
    });
    ui.result(&result, || {
        format!("{outcome}\n{}", next.map(ui::next_step).unwrap_or_default())
    })
}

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

/// For each backlog, the blocks that it gives and what is passed over.
fn preview(found: &Found, plan: &Plan) -> String {
    let mut rows = BTreeMap::<&str, Vec<_>>::new();
    for (block, entry) in plan.blocks.iter().zip(&plan.sources) {
        let after = Some(&block.needs)
            .filter(|needs| !needs.is_empty())
            .map(|needs| format!("after {}", text::some_of(needs)));
        let notes: Vec<String> = after
            .into_iter()
            .chain(entry.reason.iter().map(|why| format!("on hold: {why}")))
            .collect();
        let row = [
            block.id.clone(),
            format!("from {}", entry.item),
            text::one_line(&entry.title, 60),
            notes.join("; "),
        ];
        rows.entry(&entry.source).or_default().push(row);
    }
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
        lines.extend((!rows.is_empty()).then(|| table(&rows)));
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
