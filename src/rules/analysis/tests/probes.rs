use std::path::Path;

use super::file;
use crate::rules::analysis::{Analysis, following_signatures};

#[track_caller]
fn assert_hollowed(path: &str, code: &str, expected: &str) {
    let files = [file(path, "", code)];
    let text = Analysis::of(&files).hollowings().remove(0).text;
    assert!(text.contains(expected), "{text}");
}

#[test]
fn a_hollow_function_keeps_its_type() {
    assert_hollowed("a.py", "def f(n):\n    return n + 1", "@_hollowed\ndef f");
    assert_hollowed("a.py", "def f(n):\n    yield n + 1", "return\n    yield");
    assert_hollowed(
        "a.ts",
        "const f = async (n) => n + 1;",
        "__hollowed(async () => n + 1)",
    );
    assert_hollowed(
        "a.rs",
        "fn f() -> Result<Option<u8>> { g() }",
        "return Ok(Some(113));",
    );
    assert_hollowed(
        "a.go",
        "package p\nfunc F() (*T, error) { return g() }",
        "return new(T), nil",
    );
}

#[test]
fn functions_that_the_tests_name_come_first_and_logging_is_left_out() {
    let code =
        "def a(n):\n    return n + 1\ndef b(n):\n    return n + 2\ndef c(n):\n    log.info(n)";
    let files = [
        file("a.py", "", code),
        file("test_a.py", "", "def test_b():\n    assert b(1) == 3"),
    ];
    let analysis = Analysis::of(&files);
    let probes = analysis.hollowings();
    let found: Vec<_> = probes
        .iter()
        .map(|probe| (probe.line, probe.is_named_by_tests))
        .collect();
    assert_eq!(found, [(3, true), (1, false)]);
    assert_eq!(analysis.new_tests()[0].title, "test_b");
}

#[test]
fn mutants_pass_over_logging_timing_and_clamps() {
    let code = "def f(n, top):\n    log.info(n + 1)\n    sleep(n * 2)\n    if n > top:\n        n = top\n    return n + 1 >= 100";
    let files = [file("a.py", "", code)];
    let mutants = Analysis::of(&files).mutants();
    assert_eq!(mutants.len(), 1);
    assert!(mutants[0].text.contains("n + 1 > 100"));
}

#[test]
fn an_inline_test_may_follow_a_private_signature() {
    let old = "fn f(a: u8) -> u8 { a }\n#[test]\nfn t() { assert_eq!(f(1), 1); }";
    let new = old
        .replace("a: u8", "a: u8, b: u8")
        .replace("f(1)", "f(1, 0)");
    let follows = |old: &str, new: &str| {
        following_signatures(Path::new("a.rs"), old, new).contains("f(1, 0)")
    };
    assert!(follows(old, &new));
    assert!(!follows(old, &new.replace("), 1)", "), 2)")));
    assert!(!follows(&format!("pub {old}"), &format!("pub {new}")));
}
