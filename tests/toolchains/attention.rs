//! What a proof finds to look at under real runners, and what follows for the worker and the
//! reviewer.

use serde_json::Value;

use crate::harness::{Project, assert_lands, one_block};
use crate::projects::{self, Sample};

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
    // What is on PATH may be a version manager's script, which needs more than the tests' tools.
    let python = duct::cmd!("python3", "-c", "import sys; print(sys.executable)");
    let python = python.read().unwrap();
    p.program("bin/python3", &format!("exec '{python}' \"$@\""));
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
    let answer = "rm ~/old-runs; \
                  reply='>>DONE summary=Any number will do. evidence=1. read 2. ran'";
    p.script("b01.DONE", &[&lazy, answer]);
    p.start("").ok().says("sent back: the tests may not show");
    assert_eq!((p.turns("DONE"), p.events("bounced")), (2, 0));
    assert_eq!(
        p.read_home("old-runs"),
        "",
        "the same work was tested again"
    );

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
    p.tron("audit").ok().says("test_new.py:4: weak_test");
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
            "cp ~/new.py test_shop.py; save; \
             reply='>>TESTED evidence=1. [test: test_tax] 2. [test: {name}]'"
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

/// Commits `before` to the trunk and `after` to a branch, and proves that branch with `options`.
fn prove(
    sample: &Sample,
    before: &[(&str, &str)],
    after: &[(&str, &str)],
    options: &str,
) -> (Project, Value) {
    let p = sample.create();
    for (files, next) in [(before, "git switch -qc work"), (after, ":")] {
        for (path, text) in files {
            p.write(path, text);
        }
        p.sh(&format!("git add -A && git commit -qm Step && {next}"))
            .ok();
    }
    let command = format!(
        "{}\ngit tron prove --base main --json {options}",
        sample.shell()
    );
    let report = p.sh(&command).ok().json();
    (p, report)
}

#[test]
fn an_inline_rust_test_may_follow_a_private_signature() {
    let old = "pub fn double(n: u8) -> u8 { scale(n) }\nfn scale(n: u8) -> u8 { n * 2 }\n\
               #[test]\nfn scales() { assert_eq!(scale(2), 4); }\n";
    let new = old
        .replace("{ scale(n) }", "{ scale(n, 2) }")
        .replace(
            "scale(n: u8) -> u8 { n * 2 }",
            "scale(n: u8, by: u8) -> u8 { n * by }",
        )
        .replace("scale(2)", "scale(2, 2)");
    let (_, report) = prove(
        &projects::CARGO,
        &[("src/lib.rs", old)],
        &[("src/lib.rs", &new)],
        "--proof refactor --test 'cargo test --lib'",
    );
    assert_eq!(report["attention"], serde_json::json!([]));
}

#[test]
fn javascript_runners_probe_with_the_new_file_alone() {
    let old = "it('is old', () => { \
               require('fs').appendFileSync(process.env.HOME + '/old-runs', '.'); });\n";
    let new = "it('triples', () => { \
               require('assert').equal(require('./triple.cjs').triple(2), 6); });\n";
    for (package, command) in [
        ("jest", "jest --roots=unit"),
        ("vitest", "vitest run --globals --dir unit"),
        ("mocha", "mocha unit/*.test.js"),
    ] {
        let (p, report) = prove(
            &projects::NPM,
            &[("unit/old.test.js", old), ("unit/package.json", "{}")],
            &[
                ("unit/new.test.js", new),
                (
                    "unit/triple.cjs",
                    "function triple(n) {\n  return n * 3;\n}\nexports.triple = triple;\n",
                ),
            ],
            &format!(
                "--setup 'npm install --no-save --no-audit --ignore-scripts {package}' \
                 --test 'npx {command}'"
            ),
        );
        assert_eq!(report["attention"], serde_json::json!([]), "{package}");
        // The whole suite runs on the delivery, with the old tests, and on the base.
        assert_eq!(p.read_home("old-runs"), "...", "{package}");
    }
}
