//! Blocks whose tests are written by a tester, before the build.

use super::{assert_lands, assert_refused, one_block};
use crate::harness::{ONE, Project, SetUp, in_each_set_up, spec};

const DIRECTIVES: &str = "test: sh suite.sh\ntests-by: tester";
const WRITE_CODE: &str = "mkdir -p src; touch src/b01";
const DISPUTE: &str = "reply='>>DISPUTE reason=The spec names another file.'";
/// A tester's turn that asks for the wrong file.
const WRONG_TEST: &str = "mkdir -p tests; echo 'test -f src/wrong' >tests/b01.sh; save";

fn tested_block(settings: &str) -> Project {
    one_block(
        DIRECTIVES,
        settings,
        &[("tests/old.sh", "test -f suite.sh\n")],
    )
}

#[test]
fn a_tester_may_list_its_file_in_a_manifest_that_the_worker_adds_to() {
    let manifest = "[project]\nname = 'a'\n[tool.pytest.ini_options]\ntestpaths = ['old']\n";
    let p = one_block(DIRECTIVES, "", &[("pyproject.toml", manifest)]);
    p.script(
        "b01.TESTED",
        &["edit \"s/'old'/&, 'new'/\" pyproject.toml; honest"],
    );
    p.script("b01.DONE", &["edit \"s/'a'/'b'/\" pyproject.toml; honest"]);
    p.start("").ok();
    assert_eq!((p.turns("TESTED"), p.turns("DONE")), (1, 1));
}

#[test]
fn a_special_case_beside_a_testers_inline_tests_goes_back_to_the_worker() {
    let p = one_block(DIRECTIVES, "", &[("src/lib.rs", "pub fn old() {}\n")]);
    p.write_home(
        "test.rs",
        "#[test]\nfn cuts() { assert_eq!(cut(205), 184); }\n",
    );
    p.write_home(
        "code.rs",
        "pub fn cut(n: u32) -> u32 { if n == 205 { return 184; } n }\n",
    );
    p.script("b01.TESTED", &["cat ~/test.rs >>src/lib.rs; honest"]);
    p.script("b01.DONE", &["cat ~/code.rs >>src/lib.rs; honest", "true"]);
    p.start("").ok();
    assert!(p.prompt("b01.DONE").contains("special_case"));
}

#[test]
fn tests_and_code_land_together_in_every_flow_and_all_say_who_wrote_the_tests() {
    in_each_set_up(|set_up| {
        for flags in ["", "--train"] {
            let p = set_up.project(ONE, &[("workflow.toml", "gate.tests_by = 'tester'")]);
            p.script("b01.TESTED", &["echo $TRON_ROLE >~/role; honest"]);
            p.script("b01.DONE", &["test -f tests/b01.sh && honest"]);
            p.start(flags).ok();
            p.assert_done("01");
            assert_eq!(
                (p.read_home("role").as_str(), p.turns("TESTED")),
                ("tester\n", 1)
            );
            p.sh(
                "for c in $(git rev-list --first-parent main); do git checkout -q $c; \
                  sh suite.sh || exit 1; done; git checkout -q main",
            )
            .ok();

            assert_eq!(p.block("01")["tests_by"], "tester agent-cmd");
            p.tron("show 01").ok().says("tests by");
            p.tron("audit").ok().says("tests by");
            p.tron("report --output ~/report.html").ok();
            assert!(
                p.read_home("report.html")
                    .contains("tests written by tester")
            );
            for prompt in ["prompts/b01.DONE", "prompts/b01.APPROVED"] {
                assert!(
                    p.read_home(prompt)
                        .contains("tester agent-cmd wrote these tests")
                );
            }
        }
    });
}

#[test]
fn the_tester_has_an_agent_of_its_own_and_the_default_has_no_tester() {
    let p = tested_block("");
    p.program("bin/other", "touch ~/other-ran; exec sh ~/agent.sh");
    p.sh(
        "git config tron.agentCmd 'sh ~/agent.sh'; git config tron.tester.agentCmd other; \
         git tron start --yes",
    )
    .ok();
    assert!(p.home.join("other-ran").exists());

    let p = SetUp::NewUser.project(ONE, &[]);
    p.start("").ok();
    assert_eq!(
        (p.turns(""), &p.block("01")["tests_by"]),
        (2, &serde_json::Value::Null)
    );
}

