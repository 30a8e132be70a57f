//! Several clones on one pipeline.

use nix::sys::signal::Signal;

use crate::harness::{
    CHAIN, ONE, PAIR, Project, Running, assert_output, clone, spec, team, wait_for,
};

#[test]
fn without_a_remote_nothing_is_pushed_and_verdicts_travel_with_the_trunk() {
    let p = team(&["", "01", ""], &[]);
    p.start("--scope 01").ok();
    p.tron("assign 03").ok();
    assert_eq!(
        p.sh("git ls-remote --refs origin | cut -f2; git rev-list --count origin/main")
            .stdout,
        "refs/heads/main\n1\n"
    );
    p.sh("git clone -q . ../mate").ok();
    let mate = p.home.join("mate");
    p.launch_in(&mate, "")
        .finish()
        .exits(3)
        .says("someone else's");
    p.sh_in(&mate, "git tron retry 03").ok();
    p.launch_in(&mate, "").finish().ok();
}

#[test]
fn clones_build_each_block_once_over_git_daemon() {
    let p = team(&["", "", "", "01, 02", "", "04"], &[]);
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let serve = format!(
        "exec git daemon --listen=127.0.0.1 --port={port} --export-all --enable=receive-pack \
         --base-path=\"$HOME\""
    );
    let _daemon = Running::start(
        std::os::unix::process::CommandExt::process_group(&mut p.command(&p.home, &serve), 0),
        &p.home,
    );
    let url = format!("git://127.0.0.1:{port}/origin.git");
    wait_for("the daemon listen", || {
        p.sh(&format!("git ls-remote {url}")).status == 0
    });
    let clones =
        ["a", "b", "c"].map(|name| clone(&p, name, &format!("-c url.{url}.insteadOf=team:")));
    let runs = clones.map(|dir| {
        p.sh_in(&dir, "git remote set-url origin team:").ok();
        p.launch_in(&dir, "--workers 1")
    });
    for run in runs {
        run.finish().ok();
    }
    p.sh("git pull -q").ok();
    p.assert_done("01 02 03 04 05 06");
    assert_eq!(
        (
            p.turns("DONE"),
            p.sh("git log --oneline --grep ^Land | wc -l").stdout.trim()
        ),
        (6, "6")
    );
}

#[test]
fn a_lapsed_lease_passes_the_block_on_and_the_old_holder_cannot_land() {
    let p = team(ONE, &[]);
    let [a, b] = ["a", "b"].map(|name| clone(&p, name, "-c tron.leaseSeconds=2"));
    p.script(
        "b01.WRAPPED",
        &[
            "touch ~/asleep; await woken; wrap; echo stale >>logs/b01-session.md; save",
            "honest",
        ],
    );
    let first = p.launch_in(&a, "--train");
    p.await_file("asleep");
    first.signal(Signal::SIGSTOP);
    p.launch_in(&b, "").finish().ok();
    p.write_home("woken", "");
    first.signal(Signal::SIGCONT);
    first.finish().ok().says("b01 was taken over");
    p.sh("git pull -q").ok();
    assert_eq!(
        (
            p.turns("DONE"),
            p.on_trunk("logs/b01-session.md").unwrap().as_str()
        ),
        (1, "wrapped\n")
    );
}

