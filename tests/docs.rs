//! The manual's examples, and what is generated to go with it.

use crate::harness::Terminal;
use crate::harness::{Project, code_blocks};

const GREETER: &str = r#"echo 'echo "hello, $1"' >greet.sh; echo 'test "$(sh greet.sh Sam)" = "hello, Sam"' >test.sh; save"#;

/// Checks that the `text` blocks of a page were printed, in their order. A line of `…` stands for
/// any others.
#[track_caller]
fn assert_shown(page: &str, mut printed: &str) {
    let shown = code_blocks(page, "text").join("…\n");
    assert!(!shown.is_empty());
    for part in shown.split("…\n") {
        printed = printed
            .split_once(part)
            .unwrap_or_else(|| panic!("{page} shows:\n{part}\nbut the rest was:\n{printed}"))
            .1;
    }
}

#[test]
fn the_first_run_of_the_readme() {
    let p = Project::empty("project");
    p.write(
        "suite.sh",
        "for t in tests/*.sh; do . \"./$t\" || exit 1; done\n",
    );
    p.write("tests/base.sh", "true\n");
    p.script(".PLANNED", &["plan 01"]);
    p.sh("git init -q && save && git config tron.agentCmd 'sh ~/agent.sh'")
        .ok();
    let mut terminal = Terminal::open(&p, &format!("exec {}", code_blocks("README.md", "sh")[0]));
    terminal.answer("Accept it?", "");
    assert_eq!(terminal.status(), Some(0));
    p.assert_done("01");
    assert_shown("README.md", &p.tron("sim project-goal").ok().stdout);
}

#[test]
fn the_tutorial() {
    let p = Project::empty("work");
    let printed = p
        .sh(&format!(
            "set -e; exec 2>&1\n{}",
            code_blocks("docs/tutorial.md", "sh").concat()
        ))
        .ok();
    assert_shown(
        "docs/tutorial.md",
        &printed.says("That was refused.").stdout,
    );
}

#[test]
fn the_walk_by_hand() {
    let p = Project::empty("project");
    p.sh("git init -q && git tron init && git tron new Greet --test 'sh test.sh' --task One --task Two && save").ok();
    let walk = code_blocks("docs/running.md", "sh")[0]
        .replace("# work there, and commit", &format!("\n{GREETER}"));
    p.sh(&format!("set -e\n{walk}")).ok();
    p.assert_done("01");
}

#[test]
fn the_example_settings_and_block_are_sound() {
    let [register, block] = &code_blocks("docs/authoring.md", "markdown")[..] else {
        panic!("two examples")
    };
    let workflow = &code_blocks("docs/teams.md", "toml")[0];
    let p = Project::with(
        &[],
        &[
            ("pipeline.md", register),
            ("blocks/parser.md", block),
            ("blocks/printer.md", block),
            ("workflow.toml", workflow),
        ],
    );
    p.tron("lint").ok().says("2 blocks: 0 errors, 0 warnings.");
}

#[test]
fn man_pages_and_completions() {
    let p = Project::empty("nowhere");
    p.sh("git tron man pages && cat pages/git-tron.1 pages/git-tron-start.1")
        .ok()
        .says("ask\\-before\\-merge");
    p.tron("completions bash").ok().says("_git_tron()");
    p.tron("completions zsh").ok().says("#compdef tron");
    assert_eq!(
        p.tron("stat --json").exits(2).json()["error"]["kind"],
        "invalid"
    );
}
