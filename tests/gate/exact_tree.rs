//! What lands is what was tested, with the engine's own files.

use super::{HOLDS_THE_LANDING, one_block, run_as_a_train};
use crate::harness::{ONE, SetUp, in_each_set_up, spec};

#[test]
fn a_reviews_text_never_turns_the_trunk_red() {
    in_each_set_up(|set_up| {
        let files = [
            ("lint.sh", "! git grep FIXME -- '*.md'\n"),
            ("workflow.toml", "gate.verify = 'sh lint.sh'"),
        ];
        let p = set_up.project(ONE, &files);
        p.script(
            "b01.APPROVED",
            &[
                "reply='>>REJECTED findings=1. a FIXME is left'",
                "reply='>>APPROVED summary=no FIXME now'",
            ],
        );
        p.start("").ok().says("left out of reviews.md");
        p.assert_done("01");
        p.assert_trunk_always("! grep -r FIXME --include='*.md' .");
        p.tron("log").ok().says("no FIXME now");
    });
}

#[test]
fn a_stamp_that_verify_refuses_does_not_land() {
    let p = one_block(
        "test: sh suite.sh",
        "gate.verify = \"! grep '| done' .tron/pipeline.md\"",
        &[],
    );
    p.start("")
        .exits(3)
        .says("git tron's own files would turn the trunk red");
    assert_eq!((p.done().as_str(), p.events("bounced")), ("", 0));
}

#[test]
fn a_commit_in_the_middle_of_a_train_does_not_claim_to_be_tested() {
    let p = SetUp::NewUser.project(&[""; 3], &[("blocks/b01.md", &spec(HOLDS_THE_LANDING))]);
    run_as_a_train(&p, 3).ok();
    assert_eq!(
        p.sh("git log -2 --format=%B | grep Tested").stdout,
        "Tron-Tested: sh suite.sh\nTron-Train-Tested: sh suite.sh\n"
    );
    p.tron("audit")
        .ok()
        .says("sh suite.sh, at the end of its train");
}
