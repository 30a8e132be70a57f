//! What a first plan adds to a project, and takes back if no plan comes of it.

use nix::sys::signal::Signal;

use super::planning::{plan, stranger};
use crate::harness::{AGENT, Project, Terminal};

/// Lists all that setting a project up can change: files, worktrees, hooks and git settings.
fn footprint(p: &Project) -> String {
    let files = "git status --short --ignored; git worktree list; ls -A . .git/hooks ../*.tron";
    p.sh(&format!(
        "{files}; cat .git/hooks/pre-push; git config --local --list"
    ))
    .stdout
}

#[test]
fn a_first_plan_that_fails_leaves_a_strangers_project_as_it_was() {
    let husky = "mkdir -p .husky/_; touch .husky/_/h .husky/post-merge; save; \
         git config core.hooksPath .husky/_";
    for set_up in ["true", husky, "git branch -m develop"] {
        let p = stranger();
        p.program("repo/.git/hooks/pre-push", "echo mine");
        p.sh(set_up).ok();
        let before = footprint(&p);
        p.script(".PLANNED", &["plan 01 01"]);
        plan(&p, "Zebras --yes").exits(1).says("are removed again");
        assert_eq!(footprint(&p), before);
    }
}

#[test]
fn what_the_operator_has_begun_to_use_stays() {
    for meanwhile in [
        "echo '# mine' >>.tron/workflow.toml",
        "echo '# mine' >>.git/hooks/pre-push",
        "git add .tron",
    ] {
        let p = stranger();
        p.script(".PLANNED", &[&format!("(cd ~/repo; {meanwhile})")]);
        plan(&p, "Zebras --yes")
            .exits(1)
            .says("since you have begun to use them");
        p.sh("ls .tron/workflow.toml .git/hooks/pre-push").ok();
    }
}

#[test]
fn a_first_plan_that_was_interrupted_can_still_be_declined_or_given_up() {
    for is_declined in [true, false] {
        let p = stranger();
        let before = footprint(&p);
        let open = || Terminal::open(&p, &format!("exec git-tron plan Zebras {AGENT}"));
        p.script(".PLANNED", &["plan 01"]);
        let mut terminal = open();
        terminal.expect("Accept it?");
        terminal.signal(Signal::SIGINT);
        assert_ne!(terminal.status(), Some(0));
        if is_declined {
            let mut terminal = open();
            terminal.answer("Accept it?", "no");
            assert_eq!(terminal.status(), Some(0));
        } else {
            p.tron("gc").ok().says("is given up");
        }
        assert_eq!(
            (footprint(&p), &*p.sh("ls .git/tron/plans").stdout),
            (before, "")
        );
    }
}

#[test]
fn off_the_trunk_the_operator_is_told_first_that_the_plan_will_not_be_committed() {
    let p = stranger();
    p.sh("git switch -qc wip").ok();
    p.script(".PLANNED", &["plan 01"]);
    let start = || p.tron(&format!("start --goal Zebras --yes {AGENT}"));
    start().exits(3).says("run git switch main");
    start().exits(2).says("commit .tron/ on main");
    p.sh("git switch -q main; save").ok();
    start().ok();
    assert_eq!((p.turns("PLANNED"), &*p.done()), (1, "01"));
}

#[test]
fn an_agent_command_that_is_only_in_the_operators_folder_is_explained() {
    let p = stranger();
    p.program("repo/mine.sh", "true");
    p.tron("plan Zebras --yes --agent-cmd ./mine.sh")
        .exits(3)
        .says("by its absolute path");
}

#[test]
fn an_ignore_rule_does_not_cost_the_plan() {
    for rule in ["blocks/", "*.md", ".tron"] {
        let p = stranger();
        p.write(".gitignore", rule);
        p.sh("save").ok();
        p.script(".PLANNED", &["plan 01"]);
        p.start("--goal Zebras --yes").ok();
        assert_eq!((p.turns("PLANNED"), &*p.done()), (1, "01"), "{rule}");
    }
}
