//! What testing costs: objects in the repository, runs of `setup`, and checkouts on the disk.

use super::one_block;
use crate::harness::{Project, SetUp, in_each};

const PROVEN: &str = "test: sh suite.sh\nproof: required";
/// An installer that notes where it runs, and copies the manifest among the packages.
const NPM: &str = "basename \"$PWD\" >>~/setups; mkdir -p node_modules; \
                   cp package.json node_modules/installed; echo made >.pnp.cjs";

/// A proven block in a project that is set up by `setup`, and tested in one lane.
fn node_project(setup: &str, files: &[(&str, &str)]) -> Project {
    let settings = format!("gate.lanes = 1\ngate.setup = '{setup}'");
    let usual = [
        ("package.json", "{}"),
        (".gitignore", "node_modules\n.pnp.cjs\n"),
    ];
    let p = one_block(PROVEN, &settings, &[&usual, files].concat());
    p.program("bin/npm", NPM);
    p
}

fn setups_at_the_gate(p: &Project) -> usize {
    p.read_home("setups").matches("gate-").count()
}

#[test]
fn a_mixture_leaves_no_object_in_the_repository() {
    let lines: String = (1..=400).map(|number| format!("{number}\n")).collect();
    let note = "git hash-object src/data >>~/seen; git log -1 --format=%s >>~/heads";
    let p = one_block(PROVEN, "", &[("src/data", &lines), ("tests/a.sh", note)]);
    let work = "sed 's/0$/0 new/' src/data >new; mv new src/data; \
                echo 'grep -q new src/data' >tests/b01.sh; save";
    p.script("b01.DONE", &[work]);
    p.start("").ok();

    // Of the versions that were tested, only the base's and the delivery's are stored.
    p.sh("sort -u ~/seen | git cat-file --batch-check >~/objects")
        .ok();
    let objects = p.read_home("objects");
    assert_eq!(objects.matches(" blob ").count(), 2, "{objects}");
    assert!((1..=12).contains(&objects.matches("missing").count()));
    assert!(!p.read_home("heads").contains("A trial"));
    p.sh("git fsck && git gc -q").ok();
}

#[test]
fn a_mixture_has_the_modes_links_and_filters_of_a_checkout() {
    let note = "echo $(test -x src/tool && echo runs) $(test -h src/link && echo link) \
                $(wc -c <src/a.txt) $(git ls-files src) $(git diff --name-only) >>~/seen";
    let files = [
        (".gitattributes", "*.txt text eol=crlf\n"),
        ("src/a.txt", "1\n"),
        ("src/tool", ""),
        ("tests/a.sh", note),
    ];
    let p = one_block(PROVEN, "", &files);
    p.sh("chmod +x src/tool; ln -s old src/link; save").ok();
    let work = "build; chmod -x src/tool; rm src/link; echo 123 >src/a.txt; save";
    p.script("b01.DONE", &[work]);
    p.start("").ok();
    let seen = p.read_home("seen");
    assert!(
        seen.contains("runs link 3 src/a.txt src/link src/tool\n"),
        "{seen}"
    );
    assert!(seen.contains("5 src/a.txt src/b01 src/tool\n"), "{seen}");
}

#[test]
fn no_product_outlives_a_file_that_a_mixture_takes_away() {
    let build = "mkdir -p target; cp src/* target; \
                 test \"$(ls src)\" = \"$(ls target)\" || echo stale >>~/stale";
    let files = [
        (".gitignore", "target\n"),
        ("src/kept", "1"),
        ("src/old", "2"),
        ("tests/a.sh", build),
    ];
    let p = one_block(PROVEN, "gate.lanes = 1", &files);
    p.script("b01.DONE", &["build; rm src/old; save"]);
    p.start("").ok();
    assert_eq!(p.read_home("stale"), "");
}

#[test]
fn setup_runs_once_while_nothing_that_it_reads_changes() {
    let test = "test -f .pnp.cjs && mkdir -p node_modules/.cache/$$";
    let p = node_project("npm install", &[("tests/a.sh", test)]);
    p.start("").ok();
    assert_eq!((p.done().as_str(), setups_at_the_gate(&p)), ("01", 1));
}

#[test]
fn setup_follows_the_manifest_of_each_mixture() {
    let test = "cmp package.json node_modules/installed || echo stale >>~/stale";
    let p = node_project("npm install", &[("tests/a.sh", test)]);
    let work = r#"build; echo '{"dependencies": {"a": "1"}}' >package.json; save"#;
    p.script("b01.DONE", &[work]);
    p.start("").ok();
    assert!(setups_at_the_gate(&p) > 1);
    assert_eq!(p.read_home("stale"), "");
}

#[test]
fn setup_runs_for_each_test_unless_skipping_it_is_sure() {
    let builds = r#"{"scripts": {"prepare": "tsc"}}"#;
    let cases = [
        ("npm install && npm run build", "{}", "true"),
        ("npm install", builds, "true"),
        ("npm install", "{}", "echo spoiled >node_modules/installed"),
        ("npm install", "{}", "rm -r node_modules"),
    ];
    in_each(&cases, |(setup, manifest, test)| {
        let test = format!("echo >>~/runs; {test}");
        let p = node_project(setup, &[("package.json", manifest), ("tests/a.sh", &test)]);
        p.start("").ok();
        let runs = p.read_home("runs").len();
        assert!(runs > 1 && setups_at_the_gate(&p) >= runs, "{setup} {test}");
    });
}

#[test]
fn a_run_leaves_a_checkout_for_each_worker_and_one_spare() {
    let p = SetUp::NewUser.project(&[""; 6], &[("workflow.toml", "gate.lanes = 4")]);
    p.start("--workers 2").ok();
    p.sh("ls ../repo.tron/_checkouts | grep -vx -e gate-1 -e gate-2 -e spare-1")
        .exits(1);
}