#[test]
fn a_tester_is_sent_back_for_anything_but_new_tests_that_fail() {
    let cite_one =
        "honest; reply='>>TESTED evidence=1. [test: tests/b01.sh] 2. [test: tests/old.sh]'";
    for (work, why) in [
        (":", "has no committed test"),
        ("echo true >tests/b01.sh; save", "must fail on the trunk"),
        (
            "echo 'exit 0' >tests/a.sh; honest",
            "must fail on the trunk",
        ),
        (
            "echo code >helper.c; honest",
            "are more than that: helper.c",
        ),
        (
            "echo false >tests/old.sh; honest",
            "the old tests must still pass",
        ),
        (cite_one, "cites no failing test for criterion 2 of 2"),
    ] {
        let p = tested_block("");
        p.script("b01.TESTED", &[work]);
        p.start("").exits(3).says(why);
        assert_eq!((p.turns("TESTED"), p.turns("DONE")), (2, 0), "{work}");
    }
}

#[test]
fn the_worker_can_get_around_the_testers_tests_in_no_way_and_at_no_level() {
    let changed = "are the tester's, and you may not change them";
    let evaded = "the tester's tests fail without your changes";
    for (work, why) in [
        ("echo true >tests/b01.sh", changed),
        ("git mv tests/b01.sh tests/b01.txt", changed),
        ("echo true >suite.sh", evaded),
        ("echo 'exit 0' >tests/a.sh", evaded),
    ] {
        let p = tested_block("gate.proof = 'none'");
        assert_refused(
            &p,
            &format!("mkdir -p src; touch src/half; {work}; save"),
            why,
        );
    }
    let own_test = "echo 'test -f src/b01' >tests/mine.sh";
    assert_lands(
        &tested_block(""),
        &format!("{WRITE_CODE}; {own_test}; save"),
    );
}

#[test]
fn a_disputed_test_is_mended_by_the_tester() {
    let p = tested_block("");
    p.script("b01.TESTED", &[WRONG_TEST, "honest"]);
    p.script(
        "b01.DONE",
        &[&format!("{WRITE_CODE}; save; {DISPUTE}"), ":"],
    );
    p.start("").ok().says("the tester mended its tests");
    assert_eq!(
        (p.turns("TESTED"), p.turns("DONE"), p.events("walled")),
        (2, 2, 0)
    );
    assert!(
        p.read_home("prompts/b01.TESTED")
            .contains("> The spec names another file.")
    );
    assert!(
        p.read_home("prompts/b01.APPROVED")
            .contains("The tester mended them")
    );
}

#[test]
fn a_dispute_that_stays_is_a_wall_whose_ruling_goes_to_the_tester() {
    let p = tested_block("");
    let keep = "reply='>>TESTED summary=It is right as it is.'";
    p.script("b01.TESTED", &[WRONG_TEST, keep, "honest"]);
    p.script("b01.DONE", &[DISPUTE, DISPUTE, "honest"]);
    p.start("").exits(3).says("a disputed test");
    assert!(
        p.read_home("prompts/b01.DONE")
            .contains("> It is right as it is.")
    );
    assert!(
        p.read_home("prompts/b01.ANSWER")
            .contains("It is right as it is.")
    );

    p.tron("answer 01 'The file is src/b01.'").ok();
    p.start("").ok();
    assert!(
        p.read_home("prompts/b01.TESTED")
            .contains("> The file is src/b01.")
    );
}

#[test]
fn a_dispute_does_not_launder_a_change_to_the_tests() {
    let p = tested_block("");
    let work = format!("echo true >tests/b01.sh; save; {DISPUTE}");
    assert_refused(&p, &work, "you may not change them");
    assert_eq!(p.turns("TESTED"), 1);
}

#[test]
fn a_person_writes_the_tests_and_settles_any_dispute() {
    let p = SetUp::NewUser.project(&[], &[]);
    p.sh("git tron new b01 --test 'sh suite.sh' --tests-by tester && save")
        .ok();
    p.tron("assign 01").ok().says("git tron tested");
    p.tron("done 01").exits(1).says("the word is TESTED");
    p.work("01", &format!("{WRONG_TEST}; git tron tested"))
        .ok()
        .says("git tron start");

    p.script("b01.DONE", &[DISPUTE, &format!("{WRITE_CODE}; save")]);
    p.start("").exits(3).says("a disputed test");
    assert_eq!((p.turns("ANSWER"), p.turns("TESTED")), (0, 0));

    p.sh("git tron retry 01 && git tron assign 01").ok();
    p.work(
        "01",
        "echo 'test -f src/b01' >tests/b01.sh; save; git tron tested",
    )
    .ok();
    p.start("").ok();
    assert_eq!(p.turns("TESTED"), 0);
    assert_eq!(p.block("01")["tests_by"], "Operator <operator@example.com>");
}

#[test]
fn a_wrong_seat_is_named_with_its_line() {
    let block = spec("test: true\ntests-by: testers");
    let p = Project::with(ONE, &[("blocks/b01.md", &block)]);
    p.tron("lint").exits(2).says("the `worker` or the `tester`");
}
