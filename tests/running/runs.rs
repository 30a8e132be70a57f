//! Whole runs with honest agents.

use crate::harness::{AGENT, CHAIN, ONE, PAIR, Project};

#[test]
fn a_diamond_lands_in_order_and_off_the_terminal_in_plain_lines() {
    let p = Project::new(&["", "01", "01", "02, 03"]);
    p.script("b04.DONE", &["test -f src/b02 -a -f src/b03 && honest"]);
    let run = p.start("").ok().says("finished 4 blocks");
    assert!(!run.stdout.contains('\x1b'));
    p.assert_done("01 02 03 04");
    p.assert_trunk_always("sh suite.sh");
    assert_eq!(
        p.sh("git branch --format='%(refname:short)'; ls ../repo.tron | grep -v _checkouts")
            .stdout,
        "main\n"
    );
}

#[test]
fn a_block_on_an_unmoved_trunk_takes_four_turns_and_one_suite_run() {
    let p = Project::new(CHAIN);
    let summary = p.start("--json").ok().json();
    assert_eq!(
        (
            p.turns(""),
            p.read_home("suite-runs").len(),
            &summary["usage"]["turns"]
        ),
        (8, 2, &8.into())
    );
    p.tron("show 01").says("(reused)");
    let uncached = Project::with(
        ONE,
        &[(
            "workflow.toml",
            "gate.cache = false\nlanding.auto_merge = false",
        )],
    );
    uncached.start("").ok();
    assert_eq!(
        (
            uncached.turns("MERGED"),
            uncached.read_home("suite-runs").len()
        ),
        (1, 3)
    );
}

#[test]
fn each_prompt_stands_alone() {
    let p = Project::with(ONE, &[("policy.md", "findings: typos\n")]);
    p.script(
        "b01.DONE",
        &["honest; touch src/unwanted; save", "rm src/unwanted; save"],
    );
    p.start("").ok();
    for text in [
        "A scratch project.",
        "Add its file.",
        "> 1. remove src/unwanted",
        "`>>DONE summary=",
    ] {
        assert!(p.prompt("b01.DONE").contains(text), "{text}");
    }
    assert!(
        p.prompt("b01.APPROVED").contains("typos")
            && p.prompt("b01.APPROVED").contains("ran the suite")
    );
    p.sh("grep -r '^ *>>' ../prompts").exits(1);
}

#[test]
fn the_worker_resolves_a_conflict_without_a_new_review() {
    let p = Project::with(PAIR, &[("index", "index\n")]);
    for (me, other) in [("b01", "b02"), ("b02", "b01")] {
        p.script(
            &format!("{me}.DONE"),
            &[&format!(
                "touch ~/{me}; await {other}; build; echo {me} >>index; save"
            )],
        );
    }
    p.start("").ok();
    assert_eq!(
        (
            p.sh("sort index").stdout.as_str(),
            p.turns("MERGED"),
            p.turns("APPROVED")
        ),
        ("b01\nb02\nindex\n", 1, 2)
    );
}

#[test]
fn the_architect_is_first_and_its_ruling_reaches_the_reviewer() {
    let p = Project::new(ONE);
    p.script(
        "b01.DONE",
        &[
            "reply='>>QUESTION text=Which format?'",
            "honest; reply='All finished!'",
        ],
    );
    p.script(
        "b01.ANSWER",
        &[
            "reply='>>ANSWER text=Use CSV.'",
            "reply='>>TRANSLATED DONE summary=finished'",
        ],
    );
    p.start("").ok();
    assert!(
        p.prompt("b01.APPROVED").contains("> Use CSV.")
            && p.prompt("b01.ANSWER").contains("> All finished!")
    );
    assert_eq!(p.turns("DONE"), 3);
}

#[test]
fn a_wall_that_recurs_goes_to_the_operator_and_stops_no_other_block() {
    let p = Project::with(
        &["", "", "01"],
        &[("workflow.toml", "limits.phase_turns = 2")],
    );
    p.script("b01.DONE", &["reply='>>WORKING'"]);
    p.script("b01.ANSWER", &["reply='>>ANSWER text=Go on.'"]);
    p.start("--workers 1")
        .exits(3)
        .says("too many turns")
        .says("git tron answer 01");
    assert_eq!(
        (p.turns("b01.DONE"), p.turns("ANSWER"), p.done().as_str()),
        (4, 1, "02")
    );
    p.start("").exits(3);
    p.script("b01.DONE", &["honest"]);
    p.tron("answer 01 'Finish it.'").ok();
    p.start("").ok();
}

