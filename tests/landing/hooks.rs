//! Installing the hooks, and pushing through them.

use crate::harness::{CHAIN, ONE, Project, assert_output};

/// Shell that commits a `done` for block 01 which no verdict backs.
const FORGE_DONE: &str =
    "sed '/01 | b01/s/todo/done/' pipeline.md >new && mv new pipeline.md && git commit -qam Forged";

#[test]
fn an_earlier_hook_keeps_its_name_neighbours_arguments_stdin_and_veto() {
    let p = Project::new(ONE);
    p.add_origin();
    p.write_home(
        "repo/.git/hooks/shared.sh",
        "{ basename \"$0\"; echo \"$1\"; cat; } >~/seen; test ! -e ~/veto",
    );
    p.program(
        "repo/.git/hooks/pre-push",
        ". \"$(dirname \"$0\")/shared.sh\"",
    );
    let listing = "ls -l .git/hooks; ls -d .git/hook*; cat .git/hooks/pre-push";
    let before = p.sh(listing).stdout;
    p.tron("assign").ok();
    p.work("01", "git tron hooks install && git tron hooks install")
        .ok();
    p.sh("touch ~/veto; git push -q origin main").exits(1);
    p.sh("rm ~/veto; git push -q origin main").ok();
    assert!(
        p.read_home("seen")
            .starts_with("pre-push\norigin\nrefs/heads/main ")
    );
    p.tron("hooks uninstall").ok();
    assert_eq!(p.sh(listing).stdout, before);
}

