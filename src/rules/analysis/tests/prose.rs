use std::path::Path;

use crate::rules::analysis::{changes_only_benchmarks, changes_only_comments, is_benchmark};

#[test]
fn comments_docstrings_and_layout_have_nothing_to_prove() {
    let is_prose = |path: &str, old, new| changes_only_comments(Path::new(path), old, new);
    assert!(is_prose(
        "a.py",
        "def f():\n  g(1)",
        "def f():\n  'Doc.'\n  g(\n1,\n)  # Why."
    ));
    assert!(is_prose("a.rs", "fn f() {}", "/// Doc.\nfn f() {\n}"));
    assert!(is_prose("a.go", "package p\n", "// Doc.\npackage p\n"));
    assert!(!is_prose(
        "a.py",
        "if a:\n  b()\n  c()",
        "if a:\n  b()\nc()"
    ));
    assert!(!is_prose("a.py", "'''>>> f()\n1'''", "'''>>> f()\n2'''"));
    assert!(!is_prose(
        "a.rs",
        "fn f() {}",
        "/// ```\n/// f();\n/// ```\nfn f() {}"
    ));
    assert!(!is_prose(
        "a.go",
        "package p\n",
        "//go:build linux\npackage p\n"
    ));
    assert!(!is_prose("a.js", "f()", "#!/bin/node\nf()"));
}

#[test]
fn benchmarks_are_known_by_path_and_inside_a_file() {
    assert!(is_benchmark(Path::new("benches/a.rs")));
    assert!(!is_benchmark(Path::new("src/bench/a.rs")));
    let path = Path::new("a_test.go");
    assert!(changes_only_benchmarks(
        path,
        "package p\n",
        "package p\nfunc BenchmarkF(b *testing.B) {}\n"
    ));
    assert!(!changes_only_benchmarks(
        path,
        "package p\n",
        "package p\nfunc TestF(t *testing.T) {}\n"
    ));
}
