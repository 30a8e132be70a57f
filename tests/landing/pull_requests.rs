//! Landing on a protected trunk.

use crate::harness::{CHAIN, PAIR, Project, clone, team};

/// A hook for `origin` that lets only the forge move the trunk.
const PROTECT: &str = "test \"$1\" != refs/heads/main || test -e ~/forge-is-merging";

#[test]
fn a_protected_trunk_names_the_setting_once() {
    let p = team(PAIR, &[]);
    p.program("origin.git/hooks/update", PROTECT);
    p.sh("git config tron.remote origin").ok();
    let run = p.start("").exits(3);
    assert_eq!((run.stdout + &run.stderr).matches("landing.via").count(), 1);
}

/// The ways in which a forge merges a pull request: a merge, a squash and a rebase.
const MERGES: [&str; 3] = [
    "git merge -q --no-edit pr",
    "git merge -q --squash pr && git commit -qm Squashed",
    "git cherry-pick ..pr",
];

/// A team with a protected trunk, that has submitted every block that is ready.
fn submitted(needs: &[&str]) -> Project {
    let p = team(
        needs,
        &[(
            "workflow.toml",
            "[landing]\nvia = 'pull-request'\nsubmit = 'echo $TRON_BRANCH >>~/submitted'",
        )],
    );
    p.program("origin.git/hooks/update", PROTECT);
    p.start("").exits(2).says("tron.remote");
    p.sh("git config tron.remote origin").ok();
    p.start("").exits(3);
    assert!(
        p.block("01")["phase"] == "submitted" && p.read_home("submitted").contains("feat/b01\n")
    );
    p
}

/// Has a forge merge the first block's branch, known there as `pr`, and delete it.
fn merge_first(p: &Project, merge: &str) {
    on_the_forge(
        p,
        &format!(
            "echo more >>other && git add other && git commit -qm Other && \
             git branch -q pr origin/feat/b01 && {merge} && git push -q origin :feat/b01"
        ),
    );
}

/// A project whose first pull request the forge has merged by the shell in `merge`.
fn merged_on_a_forge(merge: &str) -> Project {
    let p = submitted(CHAIN);
    merge_first(&p, merge);
    p.tron("sync").ok();
    p
}

/// Does `change` on the branch `pr`, some time before it is merged.
fn changed(change: &str) -> String {
    format!(
        "git switch -q pr && (export GIT_AUTHOR_DATE=2020-02-02T10:00 && {change}) && \
         git switch -q main"
    )
}

/// Runs `script` in a fresh clone, and pushes the trunk as only the forge may.
fn on_the_forge(p: &Project, script: &str) {
    let push = "touch ~/forge-is-merging && git push -q origin main && rm ~/forge-is-merging";
    p.sh(&format!(
        "rm -rf ../forge; git clone -q ../origin.git ../forge && cd ../forge && {script} && {push}"
    ))
    .ok();
}

#[test]
fn a_pull_request_is_recognised_however_it_was_merged() {
    for merge in MERGES {
        let p = merged_on_a_forge(merge);
        assert!(
            p.block("01")["status"] == "done"
                && p.block("02")["ready"] == true
                && p.done().is_empty(),
            "{merge}"
        );
        on_the_forge(
            &p,
            "git merge -q --squash origin/tron/bookkeeping && git commit -qm Stamps",
        );
        assert_eq!(
            p.sh("git tron sync >&2 && git tron status --json")
                .ok()
                .json()["deferred"],
            0
        );
        p.sh("git clone -q ../origin.git ../ci && cd ../ci && git tron audit")
            .ok()
            .says("reviewed by  reviewer agent-cmd");
        p.sh(
            "cd ../ci && sed s/todo/done/ pipeline.md >new && mv new pipeline.md \
            && git commit -qam Forged && git tron audit",
        )
        .exits(1);
    }
}

#[test]
fn pull_requests_that_are_rebased_together_are_told_apart() {
    let p = submitted(PAIR);
    let later = "export GIT_COMMITTER_DATE=2040-02-02T10:00";
    merge_first(
        &p,
        &format!("{later} && git cherry-pick ..pr && git cherry-pick ..origin/feat/b02"),
    );
    p.tron("sync").ok();
    assert!(p.block("01")["status"] == "done" && p.block("02")["status"] == "done");
    p.sh("! git ls-remote --exit-code origin 'feat/*'").ok();
}

#[test]
fn a_pull_request_changed_after_its_review_is_not_approved() {
    let amend = |edit: &str| {
        format!(
            "git reset -q --hard HEAD~ && {edit} && git commit -qa --amend --no-edit && \
             git cherry-pick origin/feat/b01"
        )
    };
    let added = "touch src/late && git add src";
    for change in [
        format!("{added} && git commit -qm Late"),
        amend(added),
        amend("echo late >src/b01"),
    ] {
        for merge in MERGES {
            let p = merged_on_a_forge(&format!("{} && {merge}", changed(&change)));
            assert!(
                p.tron("show 01").stdout.contains("merged without approval"),
                "{change}; {merge}"
            );
            assert_eq!(p.block("02")["ready"], false);
        }
    }
}

