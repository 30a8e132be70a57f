//! Tests with other people's programs: the agent programs, Chromium and actionlint. `.ci/run`
//! installs them, and runs this in a network namespace that has only loopback.
#![allow(clippy::unwrap_used, clippy::panic)]

mod agents;
mod browser;
#[allow(unused, reason = "the other tests use the rest of it")]
#[path = "../harness/mod.rs"]
mod harness;

use harness::{Project, code_blocks};

/// Refuses to go on where a program could reach the network.
fn assert_offline() {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(
        routes.lines().count() <= 1,
        "run this as .ci/run does, under `unshare -n`"
    );
}

#[test]
fn the_workflows_and_the_documented_ci_jobs_pass_actionlint() {
    let p = Project::empty("repo");
    for page in ["guides/plain-git", "gate/proof", "guides/teams"] {
        p.write(
            &format!("{}.yml", page.replace('/', "-")),
            &code_blocks(&format!("docs/{page}.md"), "yaml")[0],
        );
    }
    for name in ["release.yml", "tests.yml"] {
        let path = format!("{}/.github/workflows/{name}", env!("CARGO_MANIFEST_DIR"));
        p.write(name, std::fs::read(path).unwrap());
    }
    p.sh(&format!(
        "'{}' *.yml",
        which::which("actionlint").unwrap().display()
    ))
    .ok();
}
