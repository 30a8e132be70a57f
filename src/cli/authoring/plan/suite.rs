//! Tries a new project's setup and tests before its first plan.

use crate::cli::shared::ui::{self, Ui};
use crate::engine::Engine;
use crate::engine::report::Level;
use crate::error::Result;
use crate::text;

/// Does what `doctor --run` does, and gives what it found wrong.
pub fn try_the_suite(engine: &Engine, ui: &Ui) -> Result<Vec<String>> {
    let view = engine.planning.plan_reader.base()?;
    if view.project.workflow.gate.test.is_none() {
        ui.say("No test command was recognised, so the planner will give each block one.");
        return Ok(Vec::new());
    }
    // If `setup` fails, no block can be built, and no agent need be paid to find that out.
    let findings = engine
        .reports
        .dry_run
        .examine_or_fail_setup(&view)
        .map_err(|error| {
            error.help(format!(
                "install what it needs, or mend `setup` in {}; then run this again",
                view.project.layout.workflow
            ))
        })?;
    let (sound, problems): (Vec<_>, Vec<_>) = findings
        .into_iter()
        .partition(|finding| finding.level == Level::Ok);
    sound.iter().for_each(|finding| {
        ui.say(&format!(
            "The gate works: {}.",
            text::one_line(&finding.message, 300)
        ))
    });
    for finding in &problems {
        ui::warn(
            &[Some(finding.message.as_str()), finding.fix.as_deref()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("\n"),
        );
    }
    Ok(problems
        .into_iter()
        .map(|finding| finding.message)
        .collect())
}
