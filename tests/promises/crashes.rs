//! Being killed, interrupted, and out of disk, in the new user's set-up and then in the classic
//! one.

use nix::sys::signal::Signal;

use crate::harness::{
    ONE, Project, SetUp, Way, assert_output, has_reftable, in_each_set_up, real_git,
};

/// Stands in for git. At the engine's Nth command that writes, it kills the engine: either after
/// the command, or before it and together with whatever script the command was part of. Two
/// commands may count at once, so the first to make a folder goes on.
const TRIPWIRE: &str = r#"
case "$TRON_ENGINE $*" in
1*update-ref*|1*read-tree*|1*worktree\ add*|1*\ checkout\ *|1*merge-tree*)
    echo >>~/writes
    if [ "$(wc -l <~/writes)" -ge "$STEP" ] && mkdir ~/tripping 2>/dev/null; then
        [ "$WHEN" = before ] || "$GIT" "$@"
        touch ~/tripped
        kill -9 "$(cat ~/engine.pid)" 0
    fi
esac
exec "$GIT" "$@""#;

/// Whether the engine is killed before the write or after it.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum When {
    Before,
    After,
}

/// How the repository keeps its refs.
#[derive(Clone, Copy, PartialEq)]
enum Refs {
    Files,
    /// A reftable, if the git under test has them. There the journal too is written by a git
    /// command, so every write is a step.
    Reftable,
}

/// Kills a run at its first write, another at its second, and so on. Each must resume to the same
/// outcome as an unbroken run.
fn kill_at_every_write(set_up: SetUp, way: Way, when: When, refs: Refs) {
    let turns = match set_up {
        SetUp::NewUser => 2,
        SetUp::Classic => 4,
    };
    let case = Case {
        set_up,
        way,
        settings: "",
        turns,
        goes_on: |_| true,
    };
    kill_during(&case, when, refs);
}

/// A run of one block that is to be killed.
struct Case {
    set_up: SetUp,
    way: Way,
    settings: &'static str,
    /// How many turns the block takes.
    turns: usize,
    /// Whether later writes matter too, given a project whose run has just been killed.
    goes_on: fn(&Project) -> bool,
}

fn kill_during(case: &Case, when: When, refs: Refs) {
    let Case {
        set_up, way, turns, ..
    } = *case;
    let format = if refs == Refs::Reftable && has_reftable() {
        "--ref-format=reftable"
    } else {
        ""
    };
    // Proof's third check only adds more writes of one kind, and each write costs two more runs
    // here.
    let settings = format!("gate.proof_seconds = 0\n{}", case.settings);
    let settings = [("workflow.toml", &*settings)];
    let project = || Project::empty("repo").seed_as(set_up, format, ONE, &settings);

    let unbroken = project();
    unbroken.start_by(way).ok();
    let outcome = |p: &Project| {
        p.sh(
            "git ls-tree -r main | grep -v reviews.md; git log --first-parent --format=%s; \
             git branch; ls ../repo.tron",
        )
        .stdout
    };
    for step in 1.. {
        let p = project();
        p.program(
            "bin/git",
            &format!(
                "GIT='{}' STEP={step} WHEN={when}{TRIPWIRE}",
                real_git().display()
            ),
        );
        let first_run = p.start_by(way);
        if !p.home.join("tripped").exists() {
            first_run.ok();
            assert!(
                step > if format.is_empty() { 4 } else { 16 },
                "the tripwire saw only {step} writes"
            );
            return;
        }
        if !(case.goes_on)(&p) {
            assert!(step > 4, "the tripwire saw only {step} writes");
            return;
        }
        // A git that was killed with the engine has left its locks, and the next run comes long
        // enough after that.
        p.sh("find .git -name '*.lock' -exec touch -t 200001010000 {} +")
            .ok();
        p.start_by(way).ok();
        assert_eq!(
            outcome(&p),
            outcome(&unbroken),
            "killed {when} write {step}"
        );
        p.assert_done("01");
        // A turn that had ended and was not yet on record is the only one that may be taken again.
        assert!(
            p.events("turned") == turns && p.turns("") <= turns + 1,
            "killed {when} write {step}: {}",
            p.read_home("turns")
        );
        assert_eq!(
            p.sh("find .git -name '*.lock'; git fsck --strict --no-dangling 2>&1")
                .stdout,
            "",
            "write {step}"
        );
    }
}

#[test]
fn killed_before_each_write() {
    in_each_set_up(|set_up| {
        kill_at_every_write(set_up, Way::Merge, When::Before, Refs::Reftable);
    });
}

#[test]
fn killed_after_each_write() {
    in_each_set_up(|set_up| {
        kill_at_every_write(set_up, Way::Merge, When::After, Refs::Reftable);
    });
}

