//! Merges and other moves of the trunk that are made with plain git.

use crate::harness::{CHAIN, ONE, PAIR, Project, assert_output, spec};

const MERGE: &str = "git merge -q --no-ff --no-edit feat/b01";

#[test]
fn every_kind_of_merge_finishes_an_approved_block_with_or_without_hooks() {
    let merges = [
        MERGE,
        "(cd ../repo.tron/b01 && git rebase -q main) && git merge -q --ff-only feat/b01",
        "touch other && save && (cd ../repo.tron/b01 && git merge -q --no-edit main) && \
         git tron accept && git merge -q feat/b01",
        "git merge -q --squash feat/b01 && git commit -qm Squashed",
        "git cherry-pick main..feat/b01",
        "git push -q origin main feat/b01 && git clone -q ../origin.git ../forge && \
         (cd ../forge && git merge -q --squash origin/feat/b01 && git commit -qm Squashed && \
         git push -q) && git pull -q",
    ];
    for (merge, hooked) in merges
        .into_iter()
        .flat_map(|merge| [(merge, true), (merge, false)])
    {
        let p = Project::new(CHAIN);
        p.add_origin();
        p.tron(if hooked { "hooks install" } else { "next" }).ok();
        p.approved("01", "build; save; wrap");
        let merged = p.sh(merge).ok();
        if hooked {
            merged.says("Now ready: 02 b02");
        } else {
            p.tron("assign 02").ok();
        }
        p.assert_done("01");
        assert!(!p.arena("01").exists(), "{merge}");
    }
}

#[test]
fn a_merge_whose_conflict_was_resolved_is_still_the_approved_one() {
    for how in ["--no-ff", "--squash"] {
        let p = Project::with(ONE, &[("index", "old\n")]);
        p.tron("hooks install").ok();
        p.approved("01", "build; wrap; echo theirs >index");
        p.sh(&format!(
            "echo ours >index; git commit -qam Ours; git merge {how} feat/b01; echo both >index; \
             git commit -qam Merged"
        ))
        .ok();
        p.assert_done("01");
    }
}

#[test]
fn with_no_log_it_goes_to_wrap() {
    let p = Project::new(ONE);
    p.approved("01", "build");
    p.sh(&format!("{MERGE} && git tron wrapped 01 --summary Done"))
        .ok();
    p.assert_done("01");
}

#[test]
fn what_was_not_approved_is_a_wall_and_can_still_be_reviewed() {
    let p = Project::new(ONE);
    p.tron("hooks install").ok();
    p.approved("01", "build; wrap");
    p.work("01", "touch src/late; save").ok();
    p.sh(MERGE).says("had not been approved");
    p.assert_done("");
    p.work(
        "01",
        "git tron retry && git tron done && git tron confirm --evidence a b && git tron review",
    )
    .ok()
    .says("src/late");
    p.sh("git tron approve 01 && git tron land 01").ok();
    p.assert_done("01");
}

#[test]
fn a_branch_made_with_plain_git_is_noticed_and_an_idle_one_is_not() {
    let p = Project::new(PAIR);
    p.sh(
        "git tron hooks install && git tron assign 02 && git switch -qc feat/b01 && \
         TRON_BLOCK=b01 && build && save",
    )
    .ok();
    p.sh(&format!("git switch -q main && {MERGE}"))
        .says("had not been approved");
    p.sh(
        "git -c core.hooksPath=/dev/null commit -q --allow-empty -m A; touch a; git add a; \
         git commit -qm B",
    )
    .ok();
    p.work("02", "git merge -q main; git tron accept").ok();
    assert!(p.block("02")["wall"].is_null());
}

/// A project that is halted, because block 01 was merged by hand and its trunk-test is red.
fn halted() -> Project {
    let p = Project::with(
        &["", "", ""],
        &[(
            "blocks/b01.md",
            &spec("test: sh suite.sh\ntrunk-test: test -f src/b02"),
        )],
    );
    p.add_origin();
    p.tron("hooks install").ok();
    p.approved("01", "build; wrap");
    p.sh(MERGE).says("the pipeline is halted");
    p
}

#[test]
fn a_halt_runs_only_what_is_named_and_lifts_when_the_trunk_is_mended() {
    let p = halted();
    p.start("").exits(3).says("halted");
    p.tron("assign").exits(3);
    p.tron("drop 01").exits(3);
    p.sh("git push origin main").exits(1).says("halted");
    assert_eq!(p.turns(""), 0);
    p.start("--scope 02").ok();
    p.assert_done("01 02");
}

#[test]
fn the_other_ways_out_of_a_halt() {
    let correct =
        "sed /trunk-test/d blocks/b01.md >new && mv new blocks/b01.md && git commit -qam Correct";
    for (way_out, phase) in [
        (correct, None),
        ("git reset -q --hard ORIG_HEAD", Some("merge")),
        ("git tron accept --reason Known", Some("build")),
    ] {
        let p = halted();
        p.sh(way_out).ok();
        p.tron("assign").ok();
        assert_eq!(p.block("01")["phase"].as_str(), phase, "{way_out}");
    }
}

