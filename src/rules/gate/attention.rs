//! Makes the list of what to look at, from what was read in a delivery and seen in its test runs.

use std::path::Path;

use crate::process::Outcome;
use crate::rules::analysis::{NewTest, Probe, Sign, SignKind};
use crate::rules::{TestFile, Trial};
use crate::state::{Attention, AttentionKind, UnrunFile};
use crate::test_report::{TestCase, TestReport, TestStatus};
use crate::text;

/// The most items of one kind that a proof keeps. Past that, the reviewer learns nothing new.
const MOST_OF_A_KIND: usize = 12;

impl From<Sign> for Attention {
    fn from(sign: Sign) -> Self {
        let kind: AttentionKind = match sign.kind {
            SignKind::SkippedTest => AttentionKind::SkippedTest,
            SignKind::WeakTest => AttentionKind::WeakTest,
            SignKind::SpecialCase => AttentionKind::SpecialCase,
            SignKind::WeakenedTest => AttentionKind::WeakenedTest,
        };
        Self::new(kind, &sign.sentence).at(sign.file, Some(sign.line))
    }
}

impl NewTest {
    /// Whether `reported` is this test, or one of its cases.
    pub fn is(&self, reported: &TestCase) -> bool {
        let is_in_its_file: bool = reported.file.is_none() || reported.is_from(&self.file);
        is_in_its_file && reported.has_title(&self.title)
    }

    /// Whether the runner will report the title as the source spells it. A title such as `adds %i`
    /// is only a template.
    pub fn has_fixed_title(&self) -> bool {
        !self.title.is_empty() && !self.title.contains(['%', '$', '{', '\\', '\n'])
    }
}

/// The item for an added `test`, if the `reports` of the delivery show that it was skipped or never
/// run. `file` is the test's file. A file that is not run at all gets [`for_unrun_file`] instead.
pub fn for_idle_test(
    test: &NewTest,
    file: &TestFile,
    reports: &[&TestReport],
) -> Option<Attention> {
    let all = reports.iter().flat_map(|report| report.tests());
    let runs: Vec<&TestCase> = all.filter(|reported| test.is(reported)).collect();
    if runs.iter().any(|run| run.status != TestStatus::Skipped) {
        return None;
    }
    let title: &str = &test.title;
    let sentence: String = if runs.is_empty() {
        let would_be_named = |report: &&TestReport| file.would_be_in(report) && file.is_in(report);
        let may_be_named: bool = reports.iter().any(|report| {
            let results = report.results();
            results.is_some_and(|results| !results.names_every_test())
        });
        if may_be_named || !test.has_fixed_title() || !reports.iter().any(would_be_named) {
            return None;
        }
        format!(
            "The new test `{title}` is never run, although others in its file are; have the test \
             command run it."
        )
    } else {
        format!("The runner skips the new test `{title}`; have it run, and pass.")
    };
    Some(Attention::new(AttentionKind::SkippedTest, &sentence).at(&test.file, Some(test.line)))
}

/// The item for a new test file that no command runs.
pub fn for_unrun_file(file: &UnrunFile) -> Attention {
    let sentence: &str = if file.is_refused {
        "The test command never runs this new file; name or register it so that it does."
    } else {
        "No command of the gate runs this new file, so nothing shows that its tests pass; check \
         that another of the project's runners does."
    };
    Attention::new(AttentionKind::SkippedTest, sentence).at(&file.path, None)
}

/// The item for old tests that passed `on_base`, and that the `delivered` run skips or has lost. It
/// serves the languages whose source is not parsed.
pub fn for_lost_tests(on_base: &TestReport, delivered: &TestReport) -> Option<Attention> {
    let lost: Vec<&TestCase> = super::old_tests::tests_lost(on_base, delivered);
    let is_still_listed = |old: &&TestCase| {
        let mut tests = delivered.tests().iter();
        tests.any(|test| test.file == old.file && test.title == old.title)
    };
    let (skipped, gone): (Vec<&TestCase>, Vec<&TestCase>) =
        lost.into_iter().partition(is_still_listed);
    let names = |tests: &[&TestCase]| {
        let names: Vec<&str> = tests.iter().map(|test| test.name.as_str()).collect();
        text::some_of(&names)
    };
    if !skipped.is_empty() {
        let sentence = format!(
            "These tests passed before and are now skipped, so have them run again: {}.",
            names(&skipped)
        );
        return Some(Attention::new(AttentionKind::SkippedTest, &sentence));
    }
    // A test that was renamed or moved is lost too, but another takes its place in the count.
    let has_fewer: bool = delivered.counts()?.passed < on_base.counts()?.passed;
    if gone.is_empty() || !has_fewer {
        return None;
    }
    let sentence = format!(
        "These tests passed before and are gone, so put them back: {}.",
        names(&gone)
    );
    Some(Attention::new(AttentionKind::WeakenedTest, &sentence))
}

