//! The journals of earlier releases open whole. Each fixture was written by the release that
//! brought its format, and is never to be regenerated.

use crate::harness::Project;

/// A repository with the branches and the journal that `bundle` holds.
fn restored(bundle: &[u8]) -> Project {
    let p = Project::empty("repo");
    std::fs::write(p.home.join("fixture.bundle"), bundle).unwrap();
    p.sh(
        "git init -q -b empty && git fetch -q ../fixture.bundle 'refs/*:refs/*' && \
         git switch -q main",
    )
    .ok();
    p
}

#[test]
fn a_journal_of_format_1_opens_whole() {
    let p = restored(include_bytes!("../fixtures/format-1.bundle"));
    let phases = ["01", "02", "03"]
        .map(|id| p.block(id))
        .map(|block| format!("{} {} {}", block["status"], block["phase"], block["wall"]));
    let wall = r#""doing" "build" "a question: Which?\nThe architect: that is for the operator""#;
    assert_eq!(
        phases,
        [r#""done" null null"#, wall, r#""doing" "merge" null"#]
    );
    assert_eq!(
        [p.events("turned"), p.events("rejected"), p.events("tested")],
        [9, 1, 4]
    );
    p.sh("git tron land 03 --summary Three && git tron answer 02 This")
        .ok();
    p.start("").ok();
    p.assert_done("01 02 03");
}

/// A compact project, with a block that is done, one in flight, one on hold and one that is
/// cancelled.
#[test]
fn a_journal_of_format_2_opens_whole() {
    let p = restored(include_bytes!("../fixtures/format-2.bundle"));
    assert_eq!(
        ["01", "02", "03", "04"].map(|id| p.block(id)["status"].take()),
        ["done", "doing", "hold", "cancelled"]
    );
    assert_eq!(
        [p.events("proved"), p.events("told"), p.events("allowed")],
        [1, 1, 1]
    );
    p.tron("status").says("add a menu");
    p.start("").ok();
    assert!(
        ["Use semicolons", "may change: tests/base.sh"]
            .iter()
            .all(|said| p.prompt("two.DONE").contains(said))
    );
    p.tron("audit").ok().says("2 blocks marked done");
}

/// Two blocks with a tester: one is done with an item to look at, and one is at a dispute's wall.
#[test]
fn a_journal_of_format_3_opens_whole() {
    let p = restored(include_bytes!("../fixtures/format-3.bundle"));
    let done = p.block("01");
    assert_eq!(done["tests_by"], "tester agent-cmd");
    assert_eq!(done["attention"][0]["file"], "src/stray.c");
    assert_eq!(p.block("02")["phase"], "write-tests");
    assert_eq!([p.events("tests_written"), p.events("disputed")], [2, 2]);

    p.tron("answer 02 'The test is right.'").ok();
    p.script("block-02.TESTED", &[":"]);
    p.script(
        "block-02.DONE",
        &["mkdir -p src; touch src/block-02.txt; save"],
    );
    p.start("").ok();
    assert!(p.prompt("block-02.TESTED").contains("names another file"));
    p.tron("audit").ok().says("2 blocks marked done");
}
