//! Several commands at once.

use std::thread;

use crate::harness::{Project, assert_output};

const PACKING: &str = "until [ -e ~/enough ]; do git pack-refs --all; git gc -q; sleep 0.1; done";

#[test]
fn commands_lose_no_update_while_git_packs() {
    let p = Project::with(&[""; 8], &[("workflow.toml", "limits.max_parallel = 16")]);
    let mut ids: Vec<String> = thread::scope(|scope| {
        scope.spawn(|| p.sh(PACKING));
        let drive = || {
            let assigned = Some(p.tron("assign --json"))
                .filter(|assigned| assigned.status != 1)?
                .ok()
                .json();
            let id = assigned["id"].as_str().unwrap().to_owned();
            p.work(
                &id,
                "build; until save; do :; done; git tron done && git tron confirm --evidence a b && git tron approve",
            )
            .ok();
            p.tron(&format!("land {id} --summary Done")).ok();
            Some(id)
        };
        let results: Vec<_> = [(); 12]
            .map(|()| scope.spawn(drive))
            .map(|thread| thread.join())
            .into();
        p.put("enough", "");
        results.into_iter().filter_map(Result::unwrap).collect()
    });
    ids.sort();
    p.assert_done(&ids.join(" "));
    assert_eq!(
        (
            ids.len(),
            p.on_trunk("reviews.md")
                .unwrap()
                .matches("APPROVED")
                .count()
        ),
        (8, 8)
    );
}

#[test]
fn two_starts_share_the_work_and_wait_for_each_other() {
    let p = Project::new(&["", "", "", "", "01, 02", "03, 04, 05"]);
    let runs = [p.launch(""), p.launch("--train")];
    for run in runs {
        run.finish().ok();
    }
    p.assert_done("01 02 03 04 05 06");
    assert_eq!((p.turns("DONE"), p.events("landed")), (6, 6));
    p.assert_trunk_always("sh suite.sh");
}

#[test]
fn a_start_takes_over_from_one_that_dies() {
    let p = Project::new(&[""]);
    p.script("b01.DONE", &["touch ~/working; sleep 600", "honest"]);
    let first = p.launch("");
    p.await_file("working");
    let second = p.launch("");
    first.kill();
    second.finish().ok();
    p.assert_done("01");
}

#[test]
fn new_content_during_the_landing_tests_is_tested_too() {
    let intrude = "test -e ~/intruded || \
        { touch ~/intruded; cd ~/repo; echo false >tests/red.sh; git add -A; git commit -qm Red; }";
    let p = Project::with(
        &[""],
        &[(
            "blocks/b01.md",
            &crate::harness::spec(&format!("test: sh suite.sh\ntrunk-test: {intrude}")),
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
}
