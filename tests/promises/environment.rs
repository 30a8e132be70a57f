//! A command in an arena or a checkout sees that commit, whatever the operator's shell is set up
//! for.

use crate::harness::{AGENT, CHAIN, ONE, PAIR, Project, assert_output, spec};

/// A delivery that makes `bin/tool` fail.
const BREAK: &str = "printf '#!/bin/sh\\nfalse\\n' >bin/tool; save";

/// A project with a program of its own, `bin/tool`, which its test finds in some way.
fn with_a_tool(test: &str, files: &[(&str, &str)]) -> Project {
    let p = Project::with(
        ONE,
        &[
            &[("blocks/b01.md", &*spec(&format!("test: {test}")))],
            files,
        ]
        .concat(),
    );
    p.program("repo/bin/tool", "true");
    p.sh("git add -A && git commit -qm Tool").ok();
    p.script(
        "b01.DONE",
        &[&format!("{BREAK}; {test} || touch ~/red-in-arena")],
    );
    p
}

#[track_caller]
fn assert_the_breakage_is_seen(p: &Project, shell: &str) {
    p.sh(&format!("{shell}; git tron start {AGENT}"))
        .exits(3)
        .says("is red");
    assert!(
        p.home.join("red-in-arena").exists(),
        "the worker ran the operator's code"
    );
}

#[test]
fn a_path_entry_in_the_operators_checkout_leads_to_the_checkout_at_hand() {
    assert_the_breakage_is_seen(&with_a_tool("tool", &[]), "PATH=$PWD/bin:$PATH");
    assert_the_breakage_is_seen(
        &with_a_tool("tool", &[]),
        "ln -s repo ~/alias; PATH=~/alias/bin:$PATH",
    );
}

#[test]
fn so_does_a_linked_program() {
    assert_the_breakage_is_seen(
        &with_a_tool("tool", &[]),
        "mkdir ~/bin; ln -s \"$PWD/bin/tool\" ~/bin/",
    );
}

#[test]
fn so_does_a_variable() {
    let p = with_a_tool(
        "\"$ROOT/bin/tool\"",
        &[("workflow.toml", "gate.env = ['ROOT']")],
    );
    assert_the_breakage_is_seen(&p, "export ROOT=$PWD");
}

#[test]
fn so_does_a_linked_package_among_the_included_files() {
    for target in ["../bin", "\"$PWD/bin\""] {
        let p = with_a_tool(
            "node_modules/own/tool",
            &[
                (".gitignore", "node_modules"),
                (".worktreeinclude", "node_modules"),
            ],
        );
        p.script(
            "b01.DONE",
            &[&format!(
                "node_modules/own/tool && {{ {BREAK}; }}; node_modules/own/tool || \
                 touch ~/red-in-arena"
            )],
        );
        assert_the_breakage_is_seen(
            &p,
            &format!("mkdir node_modules; ln -s {target} node_modules/own"),
        );
    }
}

#[test]
fn a_program_that_the_delivery_deletes_is_not_found_in_the_operators_checkout() {
    let p = with_a_tool("tool", &[]);
    p.script("b01.DONE", &["rm -rf bin; save"]);
    p.sh(&format!("PATH=$PWD/bin:$PATH git tron start {AGENT}"))
        .exits(3)
        .says("could not start");
}

#[test]
fn setup_gets_the_proxy_and_leaves_the_operators_hooks_and_tools_alone() {
    let setup = r#"test "$HTTPS_PROXY" = there && git config core.hooksPath .husky/_ &&
        echo "$PWD/python" >"$(git rev-parse --git-common-dir)/hooks/post-commit" &&
        mkdir -p "$GOBIN" && ln -sf /bin/sh "$GOBIN/installed""#;
    let files = [
        ("workflow.toml", &*format!("gate.setup = '''{setup}'''")),
        ("tests/env.sh", "installed -c 'test -z \"$HTTPS_PROXY\"'"),
    ];
    let p = Project::with(PAIR, &files);
    let hooks = "cat .git/hooks/post-commit; git config core.hooksPath";
    let before = p
        .sh(&format!("git tron hooks install >/dev/null; {hooks}"))
        .stdout;
    p.sh(&format!("HTTPS_PROXY=there git tron start {AGENT}"))
        .ok();
    assert_eq!(p.sh(hooks).stdout, before);
}

