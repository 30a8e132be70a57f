//! What a proof finds to look at in Python, and what follows for the worker and the reviewer.

use serde_json::Value;

use crate::harness::{Project, assert_lands, one_block};

const SHOP: &str = "def total(prices):\n    return sum(prices)\n";
const RIGHT: &str = "    if amount >= 100:\n        return amount * 9 // 10";
const SOUND: &[&str] = &[
    "self.assertEqual(shop.discount(205), 184)",
    "self.assertEqual(shop.discount(100), 90)",
    "self.assertEqual(shop.discount(99), 99)",
];
const ONLY_CALLS: &[&str] = &["self.assertIsNotNone(shop.discount(200))"];

/// A file of unittest's, with one test for each of `bodies`.
fn test_file(prefix: &str, bodies: &[&str]) -> String {
    let mut file = "import os, unittest, shop\n\nclass Shop(unittest.TestCase):\n".to_owned();
    for (n, body) in bodies.iter().enumerate() {
        file += &format!("    def test_{prefix}_{n}(self):\n        {body}\n");
    }
    file
}

/// A Python project with one old test, which notes each of its runs, and one block.
fn shop(directives: &str, settings: &str) -> Project {
    let old = test_file(
        "total",
        &["open(os.environ['HOME'] + '/old-runs', 'a').write('.'); \
           self.assertEqual(shop.total([40, 60]), 100)"],
    );
    let settings = format!("gate.test = 'python3 -W ignore -m unittest'\n{settings}");
    let files = [
        (".gitignore", "__pycache__\n"),
        ("shop.py", SHOP),
        ("test_old.py", &old),
    ];
    with_python(one_block(directives, &settings, &files))
}

fn with_python(p: Project) -> Project {
    let python = which::which("python3").unwrap();
    p.program(
        "bin/python3",
        &format!("exec '{}' \"$@\"", python.display()),
    );
    p
}

/// The shell's words for a delivery of `discount` with this body and these tests.
fn delivery(p: &Project, name: &str, body: &str, tests: &[&str]) -> String {
    let code = format!("{SHOP}\ndef discount(amount):\n{body}\n    return amount\n");
    p.write_home(&format!("{name}/shop.py"), &code);
    p.write_home(&format!("{name}/test_new.py"), &test_file("new", tests));
    format!("cp ~/{name}/* .; save")
}

/// What `prove` lists for such a delivery, as `kind file:line`.
fn listed(p: &Project, body: &str, tests: &[&str]) -> Vec<String> {
    let work = delivery(p, "work", body, tests);
    let proved = p.sh(&format!(
        "git switch -qC work main; {work}; git tron prove --base main --json"
    ));
    let report: Value = serde_json::from_str(&proved.ok().stdout).unwrap();
    let items = report["attention"].as_array().unwrap().iter();
    items
        .map(|item| format!("{} {}:{}", item["kind"], item["file"], item["line"]).replace('"', ""))
        .collect()
}

#[test]
fn each_kind_of_laziness_is_listed_with_its_place() {
    let p = shop("", "");
    assert_eq!(listed(&p, RIGHT, SOUND), [""; 0]);

    let has = |item: &str, body: &str, tests: &[&str]| {
        let items = listed(&p, body, tests);
        assert!(items.iter().any(|found| found == item), "{items:?}");
    };
    // Only a run on the hollowed function shows that this test checks nothing of it.
    let beside_the_point = ["shop.discount(200); self.assertEqual(shop.total([1, 2]), 3)"];
    has("weak_test shop.py:4", RIGHT, &beside_the_point);
    has("untested shop.py:5", &RIGHT.replace(">=", ">"), &SOUND[..1]);
    has(
        "special_case shop.py:5",
        "    if amount == 205:\n        return 184",
        &SOUND[..1],
    );
    // Only the runner's report shows that this test is skipped.
    let idle = "getattr(self, 'sk' + 'ipTest')('later'); self.assertEqual(shop.discount(7), 7)";
    has("skipped_test test_new.py:6", RIGHT, &[SOUND[0], idle]);
}

#[test]
fn an_old_test_that_fails_does_not_cover_for_the_new_ones() {
    // The command keeps the new tests from being selected, so the old one runs in each probe.
    let p = shop("", "");
    let test = "self.assertEqual(len([shop.total([1, 2.5])]), 1); shop.total([], 1)";
    p.write_home("test_new.py", &test_file("new", &[test]));
    p.sh(
        "git switch -qc work; cp ~/test_new.py .; sed -i.old 's/(prices):/(prices, start=0):/; \
         s/sum(prices)/sum(prices, start)/' shop.py; rm shop.py.old; save; \
         git tron prove --base main --test 'TRON_ONLY_TESTS= python3 -m unittest'",
    )
    .ok()
    .says("weak_test: The new tests stay green when `total`");
}

#[test]
fn probes_run_only_the_new_tests() {
    let p = shop("", "");
    listed(&p, RIGHT, SOUND);
    // The whole suite runs on the delivery, with the old tests, and on the base.
    assert_eq!(p.read_home("old-runs"), "...");
}

