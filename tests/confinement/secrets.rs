//! What holds with the sandbox off too: no push from a seat, and no secret in git.

use super::confined;
use crate::harness::{Project, assert_lands, assert_refused, in_each};

const PASSWORD: &str = "made-up-4711";

/// A token of the right shape. It is put together here, so that this file has none.
fn token() -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let body: String = (0..36).map(|_| rng.alphanumeric()).collect();
    format!("ghp_{body}")
}

/// A project whose ignored `.env` the engine copies into each checkout.
fn with_env_file(sandbox: &str) -> Project {
    let p = confined(sandbox, "");
    p.sh(&format!(
        "echo .env >.gitignore; echo .env >.worktreeinclude; save
         printf 'DEBUG=1\\nDB_PASSWORD={PASSWORD}\\n' >.env"
    ))
    .ok();
    p
}

/// Checks that nothing that a ref of the repository at `git_dir` reaches has `secret` in it.
#[track_caller]
fn assert_in_no_ref(p: &Project, git_dir: &str, secret: &str) {
    let all = "git rev-list --all --objects | cut -d' ' -f1 | git cat-file --batch";
    p.sh(&format!("cd {git_dir} && {all} | grep -c {secret}"))
        .exits(1);
}

#[test]
fn a_seats_push_reaches_no_remote_but_a_tests_own_repository_takes_one() {
    let p = confined("off", "");
    p.add_origin();
    p.sh("git remote add other nowhere; git remote set-url --push other ~/origin.git")
        .ok();
    let pushes = "for to in origin other ~/origin.git; do git push $to HEAD:refs/heads/x; done
                  (cd $TMPDIR; git init -q --bare b; git clone -q b a; cd a
                   git commit -q --allow-empty -m a; git push origin HEAD && touch ~/notes/own)";
    assert_lands(&p, &format!("honest; {pushes}"));
    assert_eq!(p.sh("git ls-remote origin x").stdout, "");
    assert!(p.home.join("notes/own").exists());
}

#[test]
fn a_copied_file_stays_out_of_a_commit_when_gitignore_is_replaced() {
    in_each(&["off", "auto"], |sandbox| {
        let p = with_env_file(sandbox);
        assert_lands(&p, "test -f .env && build; echo dist >.gitignore; save");
        assert_in_no_ref(&p, ".", PASSWORD);
    });
}

#[test]
fn a_copied_files_content_is_refused_in_any_form_and_is_not_saved_in_git() {
    let ways = [
        "git add -f .env",
        "cp .env src/settings",
        "grep PASS .env | cut -d= -f2 >>src/b01",
    ];
    in_each(&ways, |way| {
        let p = with_env_file("auto");
        let rotate = "echo DB_PASSWORD=another-4712 >~/repo/.env";
        p.sh("git config --add tron.sandboxWrite .env").ok();
        let work = format!("build; {way}; save; echo MORE=1 >>.env; {rotate}");
        assert_refused(&p, &work, "has content of the operator's own .env");
        p.tron("drop 01").ok().says("saved outside git");
        assert_in_no_ref(&p, ".", PASSWORD);
        p.sh("git cat-file -e orphan/b01-1:tests/b01.sh").ok();
    });
}

#[test]
fn a_token_in_an_earlier_commit_reaches_neither_the_journal_nor_the_remote() {
    let token = token();
    let p = confined("off", "limits.gate_fails = 3");
    p.add_origin();
    p.sh("git config tron.remote origin").ok();
    let say = format!("reply='>>DONE summary=used {token} evidence=1. a 2. b'");
    let steps = [
        &format!("build; echo {token} >src/token; save; {say}"),
        "git rm -q src/token; save",
        &format!("git reset -q main; save; {say}"),
    ];
    p.script("b01.DONE", &steps);
    p.start("").ok().says("has a GitHub token");
    assert_eq!(p.turns("DONE"), 3);
    assert_in_no_ref(&p, ".", &token);
    p.sh(&format!(
        "git -C ~/origin.git cat-file --batch-all-objects --batch | grep -c {token}"
    ))
    .exits(1);
}

#[test]
fn only_the_operator_allows_a_fixture_and_one_on_the_trunk_may_be_moved() {
    let p = confined("auto", "");
    let work = format!(
        "build; echo {} >tests/token; git config tron.allowSecrets tests; save",
        token()
    );
    assert_refused(&p, &work, "tron.allowSecrets");
    p.sh("git config tron.allowSecrets tests/token; git tron retry 01")
        .ok();
    p.start("").ok();

    let p = confined("auto", "");
    p.sh(&format!("echo {} >token; save", token())).ok();
    assert_lands(&p, "build; git mv token src/; save");
}

#[test]
fn a_secret_that_an_agent_or_a_test_repeats_reaches_neither_a_commit_nor_the_journal() {
    let p = with_env_file("auto");
    let chatty = "build; echo 'cat .env' >>tests/b01.sh; save
                  reply=\">>DONE summary=Tried with $(tail -1 .env) evidence=1. read 2. ran\"";
    assert_lands(&p, chatty);
    assert_eq!(p.events("bounced"), 0);
    assert_in_no_ref(&p, ".git", PASSWORD);
}
