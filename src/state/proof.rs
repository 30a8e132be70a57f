//! What the engine has measured of whether a delivery's tests test its work.

use serde::{Deserialize, Serialize};

use super::Attention;
use crate::git::{CommitId, ContentId};
use crate::project::ProofLevel;
use crate::text;

/// The results of the three checks on one delivery. A check that its level leaves out is None.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub level: ProofLevel,
    /// The commit of the delivery that was measured.
    pub commit: Option<CommitId>,
    /// The content that the results hold for. A later commit with the same content, such as one of
    /// the block's log, need not be measured again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<ContentId>,
    /// The base's code with the delivery's tests must be red.
    pub new_tests: Option<ProofCheck>,
    /// The delivery's code with the base's tests must be green.
    pub old_tests: Option<ProofCheck>,
    /// The delivery with any one change taken out should be red.
    pub changes: Option<Necessity>,
    /// The files of the test side that the delivery changes or deletes, or adds to the runner,
    /// without permission.
    pub changed_tests: Vec<String>,
    /// The tests that passed on the base, and that the delivery has removed or skipped.
    pub removed_tests: Vec<String>,
    /// The new test files that no command of the gate runs.
    pub unrun_files: Vec<UnrunFile>,
    /// The new tests passed once, and failed like this when they were run again.
    pub flaky: Option<ProofCheck>,
    /// What the reviewer should look at, with the gravest first.
    pub attention: Vec<Attention>,
}

/// A test file that a delivery adds, and that no command of the gate runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnrunFile {
    pub path: String,
    /// The commands run other files of its kind. Otherwise the file may be meant for another of
    /// the project's runners, and is only named to the reviewer.
    pub is_refused: bool,
}

/// The result of running the tests on one mixture of a delivery and its base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProofCheck {
    pub result: ProofResult,
    /// What was seen, in a few words.
    pub seen: String,
    /// The end of the run's output.
    pub output: String,
}

/// Whether a check of a proof showed what it should.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum ProofResult {
    #[strum(to_string = "yes")]
    Passed,
    #[strum(to_string = "NO")]
    Failed,
    /// The run timed out or could not start, which is neither red nor green.
    #[strum(to_string = "NOT SHOWN")]
    Undecided,
    #[strum(to_string = "does not apply")]
    NotApplicable,
}

/// Which changes the tests need. Each is named by its file, and by its lines if it is only part of
/// one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Necessity {
    /// How many changes were taken out in turn.
    pub tried: usize,
    /// The tests stay green without these.
    pub unneeded: Vec<String>,
    /// Without these changes the tests time out or cannot start.
    pub undecided: Vec<String>,
    /// The budget of runs, or `gate.proof_seconds`, ran out before these.
    pub unreached: Vec<String>,
}

/// The results of a proof's three checks, without what was seen. This much goes into a commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProofMarks {
    pub new_tests: Option<ProofResult>,
    pub old_tests: Option<ProofResult>,
    pub changes: Option<ProofResult>,
}

const NEW_TESTS: &str = "the new tests need the code";
const OLD_TESTS: &str = "the old tests still hold";
const CHANGES: &str = "each change is needed";
const UNPROVEN: &str = "unproven: no test fails without the change";

impl ProofMarks {
    /// Describes each check that was made, in one line.
    pub fn lines(self) -> Vec<String> {
        let checks = [
            (NEW_TESTS, self.new_tests),
            (OLD_TESTS, self.old_tests),
            (CHANGES, self.changes),
        ];
        let line =
            |(name, result): (&str, Option<ProofResult>)| Some(format!("{name}: {}", result?));
        let mut lines: Vec<String> = checks.into_iter().filter_map(line).collect();
        if self.new_tests == Some(ProofResult::Failed) {
            lines.push(UNPROVEN.to_owned());
        }
        lines
    }
}

impl ProofCheck {
    pub fn new(result: ProofResult, seen: impl Into<String>) -> Self {
        Self {
            result,
            seen: seen.into(),
            output: String::new(),
        }
    }

    /// Whether the check passed, or does not apply.
    pub fn stands(&self) -> bool {
        matches!(
            self.result,
            ProofResult::Passed | ProofResult::NotApplicable
        )
    }
}

