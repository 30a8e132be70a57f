//! What a power cut leaves, and commands that are killed between two system calls. The tests watch
//! and kill with `strace`, so they are for Linux.

use crate::harness::{AGENT, ONE, PAIR, Project, SetUp, in_each};
use crate::projects::planning::stranger;

const RENAMES: &str = "rename,renameat,renameat2";

/// A project whose git settings leave syncing as a user has it.
fn syncing_project() -> Project {
    let p = SetUp::NewUser.project(ONE, &[]).unconfined();
    p.sh("git config --global --unset core.fsync").ok();
    p
}

/// Runs the project's block, and returns each sync and rename of the engine and its children.
fn syncs_and_renames_of_a_run(p: &Project) -> String {
    p.sh(&format!(
        "strace -f -y -o ~/trace -e trace=fsync,syncfs,{RENAMES} git-tron start {AGENT}"
    ))
    .ok();
    p.read_home("trace")
}

#[test]
fn objects_are_synced_before_the_trunk_or_the_journal_points_at_them() {
    let p = syncing_project();
    let trace = syncs_and_renames_of_a_run(&p);
    for (name, objects) in [
        ("refs/heads/main", "main main^{tree} main:src main:src/b01"),
        ("refs/tron/state", "refs/tron/state refs/tron/state^{tree}"),
    ] {
        let moved = trace.rfind(&format!("{name}.lock\",")).unwrap();
        for id in p.sh(&format!("git rev-parse {objects}")).stdout.lines() {
            let is_its_sync = |line: &str| line.contains("fsync(") && line.contains(&id[2..]);
            assert!(trace[..moved].lines().any(is_its_sync), "{name}: {id}");
        }
    }
}

#[test]
fn refs_are_synced_too_if_git_is_set_to() {
    let p = syncing_project();
    p.sh("git config core.fsync all").ok();
    let trace = syncs_and_renames_of_a_run(&p);
    for name in ["refs/heads/main.lock", "refs/tron/state.lock"] {
        let is_its_sync = |line: &str| line.contains("fsync(") && line.contains(name);
        assert!(trace.lines().any(is_its_sync), "{name}");
    }
}

#[test]
fn a_damaged_journal_goes_back_to_its_last_whole_state() {
    let empty = "empty() { id=$(git rev-parse \"$1\"); rest=${id#??}; \
         file=.git/objects/${id%$rest}/$rest; rm -f $file; : >$file; }";
    let damages = [
        "empty refs/tron/state",
        "empty 'refs/tron/state^{tree}'",
        ": >.git/refs/tron/state",
        "head -c 41 /dev/zero >.git/refs/tron/state",
        // An older release leaves no trail.
        "rm -r .git/tron/trails; empty refs/tron/state",
        "rm -r .git/tron/trails; empty 'refs/tron/state^{tree}'",
        "rm -r .git/tron/trails; : >.git/refs/tron/state",
    ];
    in_each(&damages, |damage| {
        let p = SetUp::NewUser.project(PAIR, &[]);
        p.start("--scope 01").ok();
        p.add_origin();
        p.sh("git tron assign 02 && git tron tell 02 Hurry").ok();
        p.sh(&format!("{empty}; {damage}")).ok();

        p.tron("status").ok().says("back at its last whole state");
        p.sh("git push -q origin main && git fetch -q origin").ok();
        p.assert_done("01");
        p.work("02", "build; save; git tron done 02").ok();
    });
}

#[test]
fn a_hook_gives_up_on_a_lock_that_is_never_released() {
    let p = SetUp::NewUser.project(ONE, &[]);
    p.tron("assign").ok();
    let lock = std::fs::File::create(p.repo.join(".git/tron/locks/journal")).unwrap();
    lock.lock().unwrap();
    p.work("01", "build; save").ok();
    p.sh("git merge -q --no-ff --no-edit feat/b01 && git commit -q --allow-empty -m Mine")
        .ok();
}

/// Kills `command` at its first rename, then in a new project at its second, and so on. Run again,
/// it must leave what an unbroken one does.
fn kill_at_every_rename(project: impl Fn() -> Project, command: &str, outcome: &str) {
    let unbroken = project();
    unbroken.sh(command).ok();
    let expected = unbroken.sh(outcome).ok().stdout;
    for step in 1.. {
        let p = project();
        let killed = p.sh(&format!(
            "strace -o /dev/null -e trace={RENAMES} -e inject={RENAMES}:signal=KILL:when={step} \
             {command}"
        ));
        if killed.status == 0 {
            assert!(step > 3, "there were only {step} writes");
            return;
        }
        p.sh("find .git -name '*.lock' -exec touch -t 200001010000 {} +")
            .ok();
        p.sh(command).ok();
        assert_eq!(p.sh(outcome).stdout, expected, "killed at write {step}");
    }
}

#[test]
fn a_first_plan_killed_at_each_write() {
    let project = || {
        let p = stranger().unconfined();
        p.write(".prettierignore", "dist\n");
        p.sh("save").ok();
        p.script(".PLANNED", &["plan 01"; 3]);
        p
    };
    kill_at_every_rename(
        project,
        &format!("git-tron plan Zebras --yes {AGENT}"),
        "git log --format=%s; git ls-tree -r --name-only main; git status --short --ignored; \
         cat .tron/workflow.toml .tron/pipeline.md .prettierignore; ls .git/hooks",
    );
}

#[test]
fn an_import_killed_at_each_write() {
    let todo = "## Dig\n- [ ] The beds\n## Sow\n- [ ] Beans\n## Water\n- [ ] Daily\n";
    kill_at_every_rename(
        || SetUp::NewUser.project(ONE, &[("TODO.md", todo)]),
        "git-tron import TODO.md --yes",
        "git status --short --ignored -uall; cat .tron/pipeline.md .tron/blocks/*",
    );
}

#[test]
fn a_landing_outlives_the_journals_record_of_it() {
    let p = SetUp::NewUser.project(PAIR, &[]);
    p.add_origin();
    p.start("--scope 01").ok();
    p.sh(
        "for id in $(git rev-list --first-parent -3 refs/tron/state); do rest=${id#??}; \
         file=.git/objects/${id%$rest}/$rest; rm -f $file; : >$file; done",
    )
    .ok();
    p.tron("status").ok().says("back at its last whole state");
    p.sh("git push -q origin main").ok();
    p.start("").ok();
    p.assert_done("01 02");
    assert_eq!(p.turns("b01"), 2);
}
