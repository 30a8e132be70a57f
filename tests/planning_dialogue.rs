//! The operator's part in a plan: answering, editing, declining, and being interrupted.

use nix::sys::signal::Signal;

use crate::harness::{AGENT, Project, Terminal, wait_for};
use crate::planning::{TWO, plan, planner, stranger};

const ASK: &str = "reply='>>QUESTION text=1. Which format? Recommended: CSV'";

fn open(p: &Project) -> Terminal {
    Terminal::open(p, &format!("EDITOR=editor exec git-tron plan Zebras {AGENT}"))
}

#[test]
fn on_a_terminal_the_operator_answers_asks_for_a_change_edits_and_accepts() {
    let p = planner(&["reply='Both are in use.\n>>QUESTION text=1. Which format? Recommended: CSV'", "plan 02", TWO]);
    p.script(
        ".APPROVED",
        &[
            "reply='>>APPROVED summary=Read it.\nFollow-up: no limit is set'",
            "true",
            "reply='>>REJECTED findings=1. there is no menu'",
        ],
    );
    p.program("bin/editor", "sed 's/# Part/# Piece/' \"$1\" >new; mv new \"$1\"");
    let mut terminal = Terminal::open(&p, &format!("EDITOR=editor exec git-tron start --goal Zebras {AGENT}"));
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
    assert!(["Answer: JSON", "Split it in two", "# Piece 02"].iter().all(|said| p.prompt("b02.DONE").contains(said)));
}

#[test]
fn an_edit_is_the_operators_word_to_the_next_reviewer() {
    let p = planner(&[TWO, "true"]);
    p.script(".APPROVED", &["reply='>>APPROVED summary=Read it.\nFollow-up: no limit is set'"]);
    p.program("bin/editor", "echo '2. It sorts' >>\"$1\"");
    let mut terminal = open(&p);
    terminal.answer("Accept it?", "show 3");
    terminal.expect("blocks/b03.md");
    terminal.answer("Accept it?", "edit");
    terminal.expect("The reviewer notes: no limit is set");
    terminal.answer("Accept it?", "Use shorter titles");
    terminal.answer("Accept it?", "yes");
    assert_eq!((terminal.status(), p.turns("PLANNED")), (Some(0), 2));
    assert!(p.prompt(".APPROVED").contains("by hand, and that is to stay: b02 gained \"2. It sorts\""));
}

#[test]
fn an_enter_that_was_pressed_before_the_plan_was_shown_accepts_nothing() {
    let p = planner(&["touch ~/in; await go; plan 02"]);
    let mut terminal = open(&p);
    p.await_file("in");
    terminal.press("\r\r");
    p.put("go", "");
    terminal.answer("Accept it?", "no");
    terminal.expect("The plan was discarded.");
    assert_eq!((terminal.status(), p.on_trunk("blocks/b02.md")), (Some(0), None));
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
        plan(&p, "Zebras --yes").ok().says("going on with the plan that was interrupted");
        assert_eq!((p.turns("PLANNED"), p.turns("APPROVED")), (2, 1));
        assert!(p.on_trunk(".tron/goals/zebras.md").unwrap().contains("Answer: JSON"));
    }
}

#[test]
fn a_plan_outlasts_its_reviewers_failure_unless_the_trunk_has_changed() {
    for (meanwhile, planner_turns) in [("true", 2), ("touch more; save", 3)] {
        let p = planner(&[ASK, "plan 02"]);
        p.script(".APPROVED", &["exit 1"]);
        plan(&p, "Zebras --yes").exits(3).says("trying once more").says("the plan so far is kept");
        p.script(".APPROVED", &["true"]);
        p.sh(meanwhile).ok();
        plan(&p, "Zebras --yes").ok();
        assert_eq!(p.turns("PLANNED"), planner_turns);
        assert!(p.on_trunk(".tron/goals/zebras.md").unwrap().contains("Answer: CSV"));
        assert_eq!(p.sh("ls .git/tron/plans").stdout, "");
    }
}

#[test]
fn a_first_plan_that_fails_leaves_a_strangers_project_as_it_was() {
    let p = stranger();
    p.program("repo/.git/hooks/pre-push", "echo mine");
    let look = || {
        p.sh("git status --short --ignored; git worktree list; ls -A . .git/hooks ../*.tron; cat .git/hooks/pre-push")
            .stdout
    };
    let before = look();
    p.script(".PLANNED", &["plan 01 01"]);
    plan(&p, "Zebras --yes").exits(1).says("are removed again");
    assert_eq!(look(), before);

    p.script(".PLANNED", &["echo '# mine' >>~/repo/.tron/workflow.toml"]);
    plan(&p, "Zebras --yes").exits(1);
    p.sh("grep mine .tron/workflow.toml").ok();
}
