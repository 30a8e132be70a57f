//! Gathers all that a command's runners say into one report.

use std::collections::BTreeMap;
use std::path::Path;

use super::console::Console;
use super::results::{RunnerLog, TestResults, TestRunner};
use super::{TestReport, jest_json, junit};
use crate::error::{Context, Result};
use crate::process::{Outcome, Stream};

/// What has been heard so far, by runner.
pub(super) type Logs = BTreeMap<TestRunner, RunnerLog>;

/// Takes in a command's output and its runners' report files, and makes a [`TestReport`] of them.
#[derive(Default)]
pub struct Collector {
    console: Console,
    from_files: Logs,
}

impl Collector {
    /// Reads one line of the command's output.
    pub fn read_line(&mut self, stream: Stream, line: &[u8]) {
        self.console.read_line(stream, line);
    }

    /// Reads JUnit XML that `runner` wrote. Several documents may follow one another.
    pub fn read_junit(&mut self, runner: TestRunner, xml: &[u8]) -> Result<()> {
        let log: &mut RunnerLog = self.from_files.entry(runner).or_default();
        junit::read(runner, xml, log).could_not("read a JUnit report")
    }

    /// Reads a report in Jest's JSON format that `runner` wrote.
    pub fn read_jest_json(&mut self, runner: TestRunner, json: &[u8]) -> Result<()> {
        let report = serde_json::from_slice(json).could_not("read a runner's JSON report")?;
        jest_json::read(report, self.from_files.entry(runner).or_default());
        Ok(())
    }

    /// The report of a command that ran in `checkout`, and whose process ended as `exit` says.
    pub fn finish(self, exit: Outcome, checkout: &Path) -> TestReport {
        if exit == Outcome::TimedOut {
            return TestReport::TimedOut;
        }
        let mut results = TestResults::default();
        let mut unbuilt: Vec<String> = Vec::new();
        for (runner, log) in self.into_logs(exit) {
            results.runners.insert(runner);
            results.counts += log.counts();
            results.tests.extend(log.tests);
            unbuilt.extend(log.unbuilt);
        }
        make_relative(&mut results, &mut unbuilt, checkout);

        // Mocha's exit status is its number of failures, so it may look like that of a program
        // that is missing.
        if results.counts.failed > 0 {
            TestReport::Ran(results)
        } else if !unbuilt.is_empty() {
            TestReport::DidNotBuild(unbuilt)
        } else if exit == Outcome::CouldNotStart {
            TestReport::CouldNotStart
        } else if results.runners.is_empty() {
            TestReport::UnknownRunner
        } else {
            TestReport::Ran(results)
        }
    }

    /// One log for each runner. A report file is believed over the console, where a test may have
    /// printed anything.
    fn into_logs(self, exit: Outcome) -> Logs {
        // The project has said that its own JUnit files are the report, and they would repeat
        // whatever else was heard.
        if self.from_files.contains_key(&TestRunner::Junit) {
            let mut logs: Logs = self.from_files;
            logs.retain(|runner, _| *runner == TestRunner::Junit);
            return logs;
        }
        let mut logs: Logs = self.console.finish(exit);
        logs.extend(self.from_files);
        logs
    }
}

/// Takes the checkout's own path out of every name, so that runs in two checkouts can be compared.
fn make_relative(results: &mut TestResults, unbuilt: &mut [String], checkout: &Path) {
    let prefix = format!("{}/", checkout.display());
    let of_tests = results.tests.iter_mut().flat_map(|test| {
        let always = [&mut test.name, &mut test.title, &mut test.detail];
        always.into_iter().chain(&mut test.file)
    });
    for name in of_tests.chain(unbuilt) {
        *name = name.replace(&prefix, "");
    }
}
