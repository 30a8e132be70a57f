//! No work is lost: an agent's, or the operator's.

use crate::harness::{CHAIN, ONE, Project, assert_output};

#[test]
fn dropping_keeps_the_branch_and_all_that_was_uncommitted() {
    let p = Project::with(ONE, &[(".gitignore", "*.local\ntarget/\n")]);
    p.tron("assign").ok();
    let mess = "echo staged >a; git add a; echo edited >a; echo new >b; echo notes >c.local; \
         mkdir target; touch target/big";
    p.work("01", &format!("build; save; {mess}")).ok();
    assert_output!(p.tron("drop 01"), @"
    b01: dropped by Operator <operator@example.com>
    Next: git tron assign 01
    warning: work that only $HOME/repo.tron/b01 held is saved; to get it back: git restore --source=refs/tron/salvage/b01/1 -- PATH
    warning: the old branch is kept as orphan/b01-1
    [exit 0]
    ");
    let saved = "s=refs/tron/salvage/b01/1; git show $s^2:a $s:a $s:b $s:c.local \
         orphan/b01-1:src/b01; git ls-tree $s target";
    assert_eq!(p.sh(saved).stdout, "staged\nedited\nnew\nnotes\nb01\n");
    assert!(
        p.block("01")["ready"] == true
            && p.on_trunk("pipeline.md").unwrap().contains("| todo | — |")
    );
    p.tron("assign").ok();
    p.work(
        "01",
        "test ! -e src && git switch -q --detach && build && save",
    )
    .ok();
    p.tron("retry 01 --fresh").ok();
    p.sh("git show refs/tron/salvage/b01/2:src/b01").ok();
    assert_output!(p.tron("gc"), @"
    Removed 0 checkouts.
    Saved work, for git restore --source=REF -- PATH:
      refs/tron/salvage/b01/1
      refs/tron/salvage/b01/2
    [exit 0]
    ");
}

#[test]
fn a_repository_inside_an_arena_is_kept_whole() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.work(
        "01",
        "git init -q vendor/inner && echo work >vendor/inner/file",
    )
    .ok();
    assert_output!(p.tron("drop 01"), @"
    b01: dropped by Operator <operator@example.com>
    Next: git tron assign 01
    warning: work that only $HOME/repo.tron/b01 held is saved; to get it back: git restore --source=refs/tron/salvage/b01/1 -- PATH
    warning: $HOME/repo.tron/b01 held files that git cannot save; they are now in $HOME/repo.tron/.kept/b01-<stamp>
    [exit 0]
    ");
    assert_output!(p.sh("cat ../repo.tron/.kept/b01-*/vendor/inner/file"), @"
    work
    [exit 0]
    ");
}

#[test]
fn an_arena_or_a_branch_deleted_by_hand_comes_back() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.work("01", "build; save").ok();
    p.sh("rm -rf ../repo.tron; git tron doctor")
        .exits(1)
        .says("arena of b01 is gone");
    p.tron("assign 01").ok();
    p.work(
        "01",
        "git tron done && git tron confirm --evidence a b && git tron approve",
    )
    .ok();
    p.sh(
        "git worktree remove ../repo.tron/b01 && git branch -qD feat/b01 && git gc -q --prune=now",
    )
    .ok();
    p.tron("land 01 --summary Done").ok();
    assert!(p.on_trunk("src/b01").is_some());
}

#[test]
fn the_operators_work_in_progress_is_left_alone() {
    let p = Project::with(ONE, &[("notes", "old\n")]);
    p.sh("echo edited >notes; echo private >staged; git add staged")
        .ok();
    p.start("").ok();
    assert_eq!(
        p.sh("git status --porcelain; git stash list").stdout,
        " M notes\nA  staged\n"
    );
    assert_eq!(p.on_trunk("staged"), None);
}

#[test]
fn a_landing_waits_for_a_file_in_the_way() {
    for (mess, file) in [
        ("mkdir src; echo mine >src/b01", "src/b01"),
        ("echo src >.git/info/exclude; echo mine >src", "src"),
    ] {
        let p = Project::new(ONE);
        p.approved("01", "build");
        p.sh(mess).ok();
        p.tron("merged 01")
            .exits(3)
            .says("would be overwritten: src/b01");
        p.sh(&format!(
            "grep mine {file} && rm {file} && git tron land 01 --summary Done"
        ))
        .ok();
    }
}

#[test]
fn a_stamp_is_deferred_while_the_register_is_being_edited() {
    let p = Project::new(CHAIN);
    p.sh("echo 'A note.' >>pipeline.md").ok();
    p.start("").ok().says("Not on the trunk yet");
    assert!(p.done().is_empty() && p.on_trunk("src/b02").is_some());
    p.sh("git commit -qam Note && git tron gc").ok();
    p.assert_done("01 02");
    assert!(p.on_trunk("pipeline.md").unwrap().ends_with("A note.\n"));
}

#[test]
fn a_landing_waits_for_a_rebase_and_not_for_another_branch() {
    let p = Project::new(ONE);
    p.approved("01", "build");
    p.sh("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD")
        .ok();
    assert_output!(p.tron("merged 01"), @"
      × the landing waits: a rebase of main is under way in $HOME/repo
      help: nothing was changed; clear the way, then run this again
    [exit 3]
    ");
    p.sh("git rebase --abort && git switch -qc mine && git tron land 01 --summary Done")
        .ok();
    p.assert_done("01");
    assert_output!(p.sh("test ! -e src && git branch --show-current"), @"
    mine
    [exit 0]
    ");
}

#[test]
fn an_autostash_and_a_detached_commit_are_saved() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.work(
        "01",
        "git switch -q --detach && build && save && git switch -q feat/b01 && \
         echo draft >>context.md",
    )
    .ok();
    p.work(
        "01",
        "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi --autostash HEAD",
    )
    .ok();
    p.tron("drop 01").ok();
    assert_output!(p.sh("git show refs/tron/salvage/b01/1:context.md \
         refs/tron/salvage/b01/2:src/b01"), @"
    A scratch project.
    draft
    b01
    [exit 0]
    ");
}

#[test]
fn the_operators_own_checkouts_are_never_arenas() {
    let p = Project::new(ONE);
    p.sh("git switch -qc feat/b01 && echo mine >private").ok();
    p.start("--take-branch 01")
        .exits(3)
        .says("where no agent is let in");
    assert_eq!(p.turns("DONE"), 0);
    p.sh("git config tron.arenas .. && git tron gc").exits(2);
    p.sh(
        "git worktree add -q ../trees/hotfix && git config tron.arenas ../trees \
        && git tron gc && test -d ../trees/hotfix",
    )
    .ok();
}

#[test]
fn edits_that_git_was_told_to_overlook_are_saved() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.work(
        "01",
        "git update-index --assume-unchanged suite.sh && \
         git update-index --skip-worktree context.md",
    )
    .ok();
    p.work(
        "01",
        "echo one >suite.sh && echo two >context.md && git tron drop",
    )
    .ok();
    assert_eq!(
        p.sh("ref=refs/tron/salvage/b01/1; git show $ref:suite.sh $ref:context.md")
            .stdout,
        "one\ntwo\n"
    );
}

#[test]
fn a_detached_commit_that_a_rebase_leaves_behind_is_saved() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.work(
        "01",
        "touch first; save; git switch -q --detach; build; save; git rebase -q main~ feat/b01",
    )
    .ok();
    p.sh("git tron drop 01 && git show refs/tron/salvage/b01/1:src/b01")
        .ok();
}

#[test]
fn an_arena_that_has_lost_its_git_file_goes_on() {
    let p = Project::new(ONE);
    p.script("b01.APPROVED", &["rm ~/repo.tron/b01/.git"]);
    p.start("").ok();

    let p = Project::new(ONE);
    p.tron("assign").ok();
    p.work("01", "build; save; rm .git").ok();
    p.tron("done 01").ok();
    p.work("01", "git status").says("On branch feat/b01");
}
