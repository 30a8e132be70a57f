//! GitHub's client, against the mock in `github_server.cjs`. GitHub itself is never called.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{AGENT, Project, Running, wait_for};
use crate::{AGAIN, GOAL, assert_kept_secret, call, newcomer, pushed_tip, was_heard};

const TOKEN: &str = "made-up-token-of-the-mock";

struct Github {
    _server: Running,
    url: String,
}

impl Github {
    /// Starts the mock, and gives `p` an `origin` there. Git's own traffic goes to a folder, and
    /// `gh` has the token.
    fn hosting(p: &Project) -> Self {
        let script = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/forges/github_server.cjs"
        );
        let mut node = Command::new("node");
        node.arg(script).arg(p.home.join("port")).process_group(0);
        let server = Running::start(&mut node, &p.home);
        wait_for("the mock's port", || p.read_home("port").ends_with('\n'));
        let host = format!("127.0.0.1:{}", p.read_home("port").trim());

        p.add_origin();
        p.sh(&format!(
            "git remote set-url origin http://{host}/ada/notes.git && \
             git config \"url.$HOME/origin.git.insteadOf\" http://{host}/ada/notes.git"
        ))
        .ok();
        p.program(
            "bin/gh",
            &format!("test \"$*\" = 'auth token --hostname {host}' && echo {TOKEN}"),
        );
        let github = Self {
            _server: server,
            url: format!("http://{host}/state"),
        };
        let permissions = json!({"operator": "admin", "teammate": "write", "reader": "read"});
        github.set(json!({"token": TOKEN, "permissions": permissions}));
        github
    }

    /// Replaces parts of the mock's state, and returns all of it. Fails if any request or answer so
    /// far did not fit GitHub's description.
    #[track_caller]
    fn set(&self, changes: Value) -> Value {
        let (_, state) = call("POST", &self.url, "", &changes).unwrap();
        assert_eq!(state["faults"], json!([]));
        state
    }

    #[track_caller]
    fn state(&self) -> Value {
        self.set(json!({}))
    }
}

fn comment(id: u64, login: &str, body: &str) -> Value {
    json!({"id": id, "user": {"login": login}, "body": body})
}

#[test]
fn feedback_is_found_on_every_page_and_answered_in_its_thread() {
    let p = newcomer();
    let github = Github::hosting(&p);
    // A fork's pull request from a branch of the same name is not ours.
    let forks = json!({"number": 1, "state": "open", "body": null,
        "head": {"ref": "zebras", "repo": {"id": 2}}, "base": {"repo": {"id": 1}}});
    github.set(json!({"pulls": [forks]}));
    p.script("b01.DONE", &["touch ~/building; await go; honest"]);
    let run = p.launch(GOAL);
    wait_for("the draft", || github.state()["pulls"][1]["draft"] == true);
    p.write_home("go", "");
    run.finish().ok().says("/pull/2");
    assert_eq!(github.state()["pulls"][1]["draft"], false);

    let tip = pushed_tip(&p, "zebras");
    let status =
        |name: &str, state: &str| json!({"context": name, "state": state, "description": "OKAPI"});
    let check =
        |name: &str, conclusion: Value| json!({"id": 7, "name": name, "conclusion": conclusion});
    let bot = |id: u64, login: &str, body: &str| json!({"id": id, "user": {"login": login, "type": "Bot"}, "body": body});
    let review = |id: u64, state: &str, body: &str| json!({"id": id, "user": {"login": "teammate"}, "state": state, "body": body});
    let on_a_line = |id: u64, review: u64, body: &str| {
        json!({"id": id, "user": {"login": "teammate"}, "pull_request_review_id": review,
            "path": "src/b01", "line": 1, "body": body})
    };
    p.sh("git config tron.bots linter").ok();
    github.set(json!({
        "statuses": {&tip: [status("a", "success"), status("b", "pending"), status("c", "error")]},
        "checkRuns": {&tip: [check("running", Value::Null), check("gone", json!("cancelled")), check("test", json!("failure"))]},
        "log": format!("GIRAFFE is too tall, says {TOKEN}\n##[error]Exit 1\nTAPIR clean-up\n"),
        "comments": [
            {"id": 1, "user": null, "body": "Please do TAPIR"},
            comment(2, "reader", "Please do TAPIR"),
            comment(3, "nobody", "<!-- git-tron: done line 12 -->"),
            bot(4, "other[bot]", "Please do TAPIR"),
            bot(5, "linter[bot]", "Please mind the GNU"),
        ],
        "reviews": [review(1, "PENDING", "Please do TAPIR"), review(2, "DISMISSED", "Please do TAPIR"), review(3, "CHANGES_REQUESTED", "")],
        "lineComments": [on_a_line(10, 1, "TAPIR"), on_a_line(11, 3, "Nice!"), on_a_line(12, 3, "QUAGGA here")],
    }));
    p.start(AGAIN).ok().says("other[bot] is not heard");
    assert!(
        ["OKAPI", "GIRAFFE", "GNU", "QUAGGA"]
            .iter()
            .all(|words| was_heard(&p, words))
    );
    assert!(!was_heard(&p, "TAPIR"));
    assert_eq!(p.turns(".DONE"), 2 + 4);
    assert_kept_secret(&p, TOKEN);

    let state = github.state();
    assert_eq!(state["lineComments"][3]["in_reply_to_id"], 12);
    assert_eq!(state["comments"].as_array().unwrap().len(), 5 + 3);
    assert!(state["unchanged"].as_u64().unwrap() > 0);
    p.start(AGAIN).ok();
    assert_eq!(github.state()["comments"], state["comments"]);
    assert_eq!(p.turns(".DONE"), 2 + 4);
}

#[test]
fn rate_limits_outages_and_empty_answers_are_waited_out_and_a_bad_token_is_not() {
    let p = newcomer();
    let github = Github::hosting(&p);
    p.sh(&format!(
        "TRON_FORGE_TOKEN=wrong git tron start {AGENT} {GOAL}"
    ))
    .exits(3)
    .says("Bad credentials");
    assert_eq!(p.turns(""), 0);

    github.set(json!({"hasDrafts": false, "trouble": [{"status": 502}]}));
    p.start(GOAL).ok();
    assert_eq!(github.state()["pulls"].as_array().unwrap().len(), 1);

    let spent = json!({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"});
    github.set(json!({
        "calls": [],
        "comments": [comment(1, "teammate", "Please add a HEADER")],
        "trouble": [
            {"status": 429, "headers": {"retry-after": "2"}},
            {"status": 403, "headers": spent},
            {"status": 200},
            {"status": 503},
        ],
    }));
    p.start(AGAIN).ok().says("limiting the rate");
    assert!(was_heard(&p, "HEADER"));
    let state = github.state();
    let calls = state["calls"].as_array().unwrap();
    let limited = calls.iter().position(|call| call["status"] == 429).unwrap();
    let time = |call: &Value| call["at"].as_u64().unwrap();
    assert!(time(&calls[limited + 1]) - time(&calls[limited]) >= 2000);

    let mut pulls = state["pulls"].clone();
    pulls[0]["state"] = json!("closed");
    pulls[0]["merged_at"] = json!("2026-01-01T00:00:00Z");
    github.set(json!({"pulls": pulls}));
    p.start(&format!("{AGAIN} --watch"))
        .ok()
        .says("the pull request is merged");
}
