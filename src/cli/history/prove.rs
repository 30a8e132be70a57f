use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::Target;
use crate::engine::proof::{BranchOptions, ProofReport};
use crate::error::{Kind, Result};
use crate::project::ProofLevel;
use crate::project::paths::PathSet;
use crate::text;

/// Check that the tests test the work: the new ones need the code, the old ones still hold, and
/// each change is needed
///
/// It runs the test on mixtures of what is committed and its base, and records nothing. It exits 1
/// if the test is red, or if either of the first two checks fails.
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
    /// With --base: required; refactor, for only the second check; or report, which exits 0
    /// whatever it finds
    #[arg(long, value_name = "LEVEL", requires = "base")]
    proof: Option<ProofLevel>,
    /// With --base: the old tests that may change
    #[arg(long, value_name = "PATHS", value_delimiter = ',', num_args = 1.., requires = "base")]
    changes_tests: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    ui::on_interrupt(|| ui::eprint("Interrupted, and nothing was recorded."))?;
    let mut report = match args.base {
        Some(base) => {
            let (level, may_change) = (
                args.proof.unwrap_or(ProofLevel::Required),
                PathSet::try_from(args.changes_tests)?,
            );
            engine.reports.proofs.branch(BranchOptions {
                base,
                test: args.test,
                setup: args.setup,
                level,
                may_change,
            })?
        }
        None => {
            let block = engine.block(args.target.id.as_deref()).map_err(|error| match args.target.id {
                Some(_) => error,
                None => error.help(
                    "give a block's id, or run this in its arena; for any other branch: git tron prove --base main",
                ),
            })?;
            engine.reports.proofs.block(&engine.view()?, &block)?
        }
    };
    report.ok |= report.proof.is_some() && args.proof.is_some_and(|level| !level.can_refuse());
    ui.result(&report, || render(&report))?;
    Ok(Exit::failure_unless(report.ok, Kind::Refused))
}

fn render(
    ProofReport {
        base,
        commit,
        test,
        proof,
        fault,
        ..
    }: &ProofReport,
) -> String {
    let test = test
        .as_ref()
        .map(|test| format!(", by `{}`", text::one_line(test, 200)))
        .unwrap_or_default();
    let mut lines = vec![format!("{} against {}{test}", commit.short(), base.short())];
    lines.extend(
        proof
            .iter()
            .flat_map(|proof| proof.lines())
            .map(|line| format!("  {line}")),
    );
    let unneeded = proof
        .iter()
        .flat_map(|proof| &proof.changes)
        .map(|changes| &changes.unneeded)
        .filter(|all| all.len() > 8);
    lines.extend(
        unneeded
            .flatten()
            .map(|change| format!("    {}", text::one_line(change, 300))),
    );
    lines.extend(
        fault
            .iter()
            .map(|fault| format!("\n{}", text::printable(fault))),
    );
    let is_only_reported = fault.is_some()
        && proof
            .as_ref()
            .is_some_and(|proof| !proof.level.can_refuse());
    lines.extend(
        is_only_reported.then(|| "\nAt this level of proof, that refuses nothing.".to_owned()),
    );
    lines.join("\n")
}
