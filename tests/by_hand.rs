//! Typed commands.

use crate::harness::{CHAIN, ONE, PAIR, Project, spec};

#[test]
fn each_step_says_what_to_type_next() {
    let p = Project::new(CHAIN);
    p.tron("assign").ok().says("git tron done 01");
    let walked = p.work(
        "01",
        "build && save && git tron done && git tron confirm --evidence a --evidence b && git tron approve && \
         git tron merged && git tron wrapped --summary 'Added it.' && cd ../../repo && git tron status",
    );
    insta::assert_snapshot!(walked, @r#"
    b01: tested <id>: test `sh suite.sh` green <time> s)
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

      01  b01  done
      02  b02  ready

    Next: git tron start, or git tron assign 02 to build it by hand
    running test `sh suite.sh`…
    [exit 0]
    "#);
    assert_eq!(p.on_trunk("logs/b01-session.md").unwrap(), "# b01\n\nAdded it.\n");
    assert!(!p.arena("01").exists());
    p.tron("audit").ok().says("(self-review)");
}

#[test]
fn status_has_its_contract() {
    let p = Project::new(CHAIN);
    let assigned = p.tron("assign --json").ok().json();
    assert_eq!((&assigned["id"], &assigned["branch"]), (&"01".into(), &"feat/b01".into()));
    assert!(assigned["brief"].as_str().unwrap().contains("Add its file."));
    insta::assert_snapshot!(p.tron("status --json"), @r#"
    {"trunk":"main","halted":null,"moved":null,"deferred":0,"usage":{"turns":0,"tokens":0,"microdollars":0},"last_run":null,"blocks":[{"id":"01","block":"b01","status":"doing","phase":"build","ready":false,"waiting_on":[],"branch":"feat/b01","arena":"$HOME/repo.tron/b01","wall":null,"problem":null,"driver":"hand","usage":{"turns":0,"tokens":0,"microdollars":0}},{"id":"02","block":"b02","status":"todo","phase":null,"ready":false,"waiting_on":["01"],"branch":null,"arena":null,"wall":null,"problem":null,"driver":null,"usage":{"turns":0,"tokens":0,"microdollars":0}}],"lifecycle":null}
    [exit 0]
    "#);
    assert_eq!(p.tron("assign --json").exits(1).json()["error"]["kind"], "refused");
    assert!(p.tron("next --json").ok().json()["id"].is_null());
}

#[test]
fn a_refused_command_changes_nothing() {
    let p = Project::new(CHAIN);
    p.tron("assign 02").exits(1).says("waits on 01");
    p.tron("assign 07").exits(2).says("no block `07`");
    p.tron("done").exits(2).says("which block?");
    p.sh("git rev-parse -q --verify refs/tron/state").exits(1);
    p.tron("assign 01").ok();
    let refs = p.sh("git for-each-ref").stdout;
    for verb in ["assign", "approve", "review", "merged", "wrapped", "land", "confirm --evidence a b --"] {
        p.tron(&format!("{verb} 01")).exits(1).says("git tron done 01");
    }
    p.sh("echo 'I am done' | git tron say 01").exits(1).says("unreadable");
    p.sh("head -c 2000000 /dev/zero | git tron say 01").exits(2).says("limit");
    assert_eq!(p.sh("git for-each-ref").stdout, refs);
}

#[test]
fn the_failure_after_the_limit_is_a_wall() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.tron("done 01").exits(1).says("no committed change");
    p.work("01", "build; save; echo more >>src/b01; git tron done").exits(1).says("uncommitted changes: src/b01");
    p.work("01", "save; echo '>>DONE branch=feat/other' | git tron say").exits(3).says("too many refused claims");
    p.tron("done 01").exits(3).says("git tron retry 01");
    p.tron("retry 01").ok();
    p.sh("echo '>>done' | git tron say 01").ok();
}

#[test]
fn a_question_stops_a_block_until_it_is_answered() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.work("01", "build; save; git tron ask 'Tabs or spaces?'").ok();
    assert_eq!(p.block("01")["wall"], "a question: Tabs or spaces?");
    p.tron("answer 01 Tabs.").ok();
    p.tron("answer 01 Again.").exits(1);
    p.work("01", "git tron done && git tron confirm --evidence '1. a 2. b' && git tron review").ok().says("> Tabs.");
}

