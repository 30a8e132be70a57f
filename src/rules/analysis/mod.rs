//! Reads a delivery's source for the signs of lazy tests, and makes wrong versions of its code for
//! the prover to try. It works on texts alone, and does no I/O.
//!
//! `languages` holds all that differs between languages. `signs` and `probes` are written once,
//! against the `Source` that a language makes of a file.

mod assertion;
mod change;
mod expressions;
mod languages;
mod probes;
mod prose;
mod reach;
mod signatures;
mod signs;
mod source;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use self::change::Change;
pub use self::prose::{changes_only_benchmarks, changes_only_comments, is_benchmark};
pub use self::signatures::following_signatures;

/// What a file is to the tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    Test,
    /// Rust source, which may have tests inside it.
    Mixed,
}

/// A file that a delivery adds, changes or deletes.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub path: PathBuf,
    pub role: Role,
    /// The text before the delivery. For a renamed file, it is the text under the old name.
    pub old: Option<String>,
    pub new: Option<String>,
    /// Whether `changes-tests:` covers the file.
    pub may_change: bool,
}

/// A test file that the delivery leaves alone. Its inputs and helpers still count.
#[derive(Clone, Debug)]
pub struct UnchangedTest {
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignKind {
    SkippedTest,
    WeakTest,
    SpecialCase,
    WeakenedTest,
}

/// Something in a delivery that looks lazy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sign {
    pub kind: SignKind,
    pub file: PathBuf,
    /// A line of the new text, from 1; of the old text, if the test or its file is gone.
    pub line: usize,
    /// What is wrong, and what to do.
    pub sentence: String,
}

/// A test that is new or changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewTest {
    pub file: PathBuf,
    /// The test's own name, without its class, module or suite.
    pub title: String,
    pub line: usize,
    /// Whether the delivery added the test, and did not merely change it.
    pub is_added: bool,
}

/// A wrong version of one file, which sound tests would notice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub file: PathBuf,
    pub line: usize,
    /// What was done, as a clause: "`total` is hollowed out".
    pub description: String,
    /// The file's whole text.
    pub text: String,
    /// Whether the new tests name the function that was spoiled. If not, their staying green does
    /// not make them weak.
    pub is_named_by_tests: bool,
}

/// A delivery's files, each parsed once.
pub struct Analysis<'a> {
    changes: Vec<Change<'a>>,
}

impl<'a> Analysis<'a> {
    pub fn of(files: &'a [ChangedFile]) -> Self {
        Self {
            changes: files.iter().map(Change::of).collect(),
        }
    }

    /// What looks lazy, by kind, file and line. A literal in `spec` is no special case.
    pub fn signs(&self, spec: &str, unchanged: &[UnchangedTest]) -> Vec<Sign> {
        signs::find(&self.changes, spec, unchanged)
    }

    /// The tests that are new or changed.
    pub fn new_tests(&self) -> Vec<NewTest> {
        let tests = change::changed_tests(&self.changes).into_iter();
        tests
            .map(|changed| NewTest {
                file: changed.change.file.path.clone(),
                title: changed.test.title.clone(),
                line: changed.line(),
                is_added: changed.is_added,
            })
            .collect()
    }

    /// The new and changed functions, each made to give a wrong result; the most telling first.
    pub fn hollowings(&self) -> Vec<Probe> {
        probes::hollowings(&self.changes)
    }

    /// Flipped boundaries and operators, at most one on a changed line; the most telling first.
    pub fn mutants(&self) -> Vec<Probe> {
        probes::mutants(&self.changes)
    }
}
