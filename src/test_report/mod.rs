//! What the tests of one command did, whichever runners it started.
//!
//! An exit status says little: a pipeline hides it, and a run that skips every test exits 0. So
//! the gate gives every run one [`TestReport`]. This module only reads what runners write, and
//! does no I/O. `engine::gate::recorder` gets them to write it.

mod collector;
mod console;
pub mod excerpt;
mod jest_json;
mod junit;
pub mod pipelines;
mod results;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::collector::Collector;
pub use self::results::{TestCase, TestCounts, TestResults, TestRunner, TestStatus};
use crate::process::Outcome;
use crate::text;

/// What the tests did in one run of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestReport {
    /// At least one known runner said what its tests did.
    Ran(TestResults),
    /// No test failed, but some code did not compile or could not be imported. The names are of
    /// the files or packages that the runner blamed.
    DidNotBuild(Vec<String>),
    TimedOut,
    CouldNotStart,
    /// No known runner was heard from, so the exit status is all that there is to go by.
    #[default]
    UnknownRunner,
}

impl TestReport {
    /// The verdict on a run that has this report, and whose process ended as `exit` says.
    ///
    /// The report can only make a verdict worse. A command may run more than the runners that we
    /// know, so a bad exit status is red even if every test passed.
    pub fn verdict(&self, exit: Outcome) -> Outcome {
        match self {
            Self::Ran(results) => {
                let counts: TestCounts = results.counts;
                if counts.failed > 0 || counts.passed == 0 {
                    Outcome::Red
                } else {
                    exit
                }
            }
            Self::DidNotBuild(_) => Outcome::Red,
            Self::TimedOut => Outcome::TimedOut,
            Self::CouldNotStart => Outcome::CouldNotStart,
            Self::UnknownRunner => exit,
        }
    }

    /// None unless a known runner ran.
    pub fn results(&self) -> Option<&TestResults> {
        match self {
            Self::Ran(results) => Some(results),
            _ => None,
        }
    }

    /// None unless a known runner ran.
    pub fn counts(&self) -> Option<TestCounts> {
        self.results().map(|results| results.counts)
    }

    /// The tests that are known by name.
    pub fn tests(&self) -> &[TestCase] {
        self.results().map_or(&[], |results| &results.tests)
    }

    /// The tests that are known by name, and that failed.
    pub fn failures(&self) -> impl Iterator<Item = &TestCase> {
        let tests = self.tests().iter();
        tests.filter(|test| test.status == TestStatus::Failed)
    }

    pub fn failed_names(&self) -> Vec<&str> {
        self.failures().map(|test| test.name.as_str()).collect()
    }

    pub fn has_failures(&self) -> bool {
        self.counts().is_some_and(|counts| counts.failed > 0)
    }

    /// Whether a known runner found no test, or skipped all that it found.
    pub fn ran_nothing(&self) -> bool {
        self.counts()
            .is_some_and(|counts| counts.passed == 0 && counts.failed == 0)
    }

    /// One line for a person or an agent, such as `12 passed and 1 skipped (pytest)`.
    pub fn summary(&self) -> String {
        match self {
            Self::Ran(results) => {
                let runners: Vec<TestRunner> = results.runners.iter().copied().collect();
                format!("{} ({})", results.counts, text::some_of(&runners))
            }
            Self::DidNotBuild(names) if names.is_empty() => "did not build".to_owned(),
            Self::DidNotBuild(names) => format!("did not build: {}", text::some_of(names)),
            Self::TimedOut => "timed out".to_owned(),
            Self::CouldNotStart => "could not start".to_owned(),
            Self::UnknownRunner => "unknown runner, so only the exit status counts".to_owned(),
        }
    }
}