#[test]
fn a_verdict_is_bound_to_the_content_and_the_spec() {
    let p = Project::new(PAIR);
    p.tron("hooks install").ok();
    p.approved("01", "build");
    p.work("01", "touch src/late; save; git tron merged").exits(1).says("src/late changed after the gate");
    assert_eq!((p.block("01")["phase"].as_str(), p.on_trunk("src/b01")), (Some("build"), None));
    p.approved("02", "build");
    p.sh("echo '3. One more.' >>blocks/b02.md && git commit -qam More").ok();
    p.tron("merged 02").exits(1).says("blocks/b02.md has changed");
    p.work("02", "git tron done && git tron confirm --evidence a b").exits(1).says("criterion 3 of 3");
}

#[test]
fn a_rebase_or_a_merge_of_the_trunk_keeps_the_approval() {
    let p = Project::with(&["", "", ""], &[("workflow.toml", "limits.max_parallel = 3")]);
    ["01", "02", "03"].iter().for_each(|id| p.approved(id, "build"));
    p.tron("land 01 --summary One").ok();
    p.work("02", "git rebase -q main && git tron land --summary Two").ok();
    p.work("03", "merge && git tron land --summary Three").ok();
    p.assert_done("01 02 03");
}

#[test]
fn a_wrap_needs_its_log_and_a_clean_tree_and_may_change_docs() {
    let p = Project::with(ONE, &[(".gitignore", "logs/\n")]);
    p.approved("01", "build");
    p.tron("land 01").exits(1).says("logs/b01-session.md, is not committed");
    p.work("01", "wrap; echo new >README.md; mkdir __pycache__; touch __pycache__/a; git tron wrapped")
        .exits(1)
        .says("untracked files; commit them or delete them: README.md\n");
    p.work("01", "git add README.md && git commit -qm Docs && git tron wrapped").ok();
    assert!(p.on_trunk("README.md").is_some() && p.on_trunk("logs/b01-session.md").is_some());
}

#[test]
fn a_review_is_of_a_pinned_checkout() {
    let p = Project::with(ONE, &[("tests/old.sh", "true")]);
    p.tron("assign").ok();
    p.work("01", "build; rm tests/old.sh; save; git tron done && git tron confirm --evidence a b").ok();
    let review = p.tron("review 01 --json").ok().says("tests/old.sh (deleted)").json();
    let checkout = std::path::Path::new(review["checkout"].as_str().unwrap());
    p.sh_in(checkout, "test -f src/b01 && git tron reject --findings 'Put it back.'").ok();
    assert!(!checkout.exists() && p.on_trunk("reviews.md").unwrap().contains("## b01: REJECTED"));
    p.work("01", "git tron done && git tron confirm --evidence a b").ok();
    p.tron(&format!("review 01 {}", crate::harness::AGENT)).ok().says("approved by reviewer agent-cmd");
    assert!(p.prompt("b01.APPROVED").contains("> Put it back."));
}

#[test]
fn max_parallel_bounds_what_is_assigned() {
    let p = Project::with(&["", "", ""], &[("blocks/b01.md", ""), ("workflow.toml", "[limits]\nmax_parallel = 1\n")]);
    p.tron("assign 01").exits(1).says("blocks/b01.md is empty");
    assert_eq!(p.tron("assign --json").ok().json()["id"], "02");
    p.tron("assign").exits(1).says("max_parallel is 1");
}

#[test]
fn a_regression_that_the_trunk_has_too_is_only_a_warning() {
    let p = Project::with(CHAIN, &[("blocks/b01.md", &spec("test: test -f src/b01"))]);
    p.start("--scope 01").ok();
    p.sh("git rm -q src/b01 tests/b01.sh && git commit -qm Break").ok();
    p.approved("02", "build");
    p.tron("land 02 --summary Two").ok().says("it fails on the trunk too");
}
