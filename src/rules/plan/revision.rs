//! Turns the operator's sentence about a landed block into the file of a new block.

use crate::error::{Error, Result};
use crate::project::{BlockName, GateSettings, ProofLevel, Spec, TestsBy};
use crate::text;

/// The longest request, in bytes. A longer one deserves a plan.
const MOST_BYTES: usize = 4000;
/// The directives that a revision has as the revised block does.
const INHERITED: [&str; 7] = [
    "test",
    "trunk-test",
    "dir",
    "test-timeout",
    "protected-paths",
    "editable-paths",
    "shares",
];

/// Writes the file of a block that does `request` to the landed block `old`, whose spec is `spec`.
/// `tests` are patterns for the test files of that block, which the new one may change.
pub fn revision_of(
    old: &BlockName,
    spec: &Spec,
    tests: &[String],
    gate: &GateSettings,
    request: &str,
) -> Result<String> {
    if request.len() > MOST_BYTES {
        return Err(
            Error::invalid(format!("a revision takes at most {MOST_BYTES} bytes"))
                .help("for more, git tron plan \"…\""),
        );
    }
    let request: String = text::one_line(request, MOST_BYTES);
    if request.is_empty() {
        return Err(Error::invalid("the revision is empty").help("say what is to change"));
    }

    let mut lines: Vec<String> = vec![format!("revises: {old}")];
    lines.extend(INHERITED.iter().filter_map(|key| spec.directive_line(key)));
    // A small change may be a renaming, which no new test can need.
    let level: ProofLevel = match spec.proof_level(gate) {
        ProofLevel::Required | ProofLevel::Refactor => ProofLevel::Auto,
        level => level,
    };
    if level != gate.proof {
        lines.push(format!("proof: {level}"));
    }
    if gate.tests_by != TestsBy::Worker {
        lines.push(format!("tests-by: {}", TestsBy::Worker));
    }
    if !tests.is_empty() {
        lines.push(format!("changes-tests: {}", tests.join(", ")));
    }
    let title = console::truncate_str(request.trim_end_matches('.'), 72, "…");
    let directives: String = lines.join("\n");
    Ok(format!(
        "# {title}\n\n{directives}\n\n## Tasks\n\n1. {request}\n"
    ))
}
