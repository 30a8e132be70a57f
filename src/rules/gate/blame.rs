//! Tells a failure that a block has caused from one that the trunk had already.

use std::collections::HashSet;

use crate::error::Error;
use crate::process::Outcome;
use crate::project::Spec;
use crate::rules::{ActiveBlock, CheckResult, Standing, Trial, View};
use crate::state::TestKind;
use crate::test_report::TestCase;
use crate::text;

/// How many of the last lines of a run are compared, where no failed test is known by name.
const LINES_COMPARED: usize = 3;

/// Whether `failure` would be no fault of the block's, if the trunk turned out to fail alike.
///
/// A block's own test is expected to fail on the trunk, since the block is not there yet. A command
/// that other blocks rest on as well is not, and no command should be too slow there.
pub fn may_be_the_trunks(
    view: &View,
    active: ActiveBlock<'_>,
    spec: &Spec,
    failure: &CheckResult,
) -> bool {
    // The gate has compared a landed block's test with the trunk already.
    if failure.check.kind == TestKind::Regression {
        return false;
    }
    if failure.trial.outcome == Outcome::TimedOut {
        return true;
    }
    // A teammate may have broken a goal's branch, and a block for its feedback may mend that.
    if spec.feedback().is_some() && failure.trial.denial.is_none() {
        return false;
    }
    // A worker can mend a lack of tests, and a failing test that its spec tells it of.
    let is_the_blocks_task = |test: &TestCase| test.is_named_in(&spec.prose().join("\n"));
    if failure.trial.found_no_tests() || failure.trial.report.failures().any(is_the_blocks_task) {
        return false;
    }
    is_shared(view, active, &failure.check.command)
}

/// Whether `command` is one of the project's own, or a test of another block that is still open.
fn is_shared(view: &View, active: ActiveBlock<'_>, command: &str) -> bool {
    let is_it = |other: &Option<String>| other.as_deref() == Some(command);
    let gate = &view.project.workflow.gate;
    if is_it(&gate.test) || is_it(&gate.verify) {
        return true;
    }
    let standings = view.standings();
    let rows = view.project.register.rows().iter();
    let other_open_blocks = rows.filter(|row| {
        let is_closed: bool = matches!(
            standings.standing(row),
            Standing::Done | Standing::Cancelled | Standing::Hold | Standing::Unproven
        );
        row.block != *active.block && !is_closed
    });
    other_open_blocks
        .filter_map(|row| view.project.sound_spec(&row.block))
        .any(|spec| is_it(&spec.test_command()) || is_it(&spec.trunk_test_command()))
}

/// Whether the run `without` a block's work fails in the same way as the run `with` it. If more
/// tests fail with the work, it does not.
pub fn fails_alike(with: &Trial, without: &Trial) -> bool {
    if without.outcome != with.outcome || without.found_no_tests() {
        return false;
    }
    if with.outcome == Outcome::TimedOut {
        return true;
    }
    let failed_with: Vec<&str> = with.report.failed_names();
    let failed_without: HashSet<&str> = without.report.failed_names().into_iter().collect();
    if !failed_with.is_empty() || !failed_without.is_empty() {
        let is_nothing_new: bool = failed_with.iter().all(|name| failed_without.contains(name));
        return !failed_with.is_empty() && is_nothing_new;
    }

    let lines_with: HashSet<String> = with.excerpt.lines().map(gist).collect();
    let lines_without = without.excerpt.lines().rev().map(gist);
    let ends_alike: bool = lines_without
        .filter(|line| !line.is_empty())
        .take(LINES_COMPARED)
        .all(|line| lines_with.contains(&line));
    with.exit_code == without.exit_code && ends_alike
}

/// A line of output without the words that differ from run to run: times, counts, and the paths of
/// checkouts and temporary files.
fn gist(line: &str) -> String {
    let varies = |word: &&str| word.contains(|c: char| c.is_ascii_digit()) || word.contains("/tmp");
    let words: Vec<&str> = line
        .split_whitespace()
        .filter(|word| !varies(word))
        .collect();
    words.join(" ")
}

/// The error that pauses a run, since `failure` is the trunk's own and would stop every block.
pub fn red_trunk(view: &View, active: ActiveBlock<'_>, failure: &CheckResult) -> Error {
    let settings_file: &str = view.project.layout.workflow;
    let message = format!(
        "the trunk fails without any block's work: {}\n{}",
        failure.headline(),
        text::last_lines(&failure.trial.excerpt, 1500)
    );
    if let Some(denial) = &failure.trial.denial {
        let message = format!("the trunk fails in the sandbox: {}", failure.headline());
        return Error::red_trunk(message).help(format!(
            "{denial}\nthen run this again, since no work is lost and no attempt was counted"
        ));
    }
    let remedy: String = if failure.trial.outcome != Outcome::TimedOut {
        format!(
            "mend that on the trunk, or change the command, or give it what it needs with \
             gate.setup and gate.env in {settings_file}"
        )
    } else if failure.check.kind == TestKind::Verify {
        format!("raise gate.timeout in {settings_file}, or make the tests faster")
    } else {
        format!(
            "raise `test-timeout:` in {}, or gate.timeout in {settings_file} for all blocks",
            active.spec_path()
        )
    };
    let id: &str = view.id_of(active.block);
    Error::red_trunk(message.trim_end()).help(format!(
        "{remedy}; commit, and run this again, since no work is lost and no attempt was counted\n\
         if {id} is meant to mend it: git tron tell {id} \"what is still wrong\""
    ))
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Arc;

    use super::*;
    use crate::process::Stream;
    use crate::test_report::Collector;

    fn red(output: &str) -> Trial {
        let mut collector = Collector::default();
        for line in output.lines() {
            collector.read_line(Stream::Stdout, line.as_bytes());
        }
        Trial {
            report: Arc::new(collector.finish(Outcome::Red, Path::new("/"))),
            output: output.to_owned(),
            excerpt: output.to_owned(),
            ..Trial::ending_as(Outcome::Red)
        }
    }

    #[test]
    fn named_failures_are_alike_if_the_work_adds_none() {
        let trunk = red("1..2\nnot ok 1 old\nnot ok 2 older");
        assert!(fails_alike(&red("1..2\nnot ok 1 old\nok 2 older"), &trunk));
        assert!(!fails_alike(
            &red("1..2\nnot ok 1 old\nnot ok 2 new"),
            &trunk
        ));
        assert!(!fails_alike(&red("a syntax error"), &trunk));
    }

    #[test]
    fn other_failures_are_alike_if_they_end_alike() {
        let trunk = red("ran 3 checks in 0.4s\nneeds a browser");
        assert!(fails_alike(
            &red("a new check\nran 4 checks in 0.7s\nneeds a browser"),
            &trunk
        ));
        assert!(!fails_alike(&red("the new check broke"), &trunk));
        assert!(!fails_alike(&trunk, &Trial::ending_as(Outcome::Green)));
    }

    #[test]
    fn a_trunk_with_no_tests_yet_excuses_nothing() {
        let trunk = red("npm error Missing script: \"test\"");
        assert!(!fails_alike(&trunk, &trunk));
    }
}