#[test]
fn suspect_work_goes_back_once_and_the_answer_reaches_the_reviewer() {
    let p = shop("", "");
    let lazy = delivery(&p, "lazy", RIGHT, ONLY_CALLS);
    let answer = "cp ~/old-runs ~/runs-before; \
                  reply='>>DONE summary=Any number will do. evidence=1. read 2. ran'";
    p.script("b01.DONE", &[&lazy, answer]);
    p.start("").ok().says("sent back: the tests may not show");
    assert_eq!((p.turns("DONE"), p.events("bounced")), (2, 0));
    assert_eq!(p.events("proved"), 1, "the same commit was proved again");

    assert!(
        p.read_home("prompts/b01.DONE")
            .contains("test_new.py:4: weak_test")
    );
    let brief = p.read_home("prompts/b01.APPROVED");
    let at = |words: &str| brief.find(words).unwrap();
    assert!(at("test_new.py:4: weak_test") < at("> Any number will do."));
    assert!(at("> Any number will do.") < at("Judge whether commit"));
    assert_eq!(p.block("01")["attention"][0]["kind"], "weak_test");
    p.tron("show 01").ok().says("To look at:");
}

#[test]
fn mended_work_has_nothing_left_to_look_at() {
    let p = shop("", "");
    let lazy = delivery(&p, "lazy", RIGHT, ONLY_CALLS);
    p.script("b01.DONE", &[&lazy, &delivery(&p, "sound", RIGHT, SOUND)]);
    p.start("").ok();
    assert_eq!(p.block("01")["attention"], serde_json::json!([]));
}

#[test]
fn the_level_report_only_tells_the_reviewer() {
    let p = shop("proof: report", "");
    assert_lands(&p, &delivery(&p, "lazy", RIGHT, ONLY_CALLS));
    assert!(p.read_home("prompts/b01.APPROVED").contains("weak_test"));
}

#[test]
fn evidence_may_cite_only_tests_that_passed() {
    let p = shop("", "");
    let work = delivery(&p, "sound", RIGHT, SOUND);
    let cite = |name: &str| format!("evidence=1. [test: {name}] 2. [test: test_new.py]");
    let claim = format!("{work}; reply='>>DONE {}'", cite("test_rounds_down"));
    p.script("b01.DONE", &[&claim]);
    let confirm = |name: &str| format!("reply='>>CONFIRMED {}'", cite(name));
    p.script("b01.CONFIRMED", &[&confirm("Shop.test_new_1")]);
    p.start("")
        .ok()
        .says("the evidence cites `test_rounds_down`, and no such test");
    assert_eq!((p.turns("DONE"), p.turns("CONFIRMED")), (1, 1));
    assert!(!p.read_home("prompts/b01.APPROVED").contains("rounds_down"));
}

#[test]
fn comments_and_benchmarks_have_nothing_to_prove() {
    for work in [
        "echo '# In whole euros.' >>shop.py; save",
        "mkdir benchmarks; echo 'import shop' >benchmarks/total.py; save",
    ] {
        let p = shop("proof: required", "");
        assert_lands(&p, work);
        assert_eq!(p.block("01")["attention"], serde_json::json!([]));
    }
}

#[test]
fn leave_for_a_renamed_file_may_use_either_name() {
    for name in ["test_old.py", "test_total.py"] {
        let p = shop(&format!("changes-tests: {name}"), "");
        assert_lands(
            &p,
            "git mv test_old.py test_total.py; sed -i.old 's/, 100)/, 101)/' test_total.py; \
             sed -i.old 's/sum(prices)/sum(prices) + 1/' shop.py; rm *.old; save",
        );
        let item = &p.block("01")["attention"][0];
        assert_eq!(item["kind"], "changed_tests");
    }
}

#[test]
fn a_tester_cites_tests_that_fail_and_the_worker_cannot_hide_one() {
    let file = |tests: &str| format!("import unittest, shop\nclass T(unittest.TestCase):\n{tests}");
    let old = file("    def test_old(self): self.assertEqual(shop.PRICE, 5)\n");
    let files = [
        (".gitignore", "__pycache__\n"),
        ("shop.py", "PRICE = 5\n"),
        ("test_shop.py", &old),
    ];
    let p = with_python(one_block(
        "test: python3 -m unittest\ntests-by: tester",
        "",
        &files,
    ));
    p.write_home(
        "new.py",
        &format!("{old}    def test_tax(self): self.assertEqual(shop.TAX, 1)\n"),
    );
    let cite = |name: &str| {
        format!(
            "cp ~/new.py test_shop.py; save; reply='>>TESTED evidence=1. [test: test_tax] 2. [test: {name}]'"
        )
    };
    p.script("b01.TESTED", &[&cite("test_old"), &cite("test_shop.py")]);

    // The worker meets the tester's test, but keeps it from running.
    let hide = "echo 'TAX = 1' >>shop.py; \
                echo 'import test_shop; del test_shop.T.test_tax' >test_a.py; save";
    p.script("b01.DONE", &[hide, "git rm -q test_a.py; save"]);
    p.start("")
        .ok()
        .says("cites no failing test for criterion 2")
        .says("keep these of the tester's tests from running: test_shop.T.test_tax");
}
