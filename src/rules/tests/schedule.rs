//! What a run starts, in situations that are hard to time with real agents.

use std::collections::BTreeMap;

use super::{block, record, terms, view};
use crate::error::Kind;
use crate::rules::schedule::{Job, Recovery, Schedule, Scope, recovery};
use crate::rules::{Facts, Input, Terms, View};
use crate::state::{Cause, Holder, RunId, Step};

/// A project of this many blocks, none of which depends on another.
fn independent(blocks: usize) -> View {
    view(&vec![Vec::new(); blocks], "")
}

/// Gives the rules an input about block `number`, and records their steps.
fn give(view: &mut View, number: usize, input: Input<'_>) {
    let facts = Facts {
        existing_branch: Some(None),
        ..Facts::default()
    };
    let steps = view.steps(&block(number), input, &facts).unwrap();
    record(view, &block(number), steps);
}

/// Takes a block on these terms, and has it wait for the window.
fn queue(view: &mut View, number: usize, terms: &Terms) {
    give(view, number, Input::Take(terms));
    record(
        view,
        &block(number),
        vec![Step::Entered {
            phase: "merge".into(),
            queued: true,
        }],
    );
}

/// Calls `look` with the schedule of a run that is to deliver every block, and is not paused.
fn with_schedule<T>(
    view: &View,
    workers: usize,
    running: &[Job],
    look: impl Fn(Schedule<'_>) -> T,
) -> T {
    look(Schedule {
        view,
        scope: &Scope::All,
        workers,
        running,
        parked: &BTreeMap::new(),
        may_ask_agents: true,
        may_begin: true,
    })
}

fn jobs(view: &View, workers: usize, running: &[Job]) -> Vec<Job> {
    with_schedule(view, workers, running, |schedule| schedule.jobs())
}

#[test]
fn ready_blocks_fill_the_free_seats_in_the_registers_order() {
    let view = view(&[vec![], vec![0], vec![], vec![], vec![]], "");
    assert_eq!(
        jobs(&view, 3, &[Job::Seat(block(0))]),
        [Job::Seat(block(2)), Job::Seat(block(3))]
    );
}

#[test]
fn the_block_that_has_waited_longest_gets_the_window_before_any_new_one_starts() {
    let mut view = independent(3);
    let terms = terms(&view);
    queue(&mut view, 1, &terms);
    queue(&mut view, 0, &terms);
    assert_eq!(jobs(&view, 1, &[]), [Job::Window(block(1))]);
    assert_eq!(
        jobs(&view, 2, &[Job::Window(block(1))]),
        [Job::Seat(block(2))]
    );
}

#[test]
fn a_train_takes_all_that_wait_and_no_seat() {
    let mut view = independent(3);
    let terms = Terms {
        train: true,
        ..terms(&view)
    };
    queue(&mut view, 1, &terms);
    queue(&mut view, 0, &terms);
    assert_eq!(
        jobs(&view, 1, &[]),
        [Job::Train(vec![block(1), block(0)]), Job::Seat(block(2))]
    );
}

#[test]
fn a_second_train_follows_only_when_no_block_could_still_join_it() {
    let mut view = independent(3);
    let terms = Terms {
        train: true,
        ..terms(&view)
    };
    let first = Job::Train(vec![block(0)]);
    queue(&mut view, 0, &terms);
    queue(&mut view, 1, &terms);
    assert_eq!(
        jobs(&view, 1, std::slice::from_ref(&first)),
        [Job::Seat(block(2))]
    );
    assert_eq!(jobs(&view, 1, &[first.clone(), Job::Seat(block(2))]), []);
    queue(&mut view, 2, &terms);
    assert_eq!(
        jobs(&view, 1, std::slice::from_ref(&first)),
        [Job::Train(vec![block(1), block(2)])]
    );
    assert_eq!(jobs(&view, 1, &[first, Job::Train(vec![block(1)])]), []);
}

#[test]
fn with_the_budget_spent_only_what_needs_no_agent_goes_on() {
    let mut view = independent(3);
    let terms = terms(&view);
    queue(&mut view, 0, &terms);
    give(&mut view, 1, Input::Take(&terms));
    let jobs = with_schedule(&view, 4, &[], |schedule| {
        Schedule {
            may_ask_agents: false,
            ..schedule
        }
        .jobs()
    });
    assert_eq!(jobs, [Job::Window(block(0))]);
}

#[test]
fn another_runs_block_is_waited_for_while_that_run_lives_and_taken_once_it_has_died() {
    let mut view = view(&[vec![], vec![0]], "");
    let other = RunId::new("0");
    give(
        &mut view,
        0,
        Input::Take(&Terms {
            holder: Holder::Run(other.clone()),
            ..Terms::default()
        }),
    );
    assert_eq!(jobs(&view, 2, &[]), [Job::Seat(block(0))]);
    view.viewpoint.live_runs.insert(other);
    assert_eq!(jobs(&view, 2, &[]), []);
    assert!(with_schedule(&view, 2, &[], |schedule| schedule.waits_for_others()));
}

#[test]
fn a_failed_job_is_retried_walled_parked_or_ends_the_run() {
    let mut view = independent(2);
    let terms = terms(&view);
    give(&mut view, 0, Input::Take(&terms));
    let cases = [
        (0, Kind::Refused, 2),
        (0, Kind::Refused, 3),
        (0, Kind::Setup, 1),
        (0, Kind::Unreachable, 1),
        (1, Kind::System, 1),
    ];
    assert_eq!(
        cases.map(|(number, kind, failures)| recovery(&view, &block(number), kind, failures)),
        [
            Recovery::TryAgain,
            Recovery::Park,
            Recovery::Wall,
            Recovery::StopRun,
            Recovery::StopRun
        ]
    );
    give(
        &mut view,
        0,
        Input::Stopped {
            cause: Cause::Agent,
            text: "it crashed",
        },
    );
    assert_eq!(
        recovery(&view, &block(0), Kind::System, 1),
        Recovery::Explained
    );
}
