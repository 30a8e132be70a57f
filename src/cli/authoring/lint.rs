//! `git tron lint`: checks the register, the block files and the settings in the working tree.

use serde_json::json;

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::{Error, Kind, OrLog, Result};
use crate::project::lint::lint;
use crate::text::count;

/// Check the scaffold in the working tree, before you commit it
#[derive(clap::Args)]
pub struct Args {
    /// Print the flow as a Mermaid chart
    #[arg(long)]
    mermaid: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    let mut linted = lint(&engine.repo.here.path, engine.layout_here());
    if let Some(workflow) = &linted.workflow
        && workflow.gate.regression()
    {
        let warning = engine.reports.reporter.slow_regression();
        linted
            .findings
            .extend(warning.or_log("read the last landing").flatten());
    }
    for finding in &linted.findings {
        ui::diagnose(finding);
    }

    let (warnings, errors): (Vec<&Error>, Vec<&Error>) =
        linted.findings.iter().partition(|finding| finding.warning);
    let chart = match linted.workflow {
        Some(workflow) if args.mermaid => Some(
            workflow
                .flow(workflow.phase_order())
                .mermaid(workflow.gate.tests_by),
        ),
        _ => None,
    };
    let list = |findings: &[&Error]| {
        findings
            .iter()
            .map(|finding| ui::error_json(finding))
            .collect::<Vec<_>>()
    };
    let result = json!({
        "ok": errors.is_empty(),
        "blocks": linted.blocks,
        "errors": list(&errors),
        "warnings": list(&warnings),
        "mermaid": chart,
    });
    ui.result(&result, || {
        chart.unwrap_or_else(|| {
            format!(
                "{}: {}, {}.",
                count(linted.blocks, "block"),
                count(errors.len(), "error"),
                count(warnings.len(), "warning")
            )
        })
    })?;
    Ok(Exit::failure_unless(errors.is_empty(), Kind::Invalid))
}