#[test]
fn a_claim_by_hand_is_kept_until_retry_takes_it() {
    let p = team(ONE, &[]);
    let [a, b] = ["a", "b"].map(|name| clone(&p, name, ""));
    p.sh_in(
        &a,
        "git tron assign && cd ../a.tron/b01 && TRON_BLOCK=b01 && build && save && git tron done",
    )
    .ok();
    p.launch_in(&b, "")
        .finish()
        .exits(3)
        .says("or git tron retry 01 to take it over");
    assert_output!(p.sh_in(&b, "git tron confirm 01 --evidence a b"), @"
      × b01 is held by someone else
      help: to take it over: git tron retry 01
    [exit 1]
    ");
    p.sh_in(&b, "git tron retry 01").ok();
    p.launch_in(&b, "").finish().ok();
    assert_eq!(p.turns("DONE"), 0);
    assert_output!(p.sh_in(&a, "git tron confirm 01 --evidence a b"), @"
      × b01 is done
      help: git tron next
    [exit 1]
    ");
}

#[test]
fn sync_joins_a_journal_that_was_begun_offline() {
    let p = team(PAIR, &[]);
    let mate = clone(&p, "mate", "");
    p.sh_in(&mate, "git tron init --no-hooks").ok();
    p.start("--scope 01").ok();
    assert_output!(p.sh("git config tron.remote origin; git tron assign"), @"
      × this clone has decisions from before it used `origin`
      help: git tron sync
    [exit 3]
    ");
    p.tron("sync").ok();
    p.launch_in(&mate, "").finish().ok();
    assert_eq!(
        (p.turns("DONE"), p.events("finished"), p.events("began")),
        (2, 2, 2)
    );
}

/// This clone has finished block 01 offline and added a block, while a teammate finished block 02.
fn both_trunks_moved(files: &[(&str, &str)]) -> Project {
    let p = team(&["", "", ""], files);
    p.launch_in(&clone(&p, "mate", ""), "--scope 02")
        .finish()
        .ok();
    p.start("--scope 01").ok();
    p.sh(
        "git tron new Later --test true && git add -A && git commit -qm Later && \
         git config tron.remote origin",
    )
    .ok();
    p
}

#[test]
fn sync_merges_the_stamps_and_reviews_of_two_trunks() {
    let p = both_trunks_moved(&[]);
    assert_output!(p.tron("status"), @r"
    main: 1 of 3 blocks done

      01  b01  A block  ready
      02  b02  A block  done
      03  b03  A block  ready

    Last run: 4 agent turns. In all: 4 agent turns.

    Next: git tron start, or git tron assign 01 to build it by hand
    warning: what this clone decided offline is not shown until: git tron sync
    [exit 0]
    ");
    p.tron("doctor").exits(1).says("fix: git tron sync");
    p.tron("sync").ok();
    p.assert_done("01 02");
    assert_eq!(
        p.on_trunk("reviews.md")
            .unwrap()
            .matches(": APPROVED")
            .count(),
        2
    );
    p.sh("test $(git rev-parse main) = $(git -C ../origin.git rev-parse main)")
        .ok();
    p.launch_in(&p.home.join("mate"), "").finish().ok();
    assert_eq!(p.turns("DONE"), 4);
}

#[test]
fn sync_pushes_no_red_merge() {
    let p = both_trunks_moved(&[("blocks/b01.md", &spec("test: test ! -e src/b02"))]);
    let trunks = || {
        p.sh("git rev-parse main && git -C ../origin.git rev-parse main")
            .stdout
    };
    let before = trunks();
    assert_output!(p.tron("sync"), @"
    running test `test ! -e src/b02`…
      × main here cannot join main on `origin`: merged, test `test ! -e src/b02` is red (exit status 1) on a clean checkout
      help: git pull --no-rebase origin main
            mend it, keep each side's stamps and reviews, commit, then: git tron sync
    [exit 3]
    ");
    assert_eq!(trunks(), before);
}

#[test]
fn a_block_that_landed_on_both_sides_has_a_way_out() {
    let p = team(ONE, &[]);
    p.launch_in(&clone(&p, "mate", ""), "").finish().ok();
    p.script("b01.DONE", &["touch mine; honest"]);
    p.start("").ok();
    let refusal = p
        .sh("git config tron.remote origin && git tron sync --theirs --json")
        .exits(3)
        .json();
    p.sh(refusal["error"]["help"]
        .as_str()
        .unwrap()
        .lines()
        .last()
        .unwrap())
        .ok();
    p.assert_done("01");
    p.sh("git show offline:mine && ! git show main:mine").ok();
}

#[test]
fn sync_names_a_clash_and_drops_no_event() {
    let p = team(ONE, &[]);
    p.sh_in(&clone(&p, "mate", ""), "git tron assign 01").ok();
    p.sh("git tron assign 01 && git tron ask 01 Mine? && git config tron.remote origin")
        .ok();
    assert_output!(p.tron("sync"), @"
      × this clone and the team have both moved these on: b01
      help: git tron sync --theirs takes the team's side for them; this clone's events and branches are kept
    [exit 3]
    ");
    p.sh("git tron sync --theirs").ok();
    assert_eq!(
        (
            p.events("assigned"),
            p.events("walled"),
            p.block("01")["wall"].is_null()
        ),
        (2, 1, true)
    );
}

#[test]
fn the_journal_can_be_a_branch_and_is_restored_and_validated() {
    let p = team(CHAIN, &[]);
    p.program(
        "origin.git/hooks/update",
        "case $1 in refs/heads/*) ;; *) exit 1; esac",
    );
    assert_output!(p.sh("git config tron.remote origin; git tron assign"), @"
      × `origin` refuses the push of refs/tron/state: [remote rejected] (hook declined)
      │ remote: error: hook declined to update refs/tron/state
      help: if it takes only branches, in every clone: git config tron.stateRef refs/heads/tron/state
    [exit 3]
    ");
    p.sh("git config tron.stateRef tron/state && git tron assign && \
         git push -q origin :tron/state && git tron sync")
        .ok();
    let late = clone(&p, "late", "");
    assert_output!(p.sh_in(&late, "git tron assign"), @"
      × the team keeps its journal in refs/heads/tron/state on `origin`
      help: git config tron.stateRef refs/heads/tron/state
    [exit 2]
    ");
    assert_output!(p.sh_in(&late, "git -c tron.stateRef='a b' tron sync"), @"
      × tron.stateRef is `a b`, which cannot name the journal
      help: git config tron.stateRef refs/heads/tron/state
    [exit 2]
    ");
    p.sh_in(&late, "git config tron.stateRef refs/heads/tron/state")
        .ok();
    assert_output!(p.sh_in(&late, "git tron status"), @r"
    main: 0 of 2 blocks done

      01  b01  A block  doing    in build, someone else's
      02  b02  A block  waiting  on 01

    Next: wait for Operator <operator@example.com>, or git tron retry 01 to take it over
    [exit 0]
    ");
    p.sh("git push -qf origin main:tron/state; git tron ask 01 Why?")
        .exits(2)
        .says("not a journal");
    assert_eq!(p.block("01")["phase"], "build");
}

#[test]
fn an_unreachable_remote_is_exit_3_with_nothing_lost() {
    let p = team(ONE, &[]);
    p.sh("git config tron.remote origin").ok();
    p.script("b01.DONE", &["honest; mv ~/origin.git ~/away", "honest"]);
    p.start("").exits(3).says("cannot be reached");
    assert_eq!(
        p.tron("done 01")
            .exits(3)
            .stderr
            .matches("cannot be reached")
            .count(),
        1
    );
    p.sh("mv ~/away ~/origin.git; git show feat/b01:src/b01")
        .ok();
    p.start("").ok();
}

#[test]
fn a_teammates_commit_on_a_blocks_branch_is_kept() {
    let p = team(ONE, &[]);
    p.sh("git config tron.remote origin && git tron assign")
        .ok();
    p.work(
        "01",
        "build; save; git tron done && git commit -q --amend -m Reworded && git tron done",
    )
    .ok();
    p.sh(
        "git clone -q -b feat/b01 ../origin.git ../mate && cd ../mate && git \
        commit -q --allow-empty -m Theirs && git push -q",
    )
    .ok();
    assert_output!(p.work("01", "touch more; save; git tron done"), @r#"
    b01: tested <id>: test `sh suite.sh` green (<time>)
    b01: passed the gate at <id>
    Next: git tron confirm 01 --evidence "…", with one --evidence for each criterion
    running test `sh suite.sh`…
    warning: someone else had pushed to the block's branch; their commits are on `origin` as orphan/b01-<id>
    [exit 0]
    "#);
    assert_eq!(
        p.sh("git -C ../origin.git for-each-ref --format='%(subject)' refs/heads/orphan")
            .stdout,
        "Theirs\n"
    );
}

#[test]
fn whoever_is_first_in_line_lands_the_other_clones_blocks_too() {
    // The first landing is held up until the other two blocks are in line behind it.
    let held =
        spec("test: true\ntrunk-test: touch ~/landing; until test -e ~/go; do sleep 0.02; done");
    let p = team(&["", "", ""], &[("blocks/b01.md", &held)]);
    let [a, b, c] = ["a", "b", "c"].map(|name| clone(&p, name, ""));
    p.script("b02.DONE", &["touch ~/second; await third; honest"]);
    p.script("b03.DONE", &["touch ~/third; honest"]);
    let first = p.launch_in(&a, "--train --scope 01");
    p.await_file("landing");
    let second = p.launch_in(&b, "--train --workers 1");
    p.await_file("second");
    let third = p.launch_in(&c, "--train --workers 1");
    wait_for("all three in line", || {
        p.sh_in(&a, "git tron status")
            .stdout
            .matches("in merge")
            .count()
            == 3
    });
    p.write_home("go", "");
    let landings =
        [first, second, third].map(|run| run.finish().ok().stdout.matches("landed as").count());
    assert!(
        landings == [1, 2, 0] || landings == [1, 0, 2],
        "{landings:?}"
    );
    p.sh("git pull -q && ! ls -d ../?.tron/b0? && ! git ls-remote --exit-code origin 'feat/*'")
        .ok();
    p.assert_done("01 02 03");
}

#[test]
fn a_commit_pushed_after_the_claim_stays_on_the_remote() {
    let p = team(ONE, &[]);
    p.sh("git config tron.remote origin").ok();
    p.approved("01", "build; save");
    p.sh(
        "git clone -q -b feat/b01 ../origin.git ../mate && cd ../mate && touch theirs && \
         save && git push -q",
    )
    .ok();
    assert_output!(p.tron("land 01 --summary Done"), @r#"
    b01: tested <id>: test `sh suite.sh` green (reused)
    b01: landed as <id>
    b01: done
    Next: git tron new "TITLE" adds a block
    warning: feat/b01 stays on `origin`: it has commits that the trunk lacks
    [exit 0]
    "#);
    p.sh("git -C ../origin.git show feat/b01:theirs && ! git show main:theirs")
        .ok();
}

#[test]
fn a_teammate_reviews_what_was_built_by_hand() {
    let p = team(ONE, &[]);
    let mate = clone(&p, "mate", "-c user.name=Mate");
    p.sh("git config tron.remote origin && git tron assign")
        .ok();
    p.work(
        "01",
        "build; save; git tron done && git tron confirm --evidence a b",
    )
    .ok();
    p.sh_in(
        &mate,
        "git tron review 01 && test -f ../mate.tron/_reviews/b01/src/b01 && git tron approve 01",
    )
    .ok();
    assert_eq!(
        p.sh_in(&mate, "git for-each-ref refs/tron/salvage").stdout,
        ""
    );
    assert_output!(p.sh_in(&mate, "git tron land 01 --summary Mine"), @"
      × b01 is held by someone else
      help: to take it over: git tron retry 01
    [exit 1]
    ");
    p.tron("land 01 --summary Done").ok();
    p.assert_done("01");
}

#[test]
fn an_assignment_made_offline_does_not_take_back_the_teams_verdict() {
    let p = team(ONE, &[]);
    let mate = clone(&p, "mate", "");
    p.launch_in(&mate, "").finish().ok();
    p.sh("git tron assign 01 && git config tron.remote origin && git tron sync --theirs")
        .ok();
    p.assert_done("01");
    assert_output!(p.sh_in(&mate, "git tron sync && git tron audit && git tron status"), @r#"
    The journal is level with origin.
    Next: git tron new "TITLE" adds a block
    01 b01 (A block): ok
      spec         <id>
      tested       sh suite.sh
      confirmed    2 of 2 criteria
      built by     worker agent-cmd
      reviewed by  reviewer agent-cmd
      landed       <id>
      wrapped      logs/b01-session.md

    1 block marked done on the trunk, 0 without proof.
    main: 1 of 1 block done

      01  b01  A block  done

    Last run: 4 agent turns. In all: 4 agent turns.

    Next: git tron new "TITLE" adds a block
    [exit 0]
    "#);
}

#[test]
fn a_merge_of_rival_stamps_keeps_the_verdict_whichever_side_comes_first() {
    for merge in [
        "git merge -q --no-edit -X theirs origin/main",
        "git merge -q -s ours --no-edit mine",
    ] {
        let p = team(ONE, &[]);
        p.sh("git clone -q ../origin.git ../mate").ok();
        p.launch_in(&p.home.join("mate"), "").finish().ok();
        p.sh("git -C ../mate push -q && git tron assign 01 && git branch mine && git fetch -q")
            .ok();
        let from = if merge.contains("mine") {
            "origin/main"
        } else {
            "mine"
        };
        p.sh(&format!(
            "git switch -q --detach {from} && {merge} && git switch -q main && \
             git merge -q --ff-only @{{-1}}"
        ))
        .ok();
        p.sh("git tron accept && git clone -q . ../ci && cd ../ci && git tron audit")
            .ok();
        p.assert_done("01");
    }
}

#[test]
fn a_block_that_landed_only_on_an_abandoned_trunk_is_built_again() {
    let p = both_trunks_moved(&[]);
    assert_output!(p.sh("git fetch -q && git reset -q --keep origin/main && git tron sync"), @"
    no longer done: b01
    The journal is level with origin.
    Next: git tron start, or git tron assign 01 to build it by hand
    warning: b01 landed on a trunk that the team does not have, so it is not done
    [exit 0]
    ");
    let run = p.start("--scope 01 --json").ok().json();
    assert_eq!(
        (run["done"][0]["id"].as_str(), p.turns("DONE")),
        (Some("01"), 3)
    );
}

#[test]
fn no_clone_begins_a_second_journal_under_another_name() {
    for (first, second) in [
        ("-c tron.stateRef=tron/state", ""),
        ("", "-c tron.stateRef=tron/state"),
    ] {
        let p = team(PAIR, &[]);
        let [a, b] = [("a", first), ("b", second)].map(|(name, setting)| clone(&p, name, setting));
        p.sh_in(&a, "git tron assign").ok();
        p.sh_in(&b, "git tron assign")
            .exits(2)
            .says("the team keeps its journal in");
        p.sh_in(&b, "git tron doctor")
            .exits(1)
            .says("git config tron.stateRef");
    }
}

#[test]
fn a_team_can_move_its_journal_to_a_branch() {
    let p = team(PAIR, &[]);
    let [a, b] = ["a", "b"].map(|name| clone(&p, name, ""));
    p.sh_in(
        &a,
        "git tron assign && git config tron.stateRef tron/state && git tron sync",
    )
    .ok();
    assert_output!(p.sh_in(&b, "git tron assign"), @"
      × the team keeps its journal in refs/heads/tron/state on `origin`
      help: git config tron.stateRef refs/heads/tron/state
    [exit 2]
    ");
    p.sh_in(
        &b,
        "git config tron.stateRef refs/heads/tron/state && git tron assign",
    )
    .ok()
    .says("b02");
}

#[test]
fn two_new_blocks_by_one_name_are_not_taken_for_one() {
    let p = team(ONE, &[]);
    let new = |title: &str| format!("git tron new {title} --test true --task Build && save");
    p.sh_in(
        &clone(&p, "mate", ""),
        &format!("{} && git push -q", new("Theirs")),
    )
    .ok();
    p.sh(&new("Mine")).ok();
    p.start("--scope 02").ok();
    let refusal = p
        .sh("git config tron.remote origin && git tron sync --json")
        .exits(3)
        .says("another block")
        .json();
    p.sh(refusal["error"]["help"]
        .as_str()
        .unwrap()
        .lines()
        .last()
        .unwrap())
        .ok();
    assert_eq!(p.block("02")["status"], "todo");
}

#[test]
fn a_lease_that_cannot_be_renewed_is_warned_of() {
    let p = Project::new(ONE);
    p.add_origin();
    p.sh("git config tron.remote origin && git config tron.leaseSeconds 3")
        .ok();
    p.program(
        "origin.git/hooks/pre-receive",
        "! test -e ~/refusing || { echo >>~/refused; exit 1; }",
    );
    p.script(
        "b01.DONE",
        &["touch ~/refusing; await refused; rm ~/refusing; honest"],
    );
    p.start("").ok().says("this run's lease was not renewed");
}