#[test]
fn a_shared_hooks_folder_is_written_only_when_told() {
    let p = Project::new(ONE);
    assert_output!(p.sh("git config --global core.hooksPath ~/shared && git tron init"), @"
    Added playbook.md, policy.md.
    Next: commit the new files, then git tron status
    warning: the hooks were not installed: the hooks folder, $HOME/shared, is outside this repository, and others may share it
    git tron hooks install --shared goes ahead; the hooks do nothing where there is no pipeline
    [exit 0]
    ");
    assert_output!(p.tron("hooks install"), @"
      × the hooks folder, $HOME/shared, is outside this repository, and others may share it
      help: git tron hooks install --shared goes ahead; the hooks do nothing where there is no pipeline
    [exit 1]
    ");
    assert!(!p.home.join("shared").exists());
    p.tron("hooks install --shared").ok();
    let elsewhere = p
        .sh("git init -q ../other && cd ../other && git commit -q --allow-empty -m First")
        .ok();
    assert_eq!(elsewhere.stdout + &elsewhere.stderr, "");
}

#[test]
fn under_husky_one_line_is_added_and_stdin_is_handed_on() {
    let p = Project::with(
        ONE,
        &[
            (".husky/pre-push", "cat >~/seen; exit 0\n"),
            (".gitignore", ".husky/_\n"),
        ],
    );
    p.add_origin();
    p.program("repo/.husky/_/pre-push", "sh -e .husky/pre-push \"$@\"");
    p.sh("git config core.hooksPath .husky/_ && git tron hooks install && git tron hooks install")
        .ok();
    assert_eq!(p.sh("git diff --numstat").stdout, "1\t0\t.husky/pre-push\n");
    p.sh("git push -q origin main:other && grep refs/heads/other ~/seen")
        .ok();
    p.sh(&format!(
        "git stash -q && {FORGE_DONE} && git stash pop -q && git push origin main"
    ))
    .exits(1)
    .says("fails its audit");
    assert_eq!(
        p.sh("git tron hooks uninstall >&2; git status --porcelain")
            .stdout,
        ""
    );
}

#[test]
fn without_git_tron_the_hooks_say_so_and_let_git_go_on() {
    let p = Project::new(ONE);
    p.add_origin();
    p.tron("hooks install").ok();
    let bare_path =
        "mkdir ~/few; ln -s \"$(command -v git)\" \"$(command -v cat)\" ~/few; PATH=~/few";
    p.sh(&format!(
        "{bare_path}; git commit -q --allow-empty -m More && git push -q origin main"
    ))
    .ok()
    .says("not on PATH");
}

#[test]
fn pre_push_judges_each_pushed_commit() {
    let p = Project::new(CHAIN);
    p.add_origin();
    p.sh("git tron hooks install && git tron assign 01").ok();
    p.work(
        "01",
        "build; echo 'test -z \"$GIT_DIR\"' >tests/env.sh; save; echo false >tests/red.sh; \
         git push -q origin HEAD",
    )
    .ok();
    p.work(
        "01",
        "save; rm tests/red.sh; git tag red; git push origin main feat/b01",
    )
    .exits(1)
    .says("is red");
    p.sh("git push origin feat/b01:main")
        .exits(1)
        .says("is red");
    p.sh(
        "git push -q origin red main && git push -qf origin feat/b01~:refs/heads/feat/b01 \
        && git push -q origin :feat/b01",
    )
    .ok();
}

#[test]
fn a_forged_status_gets_nowhere_until_it_is_adopted() {
    let p = Project::new(&["", "01", ""]);
    p.add_origin();
    p.sh(&format!("git tron hooks install && {FORGE_DONE}"))
        .ok();
    assert_eq!(
        [&p.block("01")["status"], &p.block("02")["waiting_on"][0]],
        ["unproven", "01"]
    );
    p.sh("git push origin main")
        .exits(1)
        .says("b01 is marked done, and lacks a verdict");
    p.start("").exits(3);
    let fresh_audit = "rm -rf ../ci; git clone -q . ../ci && cd ../ci && git tron audit";
    assert_output!(p.sh(fresh_audit), @r#"
    01 b01 (A block): FAILS
      missing  a verdict: the status was not stamped by the engine

    03 b03 (A block): ok
      spec         <id>
      tested       sh suite.sh
      confirmed    2 of 2 criteria
      built by     worker agent-cmd
      reviewed by  reviewer agent-cmd
      landed       <id>
      wrapped      logs/b03-session.md

    2 blocks marked done on the trunk, 1 without proof.
    Next: git tron retry 01 to build it, or git tron adopt 01 --reason "…"
    [exit 1]
    "#);
    p.tron("adopt 01 --reason 'built last year'").ok();
    assert_output!(p.sh(fresh_audit), @r"
    01 b01 (A block): ok
      spec      <id>
      override  adopted by Operator <operator@example.com>: built last year

    03 b03 (A block): ok
      spec         <id>
      tested       sh suite.sh
      confirmed    2 of 2 criteria
      built by     worker agent-cmd
      reviewed by  reviewer agent-cmd
      landed       <id>
      wrapped      logs/b03-session.md

    2 blocks marked done on the trunk, 0 without proof.
    [exit 0]
    ");
    p.sh("git push -q origin main").ok();
}

#[test]
fn another_blocks_trailers_prove_nothing() {
    let p = Project::new(&["", ""]);
    p.start("--scope 02").ok();
    p.sh(&format!(
        "git log -1 --format=%B | sed s/b02/b01/ >../message && {FORGE_DONE} && \
         git commit -q --amend -F ../message"
    ))
    .ok();
    p.tron("audit")
        .exits(1)
        .says("missing      an approval in reviews.md")
        .says("its session log");
    assert_eq!(p.block("01")["status"], "unproven");
}

#[test]
fn a_rerun_finds_what_has_broken_since() {
    let p = Project::new(ONE);
    p.start("").ok();
    p.tron("audit --rerun").ok();
    p.sh("git rm -q src/b01 && git commit -qm Break && git tron audit")
        .ok();
    assert_output!(p.tron("audit --rerun"), @r"
    01 b01 (A block): FAILS
      spec         <id>
      tested       sh suite.sh
      confirmed    2 of 2 criteria
      built by     worker agent-cmd
      reviewed by  reviewer agent-cmd
      landed       <id>
      wrapped      logs/b01-session.md
      missing      a green run: test `sh suite.sh` is red (exit status 1) on a clean checkout

    1 block marked done on the trunk, 1 without proof.
    running test `sh suite.sh`…
    [exit 1]
    ");
}

#[test]
fn doctor_gives_each_finding_its_fix() {
    let p = Project::with(ONE, &[(".prettierrc", "{}")]);
    p.sh(
        "git tron hooks install; echo 'lefthook run' >.git/hooks/post-merge; \
        git worktree add -q --detach ../repo.tron/b01",
    )
    .ok();
    p.tron("doctor")
        .exits(1)
        .says("another tool's: post-merge")
        .says("fix: git tron gc")
        .says("in .prettierignore");
    p.sh(
        "git tron hooks install && git tron gc && echo pipeline.md >.prettierignore && \
         git tron doctor",
    )
    .ok();
}

#[test]
fn a_husky_hook_that_cannot_be_read_is_not_overwritten() {
    let p = Project::new(ONE);
    p.sh(
        "mkdir -p .husky/_ && git config core.hooksPath .husky/_ && ln -s pre-push .husky/pre-push",
    )
    .ok();
    assert_output!(p.sh("git tron hooks install; test -h .husky/pre-push"), @"
      × could not read $HOME/repo/.husky/pre-push: Too many levels of symbolic links (os error 40)
    [exit 0]
    ");
}
