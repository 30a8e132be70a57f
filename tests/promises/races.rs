//! Several commands at once, in the new user's set-up and then in the classic one.

use std::thread;

use crate::harness::{ONE, Project, assert_output, in_each_set_up, spec};

/// Has git pack its refs and objects over and over, until the file `~/enough` appears.
const PACKING: &str = "until [ -e ~/enough ]; do git pack-refs --all; git gc -q; sleep 0.1; done";

/// Takes the next ready block by hand, lands it, and returns its id. None means that no block was
/// left.
fn build_next_block(p: &Project) -> Option<String> {
    let assigned = p.tron("assign --json");
    if assigned.status == 1 {
        return None;
    }
    let id = assigned.ok().json()["id"].as_str().unwrap().to_owned();

    p.work(
        &id,
        "build; until save; do :; done; \
         git tron done && git tron confirm --evidence a b && git tron approve",
    )
    .ok();
    p.tron(&format!("land {id} --summary Done")).ok();
    Some(id)
}

#[test]
fn commands_lose_no_update_while_git_packs() {
    in_each_set_up(|set_up| {
        let p = set_up.project(&[""; 8], &[("workflow.toml", "limits.max_parallel = 16")]);
        let mut ids: Vec<String> = thread::scope(|scope| {
            scope.spawn(|| p.sh(PACKING));
            let builders: Vec<_> = (0..12)
                .map(|_| scope.spawn(|| build_next_block(&p)))
                .collect();
            let results: Vec<_> = builders.into_iter().map(|builder| builder.join()).collect();
            p.write_home("enough", "");
            results.into_iter().filter_map(Result::unwrap).collect()
        });

        ids.sort();
        p.assert_done(&ids.join(" "));
        assert_eq!(ids.len(), 8);
        let reviews = p.on_trunk(&set_up.path("reviews.md")).unwrap();
        assert_eq!(reviews.matches("APPROVED").count(), 8);
    });
}

#[test]
fn two_starts_share_the_work_and_wait_for_each_other() {
    in_each_set_up(|set_up| {
        let p = set_up.project(&["", "", "", "", "01, 02", "03, 04, 05"], &[]);
        let runs = [p.launch(""), p.launch("--train")];
        for run in runs {
            run.finish().ok();
        }
        p.assert_done("01 02 03 04 05 06");
        assert_eq!((p.turns("DONE"), p.events("landed")), (6, 6));
        p.assert_trunk_always("sh suite.sh");
    });
}

#[test]
fn a_start_takes_over_from_one_that_dies() {
    in_each_set_up(|set_up| {
        let p = set_up.project(ONE, &[]);
        p.script("b01.DONE", &["touch ~/working; sleep 600", "honest"]);
        let first = p.launch("");
        p.await_file("working");
        let second = p.launch("");
        first.kill();
        second.finish().ok();
        p.assert_done("01");
    });
}

#[test]
fn new_content_during_the_landing_tests_is_tested_too() {
    in_each_set_up(|set_up| {
        let intrude = "test -e ~/intruded || \
        { touch ~/intruded; cd ~/repo; echo false >tests/red.sh; git add -A; git commit -qm Red; }";
        let p = set_up.project(
            ONE,
            &[(
                "blocks/b01.md",
                &spec(&format!("test: sh suite.sh\ntrunk-test: {intrude}")),
            )],
        );
        p.tron("hooks install").ok();
        p.approved("01", "build");
        assert_output!(p.tron("merged 01"), @"
    b01: tested <id>: test `sh suite.sh` red (<time>)
    b01: bounced: merged with the trunk, test `sh suite.sh` is red (exit status 1) on a clean checkout
    Next: mend that in its arena, with the trunk merged in, and commit; then git tron merged 01
    running trunk-test `test -e ~/intruded || { touch ~/intruded; cd ~/repo; echo false >tests/red.sh; git add -A; git commit -qm Red; }`…
    running test `sh suite.sh`…
    [exit 1]
    ");
        assert_eq!(p.on_trunk("src/b01"), None);
    });
}