#[test]
fn the_operators_commit_needs_a_hook_or_an_accept() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.work("01", "build; save").ok();
    assert_output!(p.sh("git commit -q --allow-empty -m Mine; git tron done 01"), @"
      × main moved from <id> to <id> while blocks were in flight, and not by the engine
      help: look at it: git log <id>..main; if it is yours: git tron accept; if not, put main back to <id>
    [exit 3]
    ");
    p.sh("git tron accept && git tron hooks install && \
         git commit -q --allow-empty -m More && git tron done 01")
        .ok();
    p.sh("git commit -q --amend --allow-empty -m Reworded && git tron confirm 01 --evidence a b")
        .ok();
}

#[test]
fn a_block_whose_landing_has_left_the_trunk_is_not_done() {
    let landing = "$(git log --format=%H --grep '^Land b01')";
    for undo in [
        format!("git revert --no-edit -m1 {landing}"),
        format!("git revert --no-edit --reference -m1 {landing}"),
        format!(
            "git reset -q --hard {landing}^ && git checkout ORIG_HEAD pipeline.md && \
             git commit -qm Keep"
        ),
    ] {
        let p = Project::new(CHAIN);
        p.start("--scope 01").ok();
        p.sh(&undo).ok();
        p.tron("assign 02").exits(1);
        p.tron("audit").exits(1);
        p.tron("retry 01").ok();
        p.start("").ok();
    }
}

/// A teammate pushes a commit that writes `file`.
fn push_theirs(p: &Project, file: &str) {
    p.sh(&format!(
        "git clone -q ../origin.git ../mate && cd ../mate && mkdir -p src && echo theirs >{file}"
    ))
    .ok();
    p.sh("cd ../mate && git add -A && git commit -qm Theirs && git push -q")
        .ok();
}

#[test]
fn verdicts_and_blocks_in_flight_survive_a_rebasing_pull() {
    let p = Project::new(&["", "01", ""]);
    p.add_origin();
    p.tron("hooks install").ok();
    p.start("--scope 01").ok();
    p.approved("03", "build");
    push_theirs(&p, "theirs");
    p.sh("git pull -q --rebase && git tron land 03 --summary Done")
        .ok();
    p.start("").ok();
    p.assert_done("01 02 03");
    assert_eq!(
        p.sh("git log --oneline --grep '^Start b03' | wc -l")
            .stdout
            .trim(),
        "1"
    );
}

