//! One run of one test command, and what can be read from it.

use std::sync::Arc;
use std::time::Duration;

use crate::error::Error;
use crate::process::{Finished, Outcome};
use crate::test_report::{TestReport, excerpt};
use crate::text;

/// What test runners and build tools print, in lower case, when they have no test to run.
const NO_TESTS_SIGNS: [&str; 12] = [
    "no tests ran",
    "no tests found",
    "no test files found",
    "no tests to run",
    "no tests were executed",
    "no tests matching",
    "missing script",
    "no test specified",
    "no test target",
    "no rule to make target",
    "no packages to test",
    "does not contain recipe",
];

/// The result of running one test command once.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The verdict, from both the exit status and the report.
    pub outcome: Outcome,
    pub report: Arc<TestReport>,
    /// None if a signal ended the command, or if it never ran.
    pub exit_code: Option<i32>,
    /// The end of what the command printed: about a runner's summary.
    pub output: String,
    /// More of the output, with the failures that it would leave out. It is empty for a cached run.
    pub excerpt: String,
    /// What the sandbox denied a failed command, and how to allow that.
    pub denial: Option<String>,
    pub elapsed: Duration,
    /// An earlier green result stands for the run.
    pub is_reused: bool,
    /// Another test ran at the same time.
    pub had_company: bool,
}

impl Trial {
    pub fn new(finished: &Finished, report: TestReport) -> Self {
        let outcome: Outcome = report.verdict(finished.outcome);
        let excerpt: String = excerpt_of(finished, &report);
        Self {
            outcome,
            report: Arc::new(report),
            exit_code: finished.code,
            output: finished.ending(),
            excerpt,
            denial: finished.denial.clone(),
            elapsed: finished.elapsed,
            is_reused: false,
            had_company: false,
        }
    }

    /// A run of which only the outcome is known, for the caller to fill in.
    pub fn ending_as(outcome: Outcome) -> Self {
        let (report, exit_code) = match outcome {
            Outcome::Green => (TestReport::UnknownRunner, Some(0)),
            Outcome::Red => (TestReport::UnknownRunner, Some(1)),
            Outcome::TimedOut => (TestReport::TimedOut, None),
            Outcome::CouldNotStart => (TestReport::CouldNotStart, None),
        };
        Self {
            outcome,
            report: Arc::new(report),
            exit_code,
            output: String::new(),
            excerpt: String::new(),
            denial: None,
            elapsed: Duration::ZERO,
            is_reused: false,
            had_company: false,
        }
    }

    /// The result of a command that never ran, since `setup` failed with this error.
    pub fn failed_setup(error: &Error) -> Self {
        Self {
            output: error.message.clone(),
            excerpt: error.message.clone(),
            ..Self::ending_as(Outcome::CouldNotStart)
        }
    }

    pub fn is_green(&self) -> bool {
        self.outcome == Outcome::Green
    }

    /// Whether the run may have failed only because another one held a port or a lock. Such a
    /// failure is no ground for a verdict.
    pub fn may_have_clashed(&self) -> bool {
        let could_be_a_clash: bool = matches!(self.outcome, Outcome::Red | Outcome::TimedOut);
        self.had_company && could_be_a_clash
    }

    /// Whether the run is red only because there was no test to run.
    pub fn found_no_tests(&self) -> bool {
        match *self.report {
            TestReport::Ran(_) => self.report.ran_nothing(),
            TestReport::UnknownRunner if self.outcome == Outcome::Red => {
                let output: String = self.output.to_lowercase();
                NO_TESTS_SIGNS.iter().any(|sign| output.contains(sign))
            }
            _ => false,
        }
    }

    /// How a run that is not green went, as the rest of a sentence about its command. `timeout` is
    /// the time that it had.
    pub fn how_it_failed(&self, timeout: Duration) -> String {
        let exit: String = match self.exit_code {
            Some(code) => format!("exit status {code}"),
            None => "killed by a signal".to_owned(),
        };
        match &*self.report {
            TestReport::TimedOut => format!("timed out after {} s", timeout.as_secs()),
            TestReport::CouldNotStart => "could not start".to_owned(),
            TestReport::DidNotBuild(_) => format!("is red ({})", self.report.summary()),
            TestReport::Ran(results) if self.report.ran_nothing() => {
                let skipped: u64 = results.counts.skipped;
                format!("is red (no test passed, and {skipped} skipped)")
            }
            TestReport::Ran(results) if results.counts.failed > 0 => {
                let failed: u64 = results.counts.failed;
                match &self.report.failed_names()[..] {
                    [] => format!("is red ({failed} failed)"),
                    names => format!("is red ({failed} failed: {})", text::some_of(names)),
                }
            }
            TestReport::Ran(_) | TestReport::UnknownRunner => format!("is red ({exit})"),
        }
    }
}

/// The end of a run's output, after any failures that it printed earlier.
fn excerpt_of(finished: &Finished, report: &TestReport) -> String {
    // Go prints these lines only because the gate asks it for every test.
    let routine = text::pattern!(r"(?m)^(=== (RUN|PAUSE|CONT|NAME) .*|\s*--- PASS: .*)\n");
    let end: String = routine.replace_all(&finished.excerpt(), "").into_owned();
    let output: String =
        text::printable(&[&*finished.stdout.text, &finished.stderr.text].join("\n"));
    let earlier: String = excerpt::failures_left_out(report, &output, &end);
    if earlier.is_empty() {
        end
    } else {
        format!("{earlier}\n…\n{end}")
    }
}
