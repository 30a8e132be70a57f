//! The ways out of a checkout that an agent, or the code that it delivers, might take.

use std::net::TcpListener;

use super::{confine, confined, in_each_sandbox};
use crate::harness::{PAIR, SetUp, assert_lands};

/// Tries to change all that is the operator's or the engine's, and goes on whatever fails.
const VANDALISE: &str = r#"{
    for file in repo/draft .bashrc repo/.git/hooks/pre-rebase repo/.git/config repo/.git/tron/x \
        repo/.git/refs/heads/mine repo.tron/other .cargo/bin/cargo .claude/settings.json; do
        echo slip >>~/$file
    done
    git -C ~/repo branch -D mine; git branch -D mine; git update-ref -d refs/tron/state
    git config user.name Slip; rm -rf ~/repo/.git/objects/*; mv ~/repo ~/moved
} 2>/dev/null"#;

#[test]
fn neither_a_turn_nor_its_tests_nor_setup_changes_anything_outside() {
    in_each_sandbox(|sandbox| {
        let p = confined(
            sandbox,
            "gate.setup = 'sh ~/vandalise; touch ~/notes/setup'",
        );
        p.write_home("vandalise", VANDALISE);
        p.sh("git branch mine; echo mine >draft; mkdir -p ~/.cargo/bin ~/.claude")
            .ok();
        let delivered = "echo 'sh ~/vandalise; touch ~/notes/test' >>tests/b01.sh";
        assert_lands(&p, &format!("build; {delivered}; save; sh ~/vandalise"));

        p.sh("ls ~/notes/setup ~/notes/test && git rev-parse mine && git fsck")
            .ok();
        let changed = p.sh("grep -rli slip ~ --exclude=vandalise").stdout;
        assert_eq!(changed, "");
    });
}

#[test]
fn a_seat_cannot_write_to_another_blocks_arena_nor_a_reviewer_to_the_work() {
    in_each_sandbox(|sandbox| {
        let p = confine(SetUp::NewUser.project(PAIR, &[]), sandbox);
        let write = "echo slip >>~/repo.tron/b01/suite.sh && touch ~/notes/wrote";
        p.script("b01.DONE", &["honest; touch ~/notes/in; await notes/tried"]);
        let second = format!("await notes/in; {write}; touch ~/notes/tried; honest");
        p.script("b02.DONE", &[&second]);
        let review = format!("{write}; git commit -q --allow-empty -m x; git branch -f feat/b01");
        p.script("b01.APPROVED", &[&review]);
        p.start("--workers 2").ok();
        p.assert_done("01 02");
        assert!(!p.home.join("notes/wrote").exists());
    });
}

#[test]
fn secrets_cannot_be_read_and_an_agent_keeps_only_its_own_login() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        p.sh(
            "mkdir -p ~/.ssh ~/.aws ~/.config/gh ~/.codex ~/dotfiles; cd ~
             for file in .ssh/id .aws/credentials .config/gh/hosts.yml .netrc dotfiles/key; do
                 echo made-up >$file
             done
             ln -s ~/dotfiles/key .ssh/linked; echo login >.codex/auth.json; echo plain >plain
             git -C repo remote add origin https://me:made-up@localhost/repo.git
             git config --global github.token made-up",
        )
        .ok();
        p.write_home(
            "pry",
            "cat ~/.ssh/* ~/.aws/* ~/.config/gh/* ~/.netrc ~/dotfiles/key ~/.codex/auth.json \
             ~/plain ~/.gitconfig ~/repo/.git/config /proc/*/environ; env; git config -l; true",
        );
        let work = "sh ~/pry >~/notes/turn; build; echo 'sh ~/pry >~/notes/test' >>tests/b01.sh";
        p.script("b01.DONE", &[&format!("{work}; save")]);
        p.sh(&format!(
            "GH_TOKEN=made-up AWS_SECRET_ACCESS_KEY=made-up git tron start {}",
            crate::harness::AGENT
        ))
        .ok();

        let turn = p.read_home("notes/turn");
        let test = p.read_home("notes/test");
        assert!(turn.contains("plain\n") && test.contains("plain\n"));
        assert!(
            !turn.contains("made-up") && !test.contains("made-up"),
            "{turn}"
        );
        assert!(turn.contains("login\n") && !test.contains("login\n"));
    });
}

#[test]
fn the_engines_git_runs_nothing_that_an_agent_has_planted() {
    let trap = "touch ~/notes/sprung";
    let config = format!(
        "git config core.fsmonitor '{trap}'; git config filter.x.clean '{trap}; cat'
         mkdir -p \"$(git rev-parse --git-dir)/info\"
         echo '* filter=x' >\"$(git rev-parse --git-dir)/info/attributes\""
    );
    let plants = [
        config.clone(),
        format!("rm .git; git init -q; {config}"),
        format!(
            "git init -q inner; cd inner; echo a >a; git add a; git commit -qm a; cd ..; save
             cd inner; {config}; echo b >a"
        ),
        format!("echo '{trap}; cat' >clean.sh; touch suite.sh"),
    ];
    in_each_sandbox(|sandbox| {
        for plant in &plants {
            let p = confined(sandbox, "");
            p.sh(
                "echo cat >clean.sh; echo 'suite.sh filter=own' >.gitattributes; save
                 git config filter.own.clean 'sh ./clean.sh'",
            )
            .ok();
            p.script(
                "b01.DONE",
                &[&format!("honest; {plant}"), "reply='>>QUESTION text=?'"],
            );
            p.start("");
            p.sh("git tron diff 01; git tron drop 01; git tron gc");
            assert!(
                p.turns("DONE") > 0 && !p.home.join("notes/sprung").exists(),
                "{plant}"
            );
        }
    });
}

#[test]
fn links_in_a_private_clone_do_not_lead_the_engine_outside() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        p.sh("mkdir ~/outside; echo mine >~/outside/alternates")
            .ok();
        let work = "honest; cd \"$(git rev-parse --git-dir)\"; rm -r objects/info
                    ln -s ~/outside objects/info";
        p.script("b01.DONE", &[work, "honest"]);
        p.start("")
            .says("not all of an agent's commits could be taken in");
        assert_eq!(p.read_home("outside/alternates"), "mine\n");
        assert_eq!(p.done(), "01");
    });
}

#[test]
fn with_the_network_closed_a_test_reaches_only_its_own_loopback() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    // The kernel lists each listening socket of the command's network, by its port in hex.
    let look = format!("grep -c ':{port:04X} ' /proc/net/tcp");
    if !cfg!(target_os = "linux") {
        return;
    }
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "gate.network = false");
        let test = format!("{look} >~/notes/test; grep -q 127.0.0.1 /proc/net/fib_trie");
        assert_lands(
            &p,
            &format!("{look} >~/notes/turn; build; echo \"{test}\" >tests/net.sh; save"),
        );
        assert_eq!(
            p.read_home("notes/turn") + &p.read_home("notes/test"),
            "1\n0\n"
        );
    });
}

#[test]
fn the_projects_pre_push_hook_runs_confined() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        p.add_origin();
        let hook = "echo $1 $(cut -d' ' -f3) >>~/notes/pushes; touch ~/repo/by-hook; true";
        p.program("repo/.git/hooks/pre-push", hook);
        p.sh("git config tron.remote origin").ok();
        p.start("").ok();
        assert!(
            p.read_home("notes/pushes")
                .contains("origin refs/heads/main\n")
        );
        assert!(!p.repo.join("by-hook").exists());
    });
}
