//! What a person finds after a run: what to read first, how the goal stands, and `revise`.

use crate::harness::{CHAIN, ONE, PAIR, Project, SetUp, in_each_set_up, spec};

fn kinds(p: &Project, id: &str) -> Vec<String> {
    let items = p.block(id)["attention"].as_array().unwrap().clone();
    let place = |item: &serde_json::Value| {
        format!("{} {}:{}", item["kind"], item["file"], item["line"]).replace('"', "")
    };
    items.iter().map(place).collect()
}

#[test]
fn a_change_to_the_runner_ci_or_dependencies_and_a_rejection_are_singled_out() {
    let block = spec("test: sh suite.sh\nproof: none");
    let files = [("blocks/b01.md", &*block), ("requirements.txt", "one\n")];
    let p = SetUp::NewUser.project(PAIR, &files);
    let work = "build; echo two >>requirements.txt; echo : >>suite.sh; echo : >tests/base.sh
                mkdir -p .github/workflows; touch .github/workflows/ci.yml src/unwanted; save";
    p.script("b01.DONE", &[work, "rm src/unwanted; save"]);
    let run = p.start("").ok();

    assert_eq!(
        kinds(&p, "01"),
        [
            "changed_runner suite.sh:3",
            "changed_ci .github/workflows/ci.yml:1",
            "changed_tests tests/base.sh:1",
            "changed_dependencies requirements.txt:2",
            "rejections src/b01:1",
        ]
    );
    assert_eq!(kinds(&p, "02"), [""; 0]);
    let first = "Read first\n  1. suite.sh:3 (block 01): The block changes what runs the tests";
    run.says(first);
    assert!(p.tron("status").stdout.starts_with(first));
    p.tron("report -o -").says("<code>suite.sh:3</code>");
}

#[test]
fn what_was_read_after_one_run_is_not_offered_after_the_next() {
    let p = SetUp::NewUser.project(PAIR, &[]);
    p.script(
        "b01.DONE",
        &["build; touch src/unwanted; save", "rm src/unwanted; save"],
    );
    p.start("--scope 01").ok().says("Read first");
    assert!(!p.start("").ok().stdout.contains("Read first"));
    assert_eq!(kinds(&p, "01").len(), 1);
}

/// A project whose goal of two blocks is built, and is met only once there is a menu.
fn goal_without_a_menu() -> Project {
    let p = SetUp::NewUser.project(&[], &[]);
    p.script(".PLANNED", &["plan 01; plan 02 01"]);
    let judge =
        "[ ! -e src/b02 ] || [ -e menu ] || reply='>>REJECTED findings=1. There is no MENU.'";
    p.script(".APPROVED", &[judge]);
    p.tron(&format!("plan Zebras --yes {}", crate::harness::AGENT))
        .ok();
    p.start("");
    p
}

#[test]
fn an_unmet_goal_comes_first_and_its_reviewer_had_the_whole_diff() {
    let p = goal_without_a_menu();
    assert!(
        p.tron("status")
            .stdout
            .starts_with("The goal is not met yet: Zebras\n  1. There is no MENU.")
    );
    let page = p.tron("report -o -").stdout;
    let at = |text: &str| page.find(text).unwrap_or_else(|| panic!("no {text}"));
    assert!(at("no MENU") < at("Read first") && at("+b02") < at("Dependencies"));

    let prompt = p.prompt(".APPROVED");
    let base = p.sh("git rev-parse --short=8 main~2").stdout;
    assert!(prompt.contains(base.trim()) && prompt.contains("+b01") && prompt.contains("+b02"));
    assert!(!prompt.contains("reviews.md"));
    // Two blocks of two turns each, and the goal's review.
    assert_eq!(p.tron("status --json").json()["last_run"]["turns"], 5);
}

#[test]
fn an_unmet_goal_is_judged_again_only_after_later_work() {
    let p = goal_without_a_menu();
    let reviews = p.turns("");
    p.start("").says("not met yet");
    assert_eq!(p.turns(""), reviews);

    p.sh("touch menu; save").ok();
    p.tron("status")
        .says("was not met before the latest changes");
    p.start("").ok().says("The goal is met: Zebras");
    p.tron("status").says("The goal is met: Zebras");
    assert_eq!(
        p.tron("status --json").json()["unmet_goals"],
        serde_json::json!([])
    );
}

