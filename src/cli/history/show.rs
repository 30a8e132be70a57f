//! `git tron show`: prints all that is known about one block.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::events;
use crate::cli::shared::blocks;
use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::cli::shared::verb::Target;
use crate::engine::report::BlockState;

use crate::error::Result;
use crate::project::{GateSettings, ProofLevel, Spec};
use crate::state::Step;
use crate::text;

/// Show one block: its state, its spec, and all that has happened to it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine_for(args.target.id.as_deref())?;
    let reporter = &engine.reports.reporter;
    let view = engine.fresh_view()?;
    let block = engine.block_in(&view, args.target.id.as_deref())?;
    let report = reporter.report_on(&view, &block)?;
    let next = reporter.next_for(&view, &block)?;
    let spec = view.project.sound_spec(&block);
    let spec = spec.as_deref();
    let history = reporter.history(Some(&block), usize::MAX)?;
    let transcripts = engine.runs.live.transcripts(&block)?;

    let level = spec
        .and_then(|spec| spec.proof)
        .unwrap_or(view.project.workflow.gate.proof);
    let mut newest_first = history.iter().rev();
    let last_proof = newest_first.find_map(|logged| match logged.event.step_of(&block)? {
        Step::Proved { proof } => Some(proof),
        _ => None,
    });

    let mut result = json!(report);
    result["proof"] = json!(last_proof);
    result["spec"] = json!(spec.map(|spec| spec_json(spec, &view.project.workflow.gate)));
    result["transcripts"] = transcripts
        .iter()
        .map(|path| path.to_string_lossy())
        .collect();
    result["events"] = json!(history);

    ui.result(&result, || {
        let state = &report.state;
        let mut sections = vec![
            table(&[blocks::row(state)]).trim_start().to_owned(),
            facts_table(state, spec, level, &transcripts),
        ];
        if let Some(wall) = &state.wall {
            sections.push(text::indent(&format!("Wall: {wall}"), ""));
        }
        sections.push(blocks::attention(&state.attention));
        sections.push(events::in_full(&history));
        sections.push(ui::next_step(&next));
        sections.retain(|section| !section.is_empty());
        sections.join("\n\n")
    })
}

/// Returns a spec as JSON, with the defaults of `gate` filled in.
fn spec_json(spec: &Spec, gate: &GateSettings) -> Value {
    json!({
        "title": spec.title,
        "test": spec.test,
        "trunk_test": spec.trunk_test,
        "dir": spec.dir,
        "proof": spec.proof_level(gate),
        "tests_by": spec.test_writer(gate),
        "changes_tests": spec.changes_tests.patterns,
        "criteria": spec.criteria,
    })
}

/// Renders where a block is built, what it has cost, and what its spec asks for.
fn facts_table(
    state: &BlockState,
    spec: Option<&Spec>,
    level: ProofLevel,
    transcripts: &[PathBuf],
) -> String {
    let mut rows = Vec::new();
    let mut add =
        |label: &str, value: &str| rows.push([label.to_owned(), text::one_line(value, 300)]);

    if let Some(arena) = &state.arena {
        add("arena", &arena.to_string_lossy());
    }
    if let Some(branch) = &state.branch {
        add("branch", branch);
    }
    if let Some(tester) = &state.tests_by {
        add("tests by", tester);
    }
    if let Some(transcript) = transcripts.last() {
        add("transcript", &transcript.to_string_lossy());
    }
    if !state.usage.is_zero() {
        add("cost", &state.usage.to_string());
    }
    for (agent, usage) in &state.usage_by {
        add("", &format!("{agent}: {usage}"));
    }

    if let Some(spec) = spec {
        let directives = [
            ("test", &spec.test),
            ("trunk-test", &spec.trunk_test),
            ("dir", &spec.dir),
        ];
        for (label, value) in directives {
            if let Some(value) = value {
                add(label, value);
            }
        }
    }
    if level != ProofLevel::None {
        add("proof", &level.to_string());
    }
    if let Some(spec) = spec {
        for (number, criterion) in (1..).zip(&spec.criteria) {
            let label = if number == 1 { "criteria" } else { "" };
            add(label, &format!("{number}. {criterion}"));
        }
    }
    table(&rows)
}
