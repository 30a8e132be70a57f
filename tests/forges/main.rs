//! Pull requests on forges that each test starts on loopback: a real Gitea, and a mock of GitHub.
//! `.ci/run` installs what they need: `gitea` on PATH, and `@octokit/openapi` and `ajv` on
//! NODE_PATH.
#![allow(clippy::unwrap_used, clippy::panic)]

mod gitea;
mod gitea_server;
mod github;
#[allow(unused, reason = "the other tests use the rest of it")]
#[path = "../harness/mod.rs"]
mod harness;

use harness::Project;
use serde_json::Value;

/// The flags that take a goal to its pull request, and those that come back to it later.
const GOAL: &str = "--goal 'Count the zebras' --branch zebras --pr --yes";
const AGAIN: &str = "--branch zebras";

/// Someone's own project, which has never seen git tron. Its planner writes the blocks 01 and 02.
fn newcomer() -> Project {
    let p = Project::empty("repo");
    p.write(
        "suite.sh",
        "for t in tests/*.sh; do . \"./$t\" || exit 1; done\n",
    );
    p.write("tests/base.sh", "true\n");
    p.sh("git init -q && save && git config --global tron.pollSeconds 1")
        .ok();
    p.script(".PLANNED", &["plan 01; plan 02 01"]);
    p
}

/// Whether any agent has been told `words`.
fn was_heard(p: &Project, words: &str) -> bool {
    p.sh(&format!("grep -rqF '{words}' ~/prompts")).status == 0
}

/// The tip of `branch` on `origin`.
fn pushed_tip(p: &Project, branch: &str) -> String {
    let listed = p.sh(&format!(
        "git ls-remote origin refs/heads/{branch} | cut -f1"
    ));
    listed.ok().stdout.trim().to_owned()
}

/// Checks that `token` is in no object of the repository, no file of the engine's and no prompt.
#[track_caller]
fn assert_kept_secret(p: &Project, token: &str) {
    let objects = p.sh("git cat-file --batch-all-objects --batch").ok().stdout;
    assert!(!objects.contains(token));
    p.sh(&format!("grep -rqF {token} .git/tron ~/prompts"))
        .exits(1);
}

/// Calls a server of the test's own. Returns the status, and the answer if that is JSON.
fn call(method: &str, url: &str, token: &str, body: &Value) -> Option<(u16, Value)> {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false);
    let agent: ureq::Agent = config.build().into();
    let request = ureq::http::Request::builder()
        .method(method)
        .uri(url)
        .header("Authorization", format!("token {token}"))
        .header("Content-Type", "application/json");
    let body = if body.is_null() {
        String::new()
    } else {
        body.to_string()
    };
    let mut answer = agent.run(request.body(body).unwrap()).ok()?;
    let text = answer.body_mut().read_to_string().ok()?;
    Some((
        answer.status().as_u16(),
        serde_json::from_str(&text).unwrap_or_default(),
    ))
}
