//! Typed commands.

use crate::harness::{CHAIN, ONE, PAIR, Project, assert_output, spec};

#[test]
fn each_step_says_what_to_type_next() {
    let p = Project::new(CHAIN);
    p.tron("assign").ok().says("git tron done 01");
    let walked = p.work(
        "01",
        "build && save && git tron done && git tron confirm --evidence a --evidence b && \
         git tron approve && git tron merged && git tron wrapped --summary 'Added it.' && \
         cd ../../repo && git tron status",
    );
    assert_output!(walked, @r#"
    b01: tested <id>: test `sh suite.sh` green (<time>)
    b01: passed the gate at <id>
    Next: git tron confirm 01 --evidence "…", with one --evidence for each criterion
    b01: gave evidence for every criterion
    Next: git tron review 01, then git tron approve 01 or git tron reject 01 --findings "…"
    b01: approved by Operator <operator@example.com>
    Next: git tron land 01 --summary "…"; or git tron merged 01, to wrap up afterwards
    b01: tested <id>: test `sh suite.sh` green (reused)
    b01: landed as <id>
    Next: commit logs/b01-session.md, then git tron wrapped 01; or git tron wrapped 01 --summary "…"
    b01: done
    Next: cd $HOME/repo && git tron start, or git tron assign 02 to build it by hand
    main: 1 of 2 blocks done

      01  b01  A block  done
      02  b02  A block  ready

    Next: git tron start, or git tron assign 02 to build it by hand
    running test `sh suite.sh`…
    [exit 0]
    "#);
    assert_eq!(
        p.on_trunk("logs/b01-session.md").unwrap(),
        "# b01\n\nAdded it.\n"
    );
    assert!(!p.arena("01").exists());
    assert_output!(p.tron("audit"), @r"
    01 b01 (A block): ok
      spec         <id>
      tested       sh suite.sh
      confirmed    2 of 2 criteria
      built by     Operator <operator@example.com>
      reviewed by  Operator <operator@example.com> (self-review)
      landed       <id>
      wrapped      logs/b01-session.md

    1 block marked done on the trunk, 0 without proof.
    [exit 0]
    ");
}

#[test]
fn status_has_its_contract() {
    let p = Project::new(CHAIN);
    let assigned = p.tron("assign --json").ok().json();
    assert_eq!(
        (&assigned["id"], &assigned["branch"]),
        (&"01".into(), &"feat/b01".into())
    );
    assert!(
        assigned["brief"]
            .as_str()
            .unwrap()
            .contains("Add its file.")
    );
    assert_output!(p.tron("status --json"), @r#"
    {"trunk":"main","opening":{"goals":[],"needs_you":[],"read_first":[],"more":0},"halted":null,"moved":null,"deferred":0,"run":null,"usage":{"turns":0,"tokens":0,"microdollars":0},"last_run":null,"blocks":[{"id":"01","block":"b01","title":"A block","status":"doing","phase":"build","ready":false,"waiting_on":[],"holds_up":[],"branch":"feat/b01","goal_branch":null,"arena":"$HOME/repo.tron/b01","wall":null,"problem":null,"driver":"hand","activity":null,"tests_by":null,"attention":[],"usage":{"turns":0,"tokens":0,"microdollars":0},"usage_by":{}},{"id":"02","block":"b02","title":"A block","status":"todo","phase":null,"ready":false,"waiting_on":["01"],"holds_up":[],"branch":null,"goal_branch":null,"arena":null,"wall":null,"problem":null,"driver":null,"activity":null,"tests_by":null,"attention":[],"usage":{"turns":0,"tokens":0,"microdollars":0},"usage_by":{}}],"follow_ups":[],"unmet_goals":[],"branches":[],"lifecycle":null}
    [exit 0]
    "#);
    assert_eq!(
        p.tron("assign --json").exits(1).json()["error"]["kind"],
        "refused"
    );
    assert!(p.tron("next --json").ok().json()["id"].is_null());
}

#[test]
fn a_refused_command_changes_nothing() {
    let p = Project::new(CHAIN);
    assert_output!(p.tron("assign 02"), @"
      × b02 waits on 01
      help: git tron next
    [exit 1]
    ");
    assert_output!(p.tron("assign 07"), @"
      × the trunk's pipeline.md has no block `07`
      help: git tron status lists the blocks; a new one counts once it is committed
    [exit 2]
    ");
    assert_output!(p.tron("done"), @"
      × which block?
      help: give its id, or run this in its arena; git tron status lists them
    [exit 2]
    ");
    p.sh("git rev-parse -q --verify refs/tron/state").exits(1);
    p.tron("assign 01").ok();
    let refs = p.sh("git for-each-ref").stdout;
    for verb in [
        "assign",
        "approve",
        "review",
        "merged",
        "wrapped",
        "land",
        "confirm --evidence a b --",
    ] {
        p.tron(&format!("{verb} 01"))
            .exits(1)
            .says("git tron done 01");
    }
    assert_output!(p.sh("echo 'I am done' | git tron say 01"), @"
      × the reply is unreadable: no line starts with `>>`
      help: have one line that starts with >>DONE
    [exit 1]
    ");
    assert_output!(p.sh("head -c 2000000 /dev/zero | git tron say 01"), @"
      × the reply is longer than the limit of 1 MiB
      help: keep to the `>>` line and its fields
    [exit 2]
    ");
    assert_eq!(p.sh("git for-each-ref").stdout, refs);
}

#[test]
fn the_failure_after_the_limit_is_a_wall() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    assert_output!(p.tron("done 01"), @"
    b01: bounced: feat/b01 has no committed change beyond the trunk
    Next: commit the work in its arena, then git tron done 01
    [exit 1]
    ");
    assert_output!(p.work("01", "build; save; echo more >>src/b01; git tron done"), @"
    b01: bounced: these files have uncommitted changes: src/b01
    Next: commit the work in its arena, then git tron done 01
    [exit 1]
    ");
    assert_output!(p.work("01", "save; echo '>>DONE branch=feat/other' | git tron say"), @r#"
    b01: bounced: the claim names `feat/other`, but the block's branch is feat/b01
        Before that: these files have uncommitted changes: src/b01
    b01: wall: too many refused claims: the claim names `feat/other`, but the block's branch is feat/b01
        Before that: these files have uncommitted changes: src/b01
    Next: git tron answer 01 "…", or git tron retry 01, or git tron drop 01
    [exit 3]
    "#);
    assert_output!(p.tron("done 01"), @r#"
      × b01 is at a wall, too many refused claims: the claim names `feat/other`, but the block's branch is feat/b01
      │ Before that: these files have uncommitted changes: src/b01
      help: git tron answer 01 "…", or git tron retry 01, or git tron drop 01
    [exit 3]
    "#);
    p.tron("retry 01").ok();
    p.sh("echo '>>done' | git tron say 01").ok();
}

#[test]
fn a_question_stops_a_block_until_it_is_answered() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.work("01", "build; save; git tron ask 'Tabs or spaces?'")
        .ok();
    assert_eq!(p.block("01")["wall"], "a question: Tabs or spaces?");
    p.tron("answer 01 Tabs.").ok();
    p.tron("answer 01 Again.").exits(1);
    p.work(
        "01",
        "git tron done && git tron confirm --evidence '1. a 2. b' && git tron review",
    )
    .ok()
    .says("> Tabs.");
}

#[test]
fn a_verdict_is_bound_to_the_content_and_the_spec() {
    let p = Project::new(PAIR);
    p.tron("hooks install").ok();
    p.approved("01", "build");
    assert_output!(p.work("01", "touch src/late; save; git tron merged"), @"
    b01: sent back: src/late changed after the gate, so it needs a new review
    Next: commit the work in its arena, then git tron done 01
    [exit 1]
    ");
    assert_eq!(
        (p.block("01")["phase"].as_str(), p.on_trunk("src/b01")),
        (Some("build"), None)
    );
    p.approved("02", "build");
    p.sh("echo '3. One more.' >>blocks/b02.md && git commit -qam More")
        .ok();
    assert_output!(p.tron("merged 02"), @"
    b02: sent back: blocks/b02.md has changed on the trunk; meet it as it is now
    Next: commit the work in its arena, then git tron done 02
    [exit 1]
    ");
    assert_output!(p.work("02", "git tron done && git tron confirm --evidence a b"), @r#"
    b02: tested <id>: test `sh suite.sh` green (reused)
    b02: passed the gate at <id>
    Next: git tron confirm 02 --evidence "…", with one --evidence for each criterion
    b02: bounced: there is no evidence for criterion 3 of 3; give one numbered line for each
    Next: git tron confirm 02 --evidence "…", with one --evidence for each criterion
    [exit 1]
    "#);
}

#[test]
fn a_rebase_or_a_merge_of_the_trunk_keeps_the_approval() {
    let p = Project::with(
        &["", "", ""],
        &[("workflow.toml", "limits.max_parallel = 3")],
    );
    for id in ["01", "02", "03"] {
        p.approved(id, "build");
    }
    p.tron("land 01 --summary One").ok();
    p.work("02", "git rebase -q main && git tron land --summary Two")
        .ok();
    p.work("03", "merge && git tron land --summary Three").ok();
    p.assert_done("01 02 03");
}

#[test]
fn a_wrap_needs_its_log_and_a_clean_tree_and_may_change_docs() {
    let p = Project::with(ONE, &[(".gitignore", "logs/\n")]);
    p.approved("01", "build");
    assert_output!(p.tron("land 01"), @r#"
    b01: tested <id>: test `sh suite.sh` green (reused)
    b01: landed as <id>
    b01: bounced: the session log, logs/b01-session.md, is not committed
    Next: commit logs/b01-session.md, then git tron wrapped 01; or git tron wrapped 01 --summary "…"
    [exit 1]
    "#);
    p.work(
        "01",
        "wrap; echo new >README.md; mkdir __pycache__; touch __pycache__/a; git tron wrapped",
    )
    .exits(1)
    .says("untracked files; commit them or delete them: README.md\n");
    p.work(
        "01",
        "git add README.md && git commit -qm Docs && git tron wrapped",
    )
    .ok();
    assert!(p.on_trunk("README.md").is_some() && p.on_trunk("logs/b01-session.md").is_some());
}

#[test]
fn a_review_is_of_a_pinned_checkout() {
    let p = Project::with(ONE, &[("tests/old.sh", "true")]);
    p.tron("assign").ok();
    p.work(
        "01",
        "build; rm tests/old.sh; save; git tron done && git tron confirm --evidence a b",
    )
    .ok();
    let review = p
        .tron("review 01 --json")
        .ok()
        .says("tests/old.sh (deleted)")
        .json();
    let checkout = std::path::Path::new(review["checkout"].as_str().unwrap());
    p.sh_in(
        checkout,
        "test -f src/b01 && git tron reject --findings 'Put it back.'",
    )
    .ok();
    assert!(
        !checkout.exists()
            && p.on_trunk("reviews.md")
                .unwrap()
                .contains("## b01: REJECTED")
    );
    p.work("01", "git tron done && git tron confirm --evidence a b")
        .ok();
    p.tron(&format!("review 01 {}", crate::harness::AGENT))
        .ok()
        .says("approved by reviewer agent-cmd");
    assert!(p.prompt("b01.APPROVED").contains("> Put it back."));
}

#[test]
fn max_parallel_bounds_what_is_assigned() {
    let p = Project::with(
        &["", "", ""],
        &[
            ("blocks/b01.md", ""),
            ("workflow.toml", "[limits]\nmax_parallel = 1\n"),
        ],
    );
    assert_output!(p.tron("assign 01"), @"
      × blocks/b01.md is empty
      help: give it a `test:` line and numbered `## Tasks`
    [exit 1]
    ");
    assert_eq!(p.tron("assign --json").ok().json()["id"], "02");
    assert_output!(p.tron("assign"), @"
      × max_parallel is 1, and these are being worked on: 02
      help: finish one or drop one, or raise max_parallel under [limits] in workflow.toml
    [exit 1]
    ");
}

#[test]
fn a_regression_that_the_trunk_has_too_is_only_a_warning() {
    let p = Project::with(CHAIN, &[("blocks/b01.md", &spec("test: test -f src/b01"))]);
    p.start("--scope 01").ok();
    p.sh("git rm -q src/b01 tests/b01.sh && git commit -qm Break")
        .ok();
    p.approved("02", "build");
    assert_output!(p.tron("land 02 --summary Two"), @r#"
    b02: tested <id>: test `sh suite.sh` green (reused); regression `test -f src/b01` red (warning: it fails on the trunk too)
    b02: landed as <id>
    b02: done
    Next: git tron new "TITLE" adds a block
    running regression `test -f src/b01`…
    running regression `test -f src/b01`…
    running regression `test -f src/b01`…
    [exit 0]
    "#);
}
