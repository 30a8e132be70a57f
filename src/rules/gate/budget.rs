//! How a proof shares out its probes: the runs on wrong versions of a delivery's code.

use std::time::Duration;

use crate::rules::Trial;
use crate::rules::analysis::Probe;
use crate::test_report::TestReport;

/// The most mutants that are tried. Some mutant survives in most honest work, so more would tell
/// the reviewer little.
pub const MOST_MUTANTS: usize = 6;
/// A spoiled function may loop for ever. It gets this long, or some times as long as a usual run.
const LEAST_PATIENCE: Duration = Duration::from_secs(20);
const USUAL_RUNS_OF_PATIENCE: u32 = 5;

/// How many of `gate.proof_runs` each kind of probe may take. Hollowing comes first, since only
/// that can send work back.
#[derive(Clone, Copy, Debug)]
pub struct Shares {
    pub hollowings: usize,
    /// The runs that the mutants must leave for taking out changes.
    pub kept_for_omissions: usize,
    pub omissions: usize,
}

impl Shares {
    pub fn of(runs: usize) -> Self {
        Self {
            hollowings: runs.div_ceil(2),
            kept_for_omissions: runs / 4,
            omissions: runs.div_ceil(2),
        }
    }
}

/// How long to wait for a run on spoiled code, if the delivery's own took `usual`.
pub fn patience(usual: Duration) -> Duration {
    LEAST_PATIENCE.max(usual.saturating_mul(USUAL_RUNS_OF_PATIENCE))
}

/// Chooses the hollowings that the new tests have to notice: those of the functions that they name.
///
/// `without_code` is their run on the base's code. If they name no function, a failed assertion
/// there is evidence enough. That they did not build is not, so they must then notice one of all.
pub fn telling_hollowings(mut all: Vec<Probe>, without_code: Option<&Trial>) -> Vec<Probe> {
    let did_not_build: bool =
        without_code.is_some_and(|trial| matches!(*trial.report, TestReport::DidNotBuild(_)));
    if all.iter().any(|probe| probe.is_named_by_tests) || !did_not_build {
        all.retain(|probe| probe.is_named_by_tests);
    }
    all
}
