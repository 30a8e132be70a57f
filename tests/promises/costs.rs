//! Disk, time and journal stay bounded as the backlog grows.

use crate::harness::{ONE, Project, assert_output, spec};

/// Shell that notes how many arenas there are now.
const COUNT_ARENAS: &str = "ls -d ~/repo.tron/b* | wc -l >>~/arenas";

/// The highest count that `COUNT_ARENAS` noted.
fn most_arenas(p: &Project) -> usize {
    p.read_home("arenas")
        .lines()
        .map(|count| count.trim().parse().unwrap())
        .max()
        .unwrap()
}

#[test]
fn blocks_that_wait_to_land_do_not_pile_up() {
    let p = Project::new(&[""; 14]);
    for id in 1..=14 {
        p.script(
            &format!("b{id:02}.WRAPPED"),
            &[&format!("sleep 0.5; {COUNT_ARENAS}; honest")],
        );
    }
    p.start("--workers 2").ok();
    // Three for each worker, and one that may still be on its way out.
    assert!(most_arenas(&p) <= 7, "{}", p.read_home("arenas"));
}

#[test]
fn nor_do_blocks_at_walls_and_they_lose_nothing() {
    let p = Project::new(&[""; 8]);
    let ask = format!(
        "honest; {COUNT_ARENAS}; test $TRON_BLOCK != b05 || touch draft; \
         reply='>>QUESTION text=which?'"
    );
    for id in 1..=8 {
        p.script(&format!("b{id:02}.DONE"), &[&ask, "save"]);
    }
    p.start("--workers 1").exits(3);
    assert_eq!(most_arenas(&p), 4);
    p.sh("for id in 1 2 3 4 5 6 7 8; do git tron answer 0$id this; done")
        .ok();
    p.start("").ok();
    assert!(p.on_trunk("draft").is_some() && p.on_trunk("src/b07").is_some());
}

#[test]
fn bulky_ignored_output_is_kept_on_disk_until_gc_is_told_to_delete_it() {
    let p = Project::with(ONE, &[(".gitignore", "dist\n.env")]);
    p.script(
        "b01.DONE",
        &["mkdir dist; head -c 2000000 /dev/zero >dist/app; echo key >.env; honest"],
    );
    p.start("").ok().says("until git tron gc");
    p.tron("gc").ok().says(".kept/.ignored/b01");
    let look = "git ls-tree -r --name-only refs/tron/salvage/b01/1 -- .env dist; \
         find ../repo.tron -name app | wc -l | tr -d ' '";
    assert_output!(p.sh(&format!("{look}; git tron gc --kept >/dev/null; ls -d ../repo*")), @"
    .env
    1
    ../repo
    [exit 0]
    ");
}

#[test]
fn many_distinct_tests_run_side_by_side_and_are_recorded_as_one_line() {
    let p = Project::new(&[""; 10]);
    for id in 1..=9 {
        p.write(
            &format!("blocks/b{id:02}.md"),
            spec(&format!("test: sh slow.sh {id}")),
        );
    }
    p.write(
        "slow.sh",
        "touch ~/in.$1; sleep 0.5; ls ~/in.* | wc -l >>~/arenas; rm ~/in.$1",
    );
    p.sh(
        "git add -A && git commit -qm Tests && for id in 1 2 3 4 5 6 7 8 9; \
         do git tron adopt 0$id --reason old; done",
    )
    .ok();
    p.start("")
        .ok()
        .says("9 tests of landed blocks green")
        .says("set gate.verify");
    assert!(most_arenas(&p) > 1, "no two overlapped");
    p.tron("lint").ok().says("set gate.verify");
}

#[test]
fn tests_that_cannot_run_side_by_side_cost_no_block_an_attempt() {
    let p = Project::new(&[""; 7]);
    for id in 1..=6 {
        p.write(
            &format!("blocks/b{id:02}.md"),
            spec(&format!(
                "test: mkdir ~/port && sleep 0.3 && rmdir ~/port # {id}"
            )),
        );
    }
    p.sh(
        "git add -A && git commit -qm Tests && for id in 1 2 3 4 5 6; \
         do git tron adopt 0$id --reason old; done",
    )
    .ok();
    p.start("").ok().says("6 tests of landed blocks green");
    assert_eq!(p.events("bounced"), 0);
}
