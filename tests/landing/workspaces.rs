//! Taking a package out of a workspace does not waive its old tests.

use crate::harness::{ONE, Output, Project, spec};

/// Runs each member's test, as a package manager would after a frozen install.
const SUITE: &str = "for member in $(grep -o 'pkg-[a-z]*' package.json); do \
                     grep -q $member yarn.lock && sh $member/check || exit 1; done";

/// Claims `work` in a workspace whose second member tests the price of the first.
fn claim(directives: &str, work: &str) -> Output {
    let block = spec(&format!("test: sh all.sh\nproof: refactor\n{directives}"));
    let files = [
        ("blocks/b01.md", block.as_str()),
        ("all.sh", SUITE),
        ("package.json", r#"{"workspaces": ["pkg-a", "pkg-b"]}"#),
        ("yarn.lock", "pkg-a\npkg-b\n"),
        ("pkg-a/package.json", "{}"),
        ("pkg-a/price", "5\n"),
        ("pkg-a/check", "true\n"),
        ("pkg-b/package.json", "{}"),
        ("pkg-b/check", "grep -qx 5 pkg-a/price\n"),
    ];
    let p = Project::with(ONE, &files);
    p.tron("assign").ok();
    let take_out = r#"echo '{"workspaces": ["pkg-a"]}' >package.json; echo pkg-a >yarn.lock"#;
    p.work("01", &format!("{take_out}; {work}; save; git tron done"))
}

#[test]
fn a_member_that_is_taken_out_still_has_its_tests_run() {
    claim("", "echo 6 >pkg-a/price")
        .exits(1)
        .says("the old tests still hold: NO");
    claim("", "touch pkg-a/more")
        .ok()
        .says("as they were, they pass on the new code");
}

#[test]
fn a_member_may_be_deleted_or_be_taken_out_with_leave() {
    claim("", "echo 6 >pkg-a/price; rm -r pkg-b").ok();
    claim("changes-tests: package.json", "echo 6 >pkg-a/price").ok();
}
