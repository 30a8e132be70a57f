//! Setting a project up, and what is said of one that is broken.

use crate::harness::{AGENT, CHAIN, ONE, Project, assert_output, spec};

#[test]
fn what_is_missing_is_named_with_its_fix() {
    let p = Project::empty("repo");
    assert_output!(p.tron("status"), @"
      × $HOME/repo is not in a git repository
      help: go to your project, or make it a repository: git init
    [exit 2]
    ");
    assert_output!(p.sh("git init -q; git tron status"), @r#"
      × this repository has no commit yet
      help: git tron init adds a scaffold; then: git add -A && git commit -m "Start the project"
    [exit 2]
    "#);
    assert_output!(p.sh("git commit -q --allow-empty -m First; git tron status"), @"
      × main has no pipeline.md
      help: git tron init sets a project up
    [exit 2]
    ");
    assert_output!(p.sh("git tron init --no-hooks; git tron next"), @r#"
    Added context.md, pipeline.md, playbook.md, policy.md, principles.md, workflow.toml.
    Next: describe the project in context.md, add a block with git tron new "TITLE" --test "COMMAND", and commit
      × main has no pipeline.md
      help: the engine reads the scaffold from the trunk: commit it there
    [exit 2]
    "#);
    p.sh("git add -A; git commit -qm Scaffold; git tron start")
        .exits(2)
        .says("no agent");
    p.tron("start --agent claude").exits(2).says("not on PATH");
    p.sh(&format!(
        "git rm -q context.md; git commit -qm Less; git tron start {AGENT}"
    ))
    .exits(2)
    .says("no context.md");
    assert_output!(p.sh("rm ../.gitconfig; git tron assign"), @r#"
      × git does not know who you are, and verdicts are commits
      help: git config --global user.name "Your Name"
            git config --global user.email you@example.com
    [exit 2]
    "#);
}

#[test]
fn init_adds_only_what_is_missing_and_new_adds_a_row() {
    let p = Project::new(CHAIN);
    assert_output!(p.tron("init"), @"
    Added playbook.md, policy.md.
    The hooks are in $HOME/repo/.git/hooks.
    Next: commit the new files, then git tron status
    [exit 0]
    ");
    assert_output!(p.tron("init"), @"
    No file was missing.
    The hooks are in $HOME/repo/.git/hooks.
    Next: git tron status
    [exit 0]
    ");
    p.tron("new 'Third | one\ntest: false' --after 01,b02 --test true")
        .ok();
    p.tron("new Fourth --after 09").exits(2);
    assert_eq!(p.sh("git diff --numstat").stdout, "1\t0\tpipeline.md\n");
    p.sh("tail -n1 pipeline.md")
        .says("| 03 | block-03 | 01, 02 | todo | — |");
    assert_output!(p.tron("lint"), @"
    3 blocks: 0 errors, 0 warnings.
    [exit 0]
    ");
    p.sh("git add -A; git commit -qm More").ok();
    assert_eq!(p.block("03")["spec"]["test"], "true");
}

#[test]
fn a_diagnostic_points_at_the_line() {
    let p = Project::with(
        &["02", "01"],
        &[("workflow.toml", "[limits]\ngate_fails = 0\n")],
    );
    assert_output!(p.tron("lint"), @r"
    0 blocks: 2 errors, 0 warnings.
      × a limit is a whole number of 1 or more
       ╭─[workflow.toml:3:14]
     3 │ gate_fails = 0
       ·              ─
       ╰────
      help: mend the line or remove it: every key is optional
      × a dependency cycle runs through 01, 02
       ╭─[pipeline.md:6:14]
     6 │ | 02 | b02 | 01 | todo | — |
       ·              ──
       ╰────
      help: no block in a cycle can ever start: remove one of its dependencies
    [exit 2]
    ");
    assert_eq!(p.tron("status --json").exits(2).json()["error"]["line"], 3);
}

#[test]
fn a_broken_block_file_stops_only_its_block() {
    let huge = spec("test: true") + &"x".repeat(1 << 20);
    let p = Project::with(
        &["", "", "", ""],
        &[
            ("blocks/b01.md", &spec("test-timeout: soon")),
            ("blocks/b02.md", &huge),
        ],
    );
    p.write("blocks/b03.md", b"\xff\xfet\0e\0s\0t\0");
    p.sh("git commit -qam Unicode").ok();
    assert_output!(p.tron("lint"), @"
    4 blocks: 3 errors, 0 warnings.
      × `test-timeout:` takes a whole number of seconds, 1 or more
       ╭─[blocks/b01.md:3:1]
     3 │ test-timeout: soon
       · ──────────────────
       ╰────
      help: for five minutes: test-timeout: 300
      × blocks/b02.md is larger than the limit of 1 MiB
      help: move the bulk to another file, and refer to it
      × blocks/b03.md is not UTF-8 text
       ╭─[blocks/b03.md:1:1]
     1 │ ��test
       · ─
       ╰────
      help: save it as UTF-8
    [exit 2]
    ");
    p.start("").exits(3).says("not ready");
    p.assert_done("04");
}

#[test]
fn files_saved_on_windows_work_and_keep_their_bytes() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let register = windows(
        "Status | ID | Block | Depends On | Branch\n--|--|--|--|--\nTODO | 01 | `b01` | none | -\n",
    );
    let block = windows(&spec("Test: `sh suite.sh`"));
    let workflow = windows("[limits]\ngate_fails = 1\n");
    let p = Project::with(
        ONE,
        &[
            ("pipeline.md", &register),
            ("blocks/b01.md", &block),
            ("workflow.toml", &workflow),
        ],
    );
    p.start("").ok();
    assert_eq!(
        p.on_trunk("pipeline.md").unwrap(),
        register
            .replace("TODO", "done")
            .replace("| -\r", "| feat/b01\r")
    );
    assert_eq!(p.read_home("suite-runs"), "\n");
}

#[test]
fn rows_that_were_done_before_the_engine_are_adopted() {
    let p = Project::new(CHAIN);
    p.sh(
        "sed '/01 | b01/s/todo/done/' pipeline.md >new; mv new pipeline.md; \
        git rm -q blocks/b01.md; git commit -qam Old",
    )
    .ok();
    p.start("").ok();
    assert_output!(p.sh("git clone -q . ../ci && cd ../ci && git tron audit"), @r"
    01 b01: ok
      adopted  it was done before the engine's first commit

    02 b02 (A block): ok
      spec         <id>
      tested       sh suite.sh
      confirmed    2 of 2 criteria
      built by     worker agent-cmd
      reviewed by  reviewer agent-cmd
      landed       <id>
      wrapped      logs/b02-session.md

    2 blocks marked done on the trunk, 0 without proof.
    [exit 0]
    ");
}

#[test]
fn a_link_is_not_read_as_the_file() {
    let p = Project::new(&["", ""]);
    p.sh(
        "mv blocks/b01.md spec.md && ln -s ../spec.md blocks/b01.md && \
         ln -sf principles.md context.md",
    )
    .ok();
    assert_output!(p.sh("git add -A && git commit -qm Links && git tron lint"), @"
    2 blocks: 1 error, 0 warnings.
      × blocks/b01.md is a symbolic link
      help: put the file itself there, and link to it if you like
    [exit 2]
    ");
    assert_output!(p.tron("assign 01"), @"
      × blocks/b01.md is a symbolic link
      help: put the file itself there, and link to it if you like
    [exit 1]
    ");
    p.start("--scope 02").ok();
    assert!(
        p.prompt("b02.DONE")
            .contains("Read context.md in your checkout")
    );
}
