//! The benchmark: `cargo bench`, or `cargo bench -- PART…`. `docs/performance.md` has the method
//! and the figures.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../../tests/harness/mod.rs"]
mod harness;

use std::process::Stdio;
use std::time::Instant;

use harness::{Project, spec};

/// The seconds that an agent's turn, and a run of the suite, take in the fleet's workloads.
const STEP: f64 = 0.5;

fn main() {
    let parts: [(&str, fn()); 12] = [
        ("fleet", fleet),
        ("culprit", culprit),
        ("overhead", overhead),
        ("lean", lean),
        ("proof", proof),
        ("safety", safety),
        ("register", register),
        ("history", history),
        ("length", length),
        ("pool", pool),
        ("hooks", hooks),
        ("team", team),
    ];
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|part| part == name) {
            run();
        }
    }
}

/// Prints one row of the results.
fn figure(what: &str, value: f64, unit: &str) {
    println!("{what:<62}{value:>9.2} {unit}");
}

fn seconds(action: impl FnOnce()) -> f64 {
    let began = Instant::now();
    action();
    began.elapsed().as_secs_f64()
}

/// The median of 41 measurements.
fn median(measure: impl FnMut() -> f64) -> f64 {
    let mut values: Vec<f64> = std::iter::repeat_with(measure).take(41).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median time of a git command.
fn git_seconds(p: &Project, args: &str) -> f64 {
    median(|| git_once(p, args))
}

/// The time of one git command, with no shell around it.
fn git_once(p: &Project, args: &str) -> f64 {
    let template = p.command(&p.repo, "");
    let mut git = std::process::Command::new(harness::real_git());
    git.args(args.split(' '))
        .current_dir(&p.repo)
        .env_clear()
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    git.envs(
        template
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    seconds(|| assert!(git.status().unwrap().success()))
}

/// Independent blocks, whose agents and suite each take `step` seconds.
fn workload(blocks: usize, step: f64, files: &[(&str, &str)]) -> Project {
    let suite = format!("sleep {step}");
    let p = Project::with(
        &vec![""; blocks],
        &[&[("suite.sh", &*suite)], files].concat(),
    );
    p.write_home("think", &step.to_string());
    // The tests save time by not syncing, and a user does sync.
    p.sh("git config --global --unset core.fsync").ok();
    p
}

/// The seconds that `git tron start` takes with these flags.
fn deliver(p: &Project, flags: &str) -> f64 {
    seconds(|| {
        p.start(flags).ok();
    })
}

/// Measures how close eight workers come to perfect scheduling.
fn fleet() {
    // Two waves of four turns and two suite runs.
    let limit = 2.0 * 6.0 * STEP;
    for (flow, flag) in [("default flow", ""), ("train", "--train")] {
        let time = deliver(&workload(16, STEP, &[]), &format!("--workers 8 {flag}"));
        figure(
            &format!("16 blocks, 8 workers, {flow}: {time:.1} s"),
            time / limit,
            "x perfect scheduling",
        );
    }
}

/// Measures how long a train takes to land when one of its blocks is bad.
fn culprit() {
    const SUITE: f64 = 3.0;
    let bad = spec("test: sh suite.sh\ntrunk-test: false");
    let p = workload(
        12,
        0.0,
        &[
            ("suite.sh", &format!("test ! -e ~/landing || sleep {SUITE}")),
            ("blocks/b05.md", &bad),
        ],
    );
    // Every block is brought to the window first, so that only the landing is timed.
    p.start("--workers 8 --train --ask-before-merge").exits(3);
    p.sh(
        "for n in $(git tron status | sed -n 's/^  \\([0-9]*\\) .*/\\1/p'); do \
        git tron answer $n yes; done; touch ~/landing",
    )
    .ok();
    p.script("b05.MERGED", &["reply='>>QUESTION text=How?'"]);
    let time = seconds(|| {
        p.start("--workers 8 --train").exits(3);
    });
    assert_eq!(p.done().split(' ').count(), 11);
    figure(
        "11 blocks land past one bad one",
        time / SUITE,
        "suite runs of time",
    );
}

/// Sixteen blocks, each built on the one before it.
fn chain(files: &[(&str, &str)]) -> Project {
    let needs: Vec<String> = (0..16)
        .map(|need| {
            if need == 0 {
                String::new()
            } else {
                format!("{need:02}")
            }
        })
        .collect();
    Project::with(&needs.iter().map(String::as_str).collect::<Vec<_>>(), files)
}

/// Measures the engine's own time for each block.
fn overhead() {
    time_one_block(&chain(&[]));
}

/// Measures scheduling and overhead with the lean flow and squashed history.
fn lean() {
    let settings = [("workflow.toml", "flow = 'lean'\nlanding.history = 'squash'")];
    let side_by_side = workload(16, STEP, &settings);
    let one_by_one = chain(&settings);
    for p in [&side_by_side, &one_by_one] {
        let evident = "honest; reply='>>DONE summary=Built. evidence=1. read it 2. ran it'";
        for number in 1..=16 {
            p.script(&format!("b{number:02}.DONE"), &[evident]);
        }
    }
    // Two waves of two turns and two suite runs.
    let time = deliver(&side_by_side, "--workers 8");
    figure(
        &format!("16 blocks, 8 workers, lean: {time:.1} s"),
        time / (2.0 * 4.0 * STEP),
        "x perfect scheduling",
    );
    time_one_block(&one_by_one);
}

/// Runs a chain of sixteen blocks, and prints the time of one as a number of git commits.
fn time_one_block(p: &Project) {
    let block = deliver(p, "--workers 1") / 16.0;
    figure(
        &format!("one block, instant agents: {:.0} ms", block * 1e3),
        block / git_seconds(p, "commit --allow-empty -m x"),
        "git commits",
    );
}

/// Measures what the proof's checks add to a block.
fn proof() {
    const SUITE: f64 = 3.0;
    let suite = format!("sleep {SUITE}; for t in tests/*.sh; do sh $t || exit 1; done");
    let [none, first_two, all] =
        [("none", 0), ("required", 0), ("required", 120)].map(|(level, limit)| {
            let settings = format!("gate.proof = '{level}'\ngate.proof_seconds = {limit}");
            let p = workload(
                1,
                0.0,
                &[("suite.sh", &suite), ("workflow.toml", &settings)],
            );
            // Three files of code and a change to an old test, so that no run can be spared.
            let test = "echo 'test -e src/b01 && test -e src/x && test -e src/y' >>tests/base.sh";
            p.script(
                "b01.DONE",
                &[&format!("build; touch src/x src/y; {test}; save")],
            );
            deliver(&p, "")
        });
    figure(
        "the first two checks add to a block",
        (first_two - none) / SUITE,
        "suite runs of time",
    );
    figure(
        "the third adds, for each change",
        (all - first_two) / 3.0 / SUITE,
        "suite runs of time",
    );
}

/// Measures what the sandbox adds to a test run, and what syncing adds to a decision.
fn safety() {
    let p = workload(2, 0.0, &[]);
    deliver(&p, "--scope 01");
    p.tron("assign 02").ok();
    for (what, settings, command) in [
        (
            "the sandbox adds to a test run",
            ["tron.sandbox=auto", "tron.sandbox=off"],
            "tron audit --rerun",
        ),
        (
            "syncing adds to a decision",
            ["core.fsync=objects", "core.fsync=none"],
            "tron tell 02 Hurry",
        ),
    ] {
        // Both sides get a `-c`, since that has a cost of its own.
        let [with, without] = settings.map(|setting| format!("-c {setting} {command}"));
        let added = median(|| git_once(&p, &with) - git_once(&p, &without));
        figure(what, added * 1000.0, "ms");
    }
}

/// A register that is a binary tree of dependencies.
fn tree(blocks: usize) -> Project {
    let needs: Vec<String> = (1..=blocks)
        .map(|n| {
            if n == 1 {
                String::new()
            } else {
                format!("{:02}", n / 2)
            }
        })
        .collect();
    let p = Project::new(&needs.iter().map(String::as_str).collect::<Vec<_>>());
    p.sh("git gc -q && git tron init").ok();
    p
}

/// Measures the time of `next` and the memory of `status` on large registers.
fn register() {
    for blocks in [1_000, 10_000] {
        let p = tree(blocks);
        // In pairs, so that a slow spell of the machine slows both.
        let ratio = median(|| git_once(&p, "tron next") / git_once(&p, "show main:pipeline.md"));
        figure(
            &format!(
                "next, {blocks} blocks: {:.1} ms",
                git_seconds(&p, "tron next") * 1e3
            ),
            ratio,
            "x git show",
        );
        // GNU time's %M is the peak resident size, in KiB.
        if let Ok(peak) = p
            .sh("/usr/bin/time -f %M git-tron status --json >/dev/null")
            .stderr
            .trim()
            .parse::<f64>()
        {
            figure(&format!("status, {blocks} blocks"), peak / 1024.0, "MiB");
        }
    }
}

/// Measures whether a long journal slows `status`.
fn history() {
    let p = Project::new(&[""; 20]);
    p.start("--scope 01,02,03,04,05").ok();
    let status_after = |events: usize| {
        let message = p.sh("git log -1 --format=%B refs/tron/state").stdout;
        let commit = format!(
            "commit refs/tron/state\ncommitter A <a@example.com> 0 +0000\ndata {}\n{message}\n",
            message.len()
        );
        p.write_home(
            "stream",
            &format!(
                "{commit}from refs/tron/state^0\n{}",
                commit.repeat(events - 1)
            ),
        );
        p.sh("git fast-import --quiet <~/stream && git gc -q").ok();
        git_seconds(&p, "tron status")
    };
    let short = status_after(100);
    figure(
        "status after 100,000 decisions",
        status_after(100_000) / short,
        "x after 100",
    );
}

/// Measures how a run's time grows with its number of blocks.
fn length() {
    let run = |blocks: usize| {
        let p = workload(blocks, STEP, &[]);
        let seconds = deliver(&p, "--workers 8 --train");
        let counted = p.sh("git count-objects | cut -d' ' -f1").stdout;
        Run {
            seconds,
            loose_objects: counted.trim().parse::<f64>().unwrap(),
        }
    };
    let short = run(100);
    let long = run(1_000);

    figure(
        &format!(
            "1,000 blocks in {:.0} s, 100 in {:.1} s",
            long.seconds, short.seconds
        ),
        long.seconds / short.seconds,
        "x",
    );
    figure("loose objects left by the 1,000", long.loose_objects, "");
}

/// What one run took, and what it left in the repository.
struct Run {
    seconds: f64,
    loose_objects: f64,
}

/// Measures how many files a gate writes when it reuses a large checkout.
fn pool() {
    let listed = spec("test: find . -type f -newer ~/mark ! -name .git >~/written");
    let p = Project::with(&[""], &[("blocks/b01.md", &listed)]);
    for n in 0..20_000 {
        p.write(&format!("lib/{}/{n}", n / 100), n.to_string());
    }
    p.sh("save && git tron assign").ok();
    let [first, second] = ["first", "second"].map(|file| {
        // Git reads a file again for as long as it is no older than the index, to the second.
        p.work(
            "01",
            &format!("touch {file} && save && sleep 1 && touch ~/mark"),
        )
        .ok();
        seconds(|| {
            p.tron("done 01").ok();
        })
    });
    let written = p.read_home("written").lines().count() as f64;
    figure(
        &format!("20,000 files: a first gate in {first:.2} s, the next in {second:.2} s"),
        written,
        "files written",
    );
}

/// Measures what the git hooks add to a commit.
fn hooks() {
    let p = Project::new(&["", ""]);
    let commit = "commit --allow-empty -m x";
    let plain = git_seconds(&p, commit);
    p.tron("hooks install").ok();
    figure(
        "a hook with nothing to do adds",
        (git_seconds(&p, commit) - plain) * 1e3,
        "ms",
    );
    p.tron("assign").ok();
    figure(
        "a hook that vouches for a commit adds",
        (git_seconds(&p, commit) - plain) * 1e3,
        "ms",
    );
}

/// Measures how eight clones share one register's blocks.
fn team() {
    let p = workload(64, STEP, &[]);
    p.add_origin();
    p.sh("for n in 1 2 3 4 5 6 7 8; do \
        git clone -q -c tron.remote=origin ../origin.git ../clone$n; done")
        .ok();
    let mut shares = Vec::new();
    let time = seconds(|| {
        let runs: Vec<_> = (1..=8)
            .map(|n| p.launch_in(&p.home.join(format!("clone{n}")), "--workers 1 --train"))
            .collect();
        shares.extend(runs.into_iter().map(|run| {
            run.finish()
                .ok()
                .stdout
                .matches("asking the worker for DONE")
                .count()
        }));
    });
    assert_eq!(shares.iter().sum::<usize>(), 64);
    figure(
        &format!("8 clones, 64 blocks, shared as {shares:?}"),
        time,
        "s",
    );
}