impl Proof {
    /// Describes each check that was made, in one line.
    pub fn lines(&self) -> Vec<String> {
        let line =
            |name: &str, check: &ProofCheck| format!("{name}: {}; {}", check.result, check.seen);
        let mut lines = Vec::new();
        if let Some(check) = &self.new_tests {
            lines.push(line(NEW_TESTS, check));
        }
        if let Some(check) = &self.old_tests {
            lines.push(line(OLD_TESTS, check));
        }
        if !self.unrun_files.is_empty() {
            let paths: Vec<&str> = self.unrun_files.iter().map(|file| &*file.path).collect();
            let never_run: String = text::some_of(&paths);
            lines.push(format!(
                "the new test files are run: NO; no command runs {never_run}"
            ));
        }
        if let Some(check) = &self.flaky {
            lines.push(line("the new tests pass twice", check));
        }
        if let Some(changes) = &self.changes {
            lines.push(format!("{CHANGES}: {}", changes.summary()));
        }
        if self.is_unproven() {
            lines.push(UNPROVEN.to_owned());
        }
        lines
    }

    pub fn marks(&self) -> ProofMarks {
        ProofMarks {
            new_tests: self.new_tests.as_ref().map(|check| check.result),
            old_tests: self.old_tests.as_ref().map(|check| check.result),
            changes: self.changes.as_ref().map(Necessity::result),
        }
    }

    /// Whether the first check has failed at a level that lets the delivery through all the same.
    pub fn is_unproven(&self) -> bool {
        self.level == ProofLevel::Auto && self.failed_new_tests().is_some()
    }

    /// The first check, if it was made and does not stand.
    pub fn failed_new_tests(&self) -> Option<&ProofCheck> {
        self.new_tests.as_ref().filter(|check| !check.stands())
    }

    /// The second check, if it was made and does not stand.
    pub fn failed_old_tests(&self) -> Option<&ProofCheck> {
        self.old_tests.as_ref().filter(|check| !check.stands())
    }

    /// The new test files that should have been run, and were not.
    pub fn refused_files(&self) -> Vec<&str> {
        let refused = self.unrun_files.iter().filter(|file| file.is_refused);
        refused.map(|file| file.path.as_str()).collect()
    }

    /// The items that the worker should mend or explain. A file that may be for another runner is
    /// not among them, since the worker could do nothing about it.
    pub fn suspect_items(&self) -> impl Iterator<Item = &Attention> {
        let is_for_another_runner = |item: &Attention| {
            let mut unrun = self.unrun_files.iter();
            item.line.is_none() && unrun.any(|file| item.file.as_ref() == Some(&file.path))
        };
        let items = self.attention.iter();
        items.filter(move |item| item.kind.is_suspect() && !is_for_another_runner(item))
    }

    /// Whether these results keep the delivery from its review, at this level of proof.
    pub fn refuses_delivery(&self) -> bool {
        let needs_new_tests: bool = self.level == ProofLevel::Required;
        let has_fault: bool = self.failed_old_tests().is_some()
            || !self.refused_files().is_empty()
            || self.flaky.is_some()
            || (needs_new_tests && self.failed_new_tests().is_some());
        self.level.can_refuse() && has_fault
    }

    /// Whether the old tests fail, and permission to change them would help.
    pub fn needs_permission_to_change_tests(&self) -> bool {
        self.level.can_refuse()
            && !self.changed_tests.is_empty()
            && self.failed_old_tests().is_some()
    }
}

impl Necessity {
    fn result(&self) -> ProofResult {
        if !self.unneeded.is_empty() {
            ProofResult::Failed
        } else if !self.undecided.is_empty() || !self.unreached.is_empty() {
            ProofResult::Undecided
        } else if self.tried == 0 {
            ProofResult::NotApplicable
        } else {
            ProofResult::Passed
        }
    }

    /// The overall result, and the changes that kept it from passing.
    fn summary(&self) -> String {
        let lists = [
            ("the tests stay green without", &self.unneeded),
            ("they time out or cannot start without", &self.undecided),
            ("the budget ran out before", &self.unreached),
        ];
        let said = lists
            .iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(words, list)| format!("{words} {}", text::some_of(list)));
        let said = said.collect::<Vec<_>>().join("; ");

        match self.result() {
            result @ ProofResult::NotApplicable => format!("{result}; it changes no code"),
            result @ ProofResult::Passed => format!(
                "{result}; the tests fail without any one of them ({} tried)",
                self.tried
            ),
            result => format!("{result}; {said}"),
        }
    }
}