#[test]
fn killed_at_each_write_of_the_testers_phase() {
    let case = Case {
        set_up: SetUp::NewUser,
        way: Way::Merge,
        settings: "gate.tests_by = 'tester'",
        turns: 3,
        goes_on: |p| p.turns("DONE") == 0,
    };
    for when in [When::Before, When::After] {
        kill_during(&case, when, Refs::Reftable);
    }
}

// The new user's blocks are always squashed and always land by the train, so the two tests above
// have covered both for that set-up. The next three cover them for the classic one.

#[test]
fn killed_before_each_write_of_the_train() {
    kill_at_every_write(SetUp::Classic, Way::Train, When::Before, Refs::Reftable);
}

#[test]
fn killed_after_each_write_of_the_train() {
    kill_at_every_write(SetUp::Classic, Way::Train, When::After, Refs::Reftable);
}

#[test]
fn killed_at_each_write_of_a_squash() {
    kill_at_every_write(SetUp::Classic, Way::Squash, When::After, Refs::Reftable);
    kill_at_every_write(SetUp::Classic, Way::Squash, When::Before, Refs::Files);
}

#[test]
fn killed_with_refs_in_files() {
    in_each_set_up(|set_up| {
        kill_at_every_write(set_up, Way::Merge, When::Before, Refs::Files);
        kill_at_every_write(set_up, Way::Train, When::After, Refs::Files);
    });
}

#[test]
fn a_recorded_turn_is_not_taken_again() {
    in_each_set_up(|set_up| {
        let p = set_up.project(
            ONE,
            &[(
                "tests/slow.sh",
                "test -e ~/testing || { touch ~/testing; sleep 600; }",
            )],
        );
        let run = p.launch("");
        p.await_file("testing");
        run.kill();
        p.start("").ok();
        assert_eq!(p.turns("DONE"), 1);
    });
}

#[test]
fn a_killed_turn_resumes_in_its_arena_with_its_work() {
    in_each_set_up(|set_up| {
        for (flow, signal) in [
            ("", Signal::SIGKILL),
            ("--train", Signal::SIGKILL),
            ("", Signal::SIGINT),
        ] {
            let p = set_up.project(ONE, &[]);
            p.script(
                "b01.DONE",
                &[
                    "echo precious >draft; touch \"$(git rev-parse --git-path index.lock)\" \
                 ~/working; sleep 600",
                    "honest",
                ],
            );
            let run = p.launch(flow);
            p.await_file("working");
            run.signal(signal);
            let ended = run.finish();
            if signal == Signal::SIGINT {
                ended.exits(130).says("git tron start again");
            }
            p.start(flow).ok();
            assert_eq!(
                (p.on_trunk("draft").unwrap().as_str(), p.events("bounced")),
                ("precious\n", 0)
            );
        }
    });
}

#[test]
fn a_full_disk_is_a_clear_error_and_the_state_is_intact() {
    in_each_set_up(|set_up| {
        let p = set_up.project(ONE, &[]);
        p.approved("01", "build");
        let trunk = p.sh("git rev-parse main").stdout;
        let full = "case $* in *update-ref*) echo 'fatal: write error: No space left on device' \
             >&2; exit 128; esac";
        p.program(
            "bin/git",
            &format!("{full}\nexec '{}' \"$@\"", real_git().display()),
        );
        assert_output!(p.sh("git-tron merged 01"), @"
    running test `sh suite.sh`…
      × git failed: fatal: write error: No space left on device
      help: the disk is full and the state is intact: free some space, then run this again
    [exit 3]
    ");
        assert_eq!(
            (
                p.sh("git rev-parse main; git status --porcelain").stdout,
                p.block("01")["phase"].as_str()
            ),
            (trunk, Some("merge"))
        );
        p.sh("rm ~/bin/git; git tron land 01 --summary Done").ok();
    });
}

#[test]
fn a_lock_file_left_on_the_journal_is_outwaited() {
    in_each_set_up(|set_up| {
        let p = set_up.project(ONE, &[]);
        p.sh(
            "git tron init --no-hooks; touch -t 200001010000 .git/refs/tron/state.lock; \
             git tron assign",
        )
        .ok();
    });
}

#[test]
fn a_journal_of_a_later_format_is_refused() {
    in_each_set_up(|set_up| {
        let p = set_up.project(ONE, &[]);
        p.tron("assign").ok();
        let tree = "git ls-tree refs/tron/state | sed \"/version/s/blob [0-9a-f]*/blob $(echo \
        99 | git hash-object -w --stdin)/\" | git mktree";
        p.sh(&format!(
            "git update-ref refs/tron/state $(git commit-tree -m later $({tree}))"
        ))
        .ok();
        assert_output!(p.tron("done 01"), @"
      × the journal has format version 99, and this git tron reads up to 3
      help: upgrade git tron
    [exit 2]
    ");
    });
}
