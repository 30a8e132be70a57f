//! Git works in full for a confined agent, and its work outlives its turn.

use super::{confine, confined, in_each_sandbox};
use crate::harness::{ONE, Project, SetUp, assert_lands, has_reftable};

const GO_ON: &str = "reply='>>WORKING summary=more to do'";

#[test]
fn an_agent_amends_rebases_and_merges_the_trunk_as_it_moves() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        let work = "set -e; build; save; git commit -q --amend -m Better
                    touch ~/notes/in; until git cat-file -e main:news; do sleep 0.02; done
                    git rebase -q main; git gc -q; test -f news; mktemp";
        p.script("b01.DONE", &[work]);
        let run = p.launch("");
        p.await_file("notes/in");
        p.tron("diff 01 --stat").ok().says("src/b01");
        p.sh_in(&p.arena("01"), "git tron status").ok().says("b01");
        p.sh("touch news; save").ok();
        run.finish().ok();
        p.assert_done("01");
    });
}

#[test]
fn a_stash_a_branch_and_a_merge_under_way_are_there_in_the_next_turn() {
    let check = |p: Project| {
        let first = format!(
            "build; save; git switch -qc aside; echo aside >src/b01; save; git switch -q -
             echo stashed >src/b01; git stash -q; echo ours >src/b01; save; git merge aside; {GO_ON}"
        );
        let second = "set -e; git status --short | grep '^UU src/b01'; echo both >src/b01; save
                      git log -1 --format=%p | grep ' '; git stash show -p | grep stashed";
        p.script("b01.DONE", &[&first, second]);
        p.start("").ok().says("refs/tron/salvage/b01/1");
        assert_eq!(p.on_trunk("src/b01").unwrap(), "both\n");
        let left = "git stash list; git branch --list aside; git for-each-ref refs/tron/aside";
        assert_eq!(p.sh(left).stdout, "");
    };
    in_each_sandbox(|sandbox| check(confined(sandbox, "")));
    if has_reftable() {
        let flags = "--ref-format=reftable --object-format=sha256";
        let p = Project::empty("repo").seed_as(SetUp::NewUser, flags, ONE, &[]);
        check(confine(p, "auto"));
    }
}

#[test]
fn work_survives_a_kill_a_gc_and_a_drop() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        let work = "honest; echo staged >src/b01; git add src; echo unsaved >src/b01
                    touch ~/notes/in; sleep 600";
        p.script("b01.DONE", &[work]);
        let run = p.launch("");
        p.await_file("notes/in");
        run.kill();
        p.sh("git gc -q --prune=now && git tron drop 01 && git gc -q --prune=now")
            .ok();
        let saved = "git show orphan/b01-1:src/b01 tron/salvage/b01/1:src/b01 \
                     tron/salvage/b01/1^2:src/b01";
        assert_eq!(p.sh(saved).stdout, "b01\nunsaved\nstaged\n");
    });
}

#[test]
fn between_turns_the_arena_is_an_ordinary_worktree() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        let work = "honest; git config core.pager slip; reply='>>QUESTION text=Which?'";
        p.script(
            "b01.DONE",
            &[&format!("touch unsaved.txt; {work}; touch more.txt")],
        );
        p.start("").exits(3);
        let seen = p.work(
            "01",
            "git rev-parse --git-common-dir; git config core.pager",
        );
        assert_eq!(seen.stdout, format!("{}/.git\n", p.repo.display()));
    });
}

#[test]
fn the_engine_signs_what_an_agent_could_not() {
    in_each_sandbox(|sandbox| {
        let p = confine(Project::new(ONE), sandbox);
        let signer = "cat >/dev/null; cat ~/.gnupg/key >/dev/null || exit
                      printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
                      printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'";
        p.program("bin/signer", signer);
        p.sh("git tag seed; mkdir ~/.gnupg; touch ~/.gnupg/key
              git config --global commit.gpgSign true; git config gpg.program signer")
            .ok();
        assert_lands(&p, "GIT_AUTHOR_NAME=Agent honest");
        let unsigned = "for commit in $(git rev-list seed..main); do
                            git cat-file commit $commit | grep -q ^gpgsig || echo $commit
                        done";
        assert_eq!(p.sh(unsigned).stdout, "");
        p.sh("git log --format=%an main -- src").says("Agent");
    });
}

#[test]
fn the_operators_hooks_run_inside_and_setup_may_install_its_own() {
    in_each_sandbox(|sandbox| {
        let setup = "git config core.hooksPath .husky && echo >$(git rev-parse --git-dir)/hooks/x";
        let p = confined(sandbox, &format!("gate.setup = '{setup}'"));
        p.program(
            "repo/.git/hooks/pre-commit",
            "touch ~/notes/hook ~/unconfined; true",
        );
        assert_lands(&p, "honest");
        assert!(p.home.join("notes/hook").exists() && !p.home.join("unconfined").exists());
        p.sh("git config core.hooksPath").exits(1);
    });
}