#[test]
fn work_that_a_rebase_skips_is_not_done() {
    let p = Project::new(CHAIN);
    p.add_origin();
    p.start("--scope 01").ok();
    push_theirs(&p, "src/b01");
    p.sh("git pull -q --rebase || git rebase --skip").ok();
    assert_output!(p.tron("audit"), @r#"
    01 b01 (A block): FAILS
      spec         <id>
      tested       sh suite.sh
      confirmed    2 of 2 criteria
      built by     worker agent-cmd
      reviewed by  reviewer agent-cmd
      landed       <id>
      wrapped      logs/b01-session.md
      missing      its work, which a rewrite of the trunk has lost

    1 block marked done on the trunk, 1 without proof.
    Next: git tron retry 01 to build it, or git tron adopt 01 --reason "…"
    [exit 1]
    "#);
    assert_output!(p.tron("assign 02"), @"
    no longer done: b01
      × b02 waits on 01
      help: git tron next
    [exit 1]
    ");
}

#[test]
fn a_merge_that_deletes_the_blocks_file_is_a_halt() {
    let p = Project::new(ONE);
    p.sh("git tron hooks install && git tron assign").ok();
    p.work("01", "build; rm blocks/b01.md; save").ok();
    p.sh("git merge -q --no-edit feat/b01")
        .says("it cannot be tested");
    assert!(p.tron("status --json").json()["halted"].is_string());
}

#[test]
fn an_agents_merge_is_not_taken_for_a_persons() {
    let p = Project::new(ONE);
    p.tron("hooks install").ok();
    p.approved("01", "build; wrap");
    assert_output!(p.sh("TRON_ROLE=worker git merge -q --no-edit feat/b01; git tron assign"), @"
      × main moved from <id> to <id> while blocks were in flight, and not by the engine
      help: look at it: git log <id>..main; if it is yours: git tron accept; if not, put main back to <id>
    [exit 3]
    ");

    let p = Project::with(ONE, &[("workflow.toml", "landing.auto_merge = false")]);
    p.script(
        "b01.MERGED",
        &["git -C ~/repo merge -q --no-edit feat/b01", "honest"],
    );
    for _ in 0..2 {
        p.start("").exits(3).says("git tron accept");
    }
    p.tron("accept").ok();
    p.start("").ok();
}

#[test]
fn what_the_trunk_has_had_and_lost_must_be_built_again() {
    for loss in [
        "git tron merged 01 && git revert --no-edit -m1 HEAD",
        "git merge -q -s ours --no-edit feat/b01",
    ] {
        let p = Project::new(ONE);
        p.tron("hooks install").ok();
        p.approved("01", "build");
        p.sh(loss).ok();
        p.tron("land 01 --summary Done").exits(1);
        p.work(
            "01",
            "test ! -e src/b01 || { touch more; save; }; git tron done",
        )
        .exits(1);
        p.work(
            "01",
            "merge; build; save; git tron done && git tron confirm --evidence a b && \
             git tron approve",
        )
        .ok();
        p.tron("land 01 --summary Done").ok();
        assert!(p.on_trunk("src/b01").is_some());
    }
}

#[test]
fn an_edited_squash_is_noticed_and_an_octopus_is_two_merges() {
    let p = Project::new(&["", "", ""]);
    p.tron("hooks install").ok();
    for id in ["01", "02", "03"] {
        p.approved(id, "build; wrap");
    }
    p.sh("git merge -q --no-edit feat/b01 feat/b02").ok();
    p.assert_done("01 02");
    p.sh("git merge -q --squash feat/b03; echo false >>tests/b03.sh; git commit -qam Edited")
        .says("the pipeline is halted");
}

#[test]
fn amending_the_stamp_keeps_the_verdict_on_the_trunk() {
    let p = Project::new(ONE);
    p.tron("hooks install").ok();
    p.approved("01", "build; wrap");
    p.sh(&format!(
        "{MERGE} && git commit -q --amend -m Nicer && git tron gc && git clone -q . ../ci && \
         cd ../ci && git tron audit"
    ))
    .ok();
}

#[test]
fn a_commit_on_top_of_an_unseen_merge_is_not_accepted_with_it() {
    let p = Project::new(ONE);
    p.approved("01", "build; wrap");
    p.sh(&format!(
        "{MERGE} && echo more >>src/b01 && git commit -qam More && git tron merged 01"
    ))
    .exits(3)
    .says("git tron accept");
}

#[test]
fn a_merge_that_breaks_setup_is_a_halt() {
    let p = Project::with(
        PAIR,
        &[("workflow.toml", "gate.setup = 'test ! -e src/b01'")],
    );
    p.sh("git tron hooks install && git tron assign 01").ok();
    p.work("01", "build; save").ok();
    p.sh(MERGE).says("the pipeline is halted");
    p.tron("accept --reason Known").ok();
}

#[test]
fn a_finished_block_that_is_reset_away_keeps_its_work() {
    let undone = || {
        let p = Project::new(ONE);
        p.tron("hooks install").ok();
        p.approved("01", "build; wrap");
        p.sh("git merge -q --no-edit feat/b01 && git reset -q --hard ORIG_HEAD")
            .ok();
        p.tron("status").ok().says("taken off the trunk");
        p
    };
    let p = undone();
    p.script("b01.DONE", &[":"]);
    p.start("").exits(3);
    p.tron("retry 01").ok();
    p.start("").ok();
    p.assert_done("01");
    undone()
        .sh("git tron drop 01 && git show orphan/b01-1:src/b01")
        .ok();
}

#[test]
fn a_stamp_that_is_reset_away_alone_is_made_again() {
    let p = Project::new(ONE);
    p.start("").ok();
    p.sh("git reset -q --hard HEAD~ && git tron sync").ok();
    p.assert_done("01");
}

#[test]
fn a_change_after_the_review_cannot_hide_below_the_log_in_a_fast_forward() {
    let p = Project::new(ONE);
    p.approved("01", "build");
    p.work(
        "01",
        "git rebase -q main && touch src/late && save && wrap && save",
    )
    .ok();
    let merged = p.sh("git merge -q --ff-only feat/b01 && git tron sync && git tron show 01");
    assert_output!(merged, @r#"
    b01: merged outside the engine, as <id>
    b01: tested <id>: test `sh suite.sh` green (<time>)
    b01: landed as <id>
    b01: sent back: it is on the trunk and green, but what was merged had not been approved
    b01: wall: merged without approval: it is on the trunk and green, but what was merged had not been approved
    This clone has no tron.remote, so nothing was pushed.
    Next: git tron retry 01 to take it through the gate, or git tron adopt 01 --reason "…"
    01  b01  A block  wall  in build, merged without approval: it is on the trunk and green, but what was merged had not been approved

      arena     $HOME/repo.tron/b01
      branch    feat/b01
      test      sh suite.sh
      criteria  1. Add its file.
                2. The suite stays green.

    Wall: merged without approval: it is on the trunk and green, but what was merged had not been approved

    <date>  assigned to Operator <operator@example.com>
    <date>  now in build
    <date>  tested <id>: test `sh suite.sh` green (<time>)
    <date>  passed the gate at <id>
    <date>  confirmed:
                           a
                           b
    <date>  now in review
    <date>  approved by Operator <operator@example.com>
    <date>  now in merge
    <date>  merged outside the engine, as <id>
    <date>  tested <id>: test `sh suite.sh` green (<time>)
    <date>  landed as <id>
    <date>  sent back: it is on the trunk and green, but what was merged had not been approved
    <date>  now in build
    <date>  wall: merged without approval: it is on the trunk and green, but what was merged had not been approved

    Next: git tron retry 01 to take it through the gate, or git tron adopt 01 --reason "…"
    running test `sh suite.sh`…
    [exit 0]
    "#);
}
