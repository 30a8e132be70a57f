//! `git tron audit`: checks the record behind each block that the trunk calls done.

use console::style;
use serde_json::json;

use crate::cli::shared::blocks;
use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::report::{Audited, Basis, Rerun};
use crate::error::{Error, Kind, Result};
use crate::state::goal_branches;
use crate::text;

/// Check that every `done` has its chain: spec, tests, evidence, review, landing and wrap
///
/// It needs only the trunk's history, so it works as a CI check in a fresh clone.
#[derive(clap::Args)]
pub struct Args {
    /// The commit to audit [default: the trunk]
    revision: Option<String>,
    /// Also run each done block's tests again
    #[arg(long)]
    rerun: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let mut engine = ui.engine()?.or_first_goal()?;
    // A goal's branch may have a scaffold that the trunk lacks.
    if let Some(name) = &args.revision
        && goal_branches(&engine.repo)?.contains(name)
    {
        engine = engine.on_branch(Some(name))?;
    }
    let resolve = |name: String| {
        engine
            .repo
            .rev_parse(&name)?
            .ok_or_else(|| Error::invalid(format!("`{name}` is no commit")))
    };
    let revision = args.revision.map(resolve).transpose()?;
    let rerun = if args.rerun { Rerun::Yes } else { Rerun::No };
    let audited = engine.reports.auditor.audit(revision, rerun)?;

    let failed: Vec<&Audited> = audited.iter().filter(|entry| !entry.ok).collect();
    ui.result(&json!({"ok": failed.is_empty(), "blocks": audited}), || {
        let mut sections: Vec<String> = audited.iter().map(render).collect();
        sections.push(format!(
            "{} marked done on the trunk, {} without proof.",
            text::count(audited.len(), "block"),
            failed.len()
        ));
        if args.rerun && failed.is_empty() {
            sections.push("Their tests were run again, and pass.".to_owned());
        }
        if !args.rerun
            && let Some(Audited { id, .. }) = failed.first()
        {
            sections.push(ui::next_step(&format!(
                "git tron retry {id} to build it, or git tron adopt {id} --reason \"…\""
            )));
        }
        sections.join("\n")
    })?;
    Ok(Exit::failure_unless(failed.is_empty(), Kind::Refused))
}

/// Renders one block's verdict, and below it the chain that stands behind its `done`.
fn render(entry: &Audited) -> String {
    let verdict = if entry.ok {
        style("ok").green()
    } else {
        style("FAILS").red().bold()
    };
    let name = blocks::name_and_title(&entry.block, entry.title.as_deref());
    format!("{} {name}: {verdict}\n{}\n", entry.id, table(&chain(entry)))
}

/// Returns a label and a value for each link of a block's chain, and for each link that is missing.
fn chain(entry: &Audited) -> Vec<[String; 2]> {
    let mut rows = Vec::new();
    let mut add =
        |label: &str, value: &str| rows.push([label.to_owned(), text::one_line(value, 400)]);

    if let Some(spec) = entry.spec {
        add("spec", &spec.short());
    }
    for test in &entry.tests {
        add("tested", test);
    }
    for test in &entry.train_tests {
        add("tested", &format!("{test}, at the end of its train"));
    }
    for line in &entry.proof {
        add("proof", line);
    }
    for item in &entry.suspect {
        add("look at", &item.to_string());
    }
    if entry.basis == Basis::Verdict && entry.tests.is_empty() && entry.train_tests.is_empty() {
        add("tested", "nothing: it declares no test");
    }
    if let Some(criteria) = entry.confirmed {
        add("confirmed", &format!("{criteria} of {criteria} criteria"));
    }

    if let Some(tester) = &entry.tests_by {
        add("tests by", tester);
    }
    if let Some(builder) = &entry.built_by {
        add("built by", builder);
    }
    for reviewer in entry.reviewed_by.iter() {
        let is_builder = entry.built_by.as_ref() == Some(reviewer);
        let note = if is_builder { " (self-review)" } else { "" };
        add("reviewed by", &format!("{reviewer}{note}"));
    }

    if let Some(landing) = entry.landing {
        add("landed", &landing.short());
    }
    if let Some(delivery) = entry.delivery {
        add("squashed from", &delivery.short());
    }
    if let Some(log) = &entry.log {
        add("wrapped", log);
    }

    if entry.basis == Basis::Predates {
        add("adopted", "it was done before the engine's first commit");
    }
    for note in &entry.overrides {
        add("override", note);
    }
    for link in &entry.missing {
        add("missing", link);
    }
    rows
}
