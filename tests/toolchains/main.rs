//! Blocks through real toolchains, set up as their developers would. These download packages, and
//! need Python, uv, npm, pnpm, Cargo, nextest and Go on PATH; `.ci/run` installs those.
#![allow(clippy::unwrap_used, clippy::panic)]

mod attention;
#[allow(unused, reason = "the other tests use the rest of it")]
#[path = "../harness/mod.rs"]
mod harness;
mod projects;
mod proof;
mod runners;

use self::projects::Sample;
use crate::harness::AGENT;

/// `init` recognises the project, the dry run passes, sound work lands, and a broken function does
/// not.
fn take_through(sample: &Sample) -> harness::Project {
    let p = sample.create();
    let run = |script: &str| p.sh(&format!("{}\n{script}", sample.shell()));
    run(
        "git tron init && git tron new Sound && git tron new Broken --after 01 && \
         git add -A && git commit -qm Plan",
    )
    .ok();
    run("git tron doctor --run")
        .ok()
        .says("so it tests the commit");
    let test = "sh -c \"$(git tron show --json | sed 's/.*\"test\":\"\\([^\"]*\\)\".*/\\1/')\"";
    p.script(
        "block-01.DONE",
        &[&format!("{}\n{test} && save", sample.sound)],
    );
    p.script(
        "block-02.DONE",
        &[&format!(
            "{}\nsave; {test} || touch ~/red-in-arena",
            sample.broken
        )],
    );
    run(&format!("git tron start {AGENT}"))
        .exits(3)
        .says("block-02: bounced")
        .says("is red");
    assert_eq!(
        (
            p.done(),
            p.turns("block-01.DONE"),
            p.home.join("red-in-arena").exists()
        ),
        ("01".into(), 1, true)
    );
    assert_eq!(p.sh("git status --porcelain").stdout, "");
    p
}

#[test]
fn pip_with_an_editable_install() {
    for sample in [projects::PIP, projects::PIP_FLAT] {
        let p = take_through(&sample);
        let own = p
            .sh("cd / && ~/repo/.venv/bin/python -c 'import calc; print(calc.__file__)'")
            .ok()
            .stdout;
        assert!(
            own.starts_with(&format!("{}/", p.repo.display())),
            "setup moved the operator's install to {own}"
        );
    }
}

#[test]
fn pip_with_an_editable_install_and_no_setup() {
    for sample in [projects::PIP, projects::PIP_FLAT] {
        // The console script is the operator's, and finds the package through their install alone.
        let settings = "echo 'gate.test = \"pytest\"' >workflow.toml";
        take_through(&Sample {
            install: &format!("{} && {settings}", sample.install),
            ..sample
        });
    }
}

#[test]
fn uv() {
    take_through(&projects::UV);
}

#[test]
fn npm_with_husky() {
    let p = take_through(&projects::NPM);
    assert!(
        p.read_home("husky")
            .lines()
            .any(|folder| folder.ends_with("block-01")),
        "{}",
        p.read_home("husky")
    );
}

#[test]
fn a_pnpm_workspace() {
    take_through(&projects::PNPM);
}

#[test]
fn cargo() {
    take_through(&projects::CARGO);
}

#[test]
fn go() {
    take_through(&projects::GO);
}
