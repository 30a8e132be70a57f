//! Each real test runner gives its results by name, with no change to the command that starts it.

use crate::projects::{self, Sample};

const UNITTEST: &str = "import unittest\n\
    class Sums(unittest.TestCase):\n    \
        def test_adds(self): pass\n    \
        def test_breaks(self): self.fail()\n    \
        @unittest.skip('later')\n    \
        def test_later(self): pass\n";
const JAVASCRIPT: &str = "describe('sums', () => {\n\
    it('adds', () => {}); it('breaks', () => { throw Error(); }); it.skip('later', () => {});\n});\n";
const RUST: &str = "#[test] fn adds() {}\n#[test] fn breaks() { panic!() }\n\
    #[test] #[ignore] fn later() {}\n";
const GO: &str = "package calc\nimport \"testing\"\nfunc TestAdds(t *testing.T) {}\n\
    func TestBreaks(t *testing.T) { t.Fail() }\nfunc TestLater(t *testing.T) { t.Skip() }\n";

/// Adds a file with a test that passes, one that fails and one that is skipped. Each command, with
/// its exit status thrown away, must still be red for the one that is named with it.
fn assert_failure_is_named(
    sample: &Sample,
    file: (&str, &str),
    setup: &str,
    runs: &[(&str, &str)],
) {
    let p = sample.create();
    p.sh("git checkout -qb work").ok();
    p.write(file.0, file.1);
    p.sh("git add -A && git commit -qm Tests").ok();
    for (command, failed) in runs {
        let prove =
            format!("git tron prove --base main --setup '{setup}' --test '{command} || true'");
        p.sh(&format!("{}\n{prove}", sample.shell()))
            .exits(1)
            .says(&format!("is red (1 failed: {failed})"));
    }
}

#[test]
fn pytest_and_unittest() {
    let runs = [
        (
            "python3 -m pytest -q >/dev/null",
            "tests/test_sums.py::Sums::test_breaks",
        ),
        (
            "pytest tests/test_sums.py; pytest -k adds",
            "tests/test_sums.py::Sums::test_breaks",
        ),
        (
            "python3 -m unittest tests.test_sums 2>/dev/null",
            "tests.test_sums.Sums.test_breaks",
        ),
    ];
    assert_failure_is_named(&projects::PIP, ("tests/test_sums.py", UNITTEST), "", &runs);
}

#[test]
fn jest_vitest_and_mocha() {
    for (package, command) in [
        ("jest", "jest"),
        ("vitest", "vitest run --globals"),
        ("mocha", "mocha"),
    ] {
        let setup = format!("npm install --no-save --no-audit --ignore-scripts {package}");
        let command = format!("npx {command} sums.test.js >/dev/null 2>&1");
        assert_failure_is_named(
            &projects::NPM,
            ("sums.test.js", JAVASCRIPT),
            &setup,
            &[(&command, "sums breaks")],
        );
    }
}

#[test]
fn node_test() {
    let source = format!("import('node:test').then(({{ describe, it }}) => {{\n{JAVASCRIPT}}});\n");
    let runs = [
        ("node --test sums.test.js", "sums > breaks"),
        (
            "node --test --test-reporter=spec sums.test.js",
            "sums > breaks",
        ),
    ];
    assert_failure_is_named(&projects::NPM, ("sums.test.js", &source), "", &runs);
}

#[test]
fn cargo_and_nextest() {
    let runs = [
        ("cargo test", "breaks"),
        ("cargo nextest run --no-fail-fast", "breaks"),
    ];
    assert_failure_is_named(&projects::CARGO, ("tests/sums.rs", RUST), "", &runs);
}

#[test]
fn go() {
    let module = projects::GO.files[0].1.split_whitespace().nth(1).unwrap();
    let failed = format!("{module}.TestBreaks");
    let runs = [
        ("go test ./...", &*failed),
        ("go test -json ./...", &*failed),
    ];
    assert_failure_is_named(&projects::GO, ("sums_test.go", GO), "", &runs);
}
