use std::collections::BTreeMap;

use console::style;
use serde_json::json;

use crate::cli::shared::table::table;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::report::{Finding, Level};
use crate::error::{Error, Kind, Result};
use crate::fleet::{Choice, Crew, drivers};
use crate::project::Role;
use crate::text;

/// Look this clone over for what would trip a run, and say how to mend it
#[derive(clap::Args)]
pub struct Args {
    /// Also run setup and the suite on a clean checkout of the trunk, and again with the source
    /// spoiled
    #[arg(long)]
    run: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    let crew = Crew::choose(&engine.repo, &Choice::default(), &BTreeMap::new());
    let on_path = Some(drivers::on_path().join(", "))
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| "none".to_owned());
    let agents = crew.map(|crew| {
        format!(
            "{}, {}; on PATH: {on_path}",
            crew.name(Role::Worker),
            crew.name(Role::Reviewer)
        )
    });
    let mut findings = engine.reports.doctor.examine();
    // Working by hand needs no agent.
    findings.push(Finding::new(
        "agents",
        agents.map_err(|error| Error {
            warning: true,
            ..error
        }),
    ));
    if args.run {
        findings.extend(engine.view().map_or_else(
            |error| vec![Finding::new("suite", Err(error))],
            |view| engine.reports.dry_run.examine(&view),
        ));
    }
    let ok = findings
        .iter()
        .all(|finding| finding.level != Level::Problem);
    ui.result(&json!({"ok": ok, "findings": findings}), || {
        let mut rows = Vec::new();
        for Finding {
            check,
            level,
            message,
            fix,
        } in &findings
        {
            let level = if *level == Level::Ok {
                style(level).green()
            } else {
                style(level).yellow()
            };
            let mut lines = message.lines().map(|line| text::one_line(line, 300));
            rows.push([
                level.to_string(),
                (*check).to_owned(),
                lines.next().unwrap_or_default(),
            ]);
            rows.extend(lines.map(|line| [String::new(), String::new(), line]));
            rows.extend(
                fix.iter()
                    .flat_map(|fix| fix.lines())
                    .map(|line| [String::new(), String::new(), format!("fix: {line}")]),
            );
        }
        table(&rows)
    })?;
    Ok(Exit::failure_unless(ok, Kind::Refused))
}