#[test]
fn what_setup_does_to_the_arena_is_not_held_against_the_worker() {
    let p = Project::with(
        ONE,
        &[
            ("lock", "all\n"),
            (".gitignore", "version\n"),
            (
                "workflow.toml",
                "gate.setup = 'echo mine >lock; touch made version'",
            ),
        ],
    );
    p.script(
        "b01.DONE",
        &["build; git add src tests; git commit -qm Build"],
    );
    p.script("b01.WRAPPED", &["wrap; git add logs; git commit -qm Log"]);
    p.start("").ok().says("setup changes lock");
    assert_eq!(
        (p.on_trunk("lock").unwrap(), p.events("bounced")),
        ("all\n".into(), 0)
    );
    assert_eq!(p.sh("git for-each-ref refs/tron/salvage").stdout, "");
}

#[test]
fn each_command_has_its_own_temporary_folder_and_no_hidden_one_in_its_path() {
    let note = concat!(
        r#"echo "$TMPDIR" >>~/folders; mkdir "$TMPDIR/db"; "#,
        r#"case ${PWD#"$HOME"} in */.*) exit 1; esac"#
    );
    let p = Project::with(CHAIN, &[("tests/note.sh", note)]);
    p.script("b01.DONE", &[&format!("{note}; honest")]);
    p.script("b01.APPROVED", &[note]);
    p.start("").ok();
    assert_output!(p.sh("sort -u ~/folders | wc -l | tr -d ' '; \
         ls -d $(cat ~/folders) 2>/dev/null | wc -l | tr -d ' '"), @"
    4
    0
    [exit 0]
    ");
}

#[test]
fn a_cache_that_holds_its_own_path_does_not_move_with_a_spare_arena() {
    let setup = concat!(
        r#"mkdir -p .venv; test -f .venv/pyvenv.cfg || pwd >.venv/pyvenv.cfg; "#,
        r#"test "$(cat .venv/pyvenv.cfg)" = "$PWD" "#
    );
    let p = Project::with(
        &["", "01", "02"],
        &[
            (".gitignore", ".venv"),
            ("workflow.toml", &format!("gate.setup = '{setup}'")),
        ],
    );
    p.start("").ok();
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_stays_while_another_command_may_be_using_it_and_no_longer() {
    let uses_it = "if mkdir ~/testing 2>/dev/null; then until grep -q b01.CONFIRMED ~/turns; \
         do sleep 0.02; done; ps -o stat= -p $(cat ~/daemon) | grep -qv Z; fi";
    let p = Project::with(PAIR, &[("tests/daemon.sh", uses_it)]).unconfined();
    p.script(
        "b01.DONE",
        &["setsid sh -c 'echo $$ >~/daemon; \
         exec sleep 600' >/dev/null 2>&1 & await testing; honest"],
    );
    p.script("b02.DONE", &["await daemon; honest"]);
    p.start("").ok();
    assert_eq!(p.events("bounced"), 0);
    p.sh("ps -o stat= -p $(cat ~/daemon) | grep -v Z").exits(1);
}

#[test]
fn a_landing_test_sees_nothing_that_the_one_before_it_made() {
    let block = spec("test: mkdir gen && touch gen/x\ntrunk-test: test -f gen/x");
    let p = Project::with(
        ONE,
        &[
            (".gitignore", "gen"),
            ("blocks/b01.md", &block),
            ("workflow.toml", "gate.cache = false"),
        ],
    );
    p.start("")
        .exits(3)
        .says("trunk-test `test -f gen/x` is red");
}

#[test]
fn it_fails_on_the_trunk_too_takes_two_fresh_reds() {
    let first = spec("test: test -f src/b01 && test ! -e ~/outage && ! rm ~/flake 2>/dev/null");
    let begin = || {
        let p = Project::with(
            CHAIN,
            &[
                ("blocks/b01.md", &first),
                ("blocks/b02.md", &spec("test: true")),
            ],
        );
        p.start("--scope 01").ok();
        p
    };
    let p = begin();
    p.script("b02.DONE", &["build; rm -f src/b01; save; touch ~/flake"]);
    p.start("").exits(3);

    let p = begin();
    p.write_home("outage", "");
    p.start("").ok().says("it fails on the trunk too");
}
