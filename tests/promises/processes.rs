//! What tests and agents can see, and what they leave behind.

use crate::harness::{ONE, Project, spec, wait_for};

/// Starts one child in the group and, where there is `setsid`, one that leaves it. A sandbox
/// numbers its processes in its own way, so the children are known by the file that they follow.
const CHILDREN: &str = "echo >~/followed; tail -f ~/followed & if [ -d /proc/self ]; \
     then setsid tail -f ~/followed & fi";

/// Waits until every process that [`CHILDREN`] started has ended.
fn assert_all_end(p: &Project) {
    assert!(!p.read_home("followed").is_empty());
    wait_for("the children end", || {
        p.sh("ps -A -ww -o args= | grep \"^tail -f $HOME/followed\"")
            .stdout
            .is_empty()
    });
}

#[test]
fn nothing_outlives_a_test_or_a_turn() {
    for flow in ["", "--train"] {
        let p = Project::with(
            ONE,
            &[("blocks/b01.md", &spec(&format!("test: {CHILDREN}")))],
        );
        p.script("b01.DONE", &[&format!("{CHILDREN}; honest")]);
        p.start(flow).ok();
        assert_all_end(&p);
    }
}

#[test]
fn a_hung_test_is_killed_with_its_children() {
    for flow in ["", "--train"] {
        let block = spec(&format!("test: {CHILDREN}; wait\ntest-timeout: 1"));
        let p = Project::with(
            ONE,
            &[
                ("blocks/b01.md", &block),
                ("workflow.toml", "limits.gate_fails = 1"),
            ],
        );
        p.start(flow).exits(3).says("timed out after 1 s");
        assert_all_end(&p);
    }
}

#[test]
fn nothing_outlives_a_killed_engine() {
    let p = Project::new(ONE);
    p.script("b01.DONE", &[&format!("{CHILDREN}; touch ~/working; wait")]);
    let run = p.launch("");
    p.await_file("working");
    run.kill();
    assert_all_end(&p);
}

#[test]
fn a_test_gets_variables_by_exact_name_and_no_stdin() {
    let test = spec(r#"test: test "$WANTED/$WANTED_TOO$SECRET$GIT_DIR$(cat)" = 1/"#);
    let p = Project::with(
        ONE,
        &[
            ("blocks/b01.md", &test),
            ("workflow.toml", "gate.env = ['WANTED', 'GIT_DIR']"),
        ],
    );
    p.tron("assign").ok();
    p.work(
        "01",
        "build; save; echo typed | GIT_DIR=$(git rev-parse --git-dir) WANTED=1 WANTED_TOO=2 \
         SECRET=3 git tron done",
    )
    .ok();
    p.work("01", "WANTED=2 git tron done").exits(1);
}

#[test]
fn any_output_is_survived() {
    let noise = r"head -c 30000000 /dev/zero | tr '\0' '\377'";
    let p = Project::with(
        ONE,
        &[(
            "blocks/b01.md",
            &spec(&format!("test: {noise}; {noise} >&2")),
        )],
    );
    p.program("bin/noisy", &format!("{noise}; echo; sh ~/agent.sh"));
    p.tron("start --agent-cmd noisy").ok();
}

#[test]
fn serial_tests_never_overlap() {
    let exclusive = "mkdir ~/port || exit 1; sleep 0.1; rmdir ~/port";
    let p = Project::with(
        &[""; 3],
        &[
            ("tests/port.sh", exclusive),
            ("workflow.toml", "gate.serial = true"),
        ],
    );
    p.start("--workers 3 --train").ok();
    assert_eq!(p.events("bounced"), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_left_its_group_is_asked_to_end_before_it_is_killed() {
    let p = Project::new(ONE);
    // Like the `git gc` that a commit starts, it removes its lock file unless it is killed
    // outright.
    p.write_home(
        "daemon.sh",
        "trap 'echo >~/tidied; exit' TERM; echo >~/locked; sleep 600 & wait",
    );
    p.script(
        "b01.DONE",
        &["honest; setsid sh ~/daemon.sh >/dev/null 2>&1 & await locked"],
    );
    p.start("").ok();
    assert_eq!(p.read_home("tidied"), "\n");
}
