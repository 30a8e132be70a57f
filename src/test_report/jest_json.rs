//! Reads Jest's JSON report. Vitest writes the same format, and so do our own reporters for Mocha
//! and unittest.

use serde::Deserialize;

use super::results::{RunnerLog, TestCase, TestStatus};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    test_results: Vec<TestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TestFile {
    /// The file's path. It is empty if the runner does not know.
    name: String,
    #[serde(default)]
    status: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    full_name: String,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

pub(super) fn read(report: Report, log: &mut RunnerLog) {
    for file in report.test_results {
        let has_failed_test: bool = file
            .assertion_results
            .iter()
            .any(|test| test.status == "failed");
        if file.status == "failed" && !has_failed_test {
            log.unbuilt.push(file.name.clone());
        }
        for test in &file.assertion_results {
            log.tests.push(test_case(&file.name, test));
        }
    }
}

fn test_case(file: &str, test: &Test) -> TestCase {
    let status: TestStatus = match test.status.as_str() {
        "passed" => TestStatus::Passed,
        "failed" => TestStatus::Failed,
        _ => TestStatus::Skipped,
    };
    let mut case = TestCase::new(&test.full_name, &test.title, status);
    if !file.is_empty() {
        case.file = Some(file.to_owned());
    }
    for message in test.failure_messages.iter().flatten() {
        case.add_detail(message);
    }
    case
}