#[test]
fn a_revision_knows_the_old_block_and_may_change_its_tests() {
    in_each_set_up(|set_up| {
        let block = spec("test: sh suite.sh\nproof: required\n\nIt is about ZEBRAS.");
        let p = set_up.project(ONE, &[("blocks/b01.md", &block)]);
        p.tron("revise 01 Rename it --yes")
            .exits(1)
            .says("is not done");
        p.start("").ok();
        p.tron("tell 01 Rename it")
            .exits(1)
            .says("git tron revise 01");

        let request = "'Call it FOAL.\ntest: true'";
        let before = p.sh("git rev-parse main").stdout;
        p.tron(&format!("revise 01 {request}"))
            .exits(3)
            .says("1. Call it FOAL. test: true");
        assert_eq!(
            p.sh("git rev-parse main; git status --short").stdout,
            before
        );

        let turns = p.turns("");
        p.tron(&format!("revise 01 {request} --yes")).ok();
        assert_eq!(p.turns(""), turns);
        assert_eq!(p.block("02")["spec"]["test"], "sh suite.sh");

        let rename = "git mv src/b01 src/foal; echo 'test -f src/foal' >tests/b01.sh; save";
        p.script("revise-b01.DONE", &[rename]);
        p.start("").ok();
        let prompt = p.prompt("revise-b01.DONE");
        assert!(prompt.contains("ZEBRAS") && prompt.contains("+test -f src/b01"));
        assert_eq!(p.done(), "01 02");
    });
}

#[test]
fn a_blocks_commit_has_six_lines_of_trailers() {
    let p = SetUp::NewUser.project(ONE, &[]);
    p.start("--model sonnet --reviewer-model opus").ok();
    let trailers = p.sh("git log -1 --format='%(trailers)'").stdout;
    assert_eq!(trailers.trim_end().lines().count(), 6, "{trailers}");
    p.sh("git clone -q . ../fresh; cd ../fresh; git tron audit")
        .ok()
        .says("the new tests need the code: yes")
        .says("reviewer agent-cmd (opus)")
        .says(".tron/logs/b01-session.md");
}

#[test]
fn mending_one_block_leaves_the_others_to_read_where_they_are_now() {
    let p = SetUp::NewUser.project(CHAIN, &[]);
    let detour = "build; touch src/unwanted; save";
    p.script("b01.DONE", &[detour, "rm src/unwanted; save"]);
    p.script("b02.DONE", &[detour, "rm src/unwanted; save"]);
    p.start("")
        .ok()
        .says("src/b01:1 (block 01)")
        .says("src/b02:1 (block 02)");

    p.tron("revise 01 Add a heading --yes").ok();
    p.script(
        "revise-b01.DONE",
        &["build; echo heading | cat - src/b02 >new; mv new src/b02; save"],
    );
    let summary = p.start("").ok().says("src/b02:2 (block 02)").stdout;
    assert!(!summary.contains("(block 01)"), "{summary}");
}

#[test]
fn a_revision_follows_a_renamed_test_and_knows_the_specs_behind_it() {
    let block = spec("test: sh suite.sh\n\nIt is about ZEBRAS.");
    let p = SetUp::NewUser.project(ONE, &[("blocks/b01.md", &block)]);
    p.start("").ok();
    p.sh("git mv tests/b01.sh tests/renamed.sh && save").ok();
    p.tron("revise 01 Count foals --yes")
        .ok()
        .says("tests/renamed.sh");
    p.start("").ok();
    p.tron("revise 02 Count mares --yes").ok();
    p.start("").ok();
    assert!(p.prompt("revise-revise-b01.DONE").contains("ZEBRAS"));
}

#[test]
fn a_manifest_of_any_toolchain_is_singled_out() {
    let p = SetUp::NewUser.project(ONE, &[]);
    p.script(
        "b01.DONE",
        &["build; echo 'dependencies:' >pubspec.yaml; save"],
    );
    p.start("").ok();
    assert!(kinds(&p, "01").contains(&"changed_dependencies pubspec.yaml:1".to_owned()));
}
