//! Repositories that belong to another user or to a group, and git's settings for them.

use std::os::unix::fs::MetadataExt;

use crate::harness::{AGENT, ONE, Project, SetUp, has_reftable, in_each};

/// Gives the repository to another user. Only root can, so it says whether it did.
fn give_away(p: &Project) -> bool {
    let is_root = p.repo.metadata().unwrap().uid() == 0;
    if is_root {
        p.sh("chown -R 1001:1001 .").ok();
    }
    is_root
}

#[test]
fn no_command_is_taken_from_a_repository_that_git_distrusts() {
    let p = SetUp::NewUser.project(ONE, &[]);
    p.sh("git config tron.notify 'touch ~/ran'; git config tron.agentCmd 'touch ~/ran'")
        .ok();
    if !give_away(&p) {
        return;
    }
    for command in ["start", "status", "doctor --run", "plan Zebras --yes"] {
        p.sh(&format!("git-tron {command}"))
            .says("dubious ownership");
    }
    assert!(!p.home.join("ran").exists());
}

#[test]
fn a_safe_directory_works_in_full() {
    let reftable = if has_reftable() {
        "--ref-format=reftable"
    } else {
        ""
    };
    in_each(&["", reftable], |format| {
        let p = Project::empty("repo").seed_as(SetUp::NewUser, format, ONE, &[]);
        p.sh("git config --global safe.directory ~/repo").ok();
        if !give_away(&p) {
            return;
        }
        p.start("").ok();
        assert_eq!(p.sh("git status --short; cat src/b01").stdout, "b01\n");
    });
}

#[test]
fn a_bare_repository_works_where_git_wants_it_named() {
    let p = SetUp::NewUser.project(ONE, &[]);
    p.sh(
        "git clone -q --bare . ~/bare.git && git -C ~/bare.git worktree add -q ~/main main && \
         git config --global safe.bareRepository explicit",
    )
    .ok();
    let built = p.sh(&format!(
        "cd ~/main && git tron start {AGENT} >&2 && git tron audit >&2 && git tron gc >&2 && \
         git status --short && cat src/b01"
    ));
    assert_eq!(built.ok().stdout, "b01\n");
}

#[test]
fn a_shared_repository_stays_open_to_its_group() {
    let p = Project::empty("repo").seed_as(SetUp::NewUser, "--shared=group", ONE, &[]);
    p.sh(&format!("umask 022; git tron start {AGENT}")).ok();
    let closed = p.sh(
        "find .git/objects .git/refs .git/tron ../repo.tron -type d ! -perm -g+w; \
         find .git/tron/locks .git/refs -type f ! -perm -g+w",
    );
    assert_eq!(closed.stdout, "");
}
