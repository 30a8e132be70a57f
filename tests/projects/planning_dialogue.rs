//! The operator's part in a plan: answering, editing, declining, and being interrupted.

use nix::sys::signal::Signal;

use super::planning::{PLAN_TWO_BLOCKS, plan, planner, stranger};
use crate::harness::{AGENT, Project, Terminal, wait_for};

/// A planner's turn that asks the operator a question.
const ASK: &str = "reply='>>QUESTION text=1. Which format? Recommended: CSV'";

/// Starts `git tron plan` on a terminal.
fn open(p: &Project) -> Terminal {
    Terminal::open(
        p,
        &format!("EDITOR=editor exec git-tron plan Zebras {AGENT}"),
    )
}

#[test]
fn on_a_terminal_the_operator_answers_asks_for_a_change_edits_and_accepts() {
    let p = planner(&[
        "reply='Both are in use.\n>>QUESTION text=1. Which format? Recommended: CSV'",
        "plan 02",
        PLAN_TWO_BLOCKS,
    ]);
    p.script(
        ".APPROVED",
        &[
            "reply='>>APPROVED summary=Read it.\nFollow-up: no limit is set'",
            "true",
            "reply='>>REJECTED findings=1. there is no menu'",
        ],
    );
    p.program(
        "bin/editor",
        "sed 's/# Part/# Piece/' \"$1\" >new; mv new \"$1\"",
    );
    let mut terminal = Terminal::open(
        &p,
        &format!("EDITOR=editor exec git-tron start --goal Zebras {AGENT}"),
    );
    terminal.expect("Both are in use.");
    terminal.answer("[CSV]", "JSON");
    terminal.expect("The reviewer notes: no limit is set");
    terminal.answer("Accept it?", "Split it in two");
    terminal.expect("Part 03");
    terminal.answer("Accept it?", "edit");
    terminal.expect("Piece 02");
    terminal.answer("Accept it?", "");
    wait_for("the blocks", || p.done() == "01 02 03");
    terminal.answer("Plan for what is missing?", "no");
    terminal.expect("git tron plan --from .tron/goals/zebras.md");
    assert_eq!(terminal.status(), Some(3));
    assert!(
        ["Answer: JSON", "Split it in two", "# Piece 02"]
            .iter()
            .all(|said| p.prompt("b02.DONE").contains(said))
    );
}

#[test]
fn an_edit_is_the_operators_word_to_the_next_reviewer() {
    let p = planner(&[PLAN_TWO_BLOCKS, "true"]);
    p.script(
        ".APPROVED",
        &["reply='>>APPROVED summary=Read it.\nFollow-up: no limit is set'"],
    );
    p.program("bin/editor", "echo '2. It sorts' >>\"$1\"");
    let mut terminal = open(&p);
    terminal.answer("Accept it?", "show 3");
    terminal.expect("blocks/b03.md");
    terminal.answer("Accept it?", "edit");
    terminal.expect("The reviewer notes: no limit is set");
    terminal.answer("Accept it?", "Use shorter titles");
    terminal.answer("Accept it?", "yes");
    assert_eq!((terminal.status(), p.turns("PLANNED")), (Some(0), 2));
    assert!(
        p.prompt(".APPROVED")
            .contains("by hand, and that is to stay: b02 gained \"2. It sorts\"")
    );
}

#[test]
fn an_enter_that_was_pressed_before_the_plan_was_shown_accepts_nothing() {
    let p = planner(&["touch ~/in; await go; plan 02"]);
    let mut terminal = open(&p);
    p.await_file("in");
    terminal.press("\r\r");
    p.write_home("go", "");
    terminal.answer("Accept it?", "no");
    terminal.expect("The plan was discarded.");
    assert_eq!(
        (terminal.status(), p.on_trunk("blocks/b02.md")),
        (Some(0), None)
    );
}

#[test]
fn a_first_plan_that_is_interrupted_on_the_screen_is_shown_again_at_no_cost() {
    for is_by_signal in [true, false] {
        let p = stranger();
        p.script(".PLANNED", &[ASK, "plan 01"]);
        let mut terminal = open(&p);
        terminal.answer("[CSV]", "JSON");
        terminal.expect("Accept it?");
        if is_by_signal {
            terminal.signal(Signal::SIGINT)
        } else {
            terminal.press("\x04")
        }
        terminal.expect("the same command");
        assert_ne!(terminal.status(), Some(0));
        plan(&p, "Zebras --yes")
            .ok()
            .says("going on with the plan that was interrupted");
        assert_eq!((p.turns("PLANNED"), p.turns("APPROVED")), (2, 1));
        assert!(
            p.on_trunk(".tron/goals/zebras.md")
                .unwrap()
                .contains("Answer: JSON")
        );
    }
}

