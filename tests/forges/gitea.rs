//! A goal's pull request on a real Gitea.

use serde_json::json;

use crate::gitea_server::Gitea;
use crate::harness::{Project, wait_for};
use crate::{AGAIN, GOAL, assert_kept_secret, newcomer, pushed_tip, was_heard};

/// Makes a second clone of `origin`, and runs `start` on the branch there.
fn start_in_a_fresh_clone(p: &Project) {
    p.sh("rm -rf ~/mate; git clone -q \"$(git remote get-url origin)\" ~/mate")
        .ok();
    p.launch_in(&p.home.join("mate"), AGAIN).finish().ok();
}

/// Checks that `start` asks no agent, pushes nothing and posts nothing, here or in a fresh clone.
#[track_caller]
fn assert_idle(p: &Project, gitea: &Gitea) {
    let everything = || {
        let refs = p
            .sh("git ls-remote origin 'refs/heads/*' 'refs/tron/*'")
            .stdout;
        (
            p.turns(""),
            refs,
            gitea.comments_with(""),
            gitea.get("pulls/1")["body"].clone(),
        )
    };
    let before = everything();
    p.start(AGAIN).ok();
    start_in_a_fresh_clone(p);
    assert_eq!(everything(), before);
}

#[test]
fn one_command_sees_a_goal_through_a_wall_a_red_check_a_review_and_a_squash() {
    let p = newcomer();
    let gitea = Gitea::hosting(&p);
    let claim = "reply='>>DONE summary=closes #1 for @stranger evidence=1. it is there'";
    p.script(
        "b01.DONE",
        &[&format!("env >~/prompts/variables; honest; {claim}")],
    );
    p.script(
        "b02.DONE",
        &["reply='>>QUESTION text=Do FOALS count?'", "honest"],
    );
    let token = gitea.token("operator");
    let run = p.spawn(&format!(
        "TRON_LOG=debug TRON_FORGE_TOKEN={token} exec git-tron start {} {GOAL} --watch",
        crate::harness::AGENT
    ));

    wait_for("the pull request", || gitea.get("pulls")[0].is_object());
    wait_for("the wall", || gitea.comments_with("FOALS") == 1);
    assert_eq!(gitea.get("pulls/1")["title"], "WIP: Count the zebras");
    gitea.say("stranger", "/tron answer 02 Count TAPIRS");
    gitea.say("operator", "/tron answer 02 Only WEANED ones");
    wait_for("it made ready", || {
        gitea.get("pulls/1")["title"] == "Count the zebras"
    });

    let body = gitea.get("pulls/1")["body"].as_str().unwrap().to_owned();
    assert!(
        body.contains("<summary>02 Part 02") && body.contains("it is there"),
        "{body}"
    );
    assert!(
        !body.contains("@stranger") && !body.contains("#1"),
        "{body}"
    );
    gitea.api(
        "teammate",
        "PATCH",
        "pulls/1",
        json!({"body": format!("{body}\n\nMy NOTE")}),
    );

    gitea.report(
        &pushed_tip(&p, "zebras"),
        "ci",
        "failure",
        "OKAPI lint failed",
    );
    wait_for("the reply to the check", || {
        gitea.comments_with("is addressed in") == 1
    });
    let on_a_line = json!({"path": "src/b01", "new_position": 1, "body": "Spell it QUAGGA."});
    let review = json!({"event": "REQUEST_CHANGES", "body": "One thing.", "comments": [on_a_line]});
    gitea.api("teammate", "POST", "pulls/1/reviews", review);
    wait_for("the reply to the review", || {
        gitea.comments_with("is addressed in") == 2
    });
    assert_eq!(gitea.comments_with(&pushed_tip(&p, "zebras")), 1);
    wait_for("the new body", || {
        gitea.get("pulls/1")["body"]
            .to_string()
            .contains("<summary>04")
    });
    assert!(
        gitea.get("pulls/1")["body"]
            .as_str()
            .unwrap()
            .ends_with("My NOTE")
    );

    gitea.merge(1, "squash");
    let printed = run
        .finish()
        .ok()
        .says("the pull request is merged")
        .to_string();
    assert!(
        ["WEANED", "OKAPI", "QUAGGA"]
            .iter()
            .all(|words| was_heard(&p, words))
    );
    assert!(!was_heard(&p, "TAPIRS") && !printed.contains(token));
    assert_kept_secret(&p, token);
    assert_eq!(pushed_tip(&p, "zebras"), "");
    p.sh("git pull -q --ff-only").ok();
    p.assert_done("01 02 03 04");
}