#[test]
fn an_answer_reaches_a_running_start() {
    let p = Project::new(PAIR);
    p.script(
        "b01.DONE",
        &["reply='>>QUESTION text=Which?'", "honest; touch ~/resumed"],
    );
    p.script("b02.DONE", &["await resumed; honest"]);
    p.sh("git config tron.notify 'cat >>~/notices; touch ~/notified'")
        .ok();
    let run = p.launch("");
    p.await_file("notified");
    p.tron("answer 01 This.").ok();
    run.finish().ok();
    let notices: Vec<serde_json::Value> = p
        .read_home("notices")
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(
        [
            &notices[0]["event"],
            &notices[0]["id"],
            &notices[1]["event"]
        ],
        ["wall", "01", "end"]
    );
}

#[test]
fn asking_before_a_merge_survives_a_restart() {
    let p = Project::new(ONE);
    p.start("--ask-before-merge")
        .exits(3)
        .says("src/b01")
        .says("git tron answer 01 yes");
    p.start("").exits(3);
    p.tron("answer 01 'Add more.'").ok();
    p.start("").exits(3);
    assert!(p.prompt("b01.DONE").contains("> Add more.") && p.on_trunk("src/b01").is_none());
    p.tron("answer 01 yes").ok();
    p.start("").ok();
}

#[test]
fn scope_is_kept_and_a_block_held_by_hand_is_left() {
    let p = Project::new(&["", "", ""]);
    p.tron("assign 01").ok();
    p.start("--scope 02").ok();
    p.start("--scope 09").exits(2);
    p.start("").exits(3);
    assert_eq!((p.turns("b01"), p.done().as_str()), (0, "02 03"));
}

#[test]
fn no_more_agents_work_at_once_than_there_are_workers() {
    let p = Project::new(&["", "", "", "", ""]);
    p.program(
        "bin/counted",
        "echo + >>~/load; sh ~/agent.sh; echo - >>~/load",
    );
    p.tron("start --workers 2 --agent-cmd counted").ok();
    let load = p.read_home("load");
    let at_once = load.lines().scan(0, |now, sign| {
        Some(*now + if sign == "+" { 1 } else { -1 }).inspect(|next| *now = *next)
    });
    assert!(at_once.max() <= Some(2));
}

#[test]
fn an_agent_may_type_its_own_verbs() {
    let p = Project::new(ONE);
    p.script("b01.DONE", &["honest; git tron done"]);
    p.script("b01.APPROVED", &["git tron approve --summary typed"]);
    p.script("b01.WRAPPED", &["git tron wrapped --summary typed"]);
    p.sh(&format!("cd / && tron start \"$HOME/repo\" {AGENT}"))
        .ok();
    p.assert_done("01");
    assert_eq!(p.turns(""), 4);
}

#[test]
fn every_template_ends_as_it_expects() {
    let p = Project::empty("nowhere");
    for template in p.tron("sim --json").ok().json()["templates"]
        .as_array()
        .unwrap()
    {
        p.tron(&format!("sim {}", template["name"].as_str().unwrap()))
            .ok();
    }
    p.tron("sim project-01 2 --train --keep kept")
        .ok()
        .says("2 of 2 runs ended as expected");
    p.sh("cd kept && git tron lint && git tron audit")
        .ok()
        .says("0 warnings");
    p.tron("sim project-01 --keep kept").exits(2);
}

#[test]
fn a_commit_is_dated_when_it_is_made_and_not_when_the_run_began() {
    let p = Project::new(ONE);
    p.script("b01.WRAPPED", &["sleep 1.1; honest"]);
    p.start("").ok();
    let dates = p
        .sh("git log -1 --format=%ct main^^2 && git log -1 --format=%ct main")
        .ok()
        .stdout;
    assert!(
        dates.lines().count() == 2 && dates.lines().is_sorted(),
        "{dates}"
    );
}

#[test]
fn a_run_has_git_pack_loose_objects_before_an_agents_commit_would() {
    let p = Project::new(ONE);
    // Git counts the loose objects in one of its 256 folders. Twenty there are too few for its own
    // default.
    p.sh(
        "mkdir -p .git/objects/17 && cd .git/objects/17 && for n in 0 1 2 3 4 5 6 7 8 9; \
         do touch 0000000000000000000000000000000000001$n \
         0000000000000000000000000000000000002$n; done",
    )
    .ok();
    p.sh("git gc --auto && ! ls .git/objects/pack/*.pack").ok();
    p.start("").ok();
    p.sh("ls .git/objects/pack/*.pack").ok();
}

#[test]
fn tron_log_traces_each_turn_test_and_git_call() {
    let p = Project::new(ONE);
    let run = p.sh(&format!("TRON_LOG=debug git tron start {AGENT}")).ok();
    for span in [
        "turn{block=b01 role=worker word=DONE}",
        "command=\"sh suite.sh\"",
        "git{args=[\"status\"",
    ] {
        assert!(run.stderr.contains(span), "no {span} in:\n{run}");
    }
    assert_eq!(p.tron("status").stderr, "");
}