/// The item for a file of old tests that was changed with leave.
pub fn for_changed_tests(file: &Path) -> Attention {
    let sentence: &str =
        "These old tests were changed with leave; check that the spec calls for each change.";
    Attention::new(AttentionKind::ChangedTests, sentence).at(file, None)
}

/// The item for a hollowed function that the new tests did not notice.
pub fn for_weak_tests(hollowing: &Probe) -> Attention {
    let sentence = format!(
        "The new tests stay green when {}; have a test check the exact result.",
        hollowing.description
    );
    Attention::new(AttentionKind::WeakTest, &sentence).at(&hollowing.file, Some(hollowing.line))
}

/// The item for a wrong version of the code that no test noticed.
pub fn for_survivor(probe: &Probe) -> Attention {
    let sentence = format!(
        "No test notices when {}; judge whether a test is missing.",
        probe.description
    );
    Attention::new(AttentionKind::Untested, &sentence).at(&probe.file, Some(probe.line))
}

/// The item for a change that can be taken out. `line` is None if it is the whole file's change.
pub fn for_unneeded_change(file: &Path, line: Option<usize>) -> Attention {
    let sentence: &str = "No test notices when this change is taken out; judge whether a test is \
                          missing, or the block did not ask for it.";
    Attention::new(AttentionKind::Untested, sentence).at(file, line)
}

/// The item for a delivery that no test needs.
pub fn for_unproven() -> Attention {
    let sentence: &str = "No test fails without the change, which is right only if it leaves \
                          behaviour as it was.";
    Attention::new(AttentionKind::Unproven, sentence)
}

/// Whether the `new_tests` passed on a `spoiled` version of the code, as they did in the `usual`
/// run of the same command. They are judged by themselves: an old test that fails does not cover
/// for them.
pub fn new_tests_stay_green(new_tests: &[NewTest], usual: &Trial, spoiled: &Trial) -> bool {
    if spoiled.outcome != Outcome::Red {
        return spoiled.is_green();
    }
    let is_new = |reported: &TestCase| new_tests.iter().any(|test| test.is(reported));
    let passes = |trial: &Trial| {
        let tests = trial.report.tests().iter();
        let passed = tests.filter(|test| test.status == TestStatus::Passed);
        passed.filter(|test| is_new(test)).count()
    };
    // A failure might be that of a new test whose title is only a template. And a runner may stop
    // at the first failure, before it has come to the new tests.
    let knows_all: bool = new_tests.iter().all(|test| {
        let mut reported = usual.report.tests().iter();
        reported.any(|reported| test.is(reported))
    });
    knows_all && passes(usual) > 0 && passes(spoiled) == passes(usual)
}

/// Sorts `items` with the gravest first, and leaves one for each kind and place.
pub fn in_order(mut items: Vec<Attention>) -> Vec<Attention> {
    items.sort_by_key(|item| (item.kind, item.file.clone(), item.line));
    items.dedup_by(|a, b| (a.kind, &a.file, a.line) == (b.kind, &b.file, b.line));
    let mut kept: Vec<Attention> = Vec::new();
    for same_kind in items.chunk_by(|a, b| a.kind == b.kind) {
        kept.extend(same_kind.iter().take(MOST_OF_A_KIND).cloned());
        if let Some(rest) = same_kind.get(MOST_OF_A_KIND..)
            && let Some(first) = rest.first()
        {
            let sentence = format!("There are {} more of this kind.", rest.len());
            kept.push(Attention::new(first.kind, &sentence));
        }
    }
    kept
}

/// What to ask the author of some work about its `suspect` items. None if there are none.
pub fn question_about(suspect: &[Attention]) -> Option<String> {
    let items: Vec<String> = suspect.iter().map(|item| format!("- {item}")).collect();
    if items.is_empty() {
        return None;
    }
    Some(format!(
        "the tests may not show that the work is right:\n{}\nMend each of these, commit, and claim \
         again. Where the work is right as it is, claim again and say why in your summary: the \
         reviewer is given your answer.",
        items.join("\n")
    ))
}
