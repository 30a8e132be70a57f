//! `git tron prove`: runs the proof of a block or of any branch, and records nothing.

use crate::cli::shared::blocks;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::cli::shared::verb::Target;
use crate::engine::Engine;
use crate::engine::proof::{BranchOptions, ProofReport};
use crate::error::{Kind, Result};
use crate::project::BlockName;
use crate::project::ProofLevel;
use crate::project::paths::PathSet;
use crate::text;

/// Check that the tests test the work: the new ones need the code, the old ones still hold, and
/// each change is needed
///
/// It runs the test on mixtures of what is committed and its base, lists what needs attention, and
/// records nothing. It exits 1 if the test is red or flaky, or if either of the first two checks
/// fails.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Prove HEAD against this branch or commit, in any repository, with no block
    #[arg(long, value_name = "REV", conflicts_with = "id")]
    base: Option<String>,
    /// With --base: the test command [default: gate.test, else the toolchain's usual one]
    #[arg(long, value_name = "COMMAND", requires = "base")]
    test: Option<String>,
    /// With --base: the command that prepares a checkout [default: gate.setup; with no --test, the
    /// toolchain's]
    #[arg(long, value_name = "COMMAND", requires = "base")]
    setup: Option<String>,
    /// With --base: required; auto, which lets unproven work pass; refactor, for only the second
    /// check; or report, which exits 0 whatever it finds
    #[arg(long, value_name = "LEVEL", requires = "base")]
    proof: Option<ProofLevel>,
    /// With --base: the old tests that may change
    #[arg(long, value_name = "PATHS", value_delimiter = ',', num_args = 1.., requires = "base")]
    changes_tests: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine_for(args.target.id.as_deref())?;
    ui::on_interrupt(|| ui::eprint("Interrupted, and nothing was recorded."))?;
    let mut report = match args.base {
        Some(base) => {
            let options = BranchOptions {
                base,
                test: args.test,
                setup: args.setup,
                level: args.proof.unwrap_or(ProofLevel::Required),
                may_change: PathSet::try_from(args.changes_tests)?,
            };
            engine.reports.proofs.branch(options)?
        }
        None => {
            let block = find_block(&engine, args.target.id.as_deref())?;
            engine.reports.proofs.block(&engine.view()?, &block)?
        }
    };

    let only_reports = args.proof.is_some_and(|level| !level.can_refuse());
    if only_reports && report.proof.is_some() {
        report.ok = true;
    }
    ui.result(&report, || render(&report))?;
    Ok(Exit::failure_unless(report.ok, Kind::Refused))
}

/// Finds the block to prove. If there is no id and no block here, the error points to `--base`.
fn find_block(engine: &Engine, id: Option<&str>) -> Result<BlockName> {
    engine.block(id).map_err(|error| match id {
        Some(_) => error,
        None => error.help(
            "give a block's id, or run this in its arena; for any other branch: \
             git tron prove --base main",
        ),
    })
}

/// Renders what was compared, the result of each check, and the fault if there is one.
fn render(report: &ProofReport) -> String {
    let mut heading = format!("{} against {}", report.commit.short(), report.base.short());
    if let Some(test) = &report.test {
        heading += &format!(", by `{}`", text::one_line(test, 200));
    }
    let mut lines = vec![heading];

    if let Some(proof) = &report.proof {
        for line in proof.lines() {
            lines.push(format!("  {line}"));
        }
    }
    if !report.attention.is_empty() {
        lines.push(format!("\n{}", blocks::attention(&report.attention)));
    }

    if let Some(fault) = &report.fault {
        lines.push(format!("\n{}", text::printable(fault)));
        if let Some(proof) = &report.proof
            && !proof.level.can_refuse()
        {
            lines.push("\nAt this level of proof, that refuses nothing.".to_owned());
        }
    }
    lines.join("\n")
}
