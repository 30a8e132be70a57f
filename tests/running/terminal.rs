//! `start` on a terminal.

use crate::harness::Terminal;
use crate::harness::{AGENT, PAIR, Project, wait_for};

fn start(p: &Project, flags: &str) -> Terminal {
    Terminal::open(p, &format!("exec git-tron start {AGENT} {flags}"))
}

#[test]
fn start_up_asks_four_questions_after_the_aides_advice() {
    let p = Project::new(PAIR);
    let mut terminal = start(&p, "");
    terminal.expect("begin at the beginning");
    terminal.answer("Scope", "07");
    terminal.answer("no block `07`", "01");
    terminal.answer("How many workers?", "");
    terminal.answer("Ask before each merge?", "y");
    terminal.answer("Models", "small large");
    terminal.expect("2 files changed");
    terminal.answer("yes, or what to change", "yes");
    assert_eq!(terminal.status(), Some(0));
    p.assert_done("01");
    p.tron("audit")
        .says("worker agent-cmd (small)")
        .says("reviewer agent-cmd (large)");
}

#[test]
fn a_wall_is_asked_while_other_blocks_go_on() {
    let p = Project::new(PAIR);
    p.script(
        "b01.DONE",
        &[
            "reply='>>QUESTION text=Which format?'",
            "reply='>>QUESTION text=Which name?'",
            "honest",
        ],
    );
    let mut terminal = start(&p, "--scope all --workers 2 --model m");
    terminal.answer("Ask before each merge?", "");
    terminal.expect("needs you");
    wait_for("the other block finish", || p.done() == "02");
    terminal.answer("an answer, /retry or /drop", "CSV.");
    terminal.expect("needs you");
    p.tron("answer 01 Any.").ok();
    assert_eq!(terminal.status(), Some(0));
    assert!(p.prompt("b01.APPROVED").contains("> CSV.") && p.turns("ADVICE") == 0);
}

#[test]
fn with_yes_nothing_is_asked() {
    let p = Project::new(PAIR);
    p.script("b01.DONE", &["reply='>>QUESTION text=Which format?'"]);
    assert_eq!(start(&p, "--yes").status(), Some(3));
}
