//! The project's own pre-push hook, and other refusals of a team's pushes.

use crate::harness::{ONE, Project, team};

/// A team's project that had the script `hook` as its pre-push hook before ours was installed.
fn with_hook(hook: &str) -> Project {
    let p = team(ONE, &[]);
    p.program("repo/.git/hooks/pre-push", hook);
    p.sh("git config tron.remote origin && git tron hooks install && touch operators-own")
        .ok();
    p
}

#[test]
fn it_runs_once_for_each_push_of_code_on_a_checkout_of_that() {
    let p = with_hook("test -f src/b01 && test ! -e operators-own && cut -d' ' -f3 >>~/pushes");
    p.start("").ok();
    assert_eq!(
        p.read_home("pushes"),
        "refs/heads/feat/b01\nrefs/heads/main\n"
    );
}

#[test]
fn its_refusal_is_named_as_its_own_and_the_worker_can_mend_it() {
    let p = with_hook("test ! -e untidy || { echo 'remove untidy' >&2; exit 1; }");
    p.script("b01.DONE", &["touch untidy; honest", "rm untidy; save"]);
    p.start("")
        .exits(3)
        .says("the project's own pre-push hook refuses")
        .says("remove untidy");
    p.sh("git ls-remote --exit-code origin feat/b01").exits(2);
    p.tron("answer 01 'remove it'").ok();
    p.start("").ok();
}

#[test]
fn a_lock_that_the_remote_never_gives_up_is_no_lost_race() {
    let p = team(ONE, &[]);
    p.sh("git config tron.remote origin && touch ../origin.git/refs/heads/main.lock")
        .ok();
    p.tron("assign")
        .exits(3)
        .says("refuses the push")
        .says("main.lock");
}
