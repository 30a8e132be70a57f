//! The whole-project check of a plan: guessed, or asked of the planner, and never turned red by the
//! plan's own files.

use nix::sys::signal::Signal;

use super::planning::{plan, planner, stranger};
use crate::harness::{AGENT, Project, Terminal};

const SETTINGS: &str = ".tron/workflow.toml";

/// A planner's turn that plans block `id`, and proposes `verify`.
fn proposing(id: &str, verify: &str) -> String {
    format!("plan {id}; reply='>>PLANNED summary=a block verify={verify}'")
}

/// A stranger's project with these Make `targets`. The stand-in for `make X` runs `X.sh`.
fn with_make(targets: &[(&str, &str)]) -> Project {
    let p = stranger();
    p.program("bin/make", r#"exec sh "$1.sh""#);
    let mut makefile = String::new();
    for (name, script) in targets {
        makefile += &format!("{name}:\n\tsh {name}.sh\n");
        p.write(&format!("{name}.sh"), script);
    }
    p.write("Makefile", makefile);
    p.sh("save").ok();
    p.script(".PLANNED", &["plan 01"]);
    p
}

/// A project whose tests fail unless `.prettierignore` lists the engine's files.
fn with_prettier() -> Project {
    let p = with_make(&[("test", "[ ! -d .tron ] || grep -q tron .prettierignore")]);
    p.write(".prettierrc", "{}");
    p.write(".prettierignore", "dist\r\n");
    p.sh("save").ok();
    p
}

#[test]
fn a_block_that_breaks_make_test_does_not_land() {
    let p = with_make(&[("test", "[ ! -e src/b01 ]")]);
    p.start("--goal Zebras --yes");
    assert!(p.turns("b01.DONE") > 0);
    assert_eq!(p.on_trunk("src/b01"), None);
}

#[test]
fn a_guessed_lint_that_fails_on_the_trunk_is_left_out() {
    let p = with_make(&[
        ("test", "sh suite.sh"),
        ("lint", "exit 1"),
        ("typecheck", "true"),
        ("mypy", "no-such-tool"),
    ]);
    p.script(".PLANNED", &["plan 01 01"]);
    plan(&p, "Zebras --yes").exits(1).says("are removed again");
    p.script(".PLANNED", &["plan 01"]);
    plan(&p, "Zebras --yes")
        .ok()
        .says("`make lint` is left out");
    let settings = p.on_trunk(SETTINGS).unwrap();
    assert!(settings.contains("verify = \"make test && make typecheck\"\n"));
}

#[test]
fn a_target_that_fails_gives_way_to_the_packages_own_tests() {
    let p = with_make(&[("test", "no-such-tool")]);
    p.program("bin/cargo", "touch Cargo.lock");
    p.write("Cargo.toml", "[package]");
    p.sh("save").ok();
    let planned = plan(&p, "Zebras --yes")
        .ok()
        .says("`test` is now `cargo test`");
    assert!(!planned.stdout.contains("Cargo.lock"));
    assert!(
        p.on_trunk(SETTINGS)
            .unwrap()
            .contains("setup = \"cargo fetch\"")
    );
}

#[test]
fn the_planners_verify_is_tried_shown_and_committed() {
    let p = stranger();
    let turns = ["true", "sh missing.sh", "sh suite.sh"].map(|verify| proposing("01", verify));
    p.script(".PLANNED", &turns.each_ref().map(String::as_str));
    plan(&p, "Zebras --yes")
        .ok()
        .says("cannot fail")
        .says("does not pass on the trunk")
        .says("which every block must pass: sh suite.sh");
    assert!(p.prompt(".PLANNED").contains("verify="));
    assert!(
        p.on_trunk(SETTINGS)
            .unwrap()
            .contains("verify = \"sh suite.sh\"")
    );
    assert_eq!(p.sh("git status --short").stdout, "");
}

#[test]
fn a_project_with_no_tests_yet_takes_a_verify_that_fails() {
    let p = stranger();
    p.sh("git rm -qr tests; save").ok();
    p.script(".PLANNED", &[&proposing("01", "sh tests/all.sh")]);
    let planned = plan(&p, "Zebras --yes --json").ok().json();
    assert_eq!(planned["verify"], "sh tests/all.sh");
}

#[test]
fn the_planners_verify_survives_an_interruption_and_joins_existing_settings() {
    let p = planner(&[&proposing("02", "sh suite.sh")]);
    p.write("workflow.toml", "# mine\n");
    p.sh("save").ok();
    let mut terminal = Terminal::open(&p, &format!("exec git-tron plan Zebras {AGENT}"));
    terminal.expect("Accept it?");
    terminal.signal(Signal::SIGINT);
    assert_ne!(terminal.status(), Some(0));
    plan(&p, "Zebras --yes").ok();
    let settings = p.on_trunk("workflow.toml").unwrap();
    assert!(settings.contains("# mine") && settings.contains("verify = \"sh suite.sh\""));
    assert_eq!(p.turns("PLANNED"), 1);
}

#[test]
fn a_first_plan_commits_its_lines_of_an_ignore_file_and_none_of_the_operators() {
    for (edit, status) in [
        ("true", ""),
        (
            "printf 'mine\\r\\n' >>.prettierignore",
            " M .prettierignore\n",
        ),
        (
            "printf 'mine\\r\\n' >>.prettierignore; git add -u",
            "M  .prettierignore\n",
        ),
    ] {
        let p = with_prettier();
        p.sh(edit).ok();
        plan(&p, "Zebras --yes").ok();
        let committed = "dist\r\n# Written by git tron and its agents\r\n/.tron/\r\n";
        assert_eq!(p.sh("git show main:.prettierignore").stdout, committed);
        assert_eq!(p.sh("git status --short").stdout, status);
    }
}

#[test]
fn ignore_files_are_as_they_were_if_no_plan_is_made() {
    let p = with_prettier();
    p.write(".markdownlint.json", "{}");
    p.sh("save").ok();
    p.script(".PLANNED", &["plan 01 01"]);
    plan(&p, "Zebras --yes")
        .exits(1)
        .says(".prettierignore, .markdownlintignore");
    assert_eq!(p.sh("git status --short").stdout, "");
}

#[test]
fn init_does_not_write_through_a_link_to_gitignore() {
    let p = stranger();
    p.sh("echo dist >.gitignore; ln -s .gitignore .prettierignore; git tron init")
        .ok();
    assert_eq!(p.sh("cat .gitignore").stdout, "dist\n");
}

#[test]
fn a_plan_that_would_turn_the_trunk_red_is_kept_and_not_committed() {
    let first = with_make(&[("test", "[ ! -e .tron/blocks/b01.md ]")]);
    let later = planner(&["plan 02"]);
    later.write("workflow.toml", "gate.verify = '! grep b02 pipeline.md'");
    later.sh("save").ok();
    for (p, file) in [(first, ".tron/blocks/b01.md"), (later, "blocks/b02.md")] {
        plan(&p, "Zebras --yes")
            .exits(3)
            .says("would turn main red")
            .says("exclude /.tron/");
        assert_eq!(p.on_trunk(file), None);
        p.sh(&format!("ls {file}")).ok();
    }
}
