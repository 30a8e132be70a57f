//! Whether a test file is one that the test command runs, and what follows if it is not.

use std::path::{Path, PathBuf};

use crate::files;
use crate::project::sides::is_source;
use crate::test_report::{TestReport, TestResults, TestRunner};
use crate::text::pattern;

/// A file on the test side, with its text.
#[derive(Clone, Debug)]
pub struct TestFile {
    pub path: PathBuf,
    pub source: String,
}

impl TestFile {
    /// Whether the file holds tests of its own, and is no helper or fixture.
    pub fn holds_tests(&self) -> bool {
        let folder: String = self.folder().to_string_lossy().to_lowercase();
        let is_fixture: bool = pattern!(concat!(
            r"fixture|test.?data|mock|snapshot",
            r"|(^|/)(data|ui|compile.fail|samples?|examples?|resources|templates)(/|$)"
        ))
        .is_match(&folder);
        if is_fixture || !is_source(&self.path) {
            return false;
        }

        let name: String = files::name(&self.path).to_lowercase();
        let is_named_as_helper: bool = pattern!(concat!(
            r"help|util|common|support|set.?up|tear.?down|fixture|mock|stub|conftest",
            r"|^lib\.|^_|\.d\.ts$|test-d"
        ))
        .is_match(&name);
        let is_named_as_test: bool =
            pattern!(r"^test[_-]|[._-](test|spec)\.").is_match(&name) && !is_named_as_helper;
        let extension = self.path.extension().unwrap_or_default();
        let definition = match extension.to_str().unwrap_or_default() {
            "rs" => return pattern!(r"#\[(\w+::)*(test|rstest)\b").is_match(&self.source),
            "go" => {
                return pattern!(r"(?m)^func Test\w*\(\w+ \*testing\.T\)").is_match(&self.source);
            }
            "py" => pattern!(r"(?m)^\s*(async )?def test"),
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => {
                pattern!(r#"\b(it|test|describe)(\.\w+)*\(\s*['"`]"#)
            }
            _ => return !is_named_as_helper,
        };
        is_named_as_test || definition.is_match(&self.source)
    }

    /// Whether `report` has a test of this file.
    pub fn is_in(&self, report: &TestReport) -> bool {
        let mut tests = report.tests().iter();
        tests.any(|test| test.may_be_in(&self.path, &self.source))
    }

    /// Whether `report` comes from a runner for this file's language, and names all its tests.
    pub fn would_be_in(&self, report: &TestReport) -> bool {
        report.results().is_some_and(|results| {
            let mut runners = results.runners.iter();
            results.names_every_test() && runners.any(|runner| runner.is_for(&self.path))
        })
    }

    /// Whether the tests of this file, if they were run, would be among those that `report` counts.
    ///
    /// Then the file is best tried by taking it away. A linter may trip over a spoiled file, and
    /// spoiling wipes out a line that keeps the file from being built.
    pub fn would_be_counted_in(&self, report: &TestReport) -> bool {
        // JavaScript's runners that print TAP, such as tape, name no files.
        let is_tap = |results: &TestResults| results.runners.contains(&TestRunner::Tap);
        self.would_be_in(report)
            || (TestRunner::Jest.is_for(&self.path) && report.results().is_some_and(is_tap))
    }

    /// Whether the file's place or text suggests a runner that the gate does not start, such as
    /// one for browser tests.
    pub fn may_be_for_another_runner(&self) -> bool {
        let path: String = self.path.to_string_lossy().to_lowercase();
        let has_such_a_path: bool = pattern!(concat!(
            r"(^|[/._-])(e2e|end.to.end|integration|acceptance|browser|cypress|cy|playwright|smoke",
            r"|manual|slow|bench\w*|perf\w*|load|fuzz|system)([/._-]|$)"
        ))
        .is_match(&path);
        let has_such_a_text: bool =
            pattern!(r#"(?m)playwright|cypress|^//go:build |^#!\[cfg\("#).is_match(&self.source);
        has_such_a_path || has_such_a_text
    }

    /// Whether `other` is another file of the same language in the same folder.
    pub fn is_beside(&self, other: &Path) -> bool {
        other != self.path
            && other.parent() == self.path.parent()
            && other.extension() == self.path.extension()
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str, source: &str) -> TestFile {
        TestFile {
            path: path.into(),
            source: source.to_owned(),
        }
    }

    #[test]
    fn helpers_and_fixtures_hold_no_tests() {
        for (path, source) in [
            ("tests/test_a.py", "assert a()"),
            ("tests/checks.py", "def test_a(): pass"),
            ("test/a.js", "it.each('adds', () => {})"),
            ("tests/a.rs", "#[tokio::test] async fn a() {}"),
            ("a_test.go", "func TestA(t *testing.T) {}"),
            ("tests/a.sh", "true"),
        ] {
            assert!(file(path, source).holds_tests(), "{path}");
        }
        for (path, source) in [
            ("tests/test_helpers.py", "def make(): pass"),
            ("tests/fixtures/test_a.py", "def test_a(): pass"),
            ("test/server.js", "pattern.test(text)"),
            ("tests/common/mod.rs", "pub fn make() {}"),
            ("a_test.go", "func BenchmarkA(b *testing.B) {}"),
            ("tests/helpers.sh", "true"),
            ("tests/a.json", "{}"),
        ] {
            assert!(!file(path, source).holds_tests(), "{path}");
        }
    }
}
