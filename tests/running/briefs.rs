//! What each agent is told of the rest of the project.

use crate::harness::*;

#[test]
fn a_worker_gets_its_dependencies_logs_and_its_time_limit_in_a_short_prompt() {
    let p = Project::with(CHAIN, &[("workflow.toml", "gate.proof = 'report'")]);
    p.script(
        "b01.WRAPPED",
        &["wrap; echo 'Ids are strings.' >>logs/b01-session.md; save"],
    );
    p.start("").ok();
    let prompt = p.prompt("b02.DONE");
    assert!(
        prompt.contains("> Ids are strings.") && prompt.contains("after 15 minutes"),
        "{prompt}"
    );
    assert!(prompt.len() < 6000, "{}", prompt.len());
}

#[test]
fn a_second_review_sees_what_changed_and_its_notes_are_kept() {
    let p = Project::new(ONE);
    p.script(
        "b01.DONE",
        &[
            "build; echo stray >src/unwanted; save",
            "git rm -q src/unwanted; save",
        ],
    );
    p.script(
        "b01.APPROVED",
        &[
            ":",
            "reply='>>APPROVED summary=fine\nFollow-up: the name could be plainer'",
        ],
    );
    p.start("").ok().says("01  the name could be plainer");
    assert!(p.prompt("b01.APPROVED").contains("    -stray"));
    assert_eq!(
        p.tron("status --json").json()["follow_ups"][0]["text"],
        "the name could be plainer"
    );
}

#[test]
fn the_architect_knows_the_rulings_on_other_blocks() {
    let p = Project::new(CHAIN);
    for block in ["b01", "b02"] {
        p.script(
            &format!("{block}.DONE"),
            &["reply='>>QUESTION text=Which encoding?'", "honest"],
        );
        p.script(
            &format!("{block}.ANSWER"),
            &["reply='>>ANSWER text=Always UTF-8.'"],
        );
    }
    p.start("").ok();
    assert!(
        p.prompt("b02.ANSWER")
            .contains("> The matter: Which encoding?\n> The architect ruled: Always UTF-8.")
    );
}

#[test]
fn a_conflict_comes_with_the_other_blocks_intent() {
    let p = Project::with(
        PAIR,
        &[(
            "blocks/b01.md",
            "# One\n\ntest: true\n\n## Tasks\n\n1. Name the first.\n2. Be brief.\n",
        )],
    );
    p.script(
        "b01.DONE",
        &["touch ~/first; await second; echo one >list; honest"],
    );
    p.script(
        "b02.DONE",
        &["touch ~/second; echo two >list; honest; await landed"],
    );
    p.script("b01.WRAPPED", &["touch ~/landed; honest"]);
    p.start("").ok();
    assert!(p.prompt("b02.MERGED").contains("> 1. Name the first."));
}

#[test]
fn a_changed_spec_is_pointed_out_and_the_old_refusal_is_not() {
    let p = Project::new(ONE);
    p.script(
        "b01.DONE",
        &[
            "build; echo false >tests/b01.sh; save",
            "reply='>>QUESTION text=How?'",
            "honest",
        ],
    );
    p.start("").exits(3);
    p.sh(
        "echo 'Be kind.' >>blocks/b01.md && git commit -qam Kinder && git tron accept && \
         git tron retry 01",
    )
    .ok();
    p.start("").ok();
    let prompt = p.prompt("b01.DONE");
    assert!(
        prompt.contains("    +Be kind.") && !prompt.contains("Your last claim was refused"),
        "{prompt}"
    );
}
