use console::style;
use serde_json::json;

use crate::cli::shared::blocks;
use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::report::{Audited, Basis, Rerun};
use crate::error::{Error, Kind, Result};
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
    let engine = ui.engine()?;
    let resolve = |name: String| {
        engine
            .repo
            .rev_parse(&name)?
            .ok_or_else(|| Error::invalid(format!("`{name}` is no commit")))
    };
    let audited = engine.reports.auditor.audit(
        args.revision.map(resolve).transpose()?,
        if args.rerun { Rerun::Yes } else { Rerun::No },
    )?;
    let failed: Vec<&Audited> = audited.iter().filter(|entry| !entry.ok).collect();
    ui.result(&json!({"ok": failed.is_empty(), "blocks": audited}), || {
        let mut sections: Vec<String> = audited.iter().map(render).collect();
        sections.push(format!(
            "{} marked done on the trunk, {} without proof.",
            text::count(audited.len(), "block"),
            failed.len()
        ));
        sections.extend(
            (args.rerun && failed.is_empty())
                .then(|| "Their tests were run again, and pass.".to_owned()),
        );
        let mend = |entry: &&Audited| {
            format!(
                "git tron retry {0} to build it, or git tron adopt {0} --reason \"…\"",
                entry.id
            )
        };
        sections.extend(
            failed
                .first()
                .filter(|_| !args.rerun)
                .map(mend)
                .map(|step| ui::next_step(&step)),
        );
        sections.join("\n")
    })?;
    Ok(Exit::failure_unless(failed.is_empty(), Kind::Refused))
}

fn render(entry: &Audited) -> String {
    let mut links = vec![("spec", entry.spec.map(|spec| spec.short()))];
    links.extend(
        entry
            .tests
            .iter()
            .map(|test| ("tested", Some(test.clone()))),
    );
    links.extend(entry.proof.iter().map(|line| ("proof", Some(line.clone()))));
    links.extend([
        (
            "tested",
            (entry.basis == Basis::Verdict && entry.tests.is_empty())
                .then(|| "nothing: it declares no test".to_owned()),
        ),
        (
            "confirmed",
            entry
                .confirmed
                .map(|criteria| format!("{criteria} of {criteria} criteria")),
        ),
        ("built by", entry.built_by.clone()),
    ]);
    let own = |reviewer: &String| {
        if entry.built_by.as_ref() == Some(reviewer) {
            " (self-review)"
        } else {
            ""
        }
    };
    links.extend(
        entry
            .reviewed_by
            .iter()
            .map(|reviewer| ("reviewed by", Some(format!("{reviewer}{}", own(reviewer))))),
    );
    links.extend([
        ("landed", entry.landing.map(|landing| landing.short())),
        (
            "squashed from",
            entry.delivery.map(|delivery| delivery.short()),
        ),
        ("wrapped", entry.log.clone()),
    ]);
    links.push((
        "adopted",
        (entry.basis == Basis::Predates)
            .then(|| "it was done before the engine's first commit".to_owned()),
    ));
    links.extend(
        entry
            .overrides
            .iter()
            .map(|note| ("override", Some(note.clone()))),
    );
    links.extend(
        entry
            .missing
            .iter()
            .map(|link| ("missing", Some(link.clone()))),
    );
    let rows: Vec<[String; 2]> = links
        .into_iter()
        .filter_map(|(name, value)| Some([name.to_owned(), text::one_line(&value?, 400)]))
        .collect();
    let verdict = if entry.ok {
        style("ok").green()
    } else {
        style("FAILS").red().bold()
    };
    format!(
        "{} {}: {verdict}\n{}\n",
        entry.id,
        blocks::name_and_title(&entry.block, entry.title.as_deref()),
        table(&rows)
    )
}
