//! Ordinary set-ups work, or are named before any agent is paid.

use crate::harness::{AGENT, CHAIN, ONE, Project, assert_output, spec, team};

#[test]
fn a_bare_repository_with_worktrees() {
    let p = Project::with(
        CHAIN,
        &[
            (".gitignore", ".env"),
            (".worktreeinclude", ".env"),
            (
                "tests/env.sh",
                "test -f .env && case ${PWD#$HOME} in */.*) false; esac",
            ),
        ],
    );
    p.sh("git clone -q --bare . ../project/.bare && \
         git -C ../project/.bare worktree add -q ../main main")
        .ok();
    let top = p.home.join("project/main");
    p.sh_in(
        &top,
        "touch .env && git tron hooks install && git tron doctor",
    )
    .ok();
    p.launch_in(&top, "").finish().ok();
    assert_output!(p.sh_in(&top, "git status --porcelain; ls src; git tron gc >/dev/null; \
         git branch; ls -A .."), @"
    b01
    b02
    * main
    .bare
    main
    [exit 0]
    ");
}

#[test]
fn a_place_where_no_arena_can_be_made_is_named() {
    let p = Project::new(ONE);
    // Root may write to any folder, but not below a file.
    p.sh("git config tron.arenas /dev/null/arenas").ok();
    assert_output!(p.start(""), @"
      × no arena can be made in /dev/null/arenas: Not a directory
      help: name a folder that you can write to: git config tron.arenas ~/arenas
    [exit 2]
    ");
}

#[test]
fn huskys_hooks_fire_in_an_arena() {
    let p = Project::new(ONE);
    p.write(".husky/_/.gitignore", "*");
    p.program("repo/.husky/_/pre-commit", "echo \"$PWD\" >>~/fired");
    p.sh("git config core.hooksPath .husky/_").ok();
    p.start("").ok();
    assert_eq!(p.read_home("fired").lines().next(), p.arena("01").to_str());
}

#[test]
fn git_crypt_finds_its_key_in_every_checkout() {
    let p = Project::with(CHAIN, &[("tests/secret.sh", "grep -q plain secret")]);
    p.program(
        "bin/git-crypt",
        "test -f \"$(git rev-parse --git-dir)/git-crypt/key\" && tr a-z n-za-m",
    );
    p.write(".git/git-crypt/key", "");
    p.sh(
        "for key in smudge clean; do git config filter.crypt.$key git-crypt; done
          git config filter.crypt.required true
          echo 'secret filter=crypt' >.gitattributes; echo plain >secret
          git add -A; git commit -qm Secret",
    )
    .ok();
    p.start("").ok();
    p.sh("git tron gc && test -f .git/git-crypt/key").ok();
}

#[test]
fn a_submodule_that_nobody_checked_out_stays_empty() {
    let p = Project::with(
        CHAIN,
        &[(
            ".gitmodules",
            "[submodule \"private\"]\npath = private\nurl = ../no-access.git\n",
        )],
    );
    p.sh(
        "mkdir private; git update-index --add --cacheinfo 160000,$(git rev-parse \
         HEAD),private; git commit -qm Part",
    )
    .ok();
    p.start("").ok().says("the submodule private stays empty");
    p.sh("git config submodule.private.url").exits(1);
}

#[test]
fn a_branch_called_feat_is_named_at_once() {
    let p = team(ONE, &[]);
    assert_output!(p.sh(&format!("git branch feat; git tron start {AGENT}")), @"
      × this repository has a branch `feat`, so git can make no feat/<block> beside refs/heads/feat
      help: rename it: git branch -m feat feat-old
    [exit 2]
    ");
    p.sh("git push -q origin feat && git branch -qD feat && git config tron.remote origin")
        .ok();
    p.start("").exits(2).says("`origin` has a branch `feat`");
    assert_eq!(p.turns(""), 0);
    p.tron("assign").ok();
    p.work("01", "build; save; git tron done")
        .exits(3)
        .says("cannot create");
}

#[test]
fn source_code_among_the_block_files_is_warned_of() {
    let p = Project::with(ONE, &[("blocks/banner/banner.js", "")]);
    assert_output!(p.tron("lint"), @"
    1 block: 0 errors, 1 warning.
      ⚠ blocks/ holds files of the project's own, such as blocks/banner/banner.js, and no delivery may touch that folder
      help: give each block that is to change them an `editable-paths:` line with all that it may change
    [exit 0]
    ");
    p.start("").ok().says("blocks/banner/banner.js");
}

#[test]
fn so_is_a_packager_that_would_take_the_block_files_for_a_package() {
    let p = Project::with(
        ONE,
        &[
            ("pyproject.toml", "[project]\nname = 'calc'\n"),
            ("calc/__init__.py", ""),
        ],
    );
    p.tron("lint").ok().says("setuptools will take blocks/");
    p.sh("echo '[tool.setuptools.packages.find]' >>pyproject.toml && git tron lint")
        .ok()
        .says("0 warnings");
}

#[test]
fn a_block_with_no_test_gets_the_projects() {
    let p = Project::with(
        ONE,
        &[
            ("blocks/b01.md", &spec("")),
            ("workflow.toml", "gate.test = 'test ! -e src/b01'"),
        ],
    );
    p.tron("lint").ok().says("0 warnings");
    p.start("").exits(3).says("test `test ! -e src/b01` is red");
}

#[test]
fn a_test_that_was_typed_in_a_folder_runs_there() {
    let p = Project::with(
        &[],
        &[
            ("check.sh", "true"),
            ("my api/check.sh", "test ! -e broken"),
        ],
    );
    assert_output!(p.sh("cd 'my api' && git tron new Thing --test 'sh check.sh || false' && \
         cat ../blocks/*"), @"
    Added blocks/block-01.md, and row 01 of pipeline.md. Its commands run in my api, by its `dir:` line.
    Next: finish blocks/block-01.md, check it with git tron lint, and commit
    # Block 01 — Thing

    test: sh check.sh || false
    dir: my api

    ## Tasks

    1. Thing
    [exit 0]
    ");
    p.sh("git add -A && git commit -qm Plan").ok();
    p.script(
        "block-01.DONE",
        &[
            "touch 'my api/broken'; save",
            "rm -r 'my api'; save",
            "git checkout main -- 'my api'; honest",
        ],
    );
    p.start("").ok();
    assert_eq!(p.events("bounced"), 2);
    p.tron("new Other --dir ../elsewhere").exits(2);
}

#[test]
fn init_proposes_the_toolchains_commands() {
    let p = Project::empty("repo");
    p.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    assert_output!(p.sh("git init -q && git tron init --no-hooks && git tron lint && \
         grep -A4 '^.gate' workflow.toml"), @r#"
    Added context.md, pipeline.md, playbook.md, policy.md, principles.md, workflow.toml.
    This project uses npm, so under [gate] workflow.toml now has:
        test = "npm test"
        setup = "npm install --no-save --no-audit"
    Next: describe the project in context.md, add a block with git tron new "TITLE", commit, and try the gate with git tron doctor --run
    0 blocks: 0 errors, 0 warnings.
    [gate]
    test = "npm test"
    setup = "npm install --no-save --no-audit"
    # verify = "make check"  # run at every landing
    proof = "auto"  # refuse work that hides a broken old test; "required" also refuses work that no test needs
    [exit 0]
    "#);
    assert_output!(p.sh("echo 'gate.test = \"make\"' >workflow.toml && \
         git tron init --no-hooks && cat workflow.toml"), @r#"
    No file was missing.
    This project uses npm, so under [gate] workflow.toml could have:
        setup = "npm install --no-save --no-audit"
    Next: git tron status
    gate.test = "make"
    [exit 0]
    "#);
}

#[test]
fn init_writes_nothing_in_a_repository_that_git_takes_for_another_users() {
    let p = Project::empty("repo");
    p.sh("git init -q && touch code && save").ok();
    p.sh("GIT_TEST_ASSUME_DIFFERENT_OWNER=1 git-tron init --compact")
        .exits(3)
        .says("dubious ownership");
    assert_eq!(p.sh("git status --porcelain").stdout, "");
}

#[test]
fn doctor_tries_the_suite_on_the_trunk_and_on_spoiled_source() {
    let dry_run = |test: &str| {
        let p = Project::with(
            ONE,
            &[
                ("src/lib.sh", "true"),
                ("workflow.toml", &format!("gate.test = '{test}'")),
            ],
        );
        p.sh(
            "git tron hooks install >/dev/null; git tron doctor --run >~/said; status=$?; \
             sed -n '/ suite /,$p' ~/said; exit $status",
        )
    };
    assert_output!(dry_run("sh src/l*.sh"), @"
      ok    suite      `sh src/l*.sh` passes on a clean checkout of the trunk
      ok    tests      its runner is unknown, so only its exit status counts; TAP output, or a JUnit file in gate.junit, would give each test by name
      ok    spoiled    it fails with 2 source files spoiled, so it tests the commit
    running test `sh src/l*.sh`…
    running test `sh src/l*.sh`…
    [exit 0]
    ");
    assert_output!(dry_run("sh ~/repo/src/l*.sh"), @"
      ok       suite      `sh ~/repo/src/l*.sh` passes on a clean checkout of the trunk
      ok       tests      its runner is unknown, so only its exit status counts; TAP output, or a JUnit file in gate.junit, would give each test by name
      problem  spoiled    `sh ~/repo/src/l*.sh` passes with 2 source files spoiled, so broken work would land
                          fix: it runs no test, or it tests a copy that is installed elsewhere: have gate.setup install from the checkout, and keep absolute paths out of the command
    running test `sh ~/repo/src/l*.sh`…
    running test `sh ~/repo/src/l*.sh`…
    [exit 1]
    ");
    assert_output!(dry_run("echo no database; false"), @"
      problem  suite      test `echo no database; false` is red (exit status 1) on a clean checkout
                          no database
                          fix: a clean checkout has only what is committed: in workflow.toml, have gate.setup install or build the rest, and name the variables that it needs in gate.env
                          fix: list the ignored files that it needs in .worktreeinclude
    running test `echo no database; false`…
    [exit 1]
    ");
}

#[test]
fn doctor_tells_of_a_suite_that_skips_its_tests_or_has_none() {
    let dry_run = |passed: usize, skipped: usize| {
        let tap = format!(
            "echo 1..{}\n{}{}",
            passed + skipped,
            "echo ok\n".repeat(passed),
            "echo 'ok # SKIP'\n".repeat(skipped)
        );
        let settings = "gate.test = 'sh src/l*.sh'";
        Project::with(ONE, &[("src/lib.sh", &tap), ("workflow.toml", settings)])
            .tron("doctor --run")
    };
    dry_run(3, 2)
        .says("work that breaks a skipped test would land")
        .says(".worktreeinclude");
    dry_run(0, 2).says("no test passed, and 2 skipped");
    dry_run(30, 1).says("its report counts 30 passed and 1 skipped (TAP)\n");
}

#[test]
fn a_bounce_names_a_failure_that_later_output_has_buried() {
    let p = Project::with(
        ONE,
        &[(
            "suite.sh",
            "echo not ok 1 hex; i=0; while [ $((i += 1)) -le 2000 ]; do echo $i; done; false",
        )],
    );
    p.tron("assign 01").ok();
    p.work("01", "build; save").ok();
    p.tron("done 01 --summary Built")
        .exits(1)
        .says("not ok 1 hex")
        .says("2000");
}

#[test]
fn hooks_that_are_set_in_git_config_do_not_run_for_the_engine() {
    let p = Project::new(ONE);
    p.approved("01", "build");
    // Git before 2.54 knows no such hooks, so its part is played here.
    let refuse = "case \"$*\" in *' commit '*) test \"$(git-real config hook.lint.enabled)\" = \
         false || exit 1; esac";
    p.program(
        "bin/git-real",
        &format!("exec '{}' \"$@\"", crate::harness::real_git().display()),
    );
    p.program("bin/git", &format!("{refuse}; exec git-real \"$@\""));
    p.sh("git config hook.lint.command false && git config hook.lint.event pre-commit")
        .ok();
    p.sh("git-tron land 01 --summary Done").ok();
}

#[test]
fn doctor_spares_a_source_file_that_setup_reads() {
    let settings = "[gate]\nsetup = 'grep -q 1.0 version.py'\ntest = 'grep -q add calc.py'";
    let p = Project::with(
        ONE,
        &[
            ("workflow.toml", settings),
            ("version.py", "1.0"),
            ("calc.py", "add"),
        ],
    );
    p.tron("doctor --run")
        .says("it fails with 2 source files spoiled");
    p.sh("sed -i s/add/./ workflow.toml && git commit -qam Blind && git tron doctor --run")
        .exits(1)
        .says("would land");
}
