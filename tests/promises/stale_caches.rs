//! A kept build cache does not hide a deleted source file.

use std::collections::HashSet;

use crate::harness::{CHAIN, Project};

/// A project whose suite needs `src/resource`, and finds it through the cache `cache`.
fn caching_in(cache: &str) -> Project {
    let test = format!(
        "mkdir -p {cache} node_modules; cp src/* {cache}/\n\
         test -e node_modules/installed || {{ touch node_modules/installed; pwd >>~/installs; }}\n\
         test -f {cache}/resource\n"
    );
    let files = [
        (".gitignore", "target\nnode_modules\n"),
        ("src/resource", "1\n"),
        ("tests/base.sh", test.as_str()),
    ];
    Project::with(CHAIN, &files)
}

#[test]
fn a_file_that_is_deleted_or_renamed_is_missed_and_dependencies_stay() {
    for (cache, loss) in [
        ("target", "rm -f src/resource"),
        ("target", "mv src/resource src/renamed"),
        ("node_modules/.cache", "rm -f src/resource"),
    ] {
        let p = caching_in(cache);
        p.start("--scope 01").ok();
        p.script("b02.DONE", &[&format!("build; {loss}; save")]);
        p.start("").exits(3);
        assert_eq!(p.done(), "01", "{cache}: {loss}");
        // No checkout installs twice.
        let installs = p.read_home("installs");
        let checkouts: HashSet<&str> = installs.lines().collect();
        assert!(!checkouts.is_empty());
        assert_eq!(installs.lines().count(), checkouts.len());
    }
}
