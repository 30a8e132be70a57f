//! Branches, arenas, stashes, commits and locks that are someone else's are left as they are.

use crate::harness::{AGENT, CHAIN, ONE, Project, assert_output, has_reftable, team};

/// Shell that makes someone's own branch, under the name that block 02 would get.
const DRAFT: &str = "git switch -qc feat/b02 && touch draft && git add -A && \
     git commit -qm Draft && git switch -q main";

#[test]
fn a_branch_with_a_blocks_name_is_taken_only_on_the_operators_word_and_then_gets_its_dependencies()
{
    let p = Project::new(CHAIN);
    p.sh(DRAFT).ok();
    p.tron("doctor").says("feat/b02");
    p.start("")
        .exits(3)
        .says("there is a branch feat/b02 here already");
    assert_output!(p.tron("assign 02"), @"
      × there is a branch feat/b02 here already, which the engine did not make
      help: rename the branch or the block; or, to build on it, land it and delete it: git tron start --take-branch 02, or git tron assign 02 --take-branch
    [exit 1]
    ");
    assert_eq!(
        (
            p.turns("b02"),
            p.sh("git log -1 --format=%s feat/b02").stdout
        ),
        (0, "Draft\n".into())
    );

    p.script("b02.DONE", &["test -f draft && test -f src/b01 && honest"]);
    p.start("--take-branch 02").ok();
    assert!(p.on_trunk("draft").is_some());
}

#[test]
fn a_teammates_branch_stays_on_the_remote() {
    let p = team(CHAIN, &[]);
    p.sh(&format!(
        "{DRAFT} && git push -q origin feat/b02 && git branch -qD feat/b02 && \
         git config tron.remote origin"
    ))
    .ok();
    p.start("").exits(3).says("feat/b02 on `origin` already");
    p.sh("git tron adopt 02 --reason elsewhere && git tron gc && \
         git ls-remote --exit-code origin feat/b02")
        .ok();
}

#[test]
fn adopting_a_block_deletes_no_branch_of_the_operators() {
    let p = Project::new(ONE);
    p.sh(
        "git branch feat/b01 && git tron adopt 01 --reason 'by hand' && git tron gc && \
         git rev-parse feat/b01",
    )
    .ok();
}

#[test]
fn a_copy_of_the_repository_keeps_to_its_own_arenas() {
    let copies = [
        "cp -Rp repo trial",
        "cp -Rp repo trial; cp -Rp repo.tron trial.tron",
    ];
    for copy in copies {
        let p = Project::new(ONE);
        p.approved("01", "build");
        let before = p
            .sh("git worktree list; git for-each-ref; \
             cat ../repo.tron/*/.git ../repo.tron/*/*/.git")
            .stdout;
        p.sh_in(
            &p.home,
            &format!(
                "{copy}; cd trial; git tron assign 01; git tron land 01 --summary Tried && \
                 git tron gc"
            ),
        )
        .ok();
        assert_eq!(
            p.sh(
                "git worktree list; git for-each-ref; cat ../repo.tron/*/.git ../repo.tron/*/*/.git"
            )
            .stdout,
            before
        );
        assert_ne!(
            p.read_home("repo/.git/tron/clone"),
            p.read_home("trial/.git/tron/clone")
        );
        p.work("01", "git tron land --summary Done").ok();
        p.assert_done("01");
    }
}

#[test]
fn a_copy_that_is_told_to_use_the_originals_folder_is_refused() {
    let p = Project::new(ONE);
    p.sh("git config tron.arenas ~/repo.tron").ok();
    p.approved("01", "build");
    p.sh("cp -Rp . ../trial; cd ../trial; git tron land 01 --summary Tried")
        .exits(3)
        .says("another repository's worktree");
    p.work("01", "git tron land --summary Done").ok();
}

#[test]
fn a_renamed_repository_clears_its_old_arenas_away() {
    let p = Project::new(ONE);
    p.approved("01", "build");
    let finish = "mv repo moved; cd moved; git tron land 01 --summary Done && git tron gc";
    p.sh_in(&p.home, finish).ok();
    assert_eq!(
        p.sh_in(
            &p.home,
            "git -C moved worktree list | wc -l; git -C moved branch --list 'feat/*'"
        )
        .stdout
        .trim(),
        "1"
    );
}

#[test]
fn the_operators_stash_survives_an_agent() {
    for slip in [
        "git stash -q; git stash pop -q; git reset -q --hard",
        "git stash clear",
    ] {
        let p = Project::new(ONE).unconfined();
        p.sh("for name in one two; do touch $name; git stash push -qum $name; done")
            .ok();
        let before = p.sh("git stash list --format='%H %gs'").stdout;
        p.script("b01.DONE", &[&format!("{slip}; git clean -fq; honest")]);
        p.start("")
            .ok()
            .says("your stash entry \"On main: two\" was taken during the worker's turn on b01");
        assert_eq!(p.sh("git stash list --format='%H %gs'").stdout, before);
    }
}

#[test]
fn detached_work_is_saved_under_reftable() {
    if !has_reftable() {
        return;
    }
    let p = Project::empty("repo").seed("--ref-format=reftable", ONE, &[]);
    p.tron("assign").ok();
    p.work(
        "01",
        "git switch -q --detach; build; save; git switch -q feat/b01",
    )
    .ok();
    p.sh("git tron drop 01 && git cat-file -e refs/tron/salvage/b01/1:src/b01")
        .ok();
}

#[test]
fn a_commit_between_the_files_and_the_ref_cannot_undo_a_landing() {
    let p = Project::new(ONE);
    p.approved("01", "build");
    // The operator commits at the worst moment: as soon as the checkout has the block's files.
    let git = crate::harness::real_git();
    let commit = format!(
        "touch note; '{0}' add note; '{0}' commit -qm Note; echo $? >~/committed",
        git.display()
    );
    let after = format!(
        "case \"$*\" in *read-tree*) test -e ~/committed || (unset TRON_ENGINE; \
         {commit}) >/dev/null 2>&1; esac"
    );
    p.program(
        "bin/git",
        &format!("'{}' \"$@\" || exit; {after}", git.display()),
    );
    p.sh("git-tron land 01 --summary Done").ok();
    assert_eq!(p.sh("git status --porcelain").stdout, "A  note\n");
    p.sh("git commit -qm Note && git cat-file -e main:src/b01 && git cat-file -e main:note")
        .ok();
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_waits_for_the_operators_commit_and_its_slow_hooks() {
    let p = Project::new(CHAIN);
    p.program(
        "repo/.git/hooks/pre-commit",
        "test -z \"$SLOW\" || { touch ~/committing; \
         until grep -q b01.APPROVED ~/turns; do sleep 0.02; done; sleep 1; }",
    );
    p.program(
        "repo/.git/hooks/post-commit",
        "test -z \"$SLOW\" || sleep 3",
    );
    p.tron("hooks install").ok();
    p.script("b01.DONE", &["touch ~/began; await committing; honest"]);
    let run = p.launch("");
    p.await_file("began");
    p.sh("touch note; git add note; SLOW=1 git commit -qm Note")
        .ok();
    run.finish().ok().says("waiting for your commit on main");
    p.assert_done("01 02");
    assert!(p.on_trunk("note").is_some());
}

#[test]
fn a_landing_that_a_full_disk_cut_short_finishes_by_itself() {
    let p = Project::with(ONE, &[("old", "as it was\n")]);
    p.script("b01.DONE", &["build; echo 'as it is now' >old; save"]);
    let tear = "mkdir -p src; printf b >src/b01; printf 'as it is' >old; \
         echo 'error: unable to write file old' >&2; exit 128";
    let is_landing = "test -e ~/full && grep -q b01.APPROVED ~/turns && \
         git-real diff --name-only $(echo \"$*\" | sed 's/.* -u //') | grep -qx old";
    p.program(
        "bin/git-real",
        &format!("exec '{}' \"$@\"", crate::harness::real_git().display()),
    );
    p.program(
        "bin/git",
        &format!(
            "case \"$*\" in *read-tree*) {is_landing} && {{ {tear}; }}; esac; exec git-real \"$@\""
        ),
    );
    p.write_home("full", "");
    p.start("").exits(3);
    assert_eq!(p.sh("rm ~/full; git status --porcelain").stdout, "");
    p.start("").ok();
    p.assert_done("01");
}

#[test]
fn an_interrupted_agents_git_leaves_no_lock() {
    use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
    for signal in [SIGTERM, SIGKILL] {
        let p = Project::new(ONE).unconfined();
        p.sh("git branch scratch").ok();
        p.script(
            "b01.DONE",
            &[
                "(echo start; echo delete refs/heads/scratch; echo prepare; sleep 600) | \
                 git update-ref --stdin",
            ],
        );
        let run = p.launch("");
        p.await_file("repo/.git/packed-refs.lock");
        run.signal(signal);
        run.finish();
        crate::harness::wait_for("the lock go", || {
            !p.repo.join(".git/packed-refs.lock").exists()
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_live_lock_is_waited_for_however_old_it_is() {
    let p = Project::new(ONE);
    let hold = "(echo start; echo verify refs/heads/main $(git rev-parse main); echo prepare; \
         await release; test -e .git/refs/heads/main.lock && touch ~/kept; echo commit) | \
         git update-ref --stdin >/dev/null &";
    let age =
        "await repo/.git/refs/heads/main.lock; touch -d '1 minute ago' .git/refs/heads/main.lock";
    p.sh(&format!(
        "{hold} {age}; (sleep 2; touch ~/release) & git tron start {AGENT}"
    ))
    .ok();
    assert!(p.home.join("kept").exists());
}