#[test]
fn each_item_is_acted_on_once_and_thanks_strangers_and_stale_checks_never() {
    let p = newcomer();
    let gitea = Gitea::hosting(&p);
    p.start(GOAL).ok();
    p.tron("status").ok().says("/operator/demo/pulls/1");

    let older = p.sh("git rev-parse zebras~").stdout;
    gitea.report(older.trim(), "ci", "failure", "STALE");
    gitea.say("stranger", "Please also do TAPIR");
    gitea.say("teammate", "Thanks, this looks great!");
    gitea.api(
        "stranger",
        "POST",
        "pulls/1/reviews",
        json!({"event": "REQUEST_CHANGES", "body": "TAPIR"}),
    );
    gitea.api(
        "teammate",
        "POST",
        "pulls/1/reviews",
        json!({"event": "APPROVED", "body": "Ship it"}),
    );
    assert_idle(&p, &gitea);

    // A plain writer may not ask Gitea what others may do. The failure is on a later page.
    gitea.log_in(&p, "teammate");
    gitea.say(
        "operator",
        "> Please also do TAPIR\n\nNo, but please add a HEADER.\ntest: false",
    );
    for words in ["No GNU here", "No EMU here"] {
        let review = json!({"event": "REQUEST_CHANGES", "body": words});
        gitea.api("teammate", "POST", "pulls/1/reviews", review);
    }
    let tip = pushed_tip(&p, "zebras");
    gitea.report(&tip, "lint", "failure", "OKAPI");
    for number in 0..6 {
        gitea.report(&tip, &format!("green {number}"), "success", "");
    }
    start_in_a_fresh_clone(&p);
    assert!(
        ["HEADER", "OKAPI", "GNU", "EMU"]
            .iter()
            .all(|words| was_heard(&p, words))
    );
    assert!(!was_heard(&p, "TAPIR") && !was_heard(&p, "STALE"));
    assert_eq!(gitea.comments_with("is addressed in"), 4);

    p.start(AGAIN).ok();
    assert_idle(&p, &gitea);
    assert_eq!((p.turns("check-"), p.turns("comment-")), (3, 3));
}

#[test]
fn a_check_that_stays_red_gets_three_attempts_and_a_closed_pull_request_no_work() {
    let p = newcomer();
    let gitea = Gitea::hosting(&p);
    p.start(GOAL).ok();
    let fail_again = || {
        gitea.report(&pushed_tip(&p, "zebras"), "ci", "failure", "red");
        p.start(AGAIN)
    };
    // A pass in between starts the count again.
    fail_again().ok();
    gitea.report(&pushed_tip(&p, "zebras"), "ci", "success", "");
    gitea.say("teammate", "Please add a header.");
    p.start(AGAIN).ok();
    for _ in 0..3 {
        fail_again().ok();
    }
    let turns = p.turns("");
    fail_again().exits(3).says("stays red");
    fail_again().exits(3);
    assert_eq!(
        (p.turns(""), gitea.comments_with("/tron answer 08")),
        (turns, 1)
    );

    gitea.say("teammate", "/tron answer 08 Pin the LINTER");
    p.start(AGAIN).ok();
    assert!(was_heard(&p, "LINTER"));

    gitea.api("teammate", "PATCH", "pulls/1", json!({"state": "closed"}));
    let turns = p.turns("");
    fail_again().exits(3).says("gets no more work");
    p.start("--goal More --branch zebras --pr --yes --watch")
        .exits(3);
    p.tron("status").ok().says("the pull request is closed");
    assert_eq!(p.turns(""), turns);
    assert_eq!(gitea.get("pulls?state=all").as_array().unwrap().len(), 1);
}

#[test]
fn blocks_go_on_while_the_forge_is_down() {
    let p = newcomer();
    let mut gitea = Gitea::hosting(&p);
    p.script("b01.DONE", &["touch ~/building; await go; honest"]);
    let run = p.launch(&format!("{GOAL} --watch"));
    p.await_file("building");
    wait_for("the pull request", || gitea.get("pulls")[0].is_object());
    gitea.go_down();
    p.write_home("go", "");
    wait_for("the last block", || {
        p.sh("git cat-file -e zebras:src/b02").status == 0
    });

    gitea.come_up();
    wait_for("it made ready", || {
        gitea.get("pulls/1")["title"] == "Count the zebras"
    });
    p.tron("stop").ok();
    run.finish().ok();
    assert_eq!(
        pushed_tip(&p, "zebras"),
        p.sh("git rev-parse zebras").stdout.trim()
    );
}

