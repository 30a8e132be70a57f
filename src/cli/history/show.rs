use serde_json::json;

use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::cli::shared::verb::Target;

use crate::error::Result;
use crate::project::ProofLevel;
use crate::state::Step;
use crate::text;

/// Show one block: its state, its spec, and all that has happened to it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    let view = engine.fresh_view()?;
    let block = engine.block_in(&view, args.target.id.as_deref())?;
    let report = engine.reports.reporter.report_on(&view, &block)?;
    let (state, next) = (
        &report.state,
        engine.reports.reporter.next_for(&view, &block)?,
    );
    let (spec, history) = (
        view.project.sound_spec(&block),
        engine.reports.reporter.history(Some(&block), usize::MAX)?,
    );
    let level = spec
        .as_ref()
        .and_then(|spec| spec.proof)
        .unwrap_or(view.project.workflow.gate.proof);
    let mut result = json!(report);
    result["proof"] =
        json!(
            history
                .iter()
                .rev()
                .find_map(|logged| match logged.event.step_of(&block)? {
                    Step::Proved { proof } => Some(proof),
                    _ => None,
                })
        );
    result["spec"] = json!(spec.as_ref().map(|spec| {
        json!({"title": spec.title, "test": spec.test, "trunk_test": spec.trunk_test, "dir": spec.dir, "proof": level, "changes_tests": spec.changes_tests.patterns, "criteria": spec.criteria})
    }));
    let transcripts = engine.runs.live.transcripts(&block)?;
    result["transcripts"] = transcripts
        .iter()
        .map(|path| path.to_string_lossy())
        .collect();
    result["events"] = json!(history);
    ui.result(&result, || {
        let mut facts = vec![
            (
                "arena",
                state
                    .arena
                    .as_ref()
                    .map(|arena| arena.display().to_string()),
            ),
            ("branch", state.branch.clone()),
        ];
        facts.push((
            "transcript",
            transcripts.last().map(|path| path.display().to_string()),
        ));
        facts.push((
            "cost",
            (!state.usage.is_zero()).then(|| state.usage.to_string()),
        ));
        facts.extend(spec.iter().flat_map(|spec| {
            [
                ("test", spec.test.clone()),
                ("trunk-test", spec.trunk_test.clone()),
                ("dir", spec.dir.clone()),
            ]
        }));
        facts.push((
            "proof",
            (level != ProofLevel::None).then(|| level.to_string()),
        ));
        let criteria = spec.iter().flat_map(|spec| (1..).zip(&spec.criteria));
        facts.extend(criteria.map(|(n, criterion)| {
            (
                if n == 1 { "criteria" } else { "" },
                Some(format!("{n}. {criterion}")),
            )
        }));
        let facts: Vec<[String; 2]> = facts
            .into_iter()
            .filter_map(|(name, value)| Some([name.to_owned(), text::one_line(&value?, 300)]))
            .collect();
        let sections = [
            table(&[blocks::row(state)]).trim_start().to_owned(),
            table(&facts),
            state
                .wall
                .as_ref()
                .map(|wall| text::indent(&format!("Wall: {wall}"), ""))
                .unwrap_or_default(),
            log::render_in_full(&history),
            ui::next_step(&next),
        ];
        sections
            .into_iter()
            .filter(|section| !section.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
    })
}
