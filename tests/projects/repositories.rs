//! Repositories as they really are.

use crate::harness::{CHAIN, ONE, Project, assert_output, has_reftable, spec};

#[test]
fn other_ref_and_object_formats() {
    for flags in ["--object-format=sha256"]
        .into_iter()
        .chain(has_reftable().then_some("--ref-format=reftable"))
    {
        let p = Project::empty("repo").seed(flags, CHAIN, &[]);
        p.tron("hooks install").ok();
        p.start("--scope 01").ok();
        p.approved("02", "build; wrap");
        p.sh("git merge -q --no-ff --no-edit feat/b02").ok();
        p.assert_done("01 02");
    }
}

#[test]
fn odd_paths_and_another_trunk() {
    let p = Project::empty("it's \"a\" café $(x)/re po").seed("-b trunk", ONE, &[]);
    assert_output!(p.tron("status"), @"
      × there is no branch `main` to be the trunk
      help: name the trunk with git config tron.trunk NAME, or make it: git branch main
    [exit 2]
    ");
    p.sh(
        "git config tron.trunk trunk && git config tron.arenas '../els ewhere' && \
         git tron hooks install",
    )
    .ok();
    p.script(
        "b01.DONE",
        &["build; touch 'src/naïve \"x\"' \"$(printf 'src/a\\nb')\"; pwd >~/arena; save"],
    );
    p.start("").ok();
    assert_output!(p.sh("git tron audit && test -f src/naïve* && cat ~/arena"), @r#"
    01 b01 (A block): ok
      spec         <id>
      tested       sh suite.sh
      confirmed    2 of 2 criteria
      built by     worker agent-cmd
      reviewed by  reviewer agent-cmd
      landed       <id>
      wrapped      logs/b01-session.md

    1 block marked done on the trunk, 0 without proof.
    $HOME/it's "a" café $(x)/els ewhere/b01
    [exit 0]
    "#);
}

#[test]
fn setup_and_included_files_reach_every_checkout_and_caches_stay_warm() {
    let files = [
        (".gitignore", "target/\n.env\nprepared\n"),
        (".worktreeinclude", ".env\n"),
        ("workflow.toml", "gate.setup = 'cp .env prepared'"),
        (
            "tests/warm.sh",
            "grep -q key prepared && { test -d target || { mkdir target; touch target/a; \
             echo >>~/cold; }; }",
        ),
    ];
    let p = Project::with(CHAIN, &files);
    p.start("").exits(3).says("could not be set up");
    p.write(".env", "key");
    p.script("b01.DONE", &["test -f prepared && honest"]);
    p.start("").ok();
    assert_eq!(
        (
            p.read_home("cold").len(),
            p.read_home("suite-runs").len(),
            p.events("bounced")
        ),
        (1, 2, 0)
    );
    p.sh("git log --all --format=%H -- .env | grep .").exits(1);
}

#[test]
fn a_pooled_checkout_is_written_only_where_it_differs() {
    let watch = "test -e ~/first || touch ~/first; find big src -type f -newer ~/first >>~/written";
    let p = Project::with(CHAIN, &[("big", "unchanged"), ("tests/watch.sh", watch)]);
    p.script("b02.DONE", &["sleep 1; honest"]);
    p.start("").ok();
    assert_eq!(p.read_home("written"), "src/b02\n");
}

#[test]
fn submodules_are_there_for_the_worker_and_the_tests() {
    let p = Project::with(
        ONE,
        &[("blocks/b01.md", &spec("test: test -f vendor/file"))],
    );
    p.sh("git init -q ../lib && cd ../lib && touch file && git add -A && git commit -qm Lib")
        .ok();
    p.sh(
        "git -c protocol.file.allow=always submodule -q add ../lib vendor && git commit -qm Vendor",
    )
    .ok();
    p.script(
        "b01.DONE",
        &["git -C vendor remote get-url origin | grep /lib$ && honest"],
    );
    p.start("").ok();
    p.assert_done("01");
    assert_output!(p.sh("test ! -e ../repo.tron/.kept && git submodule status && \
         git config submodule.vendor.url"), @"
     <id> vendor (heads/main)
    $HOME/lib
    [exit 0]
    ");
}

#[test]
fn the_engines_commits_on_the_trunk_are_signed() {
    let p = Project::new(ONE);
    let signature = "-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n";
    p.program(
        "bin/gpg",
        &format!(
            "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '{signature}'"
        ),
    );
    p.sh("git config commit.gpgSign true").ok();
    p.start("").ok();
    let unsigned = "for commit in $(git rev-list main); do git cat-file commit $commit | grep -q \
        ^gpgsig || git log -1 --format=%s $commit; done";
    assert_eq!(p.sh(unsigned).stdout, "Seed\n");
}

#[test]
fn a_shallow_clone_works_or_says_what_to_fetch() {
    let p = Project::new(&["", "01", "02"]);
    let clone = |name: &str| {
        p.sh(&format!(
            "git clone -q --depth 1 \"file://$HOME/repo\" ../{name}"
        ))
        .ok();
        p.home.join(name)
    };
    p.sh("git commit -q --allow-empty -m Second").ok();
    p.launch_in(&clone("early"), "").finish().ok();
    p.start("--scope 01,02").ok();
    let late = clone("late");
    assert_output!(p.sh_in(&late, "git tron audit"), @"
      × this clone is shallow: an audit needs the trunk's whole history
      help: fetch the rest of the history: git fetch --unshallow
    [exit 2]
    ");
    p.launch_in(&late, "")
        .finish()
        .exits(2)
        .says("git fetch --unshallow");
}

#[test]
fn a_sparse_checkout_hides_no_test_from_the_gate() {
    let p = Project::with(ONE, &[("tests/guard.sh", "! test -f src/b01")]);
    p.sh("git sparse-checkout set src && git tron assign").ok();
    assert_output!(p.work("01", "build; save; git tron done"), @"
    b01: tested <id>: test `sh suite.sh` red (<time>)
    b01: bounced: test `sh suite.sh` is red (exit status 1) on a clean checkout
    Next: commit the work in its arena, then git tron done 01
    running test `sh suite.sh`…
    [exit 1]
    ");
    p.work(
        "01",
        "echo true >tests/guard.sh; save; git tron done && git tron confirm --evidence a b && \
         git tron approve",
    )
    .ok();
    p.sh("git tron land 01 --summary Done && test ! -e tests")
        .ok();
}

#[test]
fn a_project_that_was_moved_goes_on() {
    for also in ["mv repo.tron moved.tron", ":"] {
        let p = Project::new(ONE);
        p.tron("assign").ok();
        p.work("01", "build; save").ok();
        p.sh(&format!(
            "cd .. && mv repo moved && {also} && cd moved && git tron done 01"
        ))
        .ok();
    }
}

#[test]
fn a_checkout_whose_git_folder_is_elsewhere_follows_the_trunk() {
    let p = Project::empty("repo").seed("--separate-git-dir ../elsewhere.git", ONE, &[]);
    p.approved("01", "build");
    p.work("01", "git tron land --summary Done").ok();
    p.assert_done("01");
}
