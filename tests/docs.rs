//! The manual's examples, and what is generated to go with it.

use crate::harness::{Project, code_blocks};

const GREETER: &str =
    r#"echo 'echo "hello, $1"' >greet.sh; echo 'test "$(sh greet.sh Sam)" = "hello, Sam"' >test.sh; save"#;

#[test]
fn the_first_run_of_the_readme() {
    let p = Project::empty("project");
    p.script("block-01.DONE", &[GREETER]);
    p.sh("git init -q && git config tron.agentCmd 'sh ~/agent.sh'").ok();
    p.sh(&format!("set -e\n{}", code_blocks("README.md", "sh")[0])).ok().says("01 block-01 (Greet by name): ok");
}

#[test]
fn the_walk_by_hand() {
    let p = Project::empty("project");
    let plan = code_blocks("README.md", "sh").remove(0);
    let walk = code_blocks("docs/running.md", "sh")[0].replace("# work there, and commit", &format!("\n{GREETER}"));
    p.sh(&format!("set -e\ngit init -q\n{}\n{walk}", plan.split("git tron start").next().unwrap())).ok();
    p.assert_done("01");
}

#[test]
fn the_example_settings_and_block_are_sound() {
    let [register, block] = &code_blocks("docs/authoring.md", "markdown")[..] else { panic!("two examples") };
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
    p.sh("git tron man pages && cat pages/git-tron.1 pages/git-tron-start.1").ok().says("ask\\-before\\-merge");
    p.tron("completions bash").ok().says("_git_tron()");
    p.tron("completions zsh").ok().says("#compdef tron");
    assert_eq!(p.tron("stat --json").exits(2).json()["error"]["kind"], "invalid");
}