#[test]
fn a_change_that_was_seen_on_the_branch_is_remembered_once_that_is_deleted() {
    for command in ["sync", "status"] {
        let p = submitted(CHAIN);
        on_the_forge(
            &p,
            "git switch -q feat/b01 && touch src/late && save && git push -q",
        );
        p.tron(command)
            .ok()
            .says("git tron retry 01, since feat/b01 has changed after its review");
        merge_first(
            &p,
            "git cherry-pick ..pr~ && GIT_COMMITTER_NAME=Another git cherry-pick pr",
        );
        p.tron("sync").ok().says("merged without approval");
        assert_eq!(
            p.sh("git tron status >&2 && git for-each-ref refs/tron/amended")
                .ok()
                .stdout,
            ""
        );
    }
}

#[test]
fn a_merge_commit_shows_all_of_a_branch_that_was_rebased_unseen() {
    let late =
        "git switch -q pr && git rebase -q main && touch src/late && save && git switch -q main";
    let p = merged_on_a_forge(&format!("{late} && git merge -q --no-ff --no-edit pr"));
    p.tron("show 01").says("merged without approval");
}

#[test]
fn a_conflict_that_was_resolved_in_a_rebase_is_no_change() {
    let resolve = "! git rebase -q main && echo both >src/b01 && git add src && \
         GIT_EDITOR=: git rebase --continue";
    for branch in ["+pr:feat/b01", ":feat/b01"] {
        let p = submitted(CHAIN);
        on_the_forge(
            &p,
            &format!(
                "mkdir -p src && echo clash >src/b01 && git add src && git commit -qm Clash \
                && git switch -qc pr origin/feat/b01 && {resolve} \
                && git push -q origin {branch} && git switch -q main && git merge -q --ff-only pr"
            ),
        );
        p.tron("sync").ok();
        assert_eq!(p.block("01")["status"], "done", "{branch}");
    }
}

#[test]
fn a_squash_without_the_log_goes_back_to_wrap() {
    let p = merged_on_a_forge(
        "git merge -q --squash pr && git rm -qf logs/b01-session.md && git commit -qm Squashed",
    );
    assert_eq!(p.block("01")["phase"], "wrap");
}

#[test]
fn a_block_that_was_merged_unapproved_goes_on_from_what_was_merged() {
    for (merge, mended) in MERGES
        .into_iter()
        .flat_map(|merge| [(merge, false), (merge, true)])
    {
        let late = changed("echo late >src/b01 && git commit -qam Late");
        let p = merged_on_a_forge(&format!("{late} && {merge} && touch unrelated && save"));
        p.script(
            "b01.DONE",
            &[if mended {
                "grep late src/b01 && honest"
            } else {
                "true"
            }],
        );
        p.script("b01.APPROVED", &["cp src/b01 ~/reviewed"]);
        p.tron("retry 01").ok();
        p.start("--scope 01").exits(if mended { 3 } else { 0 });
        assert_eq!(
            p.read_home("reviewed"),
            if mended { "b01\n" } else { "late\n" },
            "{merge}"
        );
        let shown = p.prompt("b01.APPROVED");
        assert!(
            shown.contains(" src/b01 ")
                && !shown.contains(" other ")
                && !shown.contains(" unrelated "),
            "{shown}"
        );
        if mended {
            merge_first(&p, MERGES[1]);
            p.tron("sync").ok();
        }
        assert_eq!(p.block("01")["status"], "done", "{merge}");
    }
}

#[test]
fn the_next_step_says_why_a_pull_request_will_not_be_merged() {
    let p = submitted(CHAIN);
    let mate = clone(&p, "mate", "");
    p.sh_in(&mate, "git tron status")
        .says("git tron sync, once feat/b01 is merged");
    on_the_forge(&p, "mkdir -p src && echo clash >src/b01 && save");
    p.sh_in(&mate, "git tron status")
        .says("git tron retry 01, since feat/b01 conflicts with the trunk");
    p.sh_in(&mate, "git push -q origin :feat/b01 && git tron status")
        .says("feat/b01 is gone");
}

#[test]
fn a_fresh_clone_builds_nothing_again_when_the_remote_has_lost_the_journal() {
    for p in [submitted(CHAIN), merged_on_a_forge(MERGES[1])] {
        p.sh("git push -q origin :refs/tron/state").ok();
        let mate = clone(&p, "mate", "");
        p.launch_in(&mate, "")
            .finish()
            .exits(3)
            .says("has work on b01, and no journal");
        p.tron("sync").ok();
        p.launch_in(&mate, "--scope 01").finish();
        assert_eq!(p.turns("DONE"), 1);
    }
}
