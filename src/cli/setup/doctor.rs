//! `git tron doctor`: checks a clone's set-up, and lists what it finds.

use std::collections::BTreeMap;

use console::style;
use serde_json::json;

use crate::cli::shared::table::table;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::report::{Finding, Level};
use crate::error::{Error, Kind, Result};
use crate::fleet::{Choice, Crew, drivers};
use crate::git::Repo;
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
    let engine = ui.engine()?.or_first_goal()?;
    let agents = examine_agents(&engine.repo);
    let mut findings = engine.reports.doctor.examine();
    findings.push(agents);
    if args.run {
        match engine.view() {
            Ok(view) => findings.extend(engine.reports.dry_run.examine(&view)),
            Err(error) => findings.push(Finding::new("suite", Err(error))),
        }
    }

    let ok = findings
        .iter()
        .all(|finding| finding.level != Level::Problem);
    ui.result(&json!({"ok": ok, "findings": findings}), || {
        render(&findings)
    })?;
    Ok(Exit::failure_unless(ok, Kind::Refused))
}

/// Finds out which agents a run would use, and which agent programs are on PATH.
fn examine_agents(repo: &Repo) -> Finding {
    let crew = Crew::choose(repo, &Choice::default(), &BTreeMap::new());
    let mut on_path = drivers::on_path().join(", ");
    if on_path.is_empty() {
        on_path = "none".to_owned();
    }
    let outcome = match crew {
        Ok(crew) => Ok(format!("{}; on PATH: {on_path}", crew.roster())),
        // Working by hand needs no agent.
        Err(error) => Err(Error {
            warning: true,
            ..error
        }),
    };
    Finding::new("agents", outcome)
}

/// Renders a row for each finding, and below it the rest of its message and its fix.
fn render(findings: &[Finding]) -> String {
    let continuation = |line| [String::new(), String::new(), line];
    let mut rows = Vec::new();
    for finding in findings {
        let level = if finding.level == Level::Ok {
            style(&finding.level).green()
        } else {
            style(&finding.level).yellow()
        };
        let mut lines = finding
            .message
            .lines()
            .map(|line| text::one_line(line, 300));
        let first_line = lines.next().unwrap_or_default();
        rows.push([level.to_string(), finding.check.to_owned(), first_line]);
        rows.extend(lines.map(continuation));
        for line in finding.fix.as_deref().unwrap_or_default().lines() {
            rows.push(continuation(format!("fix: {line}")));
        }
    }
    table(&rows)
}