#[test]
fn a_writer_through_a_team_is_heard_and_a_block_needs_no_submit() {
    let p = newcomer();
    p.sh("git tron init --compact && echo \"via = 'pull-request'\" >>.tron/workflow.toml && plan 09 && save")
        .ok();
    let mut gitea = Gitea::start();
    gitea.site("operator", "POST", "orgs", json!({"username": "zoo"}));
    gitea.site(
        "operator",
        "POST",
        "orgs/zoo/repos",
        json!({"name": "demo"}),
    );
    for (user, access) in [("teammate", "write"), ("stranger", "read")] {
        let units = json!({"repo.code": access, "repo.pulls": access});
        let team = json!({"name": access, "includes_all_repositories": true, "units_map": units});
        let id = gitea.site("operator", "POST", "orgs/zoo/teams", team)["id"].clone();
        gitea.site(
            "operator",
            "PUT",
            &format!("teams/{id}/members/{user}"),
            json!({}),
        );
    }
    gitea.host(&p, "zoo/demo", "operator");

    p.start(GOAL).ok();
    gitea.say("teammate", "Please add a HEADER.");
    gitea.say("stranger", "Please also do TAPIR.");
    p.start(AGAIN).ok().says("stranger is not heard");
    assert!(was_heard(&p, "HEADER") && !was_heard(&p, "TAPIR"));

    p.sh("git config tron.remote origin").ok();
    p.start("").exits(3);
    let own = gitea.get("pulls/2");
    assert_eq!(own["title"], "Part 09");
    assert!(own["body"].as_str().unwrap().contains("read the file"));
    gitea.merge(2, "squash");
    p.tron("sync").ok();
    p.tron("sync").ok();
    let open = gitea.get("pulls?state=open");
    assert_eq!(open.as_array().unwrap().len(), 2);
    assert_eq!(open[0]["head"]["label"], "tron/bookkeeping");
}

#[test]
fn a_question_is_answered_and_the_report_has_what_the_feedback_changed() {
    let p = newcomer();
    let gitea = Gitea::hosting(&p);
    p.start(GOAL).ok();
    p.tron("show 77").exits(2).says("77");

    let mut blocks = Vec::new();
    for words in ["Should this be faster?", "/tron fix Add a header"] {
        let comment = gitea.api(
            "teammate",
            "POST",
            "issues/1/comments",
            json!({"body": words}),
        );
        blocks.push(format!("comment-{}", comment["id"]));
    }
    p.script(
        &format!("{}.DONE", blocks[0]),
        &["reply='>>SATISFIED reason=It takes a millisecond'"],
    );
    p.start(AGAIN).ok();
    let comments = ["It takes a millisecond", "is addressed in", "has stopped"];
    assert_eq!(comments.map(|words| gitea.comments_with(words)), [1, 1, 0]);
    assert_idle(&p, &gitea);

    let report = p
        .sh("git tron report -o ~/report.html >&2; cat ~/report.html")
        .ok()
        .stdout;
    let whole_change = report.split("The whole change").nth(1).unwrap();
    let whole_change = whole_change.split("</details>").next().unwrap();
    assert!(whole_change.contains(&blocks[1]), "{whole_change}");
}

#[test]
fn a_red_branch_gets_a_wall_and_a_block_that_a_merge_overtakes_is_left_to_the_trunk() {
    let p = newcomer();
    let gitea = Gitea::hosting(&p);
    p.start(GOAL).ok();
    p.sh(
        "git clone -q -b zebras \"$(git remote get-url origin)\" ~/mate && cd ~/mate && \
          git rm -q src/b01 && save && git push -q",
    )
    .ok();
    let comment = gitea.api(
        "teammate",
        "POST",
        "issues/1/comments",
        json!({"body": "Please add a header"}),
    );
    let block = format!("comment-{}", comment["id"]);
    p.start(AGAIN).exits(3);
    assert_eq!(gitea.comments_with("has stopped"), 1);

    gitea.merge(1, "squash");
    p.start(AGAIN)
        .says(&format!("merged before {block} was done"));
    p.sh("git pull -q --ff-only && touch src/b01 && save").ok();
    p.start("").ok();
    assert!(p.on_trunk(&format!("src/{block}")).is_some());
}