#[test]
fn a_plan_outlasts_its_reviewers_failure_unless_the_trunk_has_changed() {
    for (meanwhile, planner_turns) in [("true", 2), ("touch more; save", 3)] {
        let p = planner(&[ASK, "plan 02"]);
        p.script(".APPROVED", &["exit 1"]);
        plan(&p, "Zebras --yes")
            .exits(3)
            .says("trying once more")
            .says("the plan so far is kept");
        p.script(".APPROVED", &["true"]);
        p.sh(meanwhile).ok();
        plan(&p, "Zebras --yes").ok();
        assert_eq!(p.turns("PLANNED"), planner_turns);
        assert!(
            p.on_trunk(".tron/goals/zebras.md")
                .unwrap()
                .contains("Answer: CSV")
        );
        assert_eq!(p.sh("ls .git/tron/plans").stdout, "");
    }
}

#[test]
fn an_interruption_among_the_questions_keeps_them_and_the_answers_so_far() {
    let ask =
        "reply='>>QUESTION text=1. Which format? Recommended: CSV\n2. A header? Recommended: yes'";
    let p = planner(&[ask, "plan 02"]);
    let mut terminal = open(&p);
    terminal.answer("[CSV]", "JSON");
    terminal.expect("[yes]");
    terminal.signal(Signal::SIGINT);
    assert_ne!(terminal.status(), Some(0));
    plan(&p, "Zebras --yes").ok().says("A header?");
    assert_eq!(p.turns("PLANNED"), 2);
    assert!(
        p.on_trunk(".tron/goals/zebras.md")
            .unwrap()
            .contains("Answer: JSON\n\nA header?\nAnswer: yes")
    );
}

#[test]
fn a_draft_does_not_bring_back_an_answer_that_was_changed_in_the_goals_file() {
    let p = planner(&[ASK, "plan 02", "plan 03"]);
    plan(&p, "Zebras --yes").ok();
    p.script(".APPROVED", &["exit 1"]);
    plan(&p, "Zebras --yes").exits(3);
    p.script(".APPROVED", &["true"]);
    p.sh(
        "sed 's/Answer: CSV/Answer: JSON/' .tron/goals/zebras.md >new; \
         mv new .tron/goals/zebras.md; save",
    )
    .ok();
    plan(&p, "Zebras --yes").ok();
    assert!(
        p.on_trunk(".tron/goals/zebras.md")
            .unwrap()
            .ends_with("Answer: JSON\n")
    );
}

#[test]
fn a_draft_is_set_up_from_the_trunk_whatever_its_planner_broke() {
    let p = planner(&["plan 02; echo 'exit 7' >setup.sh"]);
    p.write("setup.sh", "true\n");
    p.sh("printf '[gate]\\nsetup = \"sh setup.sh\"\\n' >workflow.toml; save")
        .ok();
    p.script(".APPROVED", &["exit 1"]);
    plan(&p, "Zebras --yes").exits(3);
    p.script(".APPROVED", &["true"]);
    plan(&p, "Zebras --yes").ok().says("setup.sh");
    assert_eq!(
        (p.turns("PLANNED"), p.on_trunk("setup.sh").unwrap().trim()),
        (1, "true")
    );
}

#[test]
fn an_edit_that_is_withdrawn_is_gone_from_the_draft() {
    let p = planner(&["plan 02"]);
    p.program(
        "bin/editor",
        "echo '# Broken' >\"$1\"; touch blocks/stray.md",
    );
    let mut terminal = open(&p);
    terminal.answer("Accept it?", "edit");
    terminal.answer("Edit it again?", "no");
    terminal.expect("Accept it?");
    terminal.press("\x04");
    assert_ne!(terminal.status(), Some(0));
    plan(&p, "Zebras --yes").ok();
    assert_eq!((p.turns("PLANNED"), p.turns("APPROVED")), (1, 1));
}
